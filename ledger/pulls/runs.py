"""Recording a run, and what follows from it for its pull request."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import cast

from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions.status import binds_now, has_expired
from slipmark.ledger.history import Aspect, changes
from slipmark.ledger.kinds.pulls import FailureFact, PullFacts, RunFacts, RunFields, WarningFact
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.database import NOW
from slipmark.ledger.pulls import notifications, overrides, pull_queries, requests
from slipmark.ledger.pulls.model import Failure, Pull, PullCheck, PullRef, Run, short_hash
from slipmark.ledger.pulls.replay import ANY_BAN, ANY_GOVERNING
from slipmark.ledger.store import Ledger, Transaction, next_number

MOST_FAILURES = 500
MOST_REVIEWS = 200

_BANS_KEPT_SECONDS = 30 * 24 * 3600  # after that, an open pull request is just checked again
_WORDS = {"message", "remedy"}
_CHANGES_BINDING = changes(Aspect.BINDING)


@dataclass(frozen=True)
class Provenance:
    """`origin` names the upload, so that sending it twice records it once."""

    by: str
    at_head: bool
    private: bool
    channel: str | None = None
    origin: str | None = None


def record_run(ledger: Ledger, check: PullCheck, provenance: Provenance) -> Run:
    """The caller checks one pull request at a time, so the last run at its head is the newest."""
    with ledger.writing() as tx:
        if known := with_origin(tx.db, provenance.origin):
            return known
        ref = PullRef(check.repo, check.number) if check.number and provenance.at_head else None
        before = pull_queries.find_pull(tx.db, ref, tx.now) if ref else None
        # With git alone, a new run is the only sign that a pull request is back.
        if before and not (before.open or before.merged or check.branch):
            tx.record("pull.reopened", {"repo": before.repo, "number": before.number})
            before = before.model_copy(update={"open": True})
        run = _append(tx, check, provenance, at_head=ref is not None)
        if ref and check.bans:
            bookmarks.put(tx.db, f"bans:{ref}", check.bans, seconds=_BANS_KEPT_SECONDS)
        if ref and not (before and before.merged):
            _follow(tx, ref, before, run)
        return run


def with_origin(db: Connection, origin: str | None) -> Run | None:
    return next(pull_queries.runs(db, "origin = ?", origin), None)


def record_open(ledger: Ledger, ref: PullRef, *, is_open: bool) -> None:
    """A pull request was closed without a merge, or reopened."""
    with ledger.writing() as tx:
        pull = pull_queries.find_pull(tx.db, ref, tx.now)
        if pull is None or pull.open == is_open:
            return
        facts: PullFacts = {"repo": ref.repo, "number": ref.number}
        entry = tx.record("pull.reopened" if is_open else "pull.closed", facts)
        if is_open:
            notifications.recheck(tx, ref, "push")
            notifications.alert(tx, ref, "reopened", entry.seq)
            notifications.changed(tx, ref)
        else:
            requests.lapse_unanswered(tx, ref)
            notifications.tell(tx, ref, "closed", entry.seq)


def record_thread(ledger: Ledger, ref: PullRef, channel: str, ts: str) -> None:
    with ledger.writing() as tx:
        tx.record(
            "pull.thread_opened",
            {"repo": ref.repo, "number": ref.number, "channel": channel, "ts": ts},
        )
        # Cards that can no longer be answered in an earlier thread are posted in this one.
        shown = "repo = ? AND number = ? AND status != 'lapsed' AND ts IS NOT NULL"
        for request in pull_queries.requests(tx.db, shown, *ref):
            notifications.redraw_request(tx, request.id, ref)


def recheck_after_reversals(ledger: Ledger) -> None:
    """Queue the open pull requests whose run relied on a decision that has changed since.

    Read from the tables, not reported by each writer, so an import by another process counts too.
    """
    changed = f"""history h ON h.decision = r.decision AND h.seq > r.ledger_size
                  AND {_CHANGES_BINDING}"""
    _recheck_outdated(ledger, changed)


def recheck_after_expiries(ledger: Ledger) -> None:
    """Queue the open pull requests whose run relied on a decision that has expired since.

    A run can be recorded minutes after it read the decision, so each is checked again later too.
    """
    for delay in ("+0 minutes", "+10 minutes"):
        due = f"strftime('%Y-%m-%dT%H:%M:%fZ', d.expires_at, '{delay}')"
        expired = f"""decisions d ON d.id = r.decision AND {has_expired()} AND {due} <= {NOW}
                      AND {due} > (SELECT at FROM runs WHERE id = p.run)"""
        _recheck_outdated(ledger, expired)


def recheck_newly_governed(ledger: Ledger) -> None:
    """Queue those that were checked before a decision came to govern files of their repository."""
    governing = f"""(
        SELECT lower(d.repo) AS tied_to, max(h.seq) AS seq
        FROM decisions d CROSS JOIN history h ON h.decision = d.id
        WHERE {binds_now()} AND d.paths != '[]' AND {_CHANGES_BINDING}
            AND {PUBLIC.sees("d.channel")} GROUP BY 1
        ) g ON r.decision = {ANY_GOVERNING} AND g.seq > r.ledger_size
            AND coalesce(g.tied_to, p.repo) = p.repo"""
    _recheck_outdated(ledger, governing)


def checked_for_conflicts(db: Connection) -> dict[PullRef, str | None]:
    """Return the open pull requests that no re-check awaits, with the hash of their runs' bans."""
    rows = db.execute(
        f"""SELECT repo, number FROM pulls CROSS JOIN reliances USING (repo, number)
            WHERE open = 1 AND decision = {ANY_BAN}"""
    )
    refs = [PullRef(*row) for row in rows.fetchall()]
    idle = (ref for ref in refs if not notifications.awaits_recheck(db, ref))
    return {ref: bookmarks.get(db, f"bans:{ref}") for ref in idle}


def public_decisions_version(db: Connection) -> tuple[object, ...]:
    """Return a value that changes with any step, expiry, erasure or privacy of a decision."""
    query = f"""SELECT (SELECT max(seq) FROM history), count(*), total(d.id), total({binds_now()})
                FROM decisions d WHERE d.statement IS NOT NULL AND {PUBLIC.sees("d.channel")}"""
    return tuple(db.execute(query, PUBLIC.parameters()).fetchone())


def recheck_after_new_bans(ledger: Ledger, refs: Sequence[PullRef]) -> None:
    if refs:
        with ledger.writing() as tx:
            for ref in refs:
                notifications.recheck(tx, ref, "decision")


def _recheck_outdated(ledger: Ledger, joined: str) -> None:
    outdated = f"""
        SELECT DISTINCT p.repo, number FROM pulls p CROSS JOIN reliances r USING (repo, number)
        CROSS JOIN {joined}
        WHERE p.open = 1 AND NOT EXISTS (
            SELECT 1 FROM inbox WHERE key = 'recheck:' || p.repo || '#' || number
               AND payload IS NOT NULL)"""
    with ledger.reading() as db:
        if not db.execute(outdated, PUBLIC.parameters()).fetchone():
            return
    with ledger.writing() as tx:
        for row in tx.db.execute(outdated, PUBLIC.parameters()).fetchall():
            notifications.recheck(tx, PullRef(*row), "decision")


def _append(tx: Transaction, check: PullCheck, provenance: Provenance, *, at_head: bool) -> Run:
    number = next_number(tx.db, "runs")
    failures = _bounded(check.failures)
    report = {
        "failures": {n: each.model_dump(include=_WORDS) for n, each in enumerate(failures)},
        "notes": check.notes,
    }
    permanent = [each.model_dump(exclude=_WORDS, exclude_defaults=True) for each in failures]
    facts: RunFacts = {
        "run": number,
        "repo": check.repo,
        "number": check.number,
        "commit": check.commit,
        "base": check.base,
        "trigger": check.trigger,
        "ledger_size": check.ledger_size,
        "claimed": check.claimed,
        "branch": check.branch,
        "by": provenance.by,
        "at_head": at_head,
        "channel": provenance.channel,
        "origin": provenance.origin,
        "secret": secrets.token_urlsafe(16) if provenance.private else None,
        "decisions": sorted(set(check.decisions)),
        "overrides": check.overrides,
        "governed": check.governed or None,
        "failures": cast("list[FailureFact]", permanent),
        "warnings": cast("list[WarningFact]", [each.model_dump() for each in check.warnings]),
        "conflicts_checked": True if check.bans else None,
    }
    # A message may name a decision that later turns private, and is then withheld alone.
    fields: RunFields = {
        "report": json.dumps(report),
        "verdicts": json.dumps([each.model_dump() for each in check.reviews[:MOST_REVIEWS]]),
        "title": check.title,
        "author": check.author,
    }
    tx.record("run.recorded", facts, fields)
    return next(pull_queries.runs(tx.db, "id = ?", number)).model_copy(
        update={"needs": check.needs}
    )


def _bounded(failures: list[Failure]) -> list[Failure]:
    """Past the limit, one failure stands for the rest, and changes whenever any of them does."""
    if len(failures) <= MOST_FAILURES:
        return failures
    rest = failures[MOST_FAILURES:]
    more = Failure(
        status="more_failures",
        bound_to=short_hash(sorted(each.key for each in rest)),
        message=f"{len(rest):,} more failures are not listed.",
        remedy="slipmark verify",
    )
    return [*failures[:MOST_FAILURES], more]


def _follow(tx: Transaction, ref: PullRef, before: Pull | None, run: Run) -> None:
    in_force = overrides.lapse_changed(tx, before, run) if before else []
    state = pull_queries.state_of(run, in_force)
    known = {each.cause for each in before.run.failures} if before else set()
    is_news = before is None or state != before.state
    if state == "refused" and (is_news or any(each.cause not in known for each in run.failures)):
        notifications.tell(tx, ref, "refused", run.seq)
    elif state == "passed" and before and is_news:
        notifications.tell(tx, ref, "passed", run.seq)
    warned = {(each.path, each.decision) for each in before.run.warnings} if before else set()
    # A refusal that opens the thread shows the warnings with it.
    opens_thread = state == "refused" and not (before and before.thread_ts)
    if not opens_thread and any((each.path, each.decision) not in warned for each in run.warnings):
        notifications.warn(tx, ref, run.seq)
    notifications.changed(tx, ref)
    if before is None or before.open:
        requests.follow_run(tx, ref, run.needs)
