"""Finds the open pull requests that the gate refuses."""

from datetime import datetime
from sqlite3 import Connection

from slipmark.ledger.access import Viewer
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.model import PullRef


def refused(db: Connection, viewer: Viewer, now: datetime, most: int) -> list[PullRef]:
    """Return those among the `most` latest that failed, the most recently checked first."""
    rows = db.execute(
        f"""SELECT repo, number, EXISTS (SELECT 1 FROM overrides o
                WHERE (o.repo, o.number) = (p.repo, p.number) AND ended IS NULL)
            FROM pulls p WHERE open = 1 AND NOT passed AND {viewer.sees()}
            ORDER BY run DESC LIMIT :most""",
        {"most": most, **viewer.parameters()},
    ).fetchall()
    # Reading a run is slow, and only an override can let a failed one through.
    return [
        PullRef(repo, number)
        for repo, number, has_override in rows
        if not has_override
        or pull_queries.get_pull(db, viewer, PullRef(repo, number), now).state == "refused"
    ]
