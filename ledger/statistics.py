"""Counts and listings over the whole record, for metrics, digests and evidence packs.

A period runs from `start` up to, but not including, `end`.
"""

import json
from collections.abc import Iterator
from datetime import datetime
from sqlite3 import Connection
from typing import Any, NamedTuple

from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions.status import RATIFIED, Status, ended_at, status_now
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.model import Override


class RunCounts(NamedTuple):
    passed: int
    failed: int
    last_id: int


class RunOutcome(NamedTuple):
    """`failures` are as the run's entry stores them, without their messages."""

    repo: str
    number: int | None
    at_head: bool
    failures: list[dict[str, Any]]


def count_runs_after(db: Connection, run: int) -> RunCounts:
    """Count the runs with a higher id than `run`, which is `last_id` if there are none."""
    total, passed, last = db.execute(
        "SELECT count(*), total(passed), max(id) FROM runs WHERE id > ?", (run,)
    ).fetchone()
    return RunCounts(int(passed), total - int(passed), last or run)


def count_drift_runs_after(db: Connection, seq: int) -> dict[str, int]:
    """Count the drift runs recorded after entry `seq`, by outcome."""
    query = "SELECT outcome, count(*) FROM activity WHERE seq > ? AND kind = 'drift' GROUP BY 1"
    return dict(db.execute(query, (seq,)).fetchall())


def count_open_pulls(db: Connection, *, passed: bool) -> int:
    query = "SELECT count(*) FROM pulls INDEXED BY pulls_open WHERE open = 1 AND passed = ?"
    return int(db.execute(query, (passed,)).fetchone()[0])


def count_overrides(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM overrides").fetchone()[0])


def count_pending_requests(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM requests WHERE status = 'pending'").fetchone()[0])


def count_runs_by_repo(
    db: Connection, start: datetime, end: datetime
) -> Iterator[tuple[str, bool, int]]:
    """Yield (repository, passed, number of runs) for a period."""
    rows = db.execute(
        "SELECT repo, passed, count(*) FROM runs WHERE at >= :start AND at < :end GROUP BY 1, 2",
        _period(start, end),
    )
    return ((repo, bool(passed), count) for repo, passed, count in rows)


def run_outcomes(
    db: Connection, viewer: Viewer, start: datetime, end: datetime
) -> Iterator[RunOutcome]:
    """Yield the outcome of each run in a period that the viewer can see."""
    channel = "coalesce(pulls.channel, json_extract(body, '$.facts.channel'))"
    rows = db.execute(
        f"""SELECT repo, number, json_extract(body, '$.facts.at_head'),
                   json_extract(body, '$.facts.failures')
            FROM runs CROSS JOIN entries USING (seq) LEFT JOIN pulls USING (repo, number)
            WHERE at >= :start AND at < :end AND {viewer.sees(channel)}""",
        _period(start, end) | viewer.parameters(),
    )
    for repo, number, at_head, failures in rows:
        yield RunOutcome(repo, number, bool(at_head), json.loads(failures or "[]"))


def overrides_granted(
    db: Connection, viewer: Viewer, start: datetime, end: datetime
) -> list[Override]:
    """Return the overrides granted in a period that the viewer can see, oldest first."""
    rows = db.execute(
        f"""SELECT id FROM overrides JOIN pulls USING (repo, number)
            WHERE at >= :start AND at < :end AND {viewer.sees()} ORDER BY id""",
        _period(start, end) | viewer.parameters(),
    )
    return [pull_queries.override(db, number) for (number,) in rows.fetchall()]


def repos_of_new_drifts(db: Connection, start: datetime, end: datetime) -> list[str | None]:
    """Return the repository of each new drift in a period, with repeats."""
    rows = db.execute(
        """SELECT repo FROM activity
           WHERE kind = 'drift' AND outcome = 'new_drift' AND at >= :start AND at < :end""",
        _period(start, end),
    )
    return [repo for (repo,) in rows]


def decisions_ratified(db: Connection, start: datetime, end: datetime) -> list[int]:
    """Return the ids of the decisions ratified in a period, whoever may see them."""
    return _decisions(db, "settled_at", RATIFIED, _period(start, end))


def decisions_ended(db: Connection, start: datetime, end: datetime) -> list[int]:
    """Return the ids of the decisions superseded or retired in a period, whoever may see them."""
    return _decisions(db, ended_at(), ("superseded", "retired"), _period(start, end))


def _decisions(
    db: Connection, column: str, statuses: tuple[Status, ...], period: dict[str, str]
) -> list[int]:
    rows = db.execute(
        f"""SELECT id FROM decisions d WHERE {column} >= :start AND {column} < :end
            AND {status_now()} IN (SELECT value FROM json_each(:statuses))
            ORDER BY {column}, id""",
        {**period, "statuses": json.dumps(statuses)},
    )
    return [number for (number,) in rows]


def _period(start: datetime, end: datetime) -> dict[str, str]:
    return {"start": timestamp(start), "end": timestamp(end)}
