"""Which entries are the evidence for a period, a run, an override or a decision."""

import json
from collections.abc import Callable, Iterator
from datetime import datetime
from sqlite3 import Connection

from slipmark.ledger import kinds
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.replay import RATIFY
from slipmark.ledger.history import Aspect, changes
from slipmark.ledger.kinds.pulls import ChangeLanded
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.model import Override, Run


def landings(
    db: Connection, start: datetime, end: datetime, covers: Callable[[str], bool]
) -> list[int]:
    """Return the entries of what reached a covered repository's default branch in a period."""
    span = (timestamp(start), timestamp(end))
    rows = db.execute("SELECT seq, repo FROM landings WHERE at >= ? AND at < ?", span)
    return [seq for seq, repo in rows if covers(repo)]


def of_period(
    db: Connection, start: datetime, end: datetime, landed: list[int], covers: Callable[[str], bool]
) -> set[int]:
    """Return the `landed` entries, those behind them, and those of the period's overrides."""
    span = (timestamp(start), timestamp(end))
    # The log's beginning, its restores, and the rules from those in force at the start.
    framing = """SELECT seq FROM keys UNION SELECT seq FROM rule_changes WHERE at < ?2
                 AND seq >= (SELECT coalesce(max(seq), 0) FROM rule_changes WHERE at < ?1)"""
    seqs = {*landed, *(seq for (seq,) in db.execute(framing, span))}
    used: list[int] = []
    cited: set[int] = set()
    for seq in landed:
        facts = kinds.read(db, seq, ChangeLanded).facts
        used += facts.get("overrides", ())
        for run in pull_queries.runs(db, "id = ?", facts.get("run")):
            seqs.update(of_run(db, run))
            cited.update(run.decisions)
    granted_or_used = "at >= ? AND at < ? OR id IN (SELECT value FROM json_each(?))"
    for override in pull_queries.overrides(db, granted_or_used, *span, json.dumps(used)):
        if covers(override.repo):
            (run_seq,) = db.execute("SELECT seq FROM runs WHERE id = ?", (override.run,)).fetchone()
            seqs.update([run_seq, *of_override(override)])
    return seqs.union(*(of_decision(db, each) for each in cited))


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
            ended = changes(Aspect.END)
            ending = f"SELECT max(seq) FROM history h WHERE decision = ? AND {ended}"
            yield from filter(None, db.execute(ending, (decision,)).fetchone())
