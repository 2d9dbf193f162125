"""A document's bytes as text, and back without loss.

Everything above this module works on `Text.plain`, where a line ends with LF and there is no BOM.
"""

import codecs
import hashlib
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from pathlib import PurePath

from slipmark.engines.documents.lines import Lines
from slipmark.errors import InputError, RefusedError
from slipmark.util.text import clipped

MOST_BYTES = 32 * 2**20
MOST_LINES = 2_000_000

# UTF-32's marks come first, for one of them begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LEGACY = "latin-1"  # gives every byte a character, so any 8-bit encoding survives it
_BINARY_STARTS = (b"%PDF-", b"PK\x03\x04", b"{\\rtf", b"\x89PNG", b"\xff\xd8\xff", b"GIF8")
_BINARY_SUFFIXES = re.compile(r"\.(pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|png|jpe?g|gif|zip|gz)", re.I)
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x19]")
_ENDING = re.compile(r"\r?\n")


@dataclass(frozen=True)
class Edit:
    """Puts `text` in place of `plain[start:end]`."""

    start: int
    end: int
    text: str

    @classmethod
    def between(cls, old: str, new: str, at: int = 0) -> "Edit":
        """The one edit from `old` to `new`, without what they share at either end."""
        head = _shared_start(old, new)
        tail = _shared_start(old[head:][::-1], new[head:][::-1])
        return cls(at + head, at + len(old) - tail, new[head : len(new) - tail])

    @property
    def removed(self) -> int:
        return self.end - self.start

    @property
    def size(self) -> int:
        return max(self.removed, len(self.text))


@dataclass(frozen=True)
class Text:
    raw: str
    encoding: str = "utf-8"
    bom: bytes = b""

    @classmethod
    def decode(cls, data: bytes, name: str) -> "Text":
        bom = next((mark for mark in _MARKS if data.startswith(mark)), b"")
        body, encoding = data[len(bom) :], _MARKS.get(bom, "utf-8")
        try:
            text = cls(body.decode(encoding), encoding, bom)
        except UnicodeDecodeError:
            text = cls(body.decode(_LEGACY), _LEGACY, bom)
        if (
            "\0" in text.raw
            or data.startswith(_BINARY_STARTS)
            or _BINARY_SUFFIXES.fullmatch(PurePath(name).suffix)
            or (text.encoding == _LEGACY and _CONTROL.search(text.raw))
        ):
            raise RefusedError(
                f"{name} is a binary file; only Markdown and plain text can be opened. "
                "Save it as UTF-8 text first."
            )
        if len(text.lines) > MOST_LINES:
            raise InputError(f"{name} has more than {MOST_LINES:,} lines; split it.")
        return text

    @cached_property
    def plain(self) -> str:
        return self.raw.replace("\r" if self._cr_only else "\r\n", "\n")

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.plain)

    @property
    def line_endings(self) -> str:
        if self._cr_only:
            return "cr"
        crlf = self.raw.count("\r\n")
        return "lf" if not crlf else "crlf" if crlf == self.raw.count("\n") else "mixed"

    def line_at(self, offset: int) -> int:
        """Lines count from 1."""
        return min(self.lines.index_at(offset) + 1, max(len(self.lines), 1))

    def start_of(self, line: int) -> int:
        return self.lines.start_of(line - 1)

    def between(self, first: int, last: int) -> str:
        return self.plain[self.start_of(first) : self.start_of(last + 1)]

    def edited(self, edits: Sequence[Edit]) -> bytes:
        """`edits` are in order and do not overlap."""
        parts, done = [], 0
        for edit in edits:
            start, end = self._raw_offset(edit.start), self._raw_offset(edit.end)
            self._check_writable(edit.text)
            parts += [self.raw[done:start], self._with_endings(edit.text, start, end)]
            done = end
        return self.bom + "".join([*parts, self.raw[done:]]).encode(self.encoding)

    @cached_property
    def _cr_only(self) -> bool:
        return "\r" in self.raw and "\n" not in self.raw

    @cached_property
    def _raw_lines(self) -> Lines:
        return Lines(self.raw)

    def _raw_offset(self, offset: int) -> int:
        if len(self.raw) == len(self.plain):
            return offset
        index = self.lines.index_at(offset)
        return self._raw_lines.start_of(index) + offset - self.lines.start_of(index)

    def _with_endings(self, text: str, start: int, end: int) -> str:
        """New lines take the endings of those they replace, then that of the line they are in."""
        if self._cr_only:
            return text.replace("\n", "\r")
        near = _ENDING.search(self.raw, end) or _ENDING.search(self.raw, self.raw.rfind("\n") - 1)
        endings = chain(_ENDING.findall(self.raw, start, end), repeat(near[0] if near else "\n"))
        return re.sub("\n", lambda _: next(endings), text)

    def _check_writable(self, text: str) -> None:
        if self.encoding != _LEGACY:
            return
        # Which 8-bit encoding it is cannot be known, so no new byte value may be guessed.
        for character in sorted(set(text)):
            if not character.isascii() and character not in self.raw:
                raise RefusedError(
                    f"The file is not UTF-8, so {character!r} cannot be written to it safely. Use "
                    "ASCII or characters that it already has, or ask a person to convert it."
                )


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def quoted(text: str) -> str:
    return '"' + clipped(text).replace("\n", "\\n") + '"'


def _shared_start(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])
