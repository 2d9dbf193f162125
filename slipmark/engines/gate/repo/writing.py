"""Writing inside a repository that may have laid links in the way."""

import os
from pathlib import Path

from slipmark.engines.gate.repo.git import top_level
from slipmark.errors import InputError
from slipmark.util import files


def check_target(root: Path, path: str | Path, suffix: str = "") -> Path:
    """Where `path`, taken from `root`, may be written. Nothing is created.

    It must lie inside the git top level (inside `root` where there is none), and neither it nor
    a folder on the way to it may be a link.
    """
    root = root.resolve()
    top = top_level(root) or root
    target = Path(os.path.normpath(root / path))
    if "\0" in str(path) or not target.name.endswith(suffix):
        raise InputError(f"cannot write {path}; give it a name that ends in {suffix}")
    if top not in target.parents:
        raise InputError(f"cannot write {path}, which is outside {top}; choose a place inside")
    place = top
    for part in target.relative_to(top).parts:
        place /= part
        shown = place.relative_to(top).as_posix()
        if part.lower() == ".git":
            raise InputError(f"cannot write {path} among git's own files; choose another place")
        if place.is_symlink() or place.resolve() != place:
            raise InputError(f"cannot write {path}, because {shown} is a link; remove the link")
        if place.exists() and not (place.is_file() if place == target else place.is_dir()):
            raise InputError(f"cannot write {path}, because {shown} is in the way; move it")
    return target


def write_inside(root: Path, path: str | Path, content: bytes, suffix: str = "") -> Path:
    """Write the whole file or nothing, after `check_target`. A replaced file keeps its mode."""
    target = check_target(root, path, suffix)
    target.parent.mkdir(parents=True, exist_ok=True)
    files.replace(target, content)
    return target
