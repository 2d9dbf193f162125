"""The decisions behind a run's failures: what each said, and who ended it and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from sqlite3 import Connection

from slipmark.ledger.access import PUBLIC, Viewer
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.history import Step
from slipmark.ledger.pulls.model import Failure


@dataclass(frozen=True)
class CitedDecision:
    """The other fields are empty while it binds, and where a hidden decision replaced it."""

    decision: Decision
    replacement: Decision | None = None
    ended_by: tuple[str, ...] = ()
    why: str | None = None


def cited_by(
    db: Connection, failures: Iterable[Failure], viewer: Viewer = PUBLIC
) -> dict[int, CitedDecision]:
    """Return, by id, the decisions that these failures name and that the viewer can see."""
    named = sorted({each.decision for each in failures if each.decision})
    return {each.id: _cited(db, viewer, each) for each in queries.several(db, viewer, named)}


def _cited(db: Connection, viewer: Viewer, decision: Decision) -> CitedDecision:
    if decision.superseded_by:
        newer = queries.get(db, viewer, decision.superseded_by)
        return CitedDecision(decision, newer, tuple(newer.ratified_by), newer.reason)
    if decision.status == "retired":
        for step in queries.history(db, viewer, decision.id, [Step.RETIRED])[-1:]:
            return CitedDecision(decision, None, (step.actor,) if step.actor else (), step.text)
    return CitedDecision(decision)
