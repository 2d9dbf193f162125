"""Which file a path names, and whether the tools may have it."""

import os
import stat
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from slipmark.engines.documents.text import MOST_BYTES, quoted
from slipmark.errors import InputError, RefusedError

STORE = ".slipmark-versions"
RULES = Path(".slipmark", "documents.json")
LONGEST_PATH = 4_096

_RESERVED = {STORE, ".slipmark", ".git", ".hg", ".svn", "slipmark.toml", ".env"}


@dataclass(frozen=True)
class Place:
    """`named` is the path as it was asked for, and `real` the file that its links lead to."""

    root: Path
    named: Path
    real: Path

    @property
    def name(self) -> str:
        return self.real.relative_to(self.root).as_posix()


def locate(root: Path, path: str) -> Place:
    if not path.strip() or len(path) > LONGEST_PATH or "\0" in path:
        raise InputError("Give the document's path from the root, like docs/plan.md.")
    root = Path(os.path.realpath(root))
    place = Place(root, Path(os.path.normpath(root / path)), Path(os.path.realpath(root / path)))
    if place.real == root or not place.real.is_relative_to(root):
        raise RefusedError(f"{quoted(path)} is outside the root, {root}; name a file inside it.")
    if _is_reserved(place):
        raise RefusedError(
            f"{quoted(path)} contains settings, versions or version control data, and no "
            "document tool "
            "may touch it. A person can edit settings; use revert to restore a version."
        )
    return place


def read_file(path: Path, limit: int = MOST_BYTES) -> bytes | None:
    """None if it is missing. A link, pipe or device is refused before it is opened."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not stat.S_ISREG(status.st_mode):
        raise RefusedError(f"{path} is not an ordinary file; name one, or move this aside.")
    if status.st_size > limit:
        raise InputError(f"{path} is larger than {limit // 2**20} MB; split it.")
    return path.read_bytes()


def folded(name: str) -> str:
    """Some file systems take names that differ only in case or Unicode form as one."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_reserved(place: Place) -> bool:
    # Windows also ignores a final dot or space, and what follows a colon.
    parts = (*place.named.parts, *place.real.parts)
    if any(folded(part).partition(":")[0].rstrip(". ") in _RESERVED for part in parts):
        return True
    # The rules may themselves be a link to a file with an ordinary name.
    return any(
        place.real.is_relative_to(os.path.realpath(folder / reserved))
        for folder in place.real.parents
        for reserved in (RULES, RULES.parent, ".git")
    )
