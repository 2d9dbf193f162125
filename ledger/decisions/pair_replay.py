"""Writes the table `pairs`, which says how two ratified decisions stand to each other.

Each change adds a row for both decisions. A pair's state is that of its latest row that was not
undone, so an undo uncovers the state before it. Only replay calls this module.
"""

from collections.abc import Iterable
from sqlite3 import Connection

from slipmark.ledger.access import reaches_audience
from slipmark.ledger.decisions import pairs
from slipmark.ledger.decisions.pairs import PairState
from slipmark.ledger.kinds.decisions import DecisionEntry

_FROM_OTHER_SIDE: dict[PairState, PairState] = {
    "may_reverse": "may_be_reversed",
    "may_be_reversed": "may_reverse",
    "replaces": "replaced",
    "replaced": "replaces",
    "kept": "kept",
}


def add(
    db: Connection, entry: DecisionEntry, decision: int, state: PairState, others: Iterable[int]
) -> None:
    """Set the state of `decision` towards each of `others`."""
    cause = (entry.seq, entry.at, entry.facts["decision"])
    for other in others:
        db.executemany(
            "INSERT OR IGNORE INTO pairs VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)",
            [(decision, other, state, *cause), (other, decision, _FROM_OTHER_SIDE[state], *cause)],
        )


def inherit(db: Connection, entry: DecisionEntry, heir: int, ended: int) -> None:
    """Pass the unresolved pairs of a decision to the one that binds in its place."""
    for partner, state in pairs.states(db, ended).items():
        if state not in pairs.UNRESOLVED or partner == heir or partner in pairs.states(db, heir):
            continue
        if state == "may_reverse":
            add(db, entry, heir, state, [partner])
            continue
        (earlier, its_channel), (later, channel) = db.execute(
            "SELECT id, channel FROM decisions WHERE id IN (?, ?) ORDER BY settled_at, id",
            (heir, partner),
        )
        if reaches_audience(db, channel, its_channel):
            add(db, entry, later, "may_reverse", [earlier])


def undo(db: Connection, entry: DecisionEntry, only_entry: int | None = None) -> None:
    """Undo the rows that entries about this decision added, or those of one such entry."""
    db.execute(
        """UPDATE pairs SET undone_seq = ?, undone_at = ?
           WHERE cause = ? AND seq = coalesce(?, seq) AND undone_seq IS NULL""",
        (entry.seq, entry.at, entry.facts["decision"], only_entry),
    )
