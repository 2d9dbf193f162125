"""Writes files into a folder, and changes only those that an earlier export left as they are."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from slipmark.errors import InputError
from slipmark.util import files
from slipmark.util.text import some

MANIFEST = ".slipmark-export.json"


def write(
    folder: Path, texts: Mapping[str, str], *, private: bool, sweep: str | None = None
) -> list[str]:
    """Earlier exports that end in `sweep` and are not among `texts` go. Returns notes."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest = _read_manifest(folder)
    contents = {name: text.encode() for name, text in texts.items()}
    present = [name for name in contents if os.path.lexists(folder / name)]
    foreign = [name for name in present if not _is_ours(folder / name, manifest)]
    if foreign:
        raise InputError(
            f"{some(foreign)} in {folder} did not come from an export, or changed since; move "
            "that away or export elsewhere. Nothing was written."
        )
    digests = {name: [_digest(content)] for name, content in contents.items()}
    # Both versions count as ours meanwhile, so that an interrupted export can be run again.
    during = manifest | {name: manifest.get(name, []) + new for name, new in digests.items()}
    _write_manifest(folder, during, private)
    for name, content in contents.items():
        _replace(folder / name, content, private)
    notes = []
    for file in sorted(folder.iterdir()) if sweep else ():
        if file.suffix == sweep and file.name in manifest and file.name not in contents:
            if _is_ours(file, manifest):
                file.unlink()
                notes.append(f"Removed {file.name}, which is no longer part of the export.")
            else:
                notes.append(f"{file.name} is no longer part of the export, but was edited; kept.")
    kept = {name: known for name, known in manifest.items() if os.path.lexists(folder / name)}
    _write_manifest(folder, kept | digests, private)
    return notes


def _is_ours(file: Path, manifest: Mapping[str, list[str]]) -> bool:
    plain = file.name in manifest and file.is_file() and not file.is_symlink()
    return plain and _digest(file.read_bytes()) in manifest[file.name]


def _digest(content: bytes) -> str:
    # Git may change line endings on checkout.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _read_manifest(folder: Path) -> dict[str, list[str]]:
    if not os.path.lexists(folder / MANIFEST):
        return {}
    with suppress(ValueError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(manifest, dict) and all(isinstance(v, list) for v in manifest.values()):
            return manifest
    raise InputError(f"{folder / MANIFEST} is damaged; delete it, or export elsewhere.")


def _write_manifest(folder: Path, manifest: Mapping[str, list[str]], private: bool) -> None:
    lines = (f"{json.dumps(name)}: {json.dumps(manifest[name])}" for name in sorted(manifest))
    _replace(folder / MANIFEST, ("{\n" + ",\n".join(lines) + "\n}\n").encode(), private)


def _replace(file: Path, content: bytes, private: bool) -> None:
    # An export can be made again, and may be of many thousands of files.
    files.replace(file, content, mode=0o600 if private else 0o644, sync=False)
