"""The decisions behind a run's failures: what each said, and who ended it and why."""

from dataclasses import dataclass, replace
from sqlite3 import Connection

from slipmark.ledger.access import PUBLIC, Viewer
from slipmark.ledger.decisions import bans, queries
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.history import Step
from slipmark.ledger.pulls.model import CONFLICT, Run


@dataclass(frozen=True)
class CitedDecision:
    """How it ended is empty while it binds, and where a hidden decision replaced it.

    `ruled_out` is given for a binding decision that the run conflicts with.
    """

    decision: Decision
    replacement: Decision | None = None
    ended_by: tuple[str, ...] = ()
    why: str | None = None
    ruled_out: tuple[str, ...] = ()


def cited_by(db: Connection, run: Run, viewer: Viewer = PUBLIC) -> dict[int, CitedDecision]:
    """Return, by id, the decisions that a run's failures and warnings name, if the viewer may."""
    conflicting = {each.decision for each in run.failures if each.status == CONFLICT}
    conflicting |= {each.decision for each in run.warnings}
    found = {}
    for each in queries.several(db, viewer, sorted(run.named_decisions)):
        banned = bans.of_decisions(db, viewer, [each.id]) if each.id in conflicting else []
        found[each.id] = replace(_cited(db, viewer, each), ruled_out=tuple(b.name for b in banned))
    return found


def _cited(db: Connection, viewer: Viewer, decision: Decision) -> CitedDecision:
    if decision.superseded_by:
        newer = queries.get(db, viewer, decision.superseded_by)
        return CitedDecision(decision, newer, tuple(newer.ratified_by), newer.reason)
    if decision.status == "retired":
        for step in queries.history(db, viewer, decision.id, [Step.RETIRED])[-1:]:
            return CitedDecision(decision, None, (step.actor,) if step.actor else (), step.text)
    return CitedDecision(decision)
