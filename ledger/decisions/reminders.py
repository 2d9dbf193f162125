"""Asking a decision's owner whether it still applies, and keeping it for longer."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, TypedDict

from slipmark.errors import RefusedError
from slipmark.ledger.access import Actor, require_member
from slipmark.ledger.decisions import approvals, queries
from slipmark.ledger.decisions.approvals import ApprovalResult
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.replay import keep_motion
from slipmark.ledger.decisions.status import binds_now, has_expired
from slipmark.ledger.kinds.decisions import KeepFacts
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.log.queues import OUTBOX, Topic
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger

DateName = Literal["review_at", "expires_at"]

LONG_STANDING = timedelta(days=30)
NOTICE = timedelta(days=7)
_LONGEST_EXTENSION = timedelta(days=365)


class ReminderPayload(TypedDict):
    decision: int
    date: DateName
    at: str


REMINDER = Topic[ReminderPayload](OUTBOX, "reminder")


@dataclass(frozen=True)
class Reminder:
    """The question about one of a decision's dates. It is answered once that date changes."""

    decision: int
    date: DateName
    at: datetime

    @property
    def key(self) -> str:
        return f"{self.date}:{self.decision}:{timestamp(self.at)}"

    def is_open(self, decision: Decision) -> bool:
        return decision.binds and getattr(decision, self.date) == self.at

    def next_date(self, decision: Decision, now: datetime) -> datetime:
        """Return the date that Keep sets: as long again as it has stood, from a month to a year."""
        stood = self.at - (decision.settled_at or self.at)
        days = min(max(stood, LONG_STANDING), _LONGEST_EXTENSION).days
        return max(self.at, now).replace(microsecond=0) + timedelta(days=days)


def queue_due(ledger: Ledger) -> None:
    """Queue each reminder that is due, and the card of each decision that has expired, once."""
    due = f"""
        SELECT * FROM (
            SELECT id, 'review_at' AS date, review_at AS at FROM decisions d
            WHERE {binds_now()} AND review_at <= :now
            UNION ALL SELECT id, 'expires_at', expires_at FROM decisions d
            WHERE {binds_now()} AND expires_at > :now AND expires_at <= :soon
              AND julianday(expires_at) - julianday(settled_at) >= {LONG_STANDING.days}
            UNION ALL SELECT id, 'expired', expires_at FROM decisions d WHERE {has_expired()})
        WHERE 'reminded:' || date || ':' || id || ':' || at NOT IN (SELECT key FROM marks)"""
    now = ledger.clock()
    times = {"now": timestamp(now), "soon": timestamp(now + NOTICE)}
    with ledger.reading() as db:
        if not db.execute(due, times).fetchone():
            return
    with ledger.writing() as tx:
        for decision, date, at in tx.db.execute(due, times).fetchall():
            key = f"reminded:{date}:{decision}:{at}"
            bookmarks.put(tx.db, key, True)
            if date == "expired":
                cards.refresh(tx, decision)
            else:
                REMINDER.put(tx.db, key, key, {"decision": decision, "date": date, "at": at})


def keep(ledger: Ledger, actor: Actor, reminder: Reminder, until: datetime) -> ApprovalResult:
    """Move the reminder's date to `until`. It takes the same approvers as retiring does."""
    require_member(actor, "keep a decision")
    with ledger.writing() as tx:
        found = queries.get(tx.db, actor.viewer, reminder.decision)
        if found.binds and not reminder.is_open(found):
            raise RefusedError(f"That was already answered: {found.ref} has new dates.")
        if found.binds and until <= tx.now:
            raise RefusedError(f"That date has passed. Press Change to give {found.ref} another.")
        facts: KeepFacts = {
            "decision": found.id,
            "by": actor.id,
            "changed": [reminder.date],
            "expires_at": timestamp(until) if reminder.date == "expires_at" else None,
            "review_at": timestamp(until) if reminder.date == "review_at" else None,
        }
        motion = keep_motion(facts)
        missing = approvals.back_change(tx, ledger.rules, actor, found.id, motion, "keep")
        tx.record("decision.keep_asked" if missing else "decision.kept", facts)
        cards.refresh(tx, found.id)
        return ApprovalResult(queries.get(tx.db, actor.viewer, found.id), missing)
