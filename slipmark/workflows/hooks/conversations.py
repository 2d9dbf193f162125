"""Remembers which decisions each conversation was shown, in the user's own state folder."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

MOST_CONVERSATIONS = 500
MOST_REMEMBERED = 2_000


def first_time(conversation: str | None, keys: Sequence[str]) -> list[str]:
    """Return the keys that are new to this conversation, and remember them if that is possible."""
    if conversation is None or not keys:
        return list(keys)
    from platformdirs import user_state_path

    from slipmark.util.files import replace

    # Only hashes are kept, so no id can name another file and no text needs erasing.
    file = user_state_path("slipmark", False) / "conversations" / _digest(conversation)
    known: list[str] = []
    with suppress(OSError):
        known = file.read_text("ascii", "replace").split()
    new = [key for key in keys if _digest(key) not in known]
    if new:
        with suppress(OSError):
            # By default this folder is also the data folder on macOS and Windows.
            for folder in (file.parents[1], file.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            kept = [*known, *map(_digest, new)][-MOST_REMEMBERED:]
            replace(file, "\n".join(kept).encode(), mode=0o600, sync=False)
            if not known:
                _forget_oldest(file.parent)
    return new


def _forget_oldest(folder: Path) -> None:
    with os.scandir(folder) as entries:
        files = sorted(entries, key=lambda each: each.stat().st_mtime_ns)
    for each in files[:-MOST_CONVERSATIONS]:
        Path(each).unlink(missing_ok=True)


def _digest(text: str) -> str:
    from hashlib import sha256  # it loads OpenSSL, which most edits never need

    return sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]
