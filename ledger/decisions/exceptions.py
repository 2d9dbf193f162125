"""Exceptions: decisions that depart from a rule for some files or some time. Both bind."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from sqlite3 import Connection

from slipmark.errors import RefusedError
from slipmark.ledger.access import EVERYTHING, Viewer, reaches_audience
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.status import binds_now
from slipmark.util.text import some, utc_minute

MOST_SHOWN = 10

# A decision that ends about when the new one does is being rescheduled, not excepted from.
_OUTLASTS = timedelta(days=30)


def default_rule(db: Connection, expires_at: datetime | None, opposed: Sequence[int]) -> int | None:
    """Return the standing decision that a temporary one is an exception to, unless edited.

    `opposed` are the binding decisions that it may go against, likeliest first.
    """
    for other in queries.several(db, EVERYTHING, opposed[:1]) if expires_at else ():
        if expires_at and (not other.expires_at or other.expires_at - expires_at > _OUTLASTS):
            return other.id
    return None


def check_rule(
    db: Connection, viewer: Viewer, channel: str | None, rule: int, replaces: Sequence[int] = ()
) -> None:
    """Refuse an exception, made in `channel`, to a decision that cannot be its rule."""
    visible = queries.several(db, viewer, [rule])
    if not visible:
        raise RefusedError(
            "It would be an exception to a decision that you cannot see, or that does not exist. "
            "Choose another rule or none; on a card, press Edit."
        )
    found = visible[0]
    if not found.binds:
        raise RefusedError(
            f"It cannot be an exception to {found.ref}, which is {found.status}. "
            "Choose a rule that binds or none; on a card, press Edit."
        )
    if rule in replaces:
        raise RefusedError(f"It cannot both replace {found.ref} and be an exception to it.")
    if not reaches_audience(db, channel, found.channel):
        raise RefusedError(
            f"It is private, so people who follow {found.ref} could not see this exception. "
            f"Propose it where {found.ref} was decided."
        )


def rule_of(db: Connection, viewer: Viewer, decision: Decision) -> Decision | None:
    """Return the rule that binds beside an exception: its own, or what has replaced that."""
    seen, following = {decision.id}, decision.exception_to
    while following and following not in seen:
        seen.add(following)
        rule = queries.get(db, viewer, following)
        if rule.binds:
            return rule
        following = rule.superseded_by
    return None


def exceptions_to(db: Connection, viewer: Viewer, rule: Decision) -> list[Decision]:
    """Return the binding exceptions to a rule or to what it replaced, latest first."""
    rows = db.execute(
        f"""WITH RECURSIVE rules(id) AS (
                SELECT :rule
                UNION SELECT old.id FROM rules CROSS JOIN links ON decision = rules.id
                      CROSS JOIN decisions old ON old.id = other
                      WHERE old.superseded_by = rules.id AND {viewer.sees("old.channel")})
            SELECT d.id FROM rules CROSS JOIN main.decisions e ON e.exception_to = rules.id
            CROSS JOIN decisions d ON d.id = e.id
            WHERE d.id != :rule AND {binds_now()} AND {viewer.sees("d.channel")}
            ORDER BY d.id DESC LIMIT {MOST_SHOWN}""",
        {"rule": rule.id, **viewer.parameters()},
    )
    found = [number for (number,) in rows]
    return queries.several(db, viewer, found) if found else []


def advice(decision: Decision, rule: Decision | None, exceptions: Sequence[Decision]) -> list[str]:
    """Return sentences that say when a decision ends, and how it stands to rule and exceptions."""
    sentences = []
    if rule:
        sentences.append(
            f"{decision.ref} is an exception to {rule.ref}{_extent(decision)}; "
            f"otherwise {rule.ref} binds."
        )
    elif decision.expires_at:
        sentences.append(f"{decision.ref} binds until {utc_minute(decision.expires_at)}.")
    return sentences + [
        f"{each.ref} is an exception to {decision.ref}{_extent(each)}, and binds too."
        for each in exceptions
    ]


def _extent(exception: Decision) -> str:
    limits = [
        exception.paths and f" for {some(exception.paths)}",
        exception.repo and f" in {exception.repo}",
        exception.expires_at and f" until {utc_minute(exception.expires_at)}",
    ]
    return "".join(each for each in limits if isinstance(each, str))
