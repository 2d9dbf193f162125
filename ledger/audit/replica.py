"""A throwaway database that the log is replayed into, to learn what the tables should contain."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import islice, zip_longest
from typing import Any, NamedTuple, cast

import sqlite_utils

from slipmark.errors import RefusedError, UnavailableError
from slipmark.ledger import replay
from slipmark.ledger.audit.batched_writes import BatchedWrites
from slipmark.ledger.decisions.queries import ref
from slipmark.ledger.log.database import LedgerFormatError, is_environment_fault
from slipmark.ledger.log.entries import BrokenLogError, Entry
from slipmark.ledger.schema import TALLIES, migrations

Progress = Callable[[int, int], None]

_PRAGMAS = ("journal_mode=OFF", "secure_delete=OFF", "cache_size=-65536")
_ROWS = 250
_REPORT_EVERY = 4096
_REPLAY_ERRORS = (KeyError, TypeError, ValueError, OverflowError, sqlite3.Error)


class TableDiffersError(RefusedError):
    pass


class Definition(NamedTuple):
    type: str
    table: str
    sql: str


@contextmanager
def scratch() -> Iterator[sqlite3.Connection]:
    # Unnamed: it spills to disk, so memory stays flat, and no crash can leave its text behind.
    with closing(sqlite3.connect("", isolation_level=None)) as db:
        db.row_factory = sqlite3.Row
        for pragma in _PRAGMAS:
            db.execute(f"PRAGMA {pragma}")
        migrations.apply(sqlite_utils.Database(db, execute_plugins=False))
        db.execute("PRAGMA recursive_triggers=ON")
        db.execute("BEGIN")
        # They only serve questions, and would double the cost of each replayed decision.
        for name, (kind, table, _) in expected_definitions().items():
            if kind == "index" and table in ("decisions", "cards"):
                db.execute(f"DROP INDEX {name}")
        for change in ("insert", "update", "delete"):
            db.execute(f"DROP TRIGGER tally_{change}")
        db.execute("DROP TABLE tallies")
        db.execute(f"CREATE VIEW tallies AS {TALLIES}")
        yield db


def reporting(log: Iterator[Entry], size: int, progress: Progress | None) -> Iterator[Entry]:
    for first in log:
        yield first
        yield from islice(log, _REPORT_EVERY - 1)
        if progress:
            progress(min(first.seq + _REPORT_EVERY - 1, size), size)


def replay_into(replica: sqlite3.Connection, log: Iterable[Entry]) -> None:
    writes = BatchedWrites(replica)
    db = cast("sqlite3.Connection", writes)
    for entry in log:
        effect = replay.EFFECTS.get(entry.kind)
        if effect is None:
            raise LedgerFormatError(
                f"entry {entry.seq} is of a kind that this release does not know "
                f"({entry.kind}); upgrade Slipmark to check it"
            )
        try:
            writes.seq = entry.seq
            effect(db, entry)
        except _REPLAY_ERRORS as error:
            raise _replay_failure(error, writes.seq) from error
    try:
        writes.flush()
    except _REPLAY_ERRORS as error:
        raise _replay_failure(error, writes.seq) from error


def _replay_failure(error: Exception, seq: int) -> Exception:
    if isinstance(error, sqlite3.Error) and is_environment_fault(error):
        return UnavailableError(
            f"cannot write the copy that the ledger is compared with ({error}); free some "
            "space in the temporary folder and try again"
        )
    return BrokenLogError(seq, "cannot be replayed")


def compare(db: sqlite3.Connection, replica: sqlite3.Connection, tables: Mapping[str, str]) -> None:
    """`tables` gives each one's ordering."""
    for table, order in tables.items():
        if _same_as_json(db, replica, table, order):
            continue
        stored, expected = rows(db, table, order), rows(replica, table, order)
        while (ours := stored.fetchmany(_ROWS)) == (theirs := expected.fetchmany(_ROWS)) and ours:
            pass
        if ours != theirs:
            pair = next(pair for pair in zip_longest(theirs, ours) if pair[0] != pair[1])
            place = _place(table, [column[0] for column in expected.description], pair)
            raise TableDiffersError(f"the table {table} does not match the log{place}")


def _same_as_json(
    db: sqlite3.Connection, replica: sqlite3.Connection, table: str, order: str
) -> bool:
    """Compare many rows at a time as one text. It is quick, but cannot say what differs."""
    names = ", ".join(row["name"] for row in replica.execute(f"PRAGMA table_info({table})"))
    text = f"SELECT CAST(group_concat(json_array({names})) AS BLOB) FROM {table} WHERE "
    with suppress(sqlite3.OperationalError):  # JSON cannot contain a blob
        return all(
            db.execute(text + where, bounds).fetchone()[0]
            == replica.execute(text + where, bounds).fetchone()[0]
            for where, bounds in _ranges(replica, table, order.partition(",")[0])
        )
    return False


def _ranges(db: sqlite3.Connection, table: str, key: str) -> Iterator[tuple[str, list[object]]]:
    """Yield conditions that between them cover every value of a key, a few hundred rows to each."""
    above = "true"
    after: list[object] = []
    # The replica counts its few tallies again for each query, so they are compared in one.
    while table != "tallies" and (
        last := db.execute(
            f"SELECT {key} FROM {table} WHERE {above} ORDER BY {key} LIMIT 1 OFFSET {_ROWS}", after
        ).fetchone()
    ):
        yield f"{above} AND {key} <= ?", [*after, *last]
        above, after = f"{key} > ?", [*last]
    yield above, after


def rows(db: sqlite3.Connection, table: str, order: str, columns: str = "*") -> sqlite3.Cursor:
    cursor = db.cursor()
    cursor.row_factory = None
    return cursor.execute(
        f"SELECT {columns} FROM {table}" + (f" ORDER BY {order}" if order else "")
    )


def definitions(db: sqlite3.Connection) -> dict[str, Definition]:
    """Every table, index, view and trigger, apart from other tools' own bookkeeping."""
    found = db.execute(
        """SELECT name, type, tbl_name, sql FROM sqlite_schema
           WHERE sql IS NOT NULL AND NOT (type IN ('table', 'index') AND tbl_name IN (
               '_sqlite_migrations', 'sqlite_stat1', 'sqlite_stat4', 'sqlite_sequence',
               '_litestream_seq', '_litestream_lock'))
           ORDER BY type != 'table', rowid"""
    )
    return {name: Definition(kind, table, sql) for name, kind, table, sql in found}


@cache
def expected_definitions() -> Mapping[str, Definition]:
    with sqlite_utils.Database(memory=True, execute_plugins=False) as blank:
        migrations.apply(blank)
        return definitions(blank.conn)


def altered_definitions(db: sqlite3.Connection) -> list[str]:
    stored, expected = definitions(db), expected_definitions()
    return [name for name in {**expected, **stored} if stored.get(name) != expected.get(name)]


def _place(table: str, columns: list[str], pair: tuple[Any, Any]) -> str:
    """Where two rows differ, by column and number only: the reader may not see their text."""
    found = [dict(zip(columns, row, strict=False)) for row in pair if row is not None]
    key = "id" if table == "decisions" else "decision"
    numbers = [row[key] for row in found if isinstance(row.get(key), int)]
    place = f" at {ref(min(numbers))}" if numbers else ""
    if len(found) == 2 and len(set(numbers)) < 2:
        changed = [name for name, value in found[0].items() if found[1].get(name) != value]
        return f"{place} ({', '.join(changed)})"
    return place
