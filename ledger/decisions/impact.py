"""What each replacement leaves on the default branches of the server's repositories.

It is all derived, and kept in bookmarks: counts and file names, and no word of any decision.
"""

import json
from collections.abc import Iterable, Sequence
from datetime import timedelta
from sqlite3 import Connection
from typing import NamedTuple, TypedDict

from pydantic import BaseModel

from slipmark.ledger.access import PUBLIC, Viewer
from slipmark.ledger.decisions.status import binds_now
from slipmark.ledger.history import Aspect, Step, changes, is_step, latest
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.log.queues import INBOX, OUTBOX, Topic
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger, Transaction

FILES_KEPT = 5
NEWS_FOR = timedelta(days=7)

_LEFT, _TIP, _ANNOUNCED = "impact:left:", "impact:tip:", "impact:announced:"
_REPLACES = f"""{binds_now()} AND d.statement IS NOT NULL AND d.id IN (
                    SELECT superseded_by FROM decisions WHERE superseded_by IS NOT NULL)"""


class ScanPayload(TypedDict):
    repo: str


class AnnouncementPayload(TypedDict):
    decision: int
    repo: str


SCAN = Topic[ScanPayload](INBOX, "impact_scan")
ANNOUNCEMENT = Topic[AnnouncementPayload](OUTBOX, "impact_announcement")


class Replacement(NamedTuple):
    """A binding decision that replaced another. `version` changes when its bans may have.

    `private_channel` is None for a decision that everyone can see.
    """

    id: int
    private_channel: str | None
    version: str

    @property
    def audience(self) -> Viewer:
        """What every one of its readers can see."""
        return Viewer(frozenset({self.private_channel})) if self.private_channel else PUBLIC


class Leftover(BaseModel):
    """The files of one repository that still use what a replacement ruled out.

    `first` has the first line in each of the first few. `channel` is the repository's, and
    `public` says whether it was public when the decision's card was last drawn.
    """

    decision: int
    repo: str
    files: int
    first: dict[str, int]
    channel: str | None = None
    public: bool = False

    @property
    def key(self) -> str:
        return f"{_LEFT}{self.decision}:{self.repo}"


def replacements(db: Connection) -> list[Replacement]:
    changed = changes(Aspect.BINDING | Aspect.WORDING | Aspect.DATES)
    rows = db.execute(
        f"""SELECT d.id, iif({PUBLIC.sees("d.channel")}, NULL, d.channel), json_array(
                   {latest("h.seq", changed)}, length(d.ruled_out),
                   (SELECT count(o.statement) FROM decisions o WHERE o.superseded_by = d.id),
                   (SELECT group_concat(e.updated_at) FROM decisions e
                    WHERE e.exception_to = d.id))
            FROM decisions d WHERE {_REPLACES} ORDER BY d.id""",
        PUBLIC.parameters(),
    )
    return [Replacement(*row) for row in rows]


def note_tip(ledger: Ledger, repo: str, tip: str) -> None:
    """Note the commit that a default branch was last seen at."""
    noted = {"repo": repo, "tip": tip}
    with ledger.reading() as db:
        if bookmarks.get(db, _TIP + repo) == noted:
            return
    with ledger.database.writing() as db:
        bookmarks.put(db, _TIP + repo, noted)


def tips(db: Connection) -> dict[str, str]:
    return {each["repo"]: each["tip"] for each in bookmarks.under(db, _TIP)}


def queue_scan(db: Connection, repo: str) -> None:
    key = f"impact-scan:{repo}:"
    SCAN.put(db, key, key, {"repo": repo}, again=True)


def stored(db: Connection, decision: int | None = None) -> list[Leftover]:
    """Return what the scans found, whoever may see it: all of it, or one decision's."""
    prefix = _LEFT if decision is None else f"{_LEFT}{decision}:"
    return [Leftover.model_validate(each) for each in bookmarks.under(db, prefix)]


def visible(db: Connection, viewer: Viewer, decision: int | None = None) -> list[Leftover]:
    """Return what is left where the viewer sees both the decision and the repository's channel.

    The latest decision is first. One that has stopped binding is left out before any new scan.
    """
    found = stored(db, decision)
    rows = db.execute(
        f"""SELECT d.id FROM json_each(:ids) CROSS JOIN decisions d ON d.id = value
            WHERE {binds_now()} AND d.statement IS NOT NULL AND {viewer.sees("d.channel")}""",
        {"ids": json.dumps([each.decision for each in found]), **viewer.parameters()},
    )
    binding = {each for (each,) in rows}
    seen = {c for c in {each.channel for each in found} if viewer.sees_channel(db, c)}
    shown = [each for each in found if each.decision in binding and each.channel in seen]
    return sorted(shown, key=lambda each: -each.decision)


def store(tx: Transaction, repo: str, leftovers: Iterable[Leftover]) -> None:
    """Replace all that is kept for a repository, and redraw the cards that this changes."""
    old = {each.decision: each for each in stored(tx.db) if each.repo == repo}
    new = {each.decision: each for each in leftovers}
    for decision in sorted(each for each in old | new if old.get(each) != new.get(each)):
        if decision in new:
            bookmarks.put(tx.db, new[decision].key, new[decision].model_dump())
        else:
            bookmarks.forget(tx.db, old[decision].key)
        if cards.of(tx.db, decision):
            cards.refresh(tx, decision)


def unannounced(ledger: Ledger, repo: str) -> list[tuple[int, int]]:
    """Return the ids, new and old, of each recent replacement not yet announced for a repository.

    Only those that a person made count: an import may bring thousands.
    """
    with ledger.reading() as db:
        rows = db.execute(
            f"""SELECT d.superseded_by, d.id FROM decisions d
                CROSS JOIN entries e ON e.seq = {latest("h.seq", is_step(Step.SUPERSEDED))}
                WHERE d.superseded_by IS NOT NULL AND d.ended_at > ?
                  AND json_extract(e.body, '$.kind')
                      IN ('decision.ratified', 'decision.answered')""",
            (timestamp(ledger.clock() - NEWS_FOR),),
        ).fetchall()
        return [(a, b) for a, b in rows if not bookmarks.get(db, f"{_ANNOUNCED}{repo}:{a}:{b}")]


def announce(tx: Transaction, repo: str, news: Sequence[tuple[int, int]]) -> None:
    """Queue one post for each new decision. It says nothing if no file is left by then."""
    for new, old in dict(news).items():
        key = f"impact:{repo}:{new}:{old}"
        ANNOUNCEMENT.put(tx.db, key, f"impact:{repo}:", {"decision": new, "repo": repo})
    for new, old in news:
        key = f"{_ANNOUNCED}{repo}:{new}:{old}"
        bookmarks.put(tx.db, key, True, seconds=2 * NEWS_FOR.total_seconds())
