"""Which entries are the evidence for a period, a run, an override or a decision."""

import json
from collections.abc import Callable, Iterator
from datetime import datetime
from sqlite3 import Connection

from slipmark.ledger import kinds
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.replay import RATIFY
from slipmark.ledger.history import Aspect, Step, changes, is_step, latest
from slipmark.ledger.kinds.pulls import (
    ChangeLanded,
    PolicyChanged,
    RequestApproved,
    RequestDenied,
    RequestMade,
    RulesChanged,
)
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.merges import SERVER_RULES
from slipmark.ledger.pulls.model import Override, PullRef, Review, Run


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
    framing = f"""SELECT seq FROM keys UNION SELECT seq FROM {SERVER_RULES} WHERE at < ?2
                  AND seq >= (SELECT coalesce(max(seq), 0) FROM {SERVER_RULES} WHERE at < ?1)"""
    seqs = {*landed, *(seq for (seq,) in db.execute(framing, span))}
    for (seq,) in db.execute("SELECT seq FROM rule_changes WHERE at >= ? AND at < ?", span):
        entry: RulesChanged | PolicyChanged = kinds.read(db, seq, RulesChanged, PolicyChanged)
        if entry.kind == "policy.changed" and covers(entry.facts["repo"]):
            seqs.add(seq)
    used: list[int] = []
    cited: set[int] = set()
    for seq in landed:
        facts = kinds.read(db, seq, ChangeLanded).facts
        used += facts.get("overrides", ())
        if number := facts.get("number"):
            seqs.update(of_denials(db, PullRef(facts["repo"], number)))
        for run in pull_queries.runs(db, "id = ?", facts.get("run")):
            seqs.update(of_run(db, run))
            cited.update(run.decisions)
    granted_or_used = "at >= ? AND at < ? OR id IN (SELECT value FROM json_each(?))"
    for override in pull_queries.overrides(db, granted_or_used, *span, json.dumps(used)):
        if covers(override.repo):
            (run_seq,) = db.execute("SELECT seq FROM runs WHERE id = ?", (override.run,)).fetchone()
            seqs.update([run_seq, *of_override(override), *of_denials(db, override.pull)])
    return seqs.union(*(of_decision(db, each) for each in cited))


def approval(db: Connection, run: Run, review: Review) -> tuple[RequestMade, RequestApproved]:
    """Return the entries that asked for and gave an approval which the run counted."""
    asked = "SELECT seq, decided_seq FROM requests WHERE id = ?"
    made, last = db.execute(asked, (review.request,)).fetchone()
    # The first release's entries do not link to earlier answers, so the log is searched.
    (approved,) = db.execute(
        """SELECT seq FROM entries WHERE seq > ? AND seq <= ?
           AND json_extract(body, '$.kind') = 'request.approved'
           AND json_extract(body, '$.facts.request') = ? AND json_extract(body, '$.facts.by') = ?
           ORDER BY seq DESC LIMIT 1""",
        (made, min(last, run.seq), review.request, review.by),
    ).fetchone()
    return kinds.read(db, made, RequestMade), kinds.read(db, approved, RequestApproved)


def of_run(db: Connection, run: Run) -> list[int]:
    counted = (approval(db, run, review) for review in run.reviews if review.request)
    return [run.seq, *(entry.seq for pair in counted for entry in pair)]


def of_denials(db: Connection, pull: PullRef) -> set[int]:
    """Return the entries of a pull request's denied requests, and of all that they refer to."""
    rows = db.execute("SELECT id FROM requests WHERE repo = ? AND number = ?", pull).fetchall()
    seqs: set[int] = set()
    for (request,) in rows:
        made, events = pull_queries.request_entries(db, request)
        if made.facts.get("related_denials") or any(e.kind == "request.denied" for e in events):
            seqs.update([made.seq, *(each.seq for each in events)])
            _add_sources(db, made, seqs)
    return seqs


def _add_sources(db: Connection, made: RequestMade, seqs: set[int]) -> None:
    """Add the denials that a request took over from others, with the requests that they denied."""
    for seq in (*made.facts.get("denials", ()), *made.facts.get("related_denials", ())):
        denied = kinds.read(db, seq, RequestDenied).facts["request"]
        source, _ = pull_queries.request_entries(db, denied)
        is_new = source.seq not in seqs
        seqs.update([seq, source.seq])
        if is_new:
            _add_sources(db, source, seqs)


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
        if found.expires_at:
            dated = """SELECT max(seq) FROM history JOIN entries USING (seq) WHERE decision = ?1
                       AND json_extract(body, '$.facts.decision') = ?1
                       AND json_extract(body, '$.facts.expires_at') = ?2 AND event != ?3"""
            known = (decision, timestamp(found.expires_at), Step.KEEP_ASKED)
            yield from filter(None, db.execute(dated, known).fetchone())
        by_import = is_step(Step.IMPORTED, Step.SETTLED_BY_IMPORT, Step.REOPENED_BY_IMPORT)
        last = f"SELECT max(seq) FROM history h WHERE decision = ? AND {by_import}"
        yield from filter(None, db.execute(last, (decision,)).fetchone())
        # `superseded_by` is None where the replacement is hidden, and its entry must be too.
        if found.status == "retired" or found.superseded_by or _ended_by_import(db, decision):
            ended = changes(Aspect.END)
            ending = f"SELECT max(seq) FROM history h WHERE decision = ? AND {ended}"
            yield from filter(None, db.execute(ending, (decision,)).fetchone())


def _ended_by_import(db: Connection, decision: int) -> bool:
    ended = latest(is_step(Step.ENDED_BY_IMPORT), changes(Aspect.END))
    query = f"SELECT d.ended_at IS NOT NULL AND {ended} FROM decisions d WHERE id = ?"
    return bool(db.execute(query, (decision,)).fetchone()[0])
