"""Reading runs, overrides, requests and landings. Only `visible` and `get_pull` take a viewer."""

import json
from collections.abc import Iterator
from datetime import datetime
from sqlite3 import Connection, Row
from typing import Any

from slipmark.errors import NotFoundError
from slipmark.ledger import kinds
from slipmark.ledger.access import Viewer
from slipmark.ledger.kinds.pulls import (
    ChangeLanded,
    RequestDenied,
    RequestEvent,
    RequestMade,
    RunRecorded,
)
from slipmark.ledger.log.entries import entry_at, timestamp
from slipmark.ledger.pulls import answers
from slipmark.ledger.pulls.model import Landing, Override, Pull, PullRef, Request, Run, State


def get_pull(db: Connection, viewer: Viewer, ref: PullRef, now: datetime) -> Pull:
    """A pull request is visible to whoever can see the channel that it is routed to."""
    pull = find_pull(db, ref, now)
    if pull is None or not viewer.sees_channel(db, pull.channel):
        raise NotFoundError(
            f"No run of {ref} that you can see is recorded. Send one with `slipmark upload`."
        )
    return pull


def find_pull(db: Connection, ref: PullRef, now: datetime) -> Pull | None:
    row = db.execute("SELECT * FROM pulls WHERE repo = ? AND number = ?", ref).fetchone()
    return _pull(db, row, now) if row else None


def visible(
    db: Connection, viewer: Viewer, now: datetime, *, failing: bool = False
) -> Iterator[Pull]:
    """Open pull requests, the most recently checked first."""
    rows = db.execute(
        f"""SELECT * FROM pulls WHERE open = 1 AND NOT (passed AND :failing) AND {viewer.sees()}
            ORDER BY run DESC""",
        {"failing": failing, **viewer.parameters()},
    )
    return (_pull(db, row, now) for row in rows.fetchall())


def in_thread(db: Connection, channel: str, ts: str) -> PullRef | None:
    row = db.execute(
        "SELECT repo, number FROM pulls WHERE channel = ? AND thread_ts = ?", (channel, ts)
    ).fetchone()
    return PullRef(*row) if row else None


def checked_at(db: Connection, repo: str, commit: str) -> list[int]:
    """Return the numbers of the pull requests that have ever had a run at this commit."""
    query = "SELECT DISTINCT number FROM runs WHERE repo = ? AND commit_sha = ? AND number"
    return [number for (number,) in db.execute(query, (repo, commit))]


def open_at(db: Connection, repo: str, commit: str) -> set[int]:
    """Return the numbers of the open pull requests whose latest run is at this commit."""
    query = """SELECT p.number FROM pulls p JOIN runs r ON r.id = p.run
               WHERE p.repo = ? AND p.open = 1 AND r.commit_sha = ?"""
    return {number for (number,) in db.execute(query, (repo, commit))}


def latest_run_and_closed(db: Connection, run: Run) -> tuple[int, bool]:
    """Return the latest run of this run's pull request, and whether that has been closed."""
    query = "SELECT run, open FROM pulls WHERE repo = ? AND number = ?"
    row = db.execute(query, (run.repo, run.number)).fetchone()
    return (row["run"], not row["open"]) if row else (run.id, False)


def known_repos(db: Connection) -> list[str]:
    """Return the repositories that have a pull request or a landing."""
    rows = db.execute("SELECT repo FROM pulls UNION SELECT repo FROM landings")
    return [repo for (repo,) in rows]


def repos_with_runs(db: Connection, glob: str) -> list[str]:
    rows = db.execute("SELECT DISTINCT repo FROM runs WHERE repo GLOB ?", (glob,))
    return [repo for (repo,) in rows]


def run(db: Connection, number: int) -> Run | None:
    return next(runs(db, "id = ?", number), None)


def runs(db: Connection, condition: str, *parameters: object) -> Iterator[Run]:
    for row in db.execute(f"SELECT seq FROM runs WHERE {condition}", parameters):
        yield run_of(kinds.read(db, row["seq"], RunRecorded))


def latest_runs(db: Connection, repo: str, most: int = -1) -> list[Run]:
    """Of each pull request that the record has as open, newest first."""
    latest = "id IN (SELECT run FROM pulls WHERE repo = ? AND open = 1) ORDER BY id DESC LIMIT ?"
    return list(runs(db, latest, repo, most))


def runs_up_to(db: Connection, ref: PullRef, seq: int) -> Iterator[Run]:
    """Return a pull request's runs up to and including entry `seq`, newest first."""
    return runs(db, "repo = ? AND number = ? AND seq <= ? ORDER BY id DESC", *ref, seq)


def runs_after(db: Connection, run: Run) -> Iterator[Run]:
    """Return the later runs of the same pull request, oldest first."""
    return runs(db, "repo = ? AND number = ? AND id > ? ORDER BY id", run.repo, run.number, run.id)


def runs_of_commit(db: Connection, repo: str, commit: str) -> Iterator[Run]:
    """Return the runs of any pull request at this commit, oldest first."""
    return runs(db, "repo = ? AND commit_sha = ? AND number ORDER BY id", repo, commit)


def run_of(entry: RunRecorded) -> Run:
    facts, report = entry.facts, json.loads(entry.fields.get("report") or "{}")
    report["reviews"] = json.loads(entry.fields.get("verdicts") or "[]")
    words = report.get("failures", {})
    failures = [
        {**failure, **words.get(str(position), {})}
        for position, failure in enumerate(facts.get("failures", ()))
    ]
    absent = {"number": None, "base": None, "secret": None}
    stamped = {"id": facts["run"], "seq": entry.seq, "at": entry.at, "failures": failures}
    return Run.model_validate({**absent, **report, **entry.fields, **facts, **stamped})


def override(db: Connection, number: int) -> Override:
    (found,) = overrides(db, "id = ?", number)
    return found


def overrides(db: Connection, condition: str, *parameters: object) -> list[Override]:
    rows = db.execute(f"SELECT * FROM overrides WHERE {condition}", parameters).fetchall()
    return [Override.model_validate(_with_entry(db, row, "name", "reason")) for row in rows]


def overrides_beside(db: Connection, run: Run) -> list[Override]:
    """Return every override of this run's pull request, oldest first."""
    return overrides(db, "repo = ? AND number = ? ORDER BY id", run.repo, run.number)


def overrides_as_of(db: Connection, ref: PullRef, entry: kinds.AnyEntry) -> list[Override]:
    """Return a pull request's overrides that had been granted, and had not ended, at an entry."""
    unended = "repo = ? AND number = ? AND seq <= ? AND (ended_at IS NULL OR ended_at > ?)"
    return overrides(db, unended, *ref, entry.seq, entry.at)


def newest_overrides(db: Connection, most: int) -> list[Override]:
    return overrides(db, "1 ORDER BY id DESC LIMIT ?", most)


def newest_pending_requests(db: Connection, most: int) -> list[Request]:
    return requests(db, "status = 'pending' ORDER BY id DESC LIMIT ?", most)


def requests(db: Connection, condition: str, *parameters: object) -> list[Request]:
    rows = db.execute(f"SELECT * FROM requests WHERE {condition}", parameters).fetchall()
    return [_request(db, row) for row in rows]


def request_entries(db: Connection, request: int) -> tuple[RequestMade, list[RequestEvent]]:
    """Return the entry that made a request, and its events, oldest first."""
    row = db.execute("SELECT seq, decided_seq FROM requests WHERE id = ?", (request,)).fetchone()
    made = kinds.read(db, row["seq"], RequestMade)
    return made, answers.events_of(db, made, row["decided_seq"])


def landings(db: Connection, start: datetime, end: datetime) -> list[Landing]:
    """What reached a default branch from `start` up to, but not including, `end`."""
    rows = db.execute(
        "SELECT seq, at FROM landings WHERE at >= ? AND at < ? ORDER BY at, seq",
        (timestamp(start), timestamp(end)),
    ).fetchall()
    absent = ("number", "run", "by", "title")
    return [
        Landing.model_validate({"overrides": []} | _with_entry(db, row, *absent)) for row in rows
    ]


def landing_of(db: Connection, run: Run) -> ChangeLanded | None:
    """Return the latest entry that records this run's commit reaching a default branch."""
    (seq,) = db.execute("SELECT max(seq) FROM landings WHERE run = ?", (run.id,)).fetchone()
    return kinds.read(db, seq, ChangeLanded) if seq else None


def state_of(run: Run, in_force: list[Override]) -> State:
    if run.passed:
        return "passed"
    return "refused" if run.uncovered_by(in_force) else "overridden"


def _pull(db: Connection, row: Row, now: datetime) -> Pull:
    ref = PullRef(row["repo"], row["number"])
    landing = None if row["open"] else _merge_of(db, ref)
    if landing and landing.facts.get("run"):
        latest = next(runs(db, "id = ?", landing.facts["run"]))
        in_force = [override(db, each) for each in landing.facts.get("overrides", ())]
    else:
        latest = next(runs(db, "id = ?", row["run"]))
        unended = overrides(db, "repo = ? AND number = ? AND ended IS NULL ORDER BY id", *ref)
        in_force = [each for each in unended if each.is_in_force(now)]
    asked = requests(db, "repo = ? AND number = ? AND status != 'lapsed' ORDER BY id", *ref)
    derived: dict[str, object] = {"run": latest, "overrides": in_force, "requests": asked}
    derived |= {"merged": landing.facts["state"] if landing else None}
    return Pull.model_validate(dict(row) | derived | {"state": state_of(latest, in_force)})


def _merge_of(db: Connection, ref: PullRef) -> ChangeLanded | None:
    # The table has no number: a checked merge is found by its run, any other by its entry.
    (seq,) = db.execute(
        """SELECT coalesce(
            (SELECT seq FROM landings
             WHERE run IN (SELECT id FROM runs WHERE repo = ?1 AND number = ?2)),
            (SELECT seq FROM landings INDEXED BY landings_by_run CROSS JOIN entries USING (seq)
             WHERE run IS NULL AND repo = ?1 AND json_extract(body, '$.facts.number') = ?2))""",
        ref,
    ).fetchone()
    return kinds.read(db, seq, ChangeLanded) if seq else None


def _request(db: Connection, row: Row) -> Request:
    known = _with_entry(db, row, "summary", "asker", "owner", "rule", "role")
    made, events = request_entries(db, row["id"])
    approvals, denials = answers.standing(events)
    related = [kinds.read(db, seq, RequestDenied) for seq in made.facts.get("related_denials", ())]
    lapse = next((each for each in events if each.kind == "request.lapsed"), None)
    return Request.model_validate(
        {"approvers": [], "quorum": 1, **known}
        | {
            "ref": f"A-{row['id']}",
            "approvals": approvals,
            "denials": denials,
            "related_denials": list(map(answers.answer_of, related)),
            "last_event": row["decided_seq"],
            "lapse_cause": lapse and lapse.facts.get("cause"),
            "withdrawn_by": lapse and lapse.facts.get("by"),
        }
    )


def _with_entry(db: Connection, row: Row, *optional: str) -> dict[str, Any]:
    entry = entry_at(db, row["seq"])
    return {**dict.fromkeys(optional), **entry.fields, **entry.facts, **dict(row)}
