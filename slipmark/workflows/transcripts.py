"""Reading chat for `slipmark detect`: JSON Lines, a row at a time, so that a pipe can feed it."""

import codecs
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from slipmark.engines.language.detection import Message
from slipmark.errors import InputError
from slipmark.util.decoding import encoding_of

LONGEST_ROW = 1_000_000
_HEAD_BYTES = 32  # all that is looked at for the encoding, since a pipe may have no more yet
_MOST_TITLE_LINES = 3
_BETWEEN = " \t\r\n,[]\ufeff\x1a\x1e"
_SHAPE = 'write one object to a line, like {"id": 1, "user": "ana", "text": "We ship on Monday"}'


@dataclass(frozen=True)
class Row:
    """`id` is only handed back; a row without one gets its line number."""

    id: object
    message: Message
    context: list[Message]


def read_rows(file: io.BufferedReader) -> Iterator[Row]:
    for line, record in _records(_lines(file)):
        try:
            fields = _fields(record)
            context = fields.get("context") or []
            if not isinstance(context, list):
                raise InputError("`context` must be a list of earlier messages")
            earlier = [_message(_fields(each)) for each in context]
            yield Row(fields.get("id", line), _message(fields), earlier)
        except InputError as error:
            raise InputError(f"line {line}: {error}; {_SHAPE}") from None


def _lines(file: io.BufferedReader) -> Iterator[tuple[int, str]]:
    encoding = encoding_of(file.peek()[:_HEAD_BYTES])
    # Bad bytes are let through and refused below, where their line is known.
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    text = io.TextIOWrapper(file, encoding, errors)
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_ROW + 1), ""), start=1):
        try:
            codecs.encode(line)
        except UnicodeEncodeError:
            raise InputError(f"line {number}: the text is not UTF-8; save it as UTF-8") from None
        yield number, line


def _records(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, object]]:
    """An array, or objects spread over several lines, reads the same."""
    decoder = json.JSONDecoder(parse_constant=lambda _: None)
    pending, first, fault = "", 1, ""
    started, titles = False, 0
    for number, line in lines:
        if not pending and line.lstrip(_BETWEEN).startswith(("#", "//", "```")):
            continue
        if not started and line.strip(_BETWEEN) and "{" not in line and titles < _MOST_TITLE_LINES:
            titles += 1
            continue
        first, pending = first if pending else number, pending + line
        if len(pending) > LONGEST_ROW:
            raise InputError(f"line {first}: it is over {LONGEST_ROW:,} characters; {_SHAPE}")
        while pending := pending.lstrip(_BETWEEN):
            started = True
            try:
                record, end = decoder.raw_decode(pending)
            except (ValueError, RecursionError) as error:
                fault = getattr(error, "msg", "too large a value").removesuffix(" at")
                if getattr(error, "pos", 0) < len(pending.rstrip()):
                    raise InputError(_invalid(first, fault)) from None
                break
            yield first, record
            pending, first = pending[end:], number
    if pending:
        raise InputError(_invalid(first, fault))
    if titles and not started:
        raise InputError(f"there is no JSON in it; {_SHAPE}")


def _invalid(line: int, fault: str) -> str:
    return f"line {line}: it is not valid JSON ({fault}); {_SHAPE}"


def _fields(record: object) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError("a message must be an object")
    return {key.strip().lower(): value for key, value in record.items()}


def _message(fields: dict[str, Any]) -> Message:
    if "text" not in fields:
        raise InputError("a message has no `text`")
    text = "" if fields["text"] is None else fields["text"]
    if isinstance(text, list | dict):
        raise InputError("`text` must be a string")
    return Message(str(fields.get("user") or ""), str(text))
