"""A form's inputs for a decision's optional parts, and reading them back."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, tzinfo
from typing import Any

from slipmark.bot.client.slack import Json
from slipmark.bot.views.blocks import label
from slipmark.bot.views.modals import input_block, text_input
from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.decisions import parts, queries
from slipmark.ledger.decisions.imports import MEMBER_ID
from slipmark.ledger.decisions.parts import OptionalParts, RuledOut
from slipmark.ledger.decisions.proposals import Wording
from slipmark.ledger.decisions.queries import Decision

# Each input is named after the part that it edits.
REASON, RULED_OUT, DETAILS, OWNER = "reason", "ruled_out", "details", "owner"
EXPIRES, REVIEW, EXCEPTION = "expires_at", "review_at", "exception_to"

_LONGEST_INPUT = 3_000
_TIMES_OF_DAY = {EXPIRES: time(23, 59, 59), REVIEW: time(9)}
_NO_RULE = "none"


class PartError(InputError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def inputs(decision: Decision, rules: Sequence[Decision], zone: tzinfo) -> list[Json]:
    """`decision` has its details. `rules` are those that it could be an exception to."""
    blocks = [
        text_input(REASON, "Why", decision.reason, limit=limits.REASON),
        text_input(
            RULED_OUT,
            "Rules out",
            _lines(decision.ruled_out),
            limit=_LONGEST_INPUT,
            hint="One on each line, like Kafka: too much to operate",
        ),
        _day(EXPIRES, "Until", decision.expires_at, zone, "It stops binding when that day ends."),
        *([_rule(decision, rules)] if rules else []),
        _owner(decision.owner),
        _day(
            REVIEW, "Review on", decision.review_at, zone, "Its owner is asked if it still applies."
        ),
    ]
    if len(decision.details or "") <= _LONGEST_INPUT:
        blocks.append(text_input(DETAILS, "Details", decision.details, limit=_LONGEST_INPUT))
    return blocks


def read(view: Json, before: Wording, zone: tzinfo, now: datetime) -> Wording:
    """Return `before` with what was entered. A part that the form lacks stays as it is."""
    changes: dict[str, Any] = {}
    for field in (REASON, RULED_OUT, DETAILS, OWNER, EXPIRES, REVIEW, EXCEPTION):
        state = view["state"]["values"].get(field, {}).get(field)
        if state is None:
            continue
        try:
            changes[field] = _value(field, state, before, zone)
            if field != EXCEPTION:
                entered = OptionalParts(**{field: changes[field]})
                parts.entry_fields(entered)
                parts.entry_facts(entered, None)
            if field == EXPIRES and changes[field] and changes[field] <= now:
                raise InputError("That day has passed. Choose a later one, or none.")
        except InputError as error:
            raise PartError(field, str(error)) from None
    return replace(before, **changes)


def _value(field: str, state: Json, before: Wording, zone: tzinfo) -> object:
    if field == RULED_OUT:
        return _options(state.get("value") or "", before.ruled_out)
    if field == OWNER:
        # The picker cannot show an owner who is only a name.
        named = before.owner and not MEMBER_ID.fullmatch(before.owner)
        return state.get("selected_user") or (before.owner if named else None)
    if field == EXCEPTION:
        chosen = (state.get("selected_option") or {}).get("value", _NO_RULE)
        return None if chosen == _NO_RULE else queries.parse_ref(chosen)
    if field in _TIMES_OF_DAY:
        old, day = getattr(before, field), state.get("selected_date")
        if not day or (old and day == _date(old, zone)):
            return day and old
        return datetime.combine(date.fromisoformat(day), _TIMES_OF_DAY[field], zone)
    return state.get("value")


def _line(option: RuledOut) -> str:
    return f"{option.name}: {option.why}" if option.why else option.name


def _lines(options: Sequence[RuledOut]) -> str:
    """Return one option on each line; only the names, if their reasons do not fit."""
    whole = "\n".join(map(_line, options))
    return whole if len(whole) <= _LONGEST_INPUT else "\n".join(each.name for each in options)


def _options(text: str, before: Sequence[RuledOut]) -> list[RuledOut]:
    untouched = dict(zip(_lines(before).splitlines(), before, strict=True))
    options = []
    for line in filter(None, map(str.strip, text.splitlines())):
        name, _, why = line.partition(": ")
        options.append(untouched.get(line) or RuledOut(name=name.rstrip(":"), why=why or None))
    return options


def _date(moment: datetime, zone: tzinfo) -> str:
    return moment.astimezone(zone).date().isoformat()


def _day(field: str, name: str, initial: datetime | None, zone: tzinfo, hint: str) -> Json:
    filled = {"initial_date": _date(initial, zone)} if initial else {}
    return input_block(field, name, {"type": "datepicker", **filled}, hint)


def _owner(owner: str | None) -> Json:
    is_member = owner and MEMBER_ID.fullmatch(owner)
    filled = {"initial_user": owner} if is_member else {}
    hint = f"It stays {owner} unless you choose someone." if owner and not is_member else None
    return input_block(OWNER, "Owner", {"type": "users_select", **filled}, hint)


def _rule(decision: Decision, rules: Sequence[Decision]) -> Json:
    nothing = {"text": label("Nothing"), "value": _NO_RULE}
    options = {
        each.id: {"text": label(f"{each.ref} {each.statement}"), "value": str(each.id)}
        for each in rules[:99]
    }
    element = {
        "type": "static_select",
        "options": [nothing, *options.values()],
        "initial_option": options.get(decision.exception_to or 0, nothing),
    }
    return input_block(EXCEPTION, "Exception to", element, "That rule stays binding elsewhere.")
