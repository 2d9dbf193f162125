"""What the ledger knows of the workspace: which it is, and which channels are private."""

from sqlite3 import Connection

from slipmark.errors import InputError
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger, read_property


def link_workspace(ledger: Ledger, team: str) -> None:
    """Tie the ledger to one workspace: another one's members must not read it."""
    with ledger.writing() as tx:
        linked = read_property(tx.db, "workspace")
        if linked is None:
            tx.record("workspace.linked", {"workspace": team})
        elif linked != team:
            raise InputError(
                f"the ledger in {ledger.home} belongs to the Slack workspace {linked}, but "
                f"SLACK_BOT_TOKEN is for {team}; use that workspace's token, or another "
                "SLIPMARK_HOME"
            )


def record_channel(ledger: Ledger, channel: str, *, private: bool, name: str | None = None) -> None:
    """Enter a channel's visibility and name, if they are news."""
    known = "SELECT 1 FROM channels WHERE id = ? AND private = ? AND (name = ?3 OR ?3 IS NULL)"
    with ledger.reading() as db:
        if db.execute(known, (channel, private, name)).fetchone():
            return
    with ledger.writing() as tx:
        name = name or name_of(tx.db, channel)
        tx.record("channel.seen", {"channel": channel, "private": private}, {"name": name})
        quoted_elsewhere = tx.db.execute(
            """SELECT DISTINCT other FROM decisions d JOIN links ON other = d.id
               JOIN decisions elsewhere ON elsewhere.id = decision
               WHERE d.channel = ?1 AND elsewhere.channel IS NOT ?1
               UNION SELECT id FROM decisions JOIN links ON decision = id
               WHERE channel = ?1 AND kind = 'replaces'""",
            (channel,),
        )
        cards.refresh(tx, *(decision for (decision,) in quoted_elsewhere.fetchall()))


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
