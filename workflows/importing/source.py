"""What every format's reader gives back, and how it reads text."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from engines.errors import InputError
from ledger.imports import ImportRow

FILE_BYTES = 200 * 1024 * 1024
ROWS = 250_000


@dataclass
class Source:
    """`notes` tell the operator what was read but not used."""

    rows: list[ImportRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, row: ImportRow) -> None:
        if len(self.rows) == ROWS:
            raise InputError(f"There are over {ROWS:,} rows; import them in several files.")
        self.rows.append(row)


def read_bytes(path: Path) -> bytes:
    """Read once, so that a pipe such as /dev/stdin works too."""
    too_large = InputError(f"It is over {FILE_BYTES // 2**20} MB; import it in several files.")
    if path.stat().st_size > FILE_BYTES:
        raise too_large
    with path.open("rb") as file:
        content = file.read(FILE_BYTES + 1)
    if len(content) > FILE_BYTES:
        raise too_large
    return content


def decode(content: bytes) -> str:
    """UTF-8, -16 or -32, with any line ending. A legacy code page cannot be told from another."""
    encoding = json.detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: The text is not UTF-8; save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
