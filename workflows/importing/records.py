"""From named values to an import row, for any format that has columns or keys."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

from engines.errors import InputError
from ledger.decisions import STATUSES, Status
from ledger.imports import ImportRow
from workflows.importing.dates import parse_date

KEYS = (
    "statement",
    "key",
    "status",
    "replaces",
    "at",
    "by",
    "channel",
    "permalink",
    "quote",
    "paths",
)

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def to_row(place: str, record: Iterable[tuple[str, object]], unused: set[str]) -> ImportRow | None:
    """None for an empty record. Names that mean nothing to us are added to `unused`."""
    values: dict[str, object] = {}
    filled = False
    for spelling, value in record:
        if value is None or value == [] or (isinstance(value, str) and not value.strip()):
            continue
        filled = True
        name = _known(spelling)
        if name is None:
            unused.add(spelling[:40])
        elif values.setdefault(name, value) != value:
            raise InputError(f"It has two values for {name}; keep one.")
    if not filled:
        return None
    statement = _text("statement", values.get("statement"))
    if statement is None:
        raise InputError('It has no statement; add one, like {"statement": "Use Postgres"}.')
    at = _text("at", values.get("at"))
    return ImportRow(
        place=place,
        statement=statement,
        key=_text("key", values.get("key")),
        status=_status(_text("status", values.get("status"))),
        replaces=_several("replaces", values.get("replaces")),
        at=parse_date(at) if at else None,
        by=_text("by", values.get("by")),
        channel=_text("channel", values.get("channel")),
        permalink=_text("permalink", values.get("permalink")),
        quote=_text("quote", values.get("quote")),
        paths=_paths(values.get("paths")),
    )


@lru_cache(maxsize=256)
def _known(spelling: str) -> str | None:
    name = spelling.strip().lower()
    if name in KEYS:
        return name
    # Dropping a misspelt `channel` would publish a private decision, and `replaces` revive one.
    meant = get_close_matches(name.removesuffix("_id"), KEYS, n=1, cutoff=0.82)
    if meant:
        raise InputError(f'"{spelling}" is not a key; rename it to "{meant[0]}", or remove it.')
    return None


def _text(name: str, value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"The value of {name} must be text in double quotes.")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return _COLOUR.sub("", str(value)).strip() or None


def _several(name: str, value: object) -> list[str]:
    texts = (_text(name, each) for each in (value if isinstance(value, list) else [value]))
    return [text for text in texts if text]


def _paths(value: object) -> list[str]:
    if isinstance(value, str):
        return [each.strip() for each in re.split(r"[,;\n]", value)]
    return _several("paths", value)


def _status(text: str | None) -> Status:
    wanted = unicodedata.normalize("NFKC", text or "proposed").lower().rstrip(".")
    for status in STATUSES:
        if status == wanted:
            return status
    raise InputError(f'"{str(text)[:40]}" is not a status; use one of {", ".join(STATUSES)}.')
