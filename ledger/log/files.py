"""The data folder's files: private to its owner, and replaced whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from slipmark.errors import UnavailableError
from slipmark.util.files import sync_folder


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """An empty file that only its owner can read, to take the place of `path`. One at a time."""
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600, exist_ok=False)
        _give_to_folder_owner(draft)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        raise UnavailableError(
            f"cannot write {path} ({error.strerror}); check that its folder exists, is writable "
            "for this user and has free space"
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink(missing_ok=True)


def replace(path: Path, content: bytes) -> None:
    with drafting(path) as draft:
        draft.write_bytes(content)


def _give_to_folder_owner(path: Path) -> None:
    # Or one command under sudo would lock the server out of its own files.
    if os.name == "posix" and os.geteuid() == 0:
        folder = path.parent.stat()
        with suppress(OSError):
            os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)
