"""From named values to an import row, for any format that has columns or keys."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache

from engines.errors import InputError
from ledger.decisions import STATUSES, Status
from ledger.imports import ImportRow
from workflows.importing.dates import parse_date
from workflows.importing.source import COLOUR, Options, Source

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
    "repo",
    "reason",
    "ratified_by",
    "visibility",
)


def known_values(
    record: Iterable[tuple[str, object]], unused: set[str]
) -> dict[str, object] | None:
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
    return values if filled else None


def to_row(source: Source, place: str, values: Mapping[str, object], options: Options) -> ImportRow:
    """A channel that the values call public is noted in `source`."""
    statement = _text("statement", values.get("statement"))
    if statement is None:
        raise InputError('It has no statement; add one, like {"statement": "Use Postgres"}.')
    at = _text("at", values.get("at"))
    channel = _text("channel", values.get("channel"))
    if channel and (_text("visibility", values.get("visibility")) or "").lower() == "public":
        source.public.add(channel)
    return ImportRow(
        place=place,
        statement=statement,
        key=_text("key", values.get("key")),
        status=_status(_text("status", values.get("status")) or options.status),
        replaces=_several("replaces", values.get("replaces")),
        at=parse_date(at, options.dates) if at else None,
        by=_text("by", values.get("by")),
        channel=channel,
        permalink=_text("permalink", values.get("permalink")),
        quote=_text("quote", values.get("quote")),
        paths=_listed("paths", values.get("paths")),
        repo=_text("repo", values.get("repo")),
        reason=_text("reason", values.get("reason")),
        ratified_by=_listed("ratified_by", values.get("ratified_by")),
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
    return COLOUR.sub("", str(value)).strip() or None


def _several(name: str, value: object) -> list[str]:
    texts = (_text(name, each) for each in (value if isinstance(value, list) else [value]))
    return [text for text in texts if text]


def _listed(name: str, value: object) -> list[str]:
    return _several(name, re.split(r"[,;\n]", value) if isinstance(value, str) else value)


def _status(text: str | None) -> Status:
    wanted = unicodedata.normalize("NFKC", text or "proposed").lower().rstrip(".")
    for status in STATUSES:
        if status == wanted:
            return status
    raise InputError(f'"{str(text)[:40]}" is not a status; use one of {", ".join(STATUSES)}.')
