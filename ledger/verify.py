"""Checks the log, then rebuilds every other table from it and compares."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlite_utils
from pydantic import BaseModel

from engines.errors import RefusedError, UnavailableError
from engines.language.words import terms
from ledger import replay, search
from ledger.decisions import ref
from ledger.log.database import LedgerFormatError, connect, is_environment_fault
from ledger.log.entries import BrokenLogError, Entry, checked_entries, head
from ledger.schema import READ_TABLES, migrations
from ledger.store import Ledger

_SEARCH_TABLES = {
    "search_terms_content": "id",
    "search_counts": "term, channel",
    "search_postings": "",
}
_UNREADABLE = "a table or an index is missing or damaged; restore the ledger from a backup"


class Verification(BaseModel):
    """`rows` entries were checked; `row` is the first bad one, where the fault is in the log."""

    ok: bool
    rows: int
    head: str | None = None
    row: int | None = None
    error: str | None = None


class _TableDiffersError(RefusedError):
    pass


def verify(ledger: Ledger) -> Verification:
    checked = 0
    with ledger.reading() as db, _scratch() as rebuilt:
        try:
            for entry in checked_entries(db):
                _replay(rebuilt, entry)
                checked = entry.seq
            if not checked:
                raise BrokenLogError(1, "is missing")
            _compare(db, rebuilt, READ_TABLES)
            _index_as_far(db, rebuilt)
            _compare(db, rebuilt, _SEARCH_TABLES)
            # Answers are read through indexes, which a comparison of rows does not see.
            if db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
                raise _TableDiffersError(_UNREADABLE)
        except BrokenLogError as error:
            return Verification(ok=False, rows=checked, row=error.seq, error=str(error))
        except _TableDiffersError as error:
            return Verification(ok=False, rows=checked, error=str(error))
        except sqlite3.DatabaseError as error:
            if is_environment_fault(error):
                raise
            # SQLite's own message may quote a cell that the reader is not allowed to see.
            return Verification(ok=False, rows=checked, error=_UNREADABLE)
        return Verification(ok=True, rows=checked, head=head(db).hash)


def _replay(rebuilt: sqlite3.Connection, entry: Entry) -> None:
    if entry.kind not in replay.EFFECTS:
        raise LedgerFormatError(
            f"entry {entry.seq} is of a kind that this release does not know "
            f"({entry.kind}); upgrade Slipmark to check it"
        )
    try:
        replay.apply(rebuilt, entry)
    except (KeyError, TypeError, ValueError, OverflowError, sqlite3.Error) as error:
        if isinstance(error, sqlite3.Error) and is_environment_fault(error):
            raise UnavailableError(
                f"cannot write the copy that the ledger is compared with ({error}); free some "
                "space in the temporary folder and try again"
            ) from error
        raise BrokenLogError(entry.seq, "cannot be replayed") from None


@contextmanager
def _scratch() -> Iterator[sqlite3.Connection]:
    # On disk, so that memory stays flat; never committed, so that nothing is synced.
    with TemporaryDirectory() as folder, closing(connect(Path(folder, "rebuilt.db"))) as db:
        db.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
        migrations.apply(sqlite_utils.Database(db, execute_plugins=False))
        db.execute("BEGIN")
        yield db


def _index_as_far(db: sqlite3.Connection, rebuilt: sqlite3.Connection) -> None:
    """The index may lag: a newer wording is taken as it stands, for it is about to be redone."""
    through = search.indexed_through(db)
    for row in rebuilt.execute("SELECT id, channel, statement, worded_seq FROM decisions"):
        if row["worded_seq"] <= through:
            search.index_words(rebuilt, row["id"], row["channel"], terms(row["statement"] or ""))
        else:
            for (stale,) in db.execute("SELECT terms FROM search_terms WHERE rowid = ?", row[:1]):
                search.index_words(rebuilt, row["id"], row["channel"], str(stale).split())


def _compare(db: sqlite3.Connection, rebuilt: sqlite3.Connection, tables: dict[str, str]) -> None:
    for table, order in tables.items():
        sql = f"SELECT * FROM {table}" + (f" ORDER BY {order}" if order else "")
        for stored, expected in zip_longest(db.execute(sql), rebuilt.execute(sql)):
            if stored != expected:
                raise _TableDiffersError(
                    f"the table {table} does not match the log{_place(table, stored, expected)}"
                )


def _place(table: str, stored: sqlite3.Row | None, expected: sqlite3.Row | None) -> str:
    """Where two rows differ, by column and number only: the reader may not see their text."""
    rows = [dict(row) for row in (expected, stored) if row is not None]
    key = "id" if table == "decisions" else "decision"
    numbers = [row[key] for row in rows if isinstance(row.get(key), int)]
    place = f" at {ref(min(numbers))}" if numbers else ""
    if len(rows) == 2 and len(set(numbers)) < 2:
        changed = [name for name, value in rows[0].items() if rows[1].get(name) != value]
        return f"{place} ({', '.join(changed)})"
    return place
