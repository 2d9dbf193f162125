"""Keeps a serving ledger free of chat and of keys that have served their purpose."""

from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.database import Database
from slipmark.ledger.log.queues import INBOX, OUTBOX
from slipmark.ledger.oauth import sign_ins


def tidy(database: Database) -> None:
    with database.writing() as db:
        INBOX.forget_old_keys(db)
        OUTBOX.forget_old_keys(db)
        bookmarks.forget_expired(db)
        sign_ins.forget_expired(db)
    # Handled messages leave the inbox at once, but stay in the WAL until it is emptied.
    database.truncate_wal()
