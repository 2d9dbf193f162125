"""CSV and JSONL."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from slipmark.workflows.exporting.records import Record
from slipmark.workflows.importing.records import KEYS

# A spreadsheet runs a cell that starts so. Text with its own apostrophe gets a second one.
_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")


def as_jsonl(records: list[Record]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def as_csv(records: list[Record]) -> str:
    names = ["key", *(name for name in KEYS if name != "key")]
    return spreadsheet(names, ([_cell(each.get(name, "")) for name in names] for each in records))


def spreadsheet(names: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """With a byte-order mark, without which Excel does not read UTF-8."""
    text = io.StringIO()
    text.write("\ufeff")
    # All quoted, so that a spreadsheet that splits at ";" cannot start a cell mid-text.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(names)
    writer.writerows([f"'{cell}" if _FORMULA.match(cell) else cell for cell in row] for row in rows)
    return text.getvalue()


def _cell(value: str | list[Any]) -> str:
    if isinstance(value, str):
        return value
    splits = any(not isinstance(each, str) or re.search(r'[,;]|^\["', each) for each in value)
    return json.dumps(value, ensure_ascii=False) if splits else ", ".join(value)
