"""Decisions as the named values of import rows."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any

from slipmark.ledger.decisions.queries import ERASED, Decision, ref
from slipmark.ledger.log.entries import timestamp

Record = dict[str, Any]


def to_records(decisions: Iterable[Decision], public: Collection[int]) -> list[Record]:
    """Return each decision after those that it names, without erased ones. `public` lists ids."""
    kept = {each.id: each for each in decisions if each.statement != ERASED}
    ordered: dict[int, Decision] = {}
    for first in sorted(kept):
        # An edit can make an older proposal replace a newer decision.
        trail = [first]
        while trail:
            named = _named_by(kept[trail[-1]], kept)
            waiting = (n for n in named if n in kept and n not in ordered)
            if earlier := next((n for n in waiting if n not in trail), None):
                trail.append(earlier)
            else:
                number = trail.pop()
                ordered[number] = kept[number]
    records, written = [], set[int]()
    for each in ordered.values():
        replaces = [number for number in each.replaces if number in written]
        rule = each.exception_to if each.exception_to in written else None
        record = _record(each, replaces, rule, each.id in public)
        if partners := [ref(number) for number in _may_reverse(each, kept) if number in written]:
            record["may_reverse"] = partners
        records.append(record)
        written.add(each.id)
    return records


def _named_by(decision: Decision, kept: Mapping[int, Decision]) -> list[int]:
    rule = filter(None, [decision.exception_to])
    return [*decision.replaces, *rule, *_may_reverse(decision, kept)]


def _may_reverse(decision: Decision, kept: Mapping[int, Decision]) -> list[int]:
    """Return the decisions with which it is unresolved, and is the later of the two."""

    def order(each: Decision) -> tuple[bool, datetime, int]:
        # One that inherited the question may have been ratified before its partner.
        return not each.maybe_reversed, each.settled_at or each.proposed_at, each.id

    return [n for n in decision.unresolved_with if n in kept and order(kept[n]) < order(decision)]


def _record(decision: Decision, replaces: list[int], rule: int | None, public: bool) -> Record:
    values = {
        "key": decision.ref,
        "statement": decision.statement,
        "status": decision.status,
        "replaces": list(map(ref, replaces)),
        "at": timestamp(decision.settled_at or decision.proposed_at),
        "by": decision.author,
        "ratified_by": decision.ratified_by,
        "channel": decision.channel,
        "visibility": decision.channel and ("public" if public else "private"),
        "permalink": decision.permalink,
        "quote": decision.quote,
        "reason": decision.reason,
        "paths": decision.paths,
        "repo": decision.repo,
        "ruled_out": [each.model_dump() for each in decision.ruled_out],
        "details": decision.details,
        "owner": decision.owner,
        "expires_at": decision.expires_at and timestamp(decision.expires_at),
        "review_at": decision.review_at and timestamp(decision.review_at),
        "exception_to": rule and ref(rule),
    }
    return {name: value for name, value in values.items() if value}
