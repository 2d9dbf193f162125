"""Where each decision's card is in Slack, and which wording it shows."""

from dataclasses import dataclass
from datetime import datetime
from sqlite3 import Connection
from typing import TypedDict

from slipmark.ledger.decisions.status import binds_now
from slipmark.ledger.kinds.decisions import CardFacts
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.log.queues import OUTBOX, Topic
from slipmark.ledger.store import Ledger, Transaction


class CardPayload(TypedDict):
    decision: int


CARD = Topic[CardPayload](OUTBOX, "card")
LATER = "card-later:"  # starts the key of a delayed redraw


@dataclass(frozen=True)
class Card:
    """`shown_ts` is when, by Slack's clock, the card began to show `revision`."""

    decision: int
    channel: str
    ts: str
    thread_ts: str | None
    revision: int
    shown_ts: str


def of(db: Connection, decision: int) -> Card | None:
    row = db.execute("SELECT * FROM cards WHERE decision = ?", (decision,)).fetchone()
    return Card(**row) if row else None


def at(db: Connection, channel: str, ts: str) -> Card | None:
    row = db.execute("SELECT * FROM cards WHERE channel = ? AND ts = ?", (channel, ts)).fetchone()
    return Card(**row) if row else None


def in_thread(db: Connection, channel: str, thread_ts: str) -> list[Card]:
    rows = db.execute(
        """SELECT * FROM cards WHERE channel = ?1 AND thread_ts = ?2
           UNION SELECT * FROM cards WHERE channel = ?1 AND ts = ?2""",
        (channel, thread_ts),
    )
    return [Card(**row) for row in rows]


def open_to_votes(db: Connection, undoable_since: datetime, limit: int) -> list[Card]:
    """The latest cards on which a reaction could still change something."""
    rows = db.execute(
        f"""SELECT cards.* FROM decisions d JOIN cards ON decision = id
           WHERE status IN ('proposed', 'contested')
              OR ({binds_now()} AND updated_at > ?1 AND settled_at > ?1)
           ORDER BY updated_at DESC LIMIT ?2""",
        (timestamp(undoable_since), limit),
    )
    return [Card(**row) for row in rows]


def record_shown(ledger: Ledger, card: Card, permalink: str) -> None:
    """A decision that came from no message takes its card as its link."""
    with ledger.writing() as tx:
        from_message = tx.db.execute(
            "SELECT message_ts IS NOT NULL FROM decisions WHERE id = ?", (card.decision,)
        ).fetchone()[0]
        facts: CardFacts = {
            "decision": card.decision,
            "channel": card.channel,
            "ts": card.ts,
            "thread_ts": card.thread_ts,
            "revision": card.revision,
            "shown_ts": card.shown_ts,
        }
        tx.record("card.shown", facts, {"permalink": None if from_message else permalink})


def refresh(tx: Transaction, *changed: int, delay: float = 0) -> None:
    """Queue the cards of these decisions, and of those that mention them, to be redrawn."""
    for decision in changed:
        rows = tx.db.execute(
            """SELECT id, channel FROM decisions WHERE via != 'import' AND id IN (
                   SELECT ?1 UNION SELECT decision FROM links WHERE other = ?1
                   UNION SELECT exception_to FROM decisions WHERE id = ?1
                   UNION SELECT id FROM decisions WHERE exception_to = ?1
                   UNION SELECT other FROM links JOIN decisions o ON o.id = other
                         WHERE decision = ?1 AND (kind != 'may_replace' OR o.settled_at IS NULL)
                   UNION SELECT other FROM pairs WHERE decision = ?1 AND state != 'kept')""",
            (decision,),
        )
        for each, channel in rows.fetchall():
            if not delay:
                # New cards keep their order in a channel, and a redraw waits for none of them.
                key, lane = (
                    f"card:{each}",
                    f"card:{each}:" if of(tx.db, each) else channel or "review",
                )
                CARD.put(tx.db, key, lane, {"decision": each}, again=True)
            elif each == decision:
                key = f"{LATER}{each}"
                CARD.put(tx.db, key, key, {"decision": each}, again=True, delay=delay)


def refresh_open(tx: Transaction) -> None:
    """Queue every open proposal's card, since any may quote what another decision ruled out."""
    rows = tx.db.execute(
        """SELECT id FROM decisions JOIN cards ON decision = id
           WHERE status IN ('proposed', 'contested')"""
    )
    refresh(tx, *(decision for (decision,) in rows.fetchall()))
