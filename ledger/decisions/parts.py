"""The optional parts of a decision: why, what it rules out, its full text, its owner and dates."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from slipmark.engines.conflicts.inference import banned_by
from slipmark.engines.conflicts.names import name_key
from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.kinds.decisions import PartFacts, PartFields
from slipmark.ledger.log.entries import timestamp
from slipmark.util.text import clipped

if TYPE_CHECKING:
    from slipmark.engines.language.detection import Parts


class RuledOut(BaseModel):
    """An option that was rejected, banned or replaced.

    `inferred` marks one that an import read from prose, and that no person has confirmed.
    `if_replacing` is the decision that chose it, if it counts only once that one is replaced.
    """

    model_config = ConfigDict(frozen=True)

    name: str
    why: str | None = None
    inferred: bool = Field(default=False, exclude_if=lambda inferred: not inferred)
    if_replacing: SkipJsonSchema[int | None] = Field(default=None, exclude=True)


@dataclass(frozen=True, kw_only=True)
class OptionalParts:
    """What a proposal, an edit and an import row can each state. `owner` is an id or a name."""

    reason: str | None = None
    ruled_out: Sequence[RuledOut] = ()
    details: str | None = None
    owner: str | None = None
    expires_at: datetime | None = None
    review_at: datetime | None = None


class Edit(NamedTuple):
    """What an entry states in order to change some parts. It leaves the others out."""

    changed: list[str]
    facts: PartFacts
    fields: PartFields


def copy_from(source: object) -> dict[str, Any]:
    """Return an object's optional parts, as keyword arguments for another."""
    return {each.name: getattr(source, each.name) for each in fields(OptionalParts)}


def read_from(found: "Parts") -> tuple[str, OptionalParts]:
    """Return the statement and the parts that were read from prose, shortened to their limits."""
    whys = {each.name: each.why for each in found.ruled_out}
    listed = set(map(name_key, whys))
    banned = banned_by(found.statement, certain=True)
    whys |= {name: None for name in banned if name_key(name) not in listed}
    options = [
        RuledOut(name=name, why=why and clipped(why, limits.OPTION_WHY))
        for name, why in whys.items()
        if len(name) <= limits.OPTION
    ]
    expires_at, review_at = (
        at if at and at.year in limits.YEARS else None for at in (found.expires_at, found.review_at)
    )
    return found.statement, OptionalParts(
        reason=found.reason and clipped(found.reason, limits.REASON),
        ruled_out=options[: limits.OPTIONS],
        details=found.details,
        owner=found.owner and clipped(found.owner, limits.NAME),
        expires_at=expires_at,
        review_at=review_at,
    )


def entry_fields(parts: OptionalParts) -> PartFields:
    """Return the texts as an entry stores them. Raises InputError for one past its limit."""
    details = (parts.details or "").strip("\r\n")
    return {
        "reason": _line("reason", parts.reason, limits.REASON),
        "ruled_out": ruled_out_json(parts.ruled_out),
        "details": limits.verbatim("text of the details", details, limits.DETAILS)
        if details.strip()
        else None,
        "owner": _line("owner", parts.owner, limits.NAME),
    }


def entry_facts(parts: OptionalParts, exception_to: int | None) -> PartFacts:
    """Return the dates and the rule's id as an entry stores them."""
    return {
        "expires_at": _time("expiry", parts.expires_at),
        "review_at": _time("review date", parts.review_at),
        "exception_to": exception_to,
    }


def edit(
    old: OptionalParts, old_rule: int | None, new: OptionalParts, new_rule: int | None
) -> Edit:
    """Compare two versions. Unchanged text is not copied, so erasing its author erases it."""
    before = {**entry_facts(old, old_rule), **entry_fields(old)}
    facts, texts = entry_facts(new, new_rule), entry_fields(new)
    changed = [name for name, value in {**facts, **texts}.items() if value != before[name]]
    return Edit(
        changed,
        cast("PartFacts", {name: value for name, value in facts.items() if name in changed}),
        cast("PartFields", {name: text for name, text in texts.items() if name in changed}),
    )


def read_ruled_out(
    stored: str | None, replaces: Collection[int] = (), *, confirmed: bool = False
) -> list[RuledOut]:
    """Return the options in the column `ruled_out` that count, given what the decision replaces.

    Ratifying a card confirms the names that an import inferred.
    """
    by_name: dict[str, RuledOut] = {}
    for each in read_every_option(stored):
        if each.if_replacing is None or each.if_replacing in replaces:
            counted = each.model_copy(update={"inferred": False}) if confirmed else each
            by_name.setdefault(each.name.casefold(), counted)
    return list(by_name.values())


def read_every_option(stored: str | None) -> list[RuledOut]:
    return [RuledOut.model_validate(each) for each in json.loads(stored)] if stored else []


def _line(what: str, text: str | None, limit: int) -> str | None:
    return limits.line(what, text, limit) if text and text.strip() else None


def _time(what: str, moment: datetime | None) -> str | None:
    if moment and moment.year not in limits.YEARS:
        raise InputError(
            f"The year of the {what} must be from {limits.YEARS[0]} to {limits.YEARS[-1]}."
        )
    return timestamp(moment) if moment else None


def ruled_out_json(options: Sequence[RuledOut]) -> str | None:
    """Return options as an entry stores them. Raises InputError for one past its limit."""
    by_name: dict[tuple[str, int | None], dict[str, object]] = {}
    for option in options:
        name = limits.line("name of a ruled-out option", option.name, limits.OPTION)
        why = _line(f"reason for ruling out {name}", option.why, limits.OPTION_WHY)
        cleaned = RuledOut(name=name, why=why, inferred=option.inferred)
        stored = cleaned.model_dump(exclude_none=True)
        if option.if_replacing:
            stored["if_replacing"] = option.if_replacing
        by_name.setdefault((name.casefold(), option.if_replacing), stored)
    if len(by_name) > limits.OPTIONS:
        raise InputError(f"One decision can rule out {limits.OPTIONS} options at most.")
    return json.dumps(list(by_name.values()), ensure_ascii=False) if by_name else None
