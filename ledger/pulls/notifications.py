"""Queues what must be said when a pull request changes, in the transaction that changes it."""

from sqlite3 import Connection
from typing import Literal, NotRequired, TypedDict

from slipmark.ledger.log.queues import INBOX, OUTBOX, Job, Topic
from slipmark.ledger.pulls.model import PullRef, Trigger
from slipmark.ledger.store import Transaction

Happening = Literal["refused", "passed", "overridden", "lapsed", "expired", "revoked", "closed"]


class PullPayload(TypedDict):
    repo: str
    number: int


class ThreadPayload(PullPayload):
    """With `what` and `seq`, the event is also posted in the thread."""

    what: NotRequired[Happening | Literal["warned"]]
    seq: NotRequired[int]


class RecheckPayload(PullPayload):
    trigger: Trigger


class RequestPayload(TypedDict):
    request: int


class PullAlert(PullPayload):
    what: Happening | Literal["reopened"]
    seq: int


class DriftAlert(TypedDict):
    what: Literal["drift"]
    repo: str | None
    seq: int


THREAD = Topic[ThreadPayload](OUTBOX, "pull_thread")
REQUEST_CARD = Topic[RequestPayload](OUTBOX, "request_card")
GITHUB_CHECK = Topic[PullPayload](OUTBOX, "github_check")
ALERT = Topic[PullAlert | DriftAlert](OUTBOX, "alert")
RECHECK = Topic[RecheckPayload](INBOX, "recheck")


def changed(tx: Transaction, pull: PullRef) -> None:
    """Redraw the thread's top message and the check. Both read the state when they are sent."""
    payload: ThreadPayload = {"repo": pull.repo, "number": pull.number}
    THREAD.put(tx.db, f"thread:{pull}", f"pull:{pull}", payload, again=True)
    republish(tx, pull)


def republish(tx: Transaction, pull: PullRef) -> None:
    GITHUB_CHECK.put(tx.db, f"check:{pull}", f"check:{pull}", _payload(pull), again=True)


def tell(tx: Transaction, pull: PullRef, what: Happening, seq: int) -> None:
    """Queue the thread reply, alert and redraw for an event; `seq` is the entry behind it."""
    payload: ThreadPayload = {**_payload(pull), "what": what, "seq": seq}
    THREAD.put(tx.db, f"thread:{what}:{seq}", f"pull:{pull}", payload)
    alert(tx, pull, what, seq)
    changed(tx, pull)


def warn(tx: Transaction, pull: PullRef, seq: int) -> None:
    """Queue the thread reply for a run's new warnings. They alert nobody."""
    payload: ThreadPayload = {**_payload(pull), "what": "warned", "seq": seq}
    THREAD.put(tx.db, f"thread:warned:{seq}", f"pull:{pull}", payload)


def alert(tx: Transaction, pull: PullRef, what: Happening | Literal["reopened"], seq: int) -> None:
    payload: PullAlert = {**_payload(pull), "what": what, "seq": seq}
    ALERT.put(tx.db, f"alert:{what}:{seq}", ALERT.name, payload)


def redraw_request(tx: Transaction, request: int, pull: PullRef | None) -> None:
    lane = f"pull:{pull}" if pull else "review"
    REQUEST_CARD.put(tx.db, f"request:{request}", lane, {"request": request}, again=True)


def recheck(tx: Transaction, pull: PullRef, trigger: Trigger) -> None:
    key = f"{RECHECK.name}:{pull}"
    RECHECK.put(tx.db, key, key, {**_payload(pull), "trigger": trigger}, again=True)


def awaits_recheck(db: Connection, pull: PullRef) -> bool:
    waiting = "SELECT 1 FROM inbox WHERE key = ? AND payload IS NOT NULL"
    return db.execute(waiting, (f"{RECHECK.name}:{pull}",)).fetchone() is not None


def repo_lanes(job: Job[RecheckPayload]) -> str:
    """How the lanes begin of all re-checks in this one's repository."""
    return f"{RECHECK.name}:{job.payload['repo']}#"


def _payload(pull: PullRef) -> PullPayload:
    return {"repo": pull.repo, "number": pull.number}
