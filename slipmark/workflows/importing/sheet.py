"""A decision log kept in a spreadsheet, saved as CSV or TSV."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import time
from itertools import islice

from slipmark.errors import InputError
from slipmark.ledger.decisions.imports import LINK, MEMBER_ID
from slipmark.util.decoding import encoding_of
from slipmark.util.text import some
from slipmark.workflows.importing import columns
from slipmark.workflows.importing.dates import DateOrder, order_of, parse_cell
from slipmark.workflows.importing.ordering import put_in_order
from slipmark.workflows.importing.records import DATES, FIRST_KEYS, KEYS, to_row
from slipmark.workflows.importing.source import (
    LINE,
    Options,
    Source,
    at_place,
    check_count,
    decode_document,
)
from slipmark.workflows.importing.statuses import SUPERSEDED, latest, read_status

NAME = "CSV"

_HEAD = 65_536
_TITLE_ROWS, _TOP = 30, 4
_SEPARATORS = ",;\t|"
_SHORT = 4  # words; so short an answer needs its question
_NOTHING = re.compile(
    r"[-–—?.]*|#?n/?a|none|null|nan|tb[dc]|unknown|untitled|what did you decide\?", re.IGNORECASE
)
_GUARDED = re.compile(r"^'(?='*\s*[=+\-@＝＋－＠])")
_RELATION = re.compile(r" \((?:https?://[^\s()]+|[^\s()]+\.md)\)(?:, |$)")  # Notion's: Title (link)
_SUCCESSOR = re.compile(rf"(?:{SUPERSEDED}) by:? ([^()]+)", re.IGNORECASE)

Record = dict[str, str]


@dataclass(frozen=True)
class _Header:
    separator: str
    line: int
    cells: list[str]
    named: Mapping[str, str]


def recognises(content: bytes) -> bool:
    return _first_header(content) is not None


def has_columns(content: bytes) -> bool:
    """Return whether it starts with a header of several columns, as notes do not."""
    header = _first_header(content)
    if header is None or header.line > _TOP:
        return False
    return sum(map(bool, map(columns.meaning, header.cells))) > 1


def _first_header(content: bytes) -> _Header | None:
    head = content[:_HEAD].decode(encoding_of(content), errors="replace")
    return _find_header(re.sub(r"\r\n?", "\n", head), {})


def read(content: bytes, options: Options) -> Source:
    source = Source(NAME)
    text = decode_document(content, options.encoding, source.notes)
    if max(map(len, text.split("\n"))) > LINE:
        raise InputError(f"A line has over {LINE:,} characters; save one decision to a row.")
    header = _find_header(text[:_HEAD], columns.parse_mapping(options.column))
    if header is None:
        raise InputError(
            "No row names the column of decisions; call it Decision, or give its exact heading, "
            "like --column statement=Name."
        )
    records = _records(source, header, _body(text, header))
    order = options.dates or order_of(each.get(n, "") for each in records.values() for n in DATES)
    links = _links(source, records)
    for place, record in records.items():
        with at_place(place):
            values = _values(record, replace(options, dates=order))
            _read_dates(source, place, values, order)
            source.rows.append(to_row(source, place, values | links[place], options))
    unstated = [place for place, record in records.items() if "status" not in record]
    if unstated and not options.status:
        source.notes.append(
            f"Without a status, these are only proposed: {some(unstated)}. "
            "--status settled makes such rows binding."
        )
    put_in_order(source)
    return source


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), LINE))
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
            raise InputError(f'line {line}: A quote (") is not closed; fix that cell.') from None


def _find_header(head: str, named: Mapping[str, str]) -> _Header | None:
    """The row that names the most columns: a title above it names one at most."""
    best, most = None, (0, 0)
    for separator in _SEPARATORS:
        for line, cells in islice(_rows(head, separator, strict=False), _TITLE_ROWS):
            kinds = columns.meanings(cells, named)
            score = (len(kinds.keys() - {"owner", "details"}), sum(map(bool, cells)) > 1)
            if kinds.keys() & {"statement", "title"} and score > most:
                best, most = _Header(separator, line, cells, named), score
    return best


def _body(text: str, header: _Header) -> dict[str, columns.Row]:
    """The cells that are filled, of the columns that may be of use."""
    body: dict[str, columns.Row] = {}
    width = len(header.cells)
    known = {at for each in columns.meanings(header.cells, header.named).values() for at in each}
    for line, cells in _rows(text, header.separator, strict=True):
        if line <= header.line or cells == header.cells or not "".join(cells).strip("-:=` "):
            continue
        if width == 1:
            cells = [f"{header.separator} ".join(cells)]
        if any(cells[width:]):
            raise InputError(
                f"line {line}: It has more cells than the header; put text that contains "
                f"{header.separator!r} in double quotes, or name the extra column."
            )
        body[f"line {line}"] = {
            at: _GUARDED.sub("", cell) for at, cell in enumerate(cells) if cell and at in known
        }
        check_count(len(body))
    return body


def _records(source: Source, header: _Header, body: dict[str, columns.Row]) -> dict[str, Record]:
    chosen = columns.choose(header.cells, header.named, list(body.values()), source.notes)
    exported = set(header.cells) in (set(KEYS), set(FIRST_KEYS))  # so "n/a" is no placeholder
    records = {}
    for place, cells in body.items():
        record = {
            kind: cells[at]
            for kind, at in chosen.items()
            if at in cells and (exported or not _NOTHING.fullmatch(cells[at]))
        }
        # Beside a column of decisions, a title alone is a question that is still open.
        statement = record.get("statement" if "statement" in chosen else "title")
        if not statement:
            source.skip(place, "no decision in the row")
        elif "decision" not in _folded(record.get("type", "decision")):
            source.skip(place, "its type is not Decision")
        elif len(chosen) > 2 and len(record) == 1 and _is_footer(statement):
            source.skip(place, "a total or a comment")
        else:
            title = record.get("title", statement)
            if title != statement and len(statement.split()) < _SHORT:
                statement = f"{title}{'' if title.endswith('?') else ':'} {statement}"
            records[place] = record | {"statement": statement} | _status(record, chosen)
    if "key" not in chosen and chosen.keys() & {"replaces", "replaced_by", "exception_to"}:
        # Without ids, rows refer to each other by name.
        names = Counter(map(_name, records.values()))
        for record in records.values():
            record.update({"key": _name(record)} if names[_name(record)] == 1 else {})
    return records


def _name(record: Record) -> str:
    return record.get("title", record["statement"])


def _status(record: Record, chosen: Mapping[str, int]) -> Record:
    """Of all the columns that give one: Done, with the resolution Won't Do, is rejected."""
    said = [record[kind] for kind in ("status", "verdict") if kind in record]
    # A log closes a row once it is decided. Elsewhere the word may mean dropped.
    said = ["settled" if each.lower() == "closed" else each for each in said]
    if "approved" in chosen and not said:
        said = ["settled" if columns.is_yes(record.get("approved", "")) else "proposed"]
    if len(said) > 1:
        meant = {read_status(each): each for each in said}
        said = [meant.get(None) or meant[latest(list(filter(None, meant)))]]
    return {"status": said[0]} if said else {}


def _is_footer(text: str) -> bool:
    return bool(re.match(r"#|(?:totals?|exported|generated)\b", text, re.IGNORECASE))


def _values(record: Record, options: Options) -> dict[str, object]:
    values: dict[str, object] = dict(record)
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


def _read_dates(
    source: Source, place: str, values: dict[str, object], order: DateOrder | None
) -> None:
    """Read the expiry and the review date. People also write "never" or "Q3" in such columns."""
    for name in DATES[1:]:
        cell = str(values.pop(name, ""))
        if len(re.findall(r"[0-9]", cell)) > 4 or len(re.findall(r"[0-9]+", cell)) > 1:
            with suppress(InputError) if name == "review_at" else nullcontext():
                moment = parse_cell(cell, order)
                is_a_day = moment.time() == time() and ":" not in cell
                values[name] = (moment.date() if is_a_day else moment).isoformat()
        if cell and name not in values:
            source.notes.append(f'{place}: "{cell[:40]}" is not one day, so {name} was left out.')


def _links(source: Source, records: dict[str, Record]) -> dict[str, dict[str, object]]:
    """What each row replaces, whichever of the two rows says so."""
    places = {record["key"]: place for place, record in records.items() if "key" in record}
    by_number: dict[str, list[str]] = {}
    for key, place in places.items():
        if key != _name(records[place]):  # "Drop IE11" is not row 11
            by_number.setdefault(_number(key), []).append(key)
    by_name: dict[str, list[str]] = {}
    for key, place in places.items():
        by_name.setdefault(_folded(_name(records[place])), []).append(key)

    def keys(text: str) -> Iterator[str]:
        is_whole = text in places or _folded(text) in by_name or _RELATION.search(text)
        for part in filter(None, _RELATION.split(text)) if is_whole else _parts(text):
            alike = by_name.get(_folded(part)) or by_number.get(_number(part), [])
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
    rules = {at: next(keys(each.get("exception_to", "")), None) for at, each in records.items()}
    return {at: {"replaces": replaces[at], "exception_to": rules[at]} for at in records}


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _parts(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"[,;&\n]| and ", text) if part.strip()]


def _number(key: str) -> str:
    """So that #3 finds DEC-003."""
    found = re.fullmatch(r"\D*(\d+)(?:\.0)?", key[:40])
    return str(int(found[1])) if found else key.casefold()
