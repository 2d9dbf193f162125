"""Sends a replica's commonest writes to SQLite many rows at a time, which is faster."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import chain
from typing import Any

from slipmark.ledger.decisions.row_replay import BATCHED_WRITES, DecisionWrite

ROWS = 64


class BatchedWrites:
    """Stands in for a connection. A statement that could see the waiting rows writes them first.

    The caller sets `seq` to the entry being replayed. After an error it is the entry at fault.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self.seq = 0
        self._db = db
        self._write = db.cursor().execute
        self._waiting: dict[str, list[tuple[int, Any]]] = defaultdict(list)

    def execute(self, sql: str, values: Any = ()) -> sqlite3.Cursor | None:
        if sql in BATCHED_WRITES:
            rows = self._waiting[sql]
            rows.append((self.seq, values))
            if len(rows) == ROWS:
                self._write_together(sql, self._waiting.pop(sql))
            return None
        if type(sql) is DecisionWrite:
            return self._write(sql, values)
        self.flush()
        return self._db.execute(sql, values)

    def executemany(self, sql: str, rows: Iterable[Any]) -> sqlite3.Cursor:
        self.flush()
        return self._db.executemany(sql, rows)

    def flush(self) -> None:
        while self._waiting:
            self._write_singly(*self._waiting.popitem())

    def _write_together(self, sql: str, rows: list[tuple[int, Any]]) -> None:
        try:
            self._write(_for_many_rows(sql), [*chain.from_iterable([row for _, row in rows])])
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError, OverflowError):
            self._write_singly(sql, rows)  # to find the entry with the bad value

    def _write_singly(self, sql: str, rows: list[tuple[int, Any]]) -> None:
        current = self.seq
        for seq, values in rows:
            self.seq = seq
            self._write(sql, values)
        self.seq = current


@cache
def _for_many_rows(sql: str) -> str:
    insert, _, row = sql.partition(" VALUES ")
    return f"{insert} VALUES {', '.join([row] * ROWS)}"
