"""JSON Lines: one object to a decision. An array, or objects over several lines, reads the same."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from slipmark.errors import InputError
from slipmark.util.decoding import encoding_of
from slipmark.workflows.importing.dates import order_of
from slipmark.workflows.importing.records import DATES, known_values, to_row
from slipmark.workflows.importing.source import (
    JSON_VALUES,
    Options,
    Source,
    at_place,
    check_count,
    decode,
)

NAME = "JSONL"

OBJECT = 2_000_000  # characters; the longest details fit, even with every letter escaped

_HEAD_BYTES = 65_536
_TITLE = re.compile(r"(?:\s*[^\s{\[][^\n{]*\n){0,3}?(?=\s*(?:#|//|\{|\[\s*[{\]]))")
_OPENING = re.compile(r"^[\s\ufeff\x1e\[]*\{", re.MULTILINE)
_BETWEEN = re.compile(r"(?:[\s,\[\]\ufeff\x1e]+|(?:#|//|```)[^\n]*)*+")


class _Pairs(tuple[tuple[str, object], ...]):
    """An object as written, so that a repeated key is noticed."""


def recognises(content: bytes) -> bool:
    head = content[:_HEAD_BYTES].decode(encoding_of(content), errors="replace")
    head = head.replace("\r", "\n")
    return bool(_TITLE.match(head) and _OPENING.search(head))


def read(content: bytes, options: Options) -> Source:
    text = decode(content, options.encoding)
    source = Source(NAME)
    unused: set[str] = set()
    title = _TITLE.match(text)
    start = title.end() if title else 0
    if start and not text[:start].strip().startswith("```"):
        source.notes.append("The text above the first object was taken as a title and skipped.")
    records, kept = [], 0
    for count, (line, record) in enumerate(_objects(text, start), start=1):
        with at_place(place := f"line {line}"):
            if (values := known_values(record, unused)) is not None:
                records.append((place, values))
                kept += _count(list(values.values()))
            if kept > JSON_VALUES:
                raise InputError(f"There are over {JSON_VALUES:,} values; use several files.")
        check_count(count)
    dates = (at for _, values in records for n in DATES if isinstance(at := values.get(n), str))
    options = replace(options, dates=options.dates or order_of(dates))
    for place, values in records:
        with at_place(place):
            source.rows.append(to_row(source, place, values, options))
    if unused:
        source.notes.append(f"Unknown keys were ignored: {', '.join(sorted(unused)[:20])}.")
    return source


def _count(values: list[object]) -> int:
    for each in values:  # the list grows as it is read, so nesting needs no recursion
        if isinstance(each, list | tuple):
            values.extend(each)
    return len(values)


def _decode_at(decoder: json.JSONDecoder, text: str, start: int, line: int) -> tuple[object, int]:
    """Return the value at a position and where it ends, reading no further than the limit."""
    for size in (4_096, 65_536, OBJECT):
        try:
            value, length = decoder.raw_decode(text[start : start + size])
        except json.JSONDecodeError as error:
            was_cut = error.pos > size - 20 or error.msg.startswith("Unterminated")
            if start + size >= len(text) or not was_cut:
                raise
        else:
            return value, start + length
    raise InputError(
        f"line {line}: One object has over {OBJECT:,} characters; write one decision to a line, "
        "and shorten its text."
    )


def _objects(text: str, position: int) -> Iterator[tuple[int, _Pairs]]:
    decoder = json.JSONDecoder(object_pairs_hook=_Pairs, parse_constant=lambda _: None)
    line, counted = 1, 0
    while (gap := _BETWEEN.match(text, position)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, position = _decode_at(decoder, text, start, line)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too large a value"
            raise InputError(
                f"line {line}: It is not valid JSON ({cause.removesuffix(' at')}); write one "
                'object to a line, like {"statement": "Use Postgres"}.'
            ) from None
        if not isinstance(value, _Pairs):
            raise InputError(f'line {line}: It must be an object, like {{"statement": "…"}}.')
        yield line, value
