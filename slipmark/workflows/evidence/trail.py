"""Which entries tell the story of a run, an override or a decision."""

from collections.abc import Iterator
from sqlite3 import Connection

from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import queries
from slipmark.ledger.pulls.model import Override, Run
from slipmark.ledger.replay import RATIFY


def approvals(db: Connection, run: Run) -> dict[int, tuple[int, int]]:
    """For each request whose approval the run counted: the entries that made and approved it."""
    found = {}
    for request in filter(None, (review.request for review in run.reviews)):
        asked = "SELECT seq, decided_seq FROM requests WHERE id = ?"
        made, decided = db.execute(asked, (request,)).fetchone()
        # The table knows only the last answer, which may have taken the approval back.
        (approved,) = db.execute(
            """SELECT seq FROM entries WHERE seq > ? AND seq <= ?
               AND json_extract(body, '$.kind') = 'request.approved'
               AND json_extract(body, '$.facts.request') = ? ORDER BY seq DESC LIMIT 1""",
            (made, min(decided, run.seq), request),
        ).fetchone()
        found[request] = (made, approved)
    return found


def of_run(db: Connection, run: Run) -> list[int]:
    return [run.seq, *(seq for pair in approvals(db, run).values() for seq in pair)]


def of_override(override: Override) -> list[int]:
    return [override.seq, *filter(None, [override.ended_seq])]


def of_decision(db: Connection, decision: int) -> Iterator[int]:
    """Its wording, its ratification and its end. Nothing, if it is not public today."""
    for found in queries.several(db, PUBLIC, [decision]):
        rows = db.execute(
            """SELECT worded_seq FROM decisions WHERE id = ?1
               UNION SELECT seq FROM votes WHERE decision = ?1 AND motion = ?2""",
            (decision, RATIFY),
        )
        yield from (seq for (seq,) in rows.fetchall())
        # `superseded_by` is None where the replacement is hidden, and its entry must be too.
        if found.status == "retired" or found.superseded_by:
            ending = "SELECT max(seq) FROM history WHERE decision = ? AND event = ?"
            yield from filter(None, db.execute(ending, (decision, found.status)).fetchone())
