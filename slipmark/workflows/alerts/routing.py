"""Decides which targets hear of an event, and queues a job for each. The jobs contain only ids."""

import time
from collections.abc import Sequence
from sqlite3 import Connection

from slipmark.ledger import kinds
from slipmark.ledger.kinds.general import ActivityEntered
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.entries import entry_at
from slipmark.ledger.log.queues import Job
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.model import Failure, PullRef, short_hash
from slipmark.ledger.pulls.notifications import DriftAlert, PullAlert
from slipmark.ledger.store import Ledger
from slipmark.workflows.alerts import notices
from slipmark.workflows.alerts.targets import Delivery, Event, Target
from slipmark.workflows.jobs.worker import GIVE_UP_AFTER


def route(ledger: Ledger, targets: Sequence[Target], job: Job[PullAlert | DriftAlert]) -> None:
    # Commands queue alerts while no server runs, and a first start must not send them all.
    if not targets or time.time() - job.queued_at > GIVE_UP_AFTER:
        return
    what, seq = job.payload["what"], job.payload["seq"]
    with ledger.database.writing() as db:
        covering = [each for each in targets if each.covers(job.payload["repo"])]
        if what == "drift":
            drift = kinds.read(db, seq, ActivityEntered)
            recipients = [each for each in covering if _should_alert_on_drift(db, each, drift)]
        else:
            ref = PullRef.of(job.payload)
            pull = pull_queries.find_pull(db, ref, ledger.clock())
            # Nothing would ever resolve an incident about a closed pull request.
            if what in notices.REFUSALS and not (pull and pull.open):
                return
            run, uncovered = notices.run_as_of(db, ref, kinds.typed(entry_at(db, seq)))
            failures = run.failures if what == "overridden" else uncovered
            recipients = [
                each for each in covering if _should_alert_on_pull(db, each, ref, what, failures)
            ]
        for target in recipients:
            queue(db, target, f"{what}:{seq}", job.payload)


def queue(db: Connection, target: Target, key: str, payload: Delivery) -> None:
    """A target is one lane, so it never hears of a pass before the refusal."""
    topic = target.topic
    topic.put(db, f"{topic.name}/{key}", topic.name, payload)


def _should_alert_on_pull(
    db: Connection, target: Target, ref: PullRef, what: str, failures: Sequence[Failure]
) -> bool:
    """A bookmark keeps the causes sent to a target since the pull request last passed."""
    bookmark_key = f"alerted:{target.name}:{ref}"
    known = bookmarks.get(db, bookmark_key)
    causes = {short_hash(each.cause) for each in failures if target.watches(each.rule)}
    if what in notices.REFUSALS:
        if causes.issubset(known or ()):
            return False
        bookmarks.put(db, bookmark_key, sorted(causes.union(known or ())))
        return "refused" in target.events
    if what == "overridden":
        if not causes and known is None:
            return False
        bookmarks.put(db, bookmark_key, [])
        return _should_alert_on_end(target, "overridden", was_failing=bool(known))
    if known is None:
        return False
    bookmarks.forget(db, bookmark_key)
    return _should_alert_on_end(target, "passed" if what == "passed" else "closed", bool(known))


def _should_alert_on_end(target: Target, event: Event, was_failing: bool) -> bool:
    """An incident that was opened is resolved, whichever events were asked for."""
    if target.type == "pagerduty":
        return was_failing and "refused" in target.events
    return event in target.events


def _should_alert_on_drift(db: Connection, target: Target, entry: ActivityEntered) -> bool:
    """The ledger has already judged that it is new. A drift has no rule."""
    bookmark_key = f"alerted:{target.name}:{notices.drift_incident(entry)}"
    if not entry.facts.get("failing"):
        known = bookmarks.get(db, bookmark_key)
        bookmarks.forget(db, bookmark_key)
        return bool(known)
    asked = "events" in target.model_fields_set or not target.rules
    if wanted := asked and "drift" in target.events:
        bookmarks.put(db, bookmark_key, True)
    return wanted
