"""CSV and JSONL."""

import csv
import io
import json
import re

from workflows.exporting.records import Record
from workflows.importing.records import KEYS

# A spreadsheet runs a cell that starts so. Text with its own apostrophe gets a second one.
_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")


def as_jsonl(records: list[Record]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def as_csv(records: list[Record]) -> str:
    """With a byte-order mark, without which Excel does not read UTF-8."""
    text = io.StringIO()
    text.write("\ufeff")
    # All quoted, so that a spreadsheet that splits at ";" cannot start a cell mid-text.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    names = ["key", *(name for name in KEYS if name != "key")]
    writer.writerow(names)
    writer.writerows([_cell(record.get(name, "")) for name in names] for record in records)
    return text.getvalue()


def _cell(value: str | list[str]) -> str:
    if isinstance(value, list):
        splits = any(re.search(r'[,;]|^\["', each) for each in value)
        value = json.dumps(value, ensure_ascii=False) if splits else ", ".join(value)
    return f"'{value}" if _FORMULA.match(value) else value
