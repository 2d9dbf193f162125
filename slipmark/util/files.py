"""Replacing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path


def replace(path: Path, content: bytes, *, mode: int | None = None, sync: bool = True) -> None:
    with replacing(path, mode=mode, sync=sync) as file:
        file.write(content)


@contextmanager
def replacing(
    path: Path, *, mode: int | None = None, sync: bool = True
) -> Iterator[BufferedWriter]:
    """A link is replaced, never followed. Without a `mode`, a replaced file keeps its own."""
    if mode is None and path.is_file():
        mode = path.stat().st_mode & 0o777
    draft = path.parent / f".slipmark-{os.urandom(8).hex()}.tmp"
    try:
        # Nobody may open the draft who may not open the file.
        created_as = 0o666 if mode is None else mode
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, created_as)) as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Make a rename in it survive a power cut."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
