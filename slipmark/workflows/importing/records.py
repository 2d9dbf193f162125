"""From named values to an import row, for any format that has columns or keys."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, time
from difflib import get_close_matches
from functools import lru_cache

from slipmark.errors import InputError
from slipmark.ledger.decisions.imports import ImportRow
from slipmark.ledger.decisions.status import STATUSES, Status
from slipmark.workflows.importing import columns
from slipmark.workflows.importing.dates import parse_date
from slipmark.workflows.importing.ruled_out import ruled_out
from slipmark.workflows.importing.source import COLOUR, Options, Source
from slipmark.workflows.importing.statuses import read_status

FIRST_KEYS = (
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
KEYS = (
    *FIRST_KEYS,
    *("ruled_out", "details", "owner", "expires_at", "review_at", "exception_to", "may_reverse"),
)
DATES = ("at", "expires_at", "review_at")
PRIVATE = (
    "It is marked {}, and without a private channel everyone could read it; give it the id of "
    "the channel whose members may see it, or leave it out."
)

_ALSO_CALLED = (
    *("statement", "key", "status", "replaces", "at", "by", "channel", "reason"),
    *("visibility", "private", "ruled_out", "exception_to", "expires_at", "review_at"),
)
_FOR_EVERYONE = ("public", "everyone", "all", "workspace", "internal", "company", "open")
_EXPORTED = re.compile(r"D-[0-9]+")
_END_OF_DAY = time(23, 59, 59)


def known_values(
    record: Iterable[tuple[str, object]], unused: set[str]
) -> dict[str, object] | None:
    """None for an empty record. Names that mean nothing to us are added to `unused`."""
    values: dict[str, object] = {}
    others: dict[str, tuple[str, object]] = {}
    filled = False
    for spelling, value in record:
        if value is None or value == [] or (isinstance(value, str) and not value.strip()):
            continue
        filled = True
        name, is_ours = _known(spelling)
        if name is None or (not is_ours and name in others):
            unused.add(spelling[:40])
        elif not is_ours:
            others[name] = spelling, value
        elif values.setdefault(name, value) != value:
            raise InputError(f"It has two values for {name}; keep one.")
    for name, (spelling, value) in others.items():
        is_plain = isinstance(value, str | int | float) or name in ("replaces", "ruled_out")
        if name in values or not is_plain:
            unused.add(spelling[:40])
        else:
            values[name] = value
    for name in ("details", "owner"):  # other tools' files have objects under these names
        if not isinstance(values.get(name, ""), str | int):
            unused.add(name)
            del values[name]
    if "statement" not in values and "details" in values:
        values["statement"] = values.pop("details")
    # An owner stands in for a missing author, except in our own exports, which keep them apart.
    if "owner" in values and not _EXPORTED.fullmatch(str(values.get("key"))):
        values.setdefault("by", values["owner"])
    return values if filled else None


def to_row(source: Source, place: str, values: Mapping[str, object], options: Options) -> ImportRow:
    """A channel that the values call public is noted in `source`."""
    statement = _text("statement", values.get("statement"))
    if statement is None:
        raise InputError('It has no statement; add one, like {"statement": "Use Postgres"}.')
    channel = _text("channel", values.get("channel"))
    if marked := restriction(values):
        if not channel:
            raise InputError(PRIVATE.format(marked))
        source.private.setdefault(channel, place)
    elif channel and str(values.get("visibility")).strip().lower() == "public":
        source.public.add(channel)
    details, stated = values.get("details"), _text("status", values.get("status"))
    return ImportRow(
        place=place,
        statement=statement,
        key=_text("key", values.get("key")),
        status=_status(stated or options.status),
        status_from="source" if stated else "option" if options.status else "default",
        replaces=_several("replaces", values.get("replaces")),
        at=_moment(_text("at", values.get("at")), options),
        by=_text("by", values.get("by")),
        channel=channel,
        permalink=_text("permalink", values.get("permalink")),
        quote=_text("quote", values.get("quote")),
        paths=_listed("paths", values.get("paths")),
        repo=_text("repo", values.get("repo")),
        reason=_text("reason", values.get("reason")),
        ratified_by=_listed("ratified_by", values.get("ratified_by")),
        ruled_out=ruled_out(values.get("ruled_out")),
        details=details if isinstance(details, str) else _text("details", details),
        owner=_text("owner", values.get("owner")),
        expires_at=_expiry(_text("expires_at", values.get("expires_at")), options),
        review_at=_moment(_text("review_at", values.get("review_at")), options),
        exception_to=_text("exception_to", values.get("exception_to")),
        may_reverse=_listed("may_reverse", values.get("may_reverse")),
    )


def restriction(values: Mapping[str, object]) -> str | None:
    """Return the word by which a row says that it is not for everyone, if it does."""
    if columns.is_yes(str(values.get("private"))) or values.get("private") in (1, "1"):
        return "private"
    word = (_text("visibility", values.get("visibility")) or "public").lower()
    return None if word in _FOR_EVERYONE else f'"{word[:40]}"'


def _moment(text: str | None, options: Options) -> datetime | None:
    return parse_date(text, options.dates) if text else None


def _expiry(text: str | None, options: Options) -> datetime | None:
    """A day without a time is the last day on which the decision binds."""
    moment = _moment(text, options)
    if moment and moment.time() == time() and not re.search(r":|\d{9}|(?i:[ap]m)", text or ""):
        return datetime.combine(moment, _END_OF_DAY, moment.tzinfo)
    return moment


@lru_cache(maxsize=256)
def _known(spelling: str) -> tuple[str | None, bool]:
    """The key that is meant, and whether this is our own name for it."""
    name = spelling.strip().lower()
    if name in KEYS:
        return name, True
    if (usual := columns.meaning(spelling)) == "replaced_by":
        raise InputError(f'"{spelling}" is not a key; give the newer row "replaces" instead.')
    # Dropping a misspelt `channel` would publish a private decision, and `replaces` revive one.
    meant = get_close_matches(name.removesuffix("_id"), FIRST_KEYS, n=1, cutoff=0.82)
    if meant:
        raise InputError(f'"{spelling}" is not a key; rename it to "{meant[0]}", or remove it.')
    return usual if usual in _ALSO_CALLED else None, False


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
    if status := read_status(text) if text else "proposed":
        return status
    raise InputError(f'"{str(text)[:40]}" is not a status; use one of {", ".join(STATUSES)}.')
