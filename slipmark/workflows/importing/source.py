"""What every format's reader gives back, and how it reads text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from slipmark.errors import InputError
from slipmark.ledger.decisions.imports import ImportRow
from slipmark.ledger.decisions.status import Status
from slipmark.util.decoding import UNICODE_OR_WINDOWS, encoding_of
from slipmark.workflows.importing.dates import DateOrder

FILE_BYTES = 200 * 1024 * 1024
ROWS = 250_000
LINES = 5_000_000  # Excel may save a million empty rows, and a JSON object may take many lines
LINE = 1_000_000  # characters, in CSV
JSON_VALUES = 5_000_000  # a parsed value takes up to 200 bytes, though it is written in three
COLOUR = re.compile(r"\x1b\[[0-9;]*m")  # in text that was pasted from a terminal

# What other code pages turn into when they are read as Western European. The record is
# append-only, so such text is refused.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f]{4}|[ðþýÐÞÝ¤¥¦¨¬¯¸ƒ†‡ˆ‰˜]|\w[³¹¼½¾¿£]\w|[ÃÂ][\x80-\xbf]")
_READ_AS_WINDOWS = "Text that is not UTF-8 was read as Windows-1252; --encoding names another."


@dataclass(frozen=True)
class Options:
    """What the operator says about a source that it cannot say itself."""

    status: Status | None = None
    dates: DateOrder | None = None
    encoding: str | None = None
    column: Sequence[str] = ()
    project: str | None = None
    skip_demo: bool = False
    as_proposals: bool = False
    sync: bool = False


@dataclass
class Source:
    """`skipped` lists places under the reason why.

    `public` has the channels that it says are public, and `private` those that it says are not,
    each with a place that says so.
    """

    format: str
    rows: list[ImportRow] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)
    public: set[str] = field(default_factory=set)
    private: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def skip(self, place: str, reason: str) -> None:
        self.skipped.setdefault(reason, []).append(place)


def check_count(rows: int) -> None:
    if rows > ROWS:
        raise InputError(f"There are over {ROWS:,} rows; import them in several files.")


def check_json_size(content: bytes, advice: str) -> None:
    """Refuse JSON that would not fit in memory once parsed. Marks inside text count as well."""
    if sum(map(content.count, (b",", b"[", b"{"))) > JSON_VALUES:
        raise InputError(f"It has over {JSON_VALUES:,} JSON values; {advice}.")


@contextmanager
def at_place(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, cut between words where there are any."""
    return text if len(text) <= limit else text[: limit - 1].rsplit(" ", 1)[0].rstrip(",;:") + "…"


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


def decode(content: bytes, encoding: str | None = None) -> str:
    """Return the text with LF line endings. It is UTF-8, -16 or -32 unless one is given."""
    return _text(content, encoding or encoding_of(content), encoding)


def decode_document(content: bytes, encoding: str | None, notes: list[str]) -> str:
    """As `decode`, but also takes what Windows saves by default, if it reads as Western text."""
    # The end-of-file mark of DOS would make a short file look binary.
    used = encoding or encoding_of(content.removesuffix(b"\n\x1a"), UNICODE_OR_WINDOWS)
    text = _text(content, used, encoding)
    if used == "cp1252" and not encoding and not text.isascii():
        if odd := _NOT_WESTERN.search(text):
            raise _wrong_encoding(text.count("\n", 0, odd.start()) + 1, None)
        if _READ_AS_WINDOWS not in notes:
            notes.append(_READ_AS_WINDOWS)
    return text


def _text(content: bytes, encoding: str, named: str | None) -> str:
    if encoding.startswith("utf-8"):  # as text, the copy could take four times the memory
        content = content.replace(b"\r\n", b"\n")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding}; name one like cp1252.") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise _wrong_encoding(line, named) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a").lstrip("\ufeff")
    if text.count("\n") > LINES:
        raise InputError(f"There are over {LINES:,} lines; import them in several files.")
    return text


def _wrong_encoding(line: int, named: str | None) -> InputError:
    return InputError(
        f"line {line}: The text is not {named or 'UTF-8'}; save the file as UTF-8, or name "
        "its encoding, like --encoding cp1254."
    )
