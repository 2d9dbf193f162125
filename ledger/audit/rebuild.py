"""Making the read tables again from the log."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from slipmark.errors import RefusedError
from slipmark.ledger.audit import index_check, replica
from slipmark.ledger.audit.replica import Progress, TableDiffersError
from slipmark.ledger.log import entries
from slipmark.ledger.log.entries import BrokenLogError, Entry
from slipmark.ledger.log.scan import checked_entries
from slipmark.ledger.schema import READ_TABLES
from slipmark.ledger.store import Ledger, Transaction

_VIRTUAL = "CREATE VIRTUAL TABLE"
_LOG_TABLES = ("entries", "fields")


def rebuild(ledger: Ledger, progress: Progress | None = None) -> list[str]:
    """Return the tables that were fixed. The search index is emptied, and fills again when used."""
    with replayed(ledger, progress) as (tx, rebuilt):
        fixed = _fix_definitions(tx.db)
        fixed += copy_tables(rebuilt, tx.db)
        tx.db.execute("DELETE FROM marks WHERE key LIKE 'search:%'")
        tx.db.execute("REINDEX")
    return list(dict.fromkeys(fixed))


@contextmanager
def replayed(
    ledger: Ledger,
    progress: Progress | None,
    edit: Callable[[Iterable[Entry]], Iterable[Entry]] = iter,
) -> Iterator[tuple[Transaction, sqlite3.Connection]]:
    """A write transaction, and a replica that has replayed the whole log as `edit` changed it.

    Only the entries that arrive meanwhile are replayed under the lock, so a server goes on working.
    """
    with replica.scratch() as rebuilt:
        try:
            with ledger.reading() as db:
                size = entries.head(db).size
                log = replica.reporting(checked_entries(db), size, progress)
                replica.replay_into(rebuilt, edit(log))
            with ledger.writing() as tx:
                replica.replay_into(rebuilt, edit(checked_entries(tx.db, size)))
                yield tx, rebuilt
        except BrokenLogError as error:
            raise RefusedError(
                f"{error}, so the log itself cannot be relied on and nothing was changed; restore "
                "a backup with `slipmark ledger restore`"
            ) from None


def copy_tables(rebuilt: sqlite3.Connection, db: sqlite3.Connection) -> list[str]:
    """Returns the tables that differed."""
    differed = []
    for table, order in READ_TABLES.items():
        try:
            replica.compare(db, rebuilt, {table: order})
        except (TableDiffersError, sqlite3.OperationalError):
            differed.append(table)
            rows = replica.rows(rebuilt, table, order)
            db.execute(f"DELETE FROM {table}")
            db.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows
            )
    return differed


def _fix_definitions(db: sqlite3.Connection) -> list[str]:
    stored, expected = replica.definitions(db), replica.expected_definitions()
    altered = replica.altered_definitions(db)
    for name in altered:
        if name in _LOG_TABLES:
            raise RefusedError(f"the log's own table {name} was altered; restore a backup")
        if name not in expected and stored[name].type == "table":
            raise RefusedError(f"the table {name} is not Slipmark's; move it out of the ledger")
    doomed = [name for name in stored if name in altered or name.startswith(index_check.PREFIX)]
    for name in sorted(doomed, key=lambda name: not stored[name].sql.startswith(_VIRTUAL)):
        _drop(db, name, stored[name])
    for name, definition in expected.items():
        # Asked each time, for a virtual table brings tables of its own.
        if name not in replica.definitions(db):
            db.execute(definition.sql)
    return altered


def _drop(db: sqlite3.Connection, name: str, definition: replica.Definition) -> None:
    quoted = name.replace('"', '""')
    try:
        db.execute(f'DROP {definition.type} IF EXISTS "{quoted}"')
    except sqlite3.DatabaseError:
        if not definition.sql.startswith(_VIRTUAL):
            raise
        # SQLite opens a virtual table to drop it, so a damaged one must be struck from the schema.
        db.execute("PRAGMA writable_schema=ON")
        db.execute("DELETE FROM sqlite_schema WHERE name = ?", (name,))
        db.execute("PRAGMA writable_schema=RESET")
