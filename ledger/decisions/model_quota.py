"""The daily cap on calls to the hosted model, which every process of a ledger shares."""

from datetime import UTC
from sqlite3 import Connection

from slipmark.ledger.log import bookmarks
from slipmark.ledger.store import Ledger

_KEPT_SECONDS = 2 * 24 * 60 * 60


def spend(ledger: Ledger, daily_calls: int) -> bool:
    """Count a call before it is made. False, and nothing is counted, once today's are used."""
    with ledger.database.writing() as db:
        made = spent(ledger, db)
        if made < daily_calls:
            bookmarks.put(db, _today(ledger), made + 1, seconds=_KEPT_SECONDS)
    return made < daily_calls


def spent(ledger: Ledger, db: Connection) -> int:
    return int(bookmarks.get(db, _today(ledger)) or 0)


def _today(ledger: Ledger) -> str:
    return f"model calls:{ledger.clock().astimezone(UTC).date()}"
