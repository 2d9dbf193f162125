"""Queues what must be said when a pull request changes, in the transaction that changes it."""

from sqlite3 import Connection
from typing import Literal

from slipmark.ledger.log.queues import INBOX, OUTBOX, Job
from slipmark.ledger.pulls.model import PullRef, Trigger
from slipmark.ledger.store import Transaction

THREAD = "pull_thread"
REQUEST_CARD = "request_card"
GITHUB_CHECK = "github_check"
ALERT = "alert"
RECHECK = "recheck"

Happening = Literal["refused", "passed", "overridden", "lapsed", "expired", "revoked", "closed"]


def changed(tx: Transaction, pull: PullRef) -> None:
    """Redraw the thread's top message and the check. Both read the state when they are sent."""
    OUTBOX.put(tx.db, f"thread:{pull}", THREAD, f"pull:{pull}", pull._asdict(), again=True)
    republish(tx, pull)


def republish(tx: Transaction, pull: PullRef) -> None:
    OUTBOX.put(tx.db, f"check:{pull}", GITHUB_CHECK, f"check:{pull}", pull._asdict(), again=True)


def tell(tx: Transaction, pull: PullRef, what: Happening, seq: int) -> None:
    """Something that people should hear of; `seq` is the entry behind it."""
    payload = {**pull._asdict(), "what": what, "seq": seq}
    OUTBOX.put(tx.db, f"thread:{what}:{seq}", THREAD, f"pull:{pull}", payload)
    alert(tx, pull, what, seq)
    changed(tx, pull)


def alert(tx: Transaction, pull: PullRef, what: Happening | Literal["reopened"], seq: int) -> None:
    payload = {**pull._asdict(), "what": what, "seq": seq}
    OUTBOX.put(tx.db, f"alert:{what}:{seq}", ALERT, ALERT, payload)


def redraw_request(tx: Transaction, request: int, pull: PullRef | None) -> None:
    lane = f"pull:{pull}" if pull else "review"
    OUTBOX.put(tx.db, f"request:{request}", REQUEST_CARD, lane, {"request": request}, again=True)


def recheck(tx: Transaction, pull: PullRef, trigger: Trigger) -> None:
    key = f"{RECHECK}:{pull}"
    INBOX.put(tx.db, key, RECHECK, key, {**pull._asdict(), "trigger": trigger}, again=True)


def awaits_recheck(db: Connection, pull: PullRef) -> bool:
    waiting = "SELECT 1 FROM inbox WHERE key = ? AND payload IS NOT NULL"
    return db.execute(waiting, (f"{RECHECK}:{pull}",)).fetchone() is not None


def repo_lanes(job: Job) -> str:
    """How the lanes begin of all re-checks in this one's repository."""
    return f"{RECHECK}:{job.payload['repo']}#"
