"""Reading the log from end to end, and checking each entry on the way."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any

from pydantic_core import from_json

from slipmark.ledger.log import entries, merkle
from slipmark.ledger.log.entries import ERASURE, NO_ENTRY, SALT_BYTES, BrokenLogError, Entry

_NO_FIELD: Any = (float("inf"), "", b"", b"")
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError)


def checked_entries(db: sqlite3.Connection, after: int = 0) -> Iterator[Entry]:
    """Every entry past `after`, in order; raises BrokenLogError at the first invalid one.

    This loop sets the pace of `ledger verify`, which is why its hashing is written out in it.
    """
    since = after + 1 if after else -(2**63)
    rows = _tuples(db, "seq, CAST(body AS BLOB), hash, nodes", "entries", "seq", since)
    stored = _tuples(db, "seq, name, salt, CAST(text AS BLOB)", "fields", "seq, name", since)
    field = next(stored, _NO_FIELD)
    peaks = merkle.peaks(entries.subtrees(db), 0, after)
    previous = entries.head_at(db, after).hash if after else NO_ENTRY
    erasures, seq = _Erasures(db, after), after
    new_tuple = tuple.__new__  # twice as fast as calling Entry
    for position, body, leaf, nodes in rows:
        seq += 1
        if position != seq:
            raise BrokenLogError(seq, "is missing")
        try:
            if sha256(b"\x00" + body).digest() != leaf:
                raise BrokenLogError(seq, "does not match its hash")
            parsed = from_json(body, cache_strings="keys")
            kind, facts, committed = parsed["kind"], parsed["facts"], parsed["fields"]
            if type(kind) is not str or type(facts) is not dict or type(committed) is not dict:
                raise TypeError
            if parsed["seq"] != seq or parsed["prev"] != previous:
                raise _broken_link(db, seq, leaf)
            texts = {}
            while field[0] == seq:
                _, name, salt, text = field
                if (
                    len(salt) != SALT_BYTES
                    or committed.get(name) != sha256(salt + text).hexdigest()
                ):
                    raise BrokenLogError(
                        seq, f"has a changed {name if name in committed else 'field'}"
                    )
                texts[name] = text.decode()
                field = next(stored, _NO_FIELD)
            if len(texts) != len(committed):
                erasures.explain(seq, committed.keys() - texts.keys())
            if kind == ERASURE:
                erasures.confirm(seq, facts)
            entry = new_tuple(Entry, (seq, parsed["at"], kind, facts, texts))
        except _MALFORMED:
            raise BrokenLogError(seq, "is not a well-formed entry") from None
        previous, completed, size = leaf.hex(), b"", seq
        while not size & 1:
            leaf = sha256(b"\x01" + peaks.pop() + leaf).digest()
            completed += leaf
            size >>= 1
        if completed != nodes:
            raise BrokenLogError(seq, "does not match the tree's hashes")
        peaks.append(leaf)
        yield entry
    if field is not _NO_FIELD:
        raise BrokenLogError(field[0], "is missing, although its text is still stored")


class _Erasures:
    """Read ahead from the entries themselves, which the scan will check when it gets there."""

    def __init__(self, db: sqlite3.Connection, after: int) -> None:
        self._db = db
        self._after = after

    def explain(self, seq: int, missing: set[str]) -> None:
        if unexplained := missing.difference(self._erased.get(seq, ())):
            raise BrokenLogError(seq, f"has lost its {min(unexplained)}, and no entry erased it")

    def confirm(self, seq: int, facts: dict[str, Any]) -> None:
        for target, name in facts["erased"]:
            kept = "SELECT 1 FROM fields WHERE seq = ? AND name = ?"
            if self._db.execute(kept, (target, name)).fetchone():
                raise BrokenLogError(target, f"has its {name} again, which entry {seq} erased")

    @cached_property
    def _erased(self) -> dict[int, list[str]]:
        found = defaultdict(list)
        rows = self._db.execute(
            "SELECT seq, CAST(body AS BLOB) FROM entries WHERE seq > ? AND instr(body, ?)",
            (self._after, f'"kind":"{ERASURE}"'),
        )
        for seq, body in rows:
            try:
                parsed = from_json(body)
                for target, name in parsed["facts"]["erased"] if parsed["kind"] == ERASURE else ():
                    if target < seq:
                        found[target].append(name)
            except _MALFORMED:
                continue
        return found


def _broken_link(db: sqlite3.Connection, seq: int, leaf: bytes) -> BrokenLogError:
    """Of two entries that do not join, blame the one that the next entry does not vouch for."""
    vouched = db.execute(
        "SELECT 1 FROM entries WHERE seq = ? AND instr(body, ?) AND instr(body, ?)",
        (seq + 1, f'"prev":"{leaf.hex()}"', f'"seq":{seq + 1}}}'),
    ).fetchone()
    if vouched and seq > 1:
        return BrokenLogError(seq - 1, "was rewritten: the next entry names another hash for it")
    return BrokenLogError(seq, "does not follow the entry before it")


def _tuples(
    db: sqlite3.Connection, columns: str, table: str, order: str, since: int
) -> Iterator[Any]:
    cursor = db.cursor()
    cursor.row_factory = None
    sql = f"SELECT {columns} FROM {table} WHERE seq >= ? ORDER BY {order}"
    return cursor.execute(sql, (since,))
