"""Saves settings in a .env file, leaving its other lines as they are."""

import re
from collections.abc import Mapping
from pathlib import Path

from slipmark.errors import SlipmarkError
from slipmark.util import files
from slipmark.util.decoding import decode

# Every form of assignment that `sources` reads.
_ASSIGNMENT = re.compile(r"[ \t]*(export[ \t]+|set[ \t]+|\$env:)?'?(\w+)'?[ \t]*=", re.IGNORECASE)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def save_settings(path: Path, values: Mapping[str, str]) -> None:
    """Set these values, which must need no quotes. The file ends up as UTF-8, and owner-only."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        target = path.resolve()
        # Another program's line may be in any encoding, and must keep its bytes.
        text = decode(target.read_bytes(), "surrogateescape") if target.exists() else ""
        files.replace(target, _updated(text, values).encode(errors="surrogateescape"), mode=0o600)
    except OSError as error:
        raise SlipmarkError(
            f"cannot write {path} ({error.strerror}); set SLIPMARK_HOME to a folder that this "
            "user can write"
        ) from None


def _updated(text: str, values: Mapping[str, str]) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    lines, unwritten = [], dict(values)
    for line in _LINE.findall(text):
        found = _ASSIGNMENT.match(line)
        if not found or (name := found[2].upper()) not in values:
            lines.append(line if line.endswith(("\r", "\n")) else line + newline)
        elif name in unwritten:
            lines.append(f"{found[1] or ''}{name}={unwritten.pop(name)}{newline}")
    return "".join(lines + [f"{name}={value}{newline}" for name, value in unwritten.items()])
