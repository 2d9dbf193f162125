"""The threads that send alerts and digests. Each target has its own, so none waits for another."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from slipmark.errors import SlipmarkError
from slipmark.ledger import kinds
from slipmark.ledger.access import EVERYTHING, Viewer
from slipmark.ledger.kinds.general import ActivityEntered
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.entries import entry_at
from slipmark.ledger.log.queues import KEEP_KEYS_SECONDS, OUTBOX, Job
from slipmark.ledger.pulls import notifications
from slipmark.ledger.pulls.model import PullRef, short_hash
from slipmark.ledger.store import Ledger, read_property
from slipmark.workflows.alerts import delivery_stats, digest, notices, routing, transport
from slipmark.workflows.alerts.notices import Notice
from slipmark.workflows.alerts.targets import TOPIC_PREFIX, Delivery, DigestPayload, Target
from slipmark.workflows.jobs.worker import Workers

DIGEST = "digest"
DIGEST_POLL_SECONDS = 60


class SlackPoster(Protocol):
    def audience(self, channel: str) -> Viewer: ...

    def post(self, target: Target, notice: Notice, job: Job[object]) -> None: ...


@dataclass(frozen=True)
class AlertSender:
    """`slack` is there whenever a target is Slack's."""

    ledger: Ledger
    server_url: str
    slack: SlackPoster | None = None

    def deliver(self, target: Target, job: Job[Delivery]) -> None:
        try:
            self._send(target, self._notice(target, job), job)
        except SlipmarkError as error:
            self._count(target, str(error))
            raise
        self._count(target, None)

    def _notice(self, target: Target, job: Job[Delivery]) -> Notice:
        payload, viewer = job.payload, EVERYTHING
        if payload["what"] == "digest" and target.channel and self.slack:
            viewer = self.slack.audience(target.channel)
        with self.ledger.reading() as db:
            if payload["what"] == "digest":
                start, end = map(datetime.fromisoformat, (payload["start"], payload["end"]))
                week = digest.gather(db, viewer, start, end, self.ledger.clock(), target.covers)
                return digest.notice(week, self.server_url)
            if payload["what"] == "drift":
                return notices.about_drift(db, kinds.read(db, payload["seq"], ActivityEntered))
            ref, entry = PullRef.of(payload), kinds.typed(entry_at(db, payload["seq"]))
            return notices.about_pull(db, target, ref, payload["what"], entry, self.server_url)

    def _send(self, target: Target, notice: Notice, job: Job[object]) -> None:
        if target.type == "slack" and self.slack:
            self.slack.post(target, notice, job)
            return
        with self.ledger.reading() as db:
            identity = short_hash([read_property(db, "ledger"), job.key, job.queued_at])
        if notice.event != "digest":
            transport.send(target, notice, identity)
            return
        # A mail cannot be looked up afterwards, so a digest in doubt is not sent again.
        bookmark_key = f"sent:{job.key}"
        with self.ledger.database.writing() as db:
            if bookmarks.get(db, bookmark_key):
                raise SlipmarkError("a digest may not have arrived; `slipmark digest` prints it")
            bookmarks.put(db, bookmark_key, True, seconds=KEEP_KEYS_SECONDS)
        try:
            transport.send(target, notice, identity)
        except SlipmarkError as error:
            if not isinstance(error, transport.InDoubtError):
                with self.ledger.database.writing() as db:
                    bookmarks.forget(db, bookmark_key)
            raise

    def _count(self, target: Target, fault: str | None) -> None:
        with self.ledger.database.writing() as db:
            delivery_stats.count(db, target, fault)


@contextmanager
def alerting(
    sender: AlertSender, targets: Sequence[Target], schedule: digest.Schedule
) -> Iterator[None]:
    ledger = sender.ledger

    def weekly_digest() -> None:
        queue_digest(ledger, targets, schedule)

    _drop_jobs_of_removed_targets(ledger, targets)
    weekly_digest()
    with Workers(ledger.database) as workers:
        workers.consume(notifications.ALERT.handler(routing.route, ledger, targets))
        for target in targets:
            workers.consume(target.topic.handler(sender.deliver, target))
        workers.repeat(weekly_digest, DIGEST_POLL_SECONDS)
        yield


def queue_digest(ledger: Ledger, targets: Sequence[Target], schedule: digest.Schedule) -> None:
    """Safe to call at any time: a period is claimed in the transaction that queues it."""
    with ledger.database.writing() as db:
        if period := digest.claim_period(db, schedule, ledger.clock()):
            start, end = (each.isoformat() for each in period)
            for target in filter(takes_digest, targets):
                payload: DigestPayload = {"what": "digest", "start": start, "end": end}
                routing.queue(db, target, f"digest:{end}", payload)


def digest_target(channel: str) -> Target:
    """The digest's channel, as a target that takes nothing else."""
    return Target(type="slack", name=DIGEST, channel=channel).model_copy(
        update={"events": ["digest"]}
    )


def takes_digest(target: Target) -> bool:
    return target.name == DIGEST or (target.type == "email" and "digest" in target.events)


def _drop_jobs_of_removed_targets(ledger: Ledger, targets: Sequence[Target]) -> None:
    """No worker would ever take the jobs of a target that was removed."""
    with ledger.database.writing() as db:
        OUTBOX.drop_topics(db, TOPIC_PREFIX, keep=[each.topic.name for each in targets])
