"""A decision log kept in a spreadsheet, saved as CSV or TSV."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import islice

from engines.errors import InputError
from ledger import limits
from ledger.imports import LINK, MEMBER_ID
from workflows.importing import columns
from workflows.importing.dates import order_of, parse_cell
from workflows.importing.records import KEYS, to_row
from workflows.importing.source import (
    Options,
    Source,
    at_place,
    check_count,
    decode_document,
    some,
)
from workflows.importing.statuses import SUPERSEDED, read_status
from workflows.importing.succession import put_in_order

NAME = "CSV"

_HEAD = 65_536
_TITLE_ROWS = 30
_SEPARATORS = ",;\t|"
_SHORT = 4  # words; so short an answer needs its question
_NOTHING = re.compile(r"[-–—?.]*|#?n/?a|none|null|nan|tb[dc]|unknown", re.IGNORECASE)
_GUARDED = re.compile(r"^'(?='*\s*[=+\-@＝＋－＠])")
_SUCCESSOR = re.compile(rf"(?:{SUPERSEDED}) by:? ([^()]+)", re.IGNORECASE)

Record = dict[str, str]


@dataclass(frozen=True)
class _Header:
    separator: str
    line: int
    cells: list[str]


def recognises(content: bytes) -> bool:
    head = content[:_HEAD].decode(json.detect_encoding(content), errors="replace")
    return _find_header(re.sub(r"\r\n?", "\n", head)) is not None


def read(content: bytes, options: Options) -> Source:
    source = Source(NAME)
    text = decode_document(content, options.encoding, source.notes)
    header = _find_header(text[:_HEAD])
    if header is None:
        raise InputError("No row names the columns; call the one with the decisions Decision.")
    records = _records(source, header, _body(text, header))
    order = options.dates or order_of(each.get("at", "") for each in records.values())
    links = _links(source, records)
    for place, record in records.items():
        with at_place(place):
            values = _values(record, replace(options, dates=order))
            source.rows.append(to_row(source, place, values | links[place], options))
    unstated = [place for place, record in records.items() if "status" not in record]
    if unstated and not options.status:
        source.notes.append(
            f"Without a status, these are only proposed: {some(unstated)}. "
            "--status settled, on the first import, makes such rows binding."
        )
    put_in_order(source)
    return source


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.QUOTE))
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line, start = 1, 0
    try:
        for cells in reader:
            # The reader takes an unclosed quote to run on, swallowing the rows below it.
            if strict and reader.line_num > line:
                raw = re.sub(rf'" +(?={re.escape(separator)}|\n)', '"', text[start : lines.tell()])
                list(csv.reader([raw], delimiter=separator, skipinitialspace=True, strict=True))
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line, start = reader.line_num + 1, lines.tell()
    except csv.Error:
        if strict:
            raise InputError(f'line {line}: A quote (") is not closed; mend that cell.') from None


def _find_header(head: str) -> _Header | None:
    """The row that names the most columns: a title above it names one at most."""
    best, most = None, (0, 0)
    for separator in _SEPARATORS:
        for line, cells in islice(_rows(head, separator, strict=False), _TITLE_ROWS):
            kinds = columns.meanings(cells)
            score = (len(kinds), sum(map(bool, cells)) > 1)
            if kinds.keys() & {"statement", "title"} and score > most:
                best, most = _Header(separator, line, cells), score
    return best


def _body(text: str, header: _Header) -> dict[str, list[str]]:
    body, width = {}, len(header.cells)
    for line, cells in _rows(text, header.separator, strict=True):
        if line <= header.line or cells == header.cells or not "".join(cells).strip("-:= "):
            continue
        if width == 1:
            cells = [f"{header.separator} ".join(cells)]
        if any(cells[width:]):
            raise InputError(
                f"line {line}: It has more cells than the header; put text that holds "
                f"{header.separator!r} in double quotes, or name the extra column."
            )
        body[f"line {line}"] = [_GUARDED.sub("", cell) for cell in cells] + [""] * width
        check_count(len(body))
    return body


def _records(source: Source, header: _Header, body: dict[str, list[str]]) -> dict[str, Record]:
    chosen = _choose_columns(source, header, list(body.values()))
    exported = set(header.cells) == set(KEYS)  # and so without placeholders such as "n/a"
    records = {}
    for place, cells in body.items():
        record = {
            kind: cells[at]
            for kind, at in chosen.items()
            if cells[at] and (exported or not _NOTHING.fullmatch(cells[at]))
        }
        # Beside a column of decisions, a title alone is a question that is still open.
        statement = record.get("statement" if "statement" in chosen else "title")
        if not statement:
            source.skip(place, "no decision in the row")
        elif len(chosen) > 2 and len(record) == 1 and _is_footer(statement):
            source.skip(place, "a total or a comment")
        else:
            title = record.get("title", statement)
            if title != statement and len(statement.split()) < _SHORT:
                statement = f"{title}{'' if title.endswith('?') else ':'} {statement}"
            records[place] = record | {"statement": statement}
    return records


def _is_footer(text: str) -> bool:
    return bool(re.match(r"#|(?:totals?|exported|generated)\b", text, re.IGNORECASE))


def _choose_columns(source: Source, header: _Header, body: list[list[str]]) -> dict[str, int]:
    kinds = columns.meanings(header.cells)
    # Some logs describe a matter in one column, and say "Approved" under Decision.
    texts = kinds.get("statement", [])
    if "status" not in kinds and texts and len(texts) + len(kinds.get("title", ())) > 1:
        said = [cells[texts[0]] for cells in body if cells[texts[0]]]
        if said and all(len(each.split()) < 3 and read_status(each) for each in said):
            kinds["status"] = [texts.pop(0)]
    chosen = {kind: positions[0] for kind, positions in kinds.items() if positions}
    unused = [
        name[:40] for at, name in enumerate(header.cells) if name and at not in chosen.values()
    ]
    for name in unused:
        # Dropping one of these would publish a private decision, or revive a replaced one.
        vital = [kind for kind in ("channel", "replaces", "status") if kind not in chosen]
        if meant := get_close_matches(name.lower(), vital, n=1, cutoff=0.85):
            raise InputError(f'Rename the column "{name}" to "{meant[0]}", or remove it.')
    if unused:
        source.notes.append(f"These columns were not used: {some(unused, 20)}.")
    return chosen


def _values(record: Record, options: Options) -> dict[str, object]:
    values: dict[str, object] = dict(record)
    if "status" in record:
        # One that is not understood stays, to be refused with the list of those that are.
        values["status"] = read_status(record["status"]) or record["status"]
    if "at" in record:
        values["at"] = parse_cell(record["at"], options.dates).isoformat()
    if record.get("paths", "").startswith('["'):
        with suppress(ValueError, RecursionError):
            values["paths"] = json.loads(record["paths"])
    if "permalink" in record:
        link = LINK.search(record["permalink"])
        values["permalink"] = link and link[0]
    if not all(map(MEMBER_ID.fullmatch, _parts(record.get("ratified_by", "")))):
        values.setdefault("by", values.pop("ratified_by"))
    return values


def _links(source: Source, records: dict[str, Record]) -> dict[str, dict[str, object]]:
    """What each row replaces, whichever of the two rows says so."""
    places = {record["key"]: place for place, record in records.items() if "key" in record}
    by_number: dict[str, list[str]] = {}
    for key in places:
        by_number.setdefault(_number(key), []).append(key)

    def keys(text: str) -> Iterator[str]:
        for part in [text] if text in places else _parts(text):
            alike = by_number.get(_number(part), [])
            yield alike[0] if part not in places and len(alike) == 1 else part

    replaces = {place: list(keys(each.get("replaces", ""))) for place, each in records.items()}
    for place, record in records.items():
        in_status = _SUCCESSOR.search(record.get("status", ""))
        for key in keys(record.get("replaced_by") or (in_status[1] if in_status else "")):
            if key in places:
                replaces[places[key]].append(record.setdefault("key", record["statement"]))
            else:
                source.notes.append(f"{place} was replaced by {key[:40]}, which no row has as id.")
                record["status"] = "superseded"
    return {place: {"replaces": replaced} for place, replaced in replaces.items()}


def _parts(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"[,;&\n]| and ", text) if part.strip()]


def _number(key: str) -> str:
    """So that #3 finds DEC-003."""
    found = re.fullmatch(r"\D*(\d+)(?:\.0)?", key[:40])
    return str(int(found[1])) if found else key.casefold()
