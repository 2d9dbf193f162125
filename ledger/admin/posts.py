"""Which of the bot's posts show what, so that an erasure can reach them.

A post is noted by its subjects: D-12, A-3, acme/api#7 or entry:41. None of its words is kept.
"""

import json
import re
from collections.abc import Collection, Iterable
from sqlite3 import Connection
from typing import NamedTuple, TypedDict

from slipmark.ledger.decisions.queries import ref
from slipmark.ledger.log import bookmarks, entries
from slipmark.ledger.log.queues import OUTBOX, Topic
from slipmark.ledger.pulls import notifications
from slipmark.ledger.pulls.model import PullRef
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger, Transaction

ENTRY = "entry:"
LATE_SECONDS = 60

_MARK = "post:"
_NUMBERED = re.compile(r"\b[DA]-[0-9]{1,15}\b")
_PULL = re.compile(r"(?<![\w.-])([\w.-]{1,100}/[\w.-]{1,100})#([0-9]{1,15})")


class RetractPayload(TypedDict):
    subjects: list[str]


RETRACT = Topic[RetractPayload](OUTBOX, "retract")


class Post(NamedTuple):
    """Without a `ts` it is an App Home, and `channel` is the member whose it is."""

    channel: str
    ts: str | None

    @property
    def mark(self) -> str:
        return f"{_MARK}{self.channel}:{self.ts or ''}"


def named_in(db: Connection, text: str) -> set[str]:
    """The bot shows no stored text without the name of what it belongs to."""
    known = "SELECT 1 FROM pulls WHERE repo = ? AND number = ?"
    pulls = {PullRef(repo.lower(), int(number)) for repo, number in _PULL.findall(text)}
    return {*_NUMBERED.findall(text), *(str(p) for p in pulls if db.execute(known, p).fetchone())}


def note(ledger: Ledger, post: Post, subjects: Collection[str]) -> None:
    """With no subjects, the post is forgotten."""
    noted = {**post._asdict(), "subjects": sorted(subjects)} if subjects else None
    with ledger.reading() as db:
        if bookmarks.get(db, post.mark) == noted:
            return
    with ledger.database.writing() as db:
        if noted:
            bookmarks.put(db, post.mark, noted)
        else:
            bookmarks.forget(db, post.mark)


def showing(db: Connection, subjects: Iterable[str]) -> dict[Post, list[str]]:
    wanted = set(subjects)
    return {
        Post(each["channel"], each["ts"]): each["subjects"]
        for each in bookmarks.under(db, _MARK)
        if not wanted.isdisjoint(each["subjects"])
    }


def _quoting(db: Connection, decisions: Collection[int]) -> set[PullRef]:
    """Return the pull requests whose top message may quote one of these decisions."""
    rows = db.execute(
        """SELECT repo, number FROM pulls p WHERE (NOT passed OR thread_ts IS NOT NULL) AND EXISTS (
               SELECT 1 FROM reliances r JOIN decisions d ON d.id = r.decision
               JOIN json_each(?) erased ON erased.value IN (d.id, d.superseded_by)
               WHERE (r.repo, r.number) = (p.repo, p.number))""",
        (json.dumps(sorted(decisions)),),
    )
    return {PullRef(*row) for row in rows}


def queue_erasure(tx: Transaction, erasure: int, touched: Iterable[int]) -> None:
    """Queue all that showed text of the `touched` entries to be redrawn or retracted."""
    subjects, decisions, pulls, requests = set(), set(), set(), set()
    for seq in touched:
        facts = entries.entry_at(tx.db, seq).facts
        subjects.add(f"{ENTRY}{seq}")
        if "decision" in facts:
            decisions.add(facts["decision"])
        elif "request" in facts:
            requests.add(facts["request"])
        elif "repo" in facts and "number" in facts:
            pulls.add(PullRef(facts["repo"], facts["number"]))
    cards.refresh(tx, *sorted(decisions))
    for pull in sorted(pulls | _quoting(tx.db, decisions)):
        if tx.db.execute("SELECT 1 FROM pulls WHERE repo = ? AND number = ?", pull).fetchone():
            notifications.changed(tx, pull)
    for request in sorted(requests):
        row = tx.db.execute("SELECT repo, number FROM requests WHERE id = ?", (request,)).fetchone()
        notifications.redraw_request(tx, request, PullRef(*row) if row["number"] else None)
    subjects |= {*map(ref, decisions), *map(str, pulls), *(f"A-{each}" for each in requests)}
    # A reply may have been worded already, and be waiting for this very transaction to end.
    for delay in (0, LATE_SECONDS):
        key = f"retract:{erasure}:{delay}"
        RETRACT.put(tx.db, key, key, {"subjects": sorted(subjects)}, delay=delay)
