"""What the ledger knows of the workspace: which it is, and which channels are private."""

import time
from collections.abc import Sequence
from sqlite3 import Connection
from typing import NamedTuple

from slipmark.errors import InputError
from slipmark.ledger.log import bookmarks
from slipmark.ledger.rules import CHANNEL_ID
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger, Transaction, read_property

AT_ONCE = 100
CLOCK_SKEW_SECONDS = 5

_DELETED = "slack:deleted:"
_VANISHED = "slack:vanished:"
_NEW_ID = "slack:new-id:"


class SeenChannel(NamedTuple):
    id: str
    private: bool
    name: str | None = None


class ChannelSets(NamedTuple):
    """The Slack channels that have decisions or pull requests, and are not known to be deleted.

    `vanished` are private ones where the bot posted cards, and which were public until Slack
    stopped showing them. Each was made private without the bot, or deleted without our hearing.
    """

    public: frozenset[str]
    private: frozenset[str]
    vanished: frozenset[str]


def link_workspace(ledger: Ledger, team: str) -> None:
    """Tie the ledger to one workspace: another one's members must not read it."""
    with ledger.writing() as tx:
        check_workspace(ledger, tx.db, team)
        if read_property(tx.db, "workspace") is None:
            tx.record("workspace.linked", {"workspace": team})


def check_workspace(ledger: Ledger, db: Connection, team: str) -> None:
    """Raise InputError if the ledger is tied to another workspace."""
    linked = read_property(db, "workspace")
    if linked not in (None, team):
        raise InputError(
            f"the ledger in {ledger.home} belongs to the Slack workspace {linked}, but "
            f"SLACK_BOT_TOKEN is for {team}; use that workspace's token, or another SLIPMARK_HOME"
        )


def record_channel(ledger: Ledger, channel: str, *, private: bool, name: str | None = None) -> None:
    """Enter a channel's visibility and name, if they are news."""
    record_channels(ledger, [SeenChannel(channel, private, name)])


def record_channels(ledger: Ledger, seen: Sequence[SeenChannel]) -> bool:
    """Enter the visibilities and names that are news. Return whether any was."""
    known = "SELECT 1 FROM channels WHERE id = ? AND private = ? AND (name = ?3 OR ?3 IS NULL)"
    with ledger.reading() as db:
        news = [each for each in seen if not db.execute(known, each).fetchone()]
    for start in range(0, len(news), AT_ONCE):
        with ledger.writing() as tx:
            for each in news[start : start + AT_ONCE]:
                if not tx.db.execute(known, each).fetchone():
                    _record(tx, each)
    return bool(news)


def record_hidden(ledger: Ledger, channel: str) -> None:
    """Enter as private a channel that Slack once named and now hides, unless it was deleted."""

    def is_news(db: Connection) -> bool:
        named = is_public(db, channel) and name_of(db, channel) is not None
        return named and not bookmarks.get(db, _DELETED + channel)

    with ledger.reading() as db:
        if not is_news(db):
            return
    with ledger.writing() as tx:
        if is_news(tx.db):
            _record(tx, SeenChannel(channel, private=True))
            bookmarks.put(tx.db, _VANISHED + channel, {"channel": channel, "at": time.time()})


def record_deleted(ledger: Ledger, channel: str, at: float) -> None:
    """Let a channel keep the visibility that it had when it was deleted, at Slack's time `at`."""
    with ledger.writing() as tx:
        if not is_known(tx.db, channel):
            return
        bookmarks.put(tx.db, _DELETED + channel, channel)
        # We may have seen it go before Slack said why.
        vanished = bookmarks.get(tx.db, _VANISHED + channel)
        if vanished and at <= vanished["at"] + CLOCK_SKEW_SECONDS and not is_public(tx.db, channel):
            _record(tx, SeenChannel(channel, private=False))


def _record(tx: Transaction, seen: SeenChannel) -> None:
    name = seen.name or name_of(tx.db, seen.id)
    tx.record("channel.seen", {"channel": seen.id, "private": seen.private}, {"name": name})
    bookmarks.forget(tx.db, _VANISHED + seen.id)
    quoted_elsewhere = tx.db.execute(
        """SELECT DISTINCT other FROM decisions d JOIN links ON other = d.id
           JOIN decisions elsewhere ON elsewhere.id = decision
           WHERE d.channel = ?1 AND elsewhere.channel IS NOT ?1
           UNION SELECT id FROM decisions JOIN links ON decision = id
           WHERE channel = ?1 AND kind = 'replaces'
           UNION SELECT e.id FROM decisions e JOIN decisions r ON r.id = e.exception_to
           WHERE e.exception_to IS NOT NULL AND ?1 IN (e.channel, r.channel)
           UNION SELECT id FROM decisions JOIN pairs ON decision = id WHERE channel = ?1""",
        (seen.id,),
    )
    cards.refresh(tx, *(decision for (decision,) in quoted_elsewhere.fetchall()))
    ruling_out = "SELECT 1 FROM decisions WHERE channel = ? AND ruled_out IS NOT NULL"
    if seen.private and tx.db.execute(ruling_out, (seen.id,)).fetchone():
        cards.refresh_open(tx)


def record_new_id(db: Connection, first: str, current: str) -> None:
    bookmarks.put(db, _NEW_ID + first, [first, current])


def new_ids(db: Connection) -> dict[str, str]:
    """Return the current id of each channel whose id Slack has changed, by its first id."""
    return dict(bookmarks.under(db, _NEW_ID))


def sets(db: Connection) -> ChannelSets:
    deleted = set(bookmarks.under(db, _DELETED))
    rows = db.execute(
        """SELECT id, private FROM channels c
           WHERE EXISTS (SELECT 1 FROM decisions WHERE channel = c.id)
              OR EXISTS (SELECT 1 FROM pulls WHERE channel = c.id)"""
    )
    used = {each: private for each, private in rows if CHANNEL_ID.fullmatch(each)}
    private = frozenset(each for each in used if used[each]) - deleted
    vanished = private.intersection(each["channel"] for each in bookmarks.under(db, _VANISHED))
    carded = "SELECT 1 FROM cards WHERE channel = ?"
    return ChannelSets(
        public=frozenset(used) - private - deleted,
        private=private,
        vanished=frozenset(each for each in vanished if db.execute(carded, (each,)).fetchone()),
    )


def is_public(db: Connection, channel: str | None) -> bool:
    query = "SELECT 1 FROM channels WHERE id = ? AND NOT private"
    return db.execute(query, (channel,)).fetchone() is not None


def name_of(db: Connection, channel: str) -> str | None:
    row = db.execute("SELECT name FROM channels WHERE id = ?", (channel,)).fetchone()
    return row["name"] if row else None


def find(db: Connection, name_or_id: str | None) -> str | None:
    """The id of a channel given as C0123, #name or name, if the bot has seen it."""
    row = db.execute(
        "SELECT id FROM channels WHERE id = ?1 OR name = ltrim(?1, '#') ORDER BY id != ?1, id DESC",
        (name_or_id,),
    ).fetchone()
    return row["id"] if row else None


def public_channels(db: Connection) -> set[str]:
    return {row["id"] for row in db.execute("SELECT id FROM channels WHERE NOT private")}


def unseen_channels(db: Connection) -> set[str]:
    """Channels that imported decisions name, and whose visibility is not known."""
    rows = db.execute(
        "SELECT channel FROM decisions WHERE channel IS NOT NULL EXCEPT SELECT id FROM channels"
    )
    return {row["channel"] for row in rows}


def is_known(db: Connection, channel: str) -> bool:
    return db.execute("SELECT 1 FROM channels WHERE id = ?", (channel,)).fetchone() is not None
