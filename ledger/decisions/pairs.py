"""Reads how two ratified decisions stand to each other.

A pair is unresolved when the later decision may have reversed the earlier and nobody has said.
It counts only while both bind.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import Literal, NamedTuple

from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions.status import binds_now

# From the side of the row's `decision`.
PairState = Literal["may_reverse", "may_be_reversed", "replaces", "replaced", "kept"]

UNRESOLVED: tuple[PairState, ...] = ("may_reverse", "may_be_reversed")

_CURRENT = """p.undone_seq IS NULL AND NOT EXISTS (
    SELECT 1 FROM pairs newer WHERE (newer.decision, newer.other) = (p.decision, p.other)
       AND newer.seq > p.seq AND newer.undone_seq IS NULL)"""


class Pair(NamedTuple):
    later: int
    earlier: int


@dataclass
class Partners:
    """One decision's pairs. The ids are those that the viewer sees, the latest first."""

    unresolved: list[int] = field(default_factory=list)
    maybe_reversed: bool = False  # also when the later decision is hidden
    states: dict[int, PairState] = field(default_factory=dict)

    def replaces(self, proposed: Sequence[int]) -> list[int]:
        """Return what it replaces, given what its wording proposed to."""
        chosen = {other for other, state in self.states.items() if state == "replaces"}
        return sorted(chosen.union(each for each in proposed if each not in self.states))


def states(db: Connection, decision: int) -> dict[int, PairState]:
    """Return a decision's state towards each partner, whether or not the two bind."""
    rows = db.execute(
        f"SELECT other, state FROM pairs p WHERE decision = ? AND {_CURRENT} ORDER BY other",
        (decision,),
    )
    return dict(map(tuple, rows))


def partners(db: Connection, viewer: Viewer, ids: Sequence[int]) -> dict[int, Partners]:
    """Return the partners of each of these decisions, which the viewer must be able to see."""
    rows = db.execute(
        f"""SELECT p.decision, p.other, p.state, {viewer.sees("o.channel")},
                   {_binds("p.decision")} AND {_binds("p.other")}
            FROM pairs p JOIN decisions o ON o.id = p.other
            WHERE p.decision IN (SELECT value FROM json_each(:ids)) AND {_CURRENT}
            ORDER BY o.settled_at DESC, o.id DESC""",
        {"ids": json.dumps(ids), **viewer.parameters()},
    )
    found: dict[int, Partners] = defaultdict(Partners)
    for decision, other, state, visible, both_bind in rows:
        if visible:
            found[decision].states[other] = state
        if visible and both_bind and state in UNRESOLVED:
            found[decision].unresolved.append(other)
        if both_bind and state == "may_be_reversed":
            found[decision].maybe_reversed = True
    return found


def unresolved(db: Connection, viewer: Viewer) -> list[Pair]:
    """Return the unresolved pairs of which the viewer sees both, the newest first."""
    rows = db.execute(
        f"""SELECT decision, other FROM pairs p WHERE state = 'may_reverse' AND {_CURRENT}
               AND {_binds("p.decision", viewer)} AND {_binds("p.other", viewer)}
            ORDER BY decision DESC, other DESC""",
        viewer.parameters(),
    )
    return [Pair(*row) for row in rows]


def never_asked(db: Connection, viewer: Viewer) -> list[Pair]:
    """Return the likely pairs from before cards asked, the newest first. They change no answer.

    Such a card named the earlier decision only as related.
    """
    rows = db.execute(
        f"""SELECT decision, other FROM links l WHERE kind = 'may_replace'
               AND NOT EXISTS (SELECT 1 FROM pairs p WHERE undone_seq IS NULL
                               AND (p.decision, p.other) = (l.decision, l.other))
               AND {_binds("l.decision", viewer)} AND {_binds("l.other", viewer)}
            ORDER BY decision DESC, other DESC""",
        viewer.parameters(),
    )
    return [Pair(*row) for row in rows]


def unresolved_at_entry(db: Connection, decision: int, size: int) -> list[int]:
    """Return the partners that it was unresolved with when the log had `size` entries.

    The caller checks which of them were binding then.
    """
    rows = db.execute(
        """SELECT other, state, max(seq) FROM pairs
           WHERE decision = ?1 AND seq <= ?2 AND coalesce(undone_seq > ?2, 1) GROUP BY other""",
        (decision, size),
    )
    return [other for other, state, _ in rows if state in UNRESOLVED]


def _binds(column: str, viewer: Viewer | None = None) -> str:
    visible = viewer.sees("d.channel") if viewer else "1"
    return (
        f"EXISTS (SELECT 1 FROM decisions d WHERE d.id = {column} AND {binds_now()} AND {visible})"
    )
