"""Entries: how one is written, hashed and checked.

What is hashed is the RFC 8785 form of {seq, at, kind, prev, facts, fields}. `fields` contains
only salted commitments, so the text behind one can be erased without changing any hash.
That hash is both the chain's link and a leaf of the Merkle tree. An entry's row also stores the
inner nodes that it completes, so the tree costs an append no page of its own.
"""

import json
import os
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

import rfc8785

from slipmark.errors import RefusedError
from slipmark.ledger.log import merkle
from slipmark.ledger.log.merkle import HASH_BYTES, leaf_hash
from slipmark.ledger.log.timestamps import timestamp as timestamp

SALT_BYTES = 16
NO_ENTRY = "0" * 64
ERASURE = "text.erased"

_compact = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode


class Entry(NamedTuple):
    seq: int
    at: str
    kind: str
    facts: Mapping[str, Any]
    fields: Mapping[str, str]


@dataclass(frozen=True)
class Head:
    size: int
    hash: str


class BrokenLogError(RefusedError):
    def __init__(self, seq: int, fault: str) -> None:
        super().__init__(f"entry {seq} {fault}")
        self.seq = seq


def canonical(value: Any) -> bytes:
    """RFC 8785. For most entries, `json` writes the same bytes several times faster."""
    return _compact(value).encode() if _is_plain(value) else rfc8785.dumps(value)


def _is_plain(value: Any) -> bool:
    """No fraction, no number too large for a double, and no key that sorts otherwise in UTF-16."""
    kind = type(value)
    if kind is dict:
        named = all(type(key) is str and key.isascii() for key in value)
        return named and all(map(_is_plain, value.values()))
    if kind is list:
        return all(map(_is_plain, value))
    return kind is str or kind is bool or (kind is int and abs(value) < 2**53)


def commitment(salt: bytes, text: str) -> str:
    return sha256(salt + text.encode(errors="surrogateescape")).hexdigest()


def opens(committed: str | None, salt: bytes, text: bytes) -> bool:
    # A salt of free length could swallow the first letters of the text.
    return len(salt) == SALT_BYTES and committed == sha256(salt + text).hexdigest()


def head(db: sqlite3.Connection) -> Head:
    row = db.execute("SELECT seq, hash FROM entries ORDER BY seq DESC LIMIT 1").fetchone()
    return Head(row["seq"], row["hash"].hex()) if row else Head(0, NO_ENTRY)


def head_at(db: sqlite3.Connection, size: int) -> Head:
    row = db.execute("SELECT hash FROM entries WHERE seq = ?", (size,)).fetchone()
    return Head(size, row["hash"].hex() if row else NO_ENTRY)


def entry_at(db: sqlite3.Connection, seq: int) -> Entry:
    """One entry with the text that it still has. It is read, not checked."""
    row = db.execute("SELECT body FROM entries WHERE seq = ?", (seq,)).fetchone()
    if row is None:
        raise BrokenLogError(seq, "is missing")
    body = json.loads(row["body"])
    fields = db.execute("SELECT name, text FROM fields WHERE seq = ?", (seq,))
    return Entry(seq, body["at"], body["kind"], body["facts"], dict(map(tuple, fields)))


def subtrees(db: sqlite3.Connection) -> merkle.Subtrees:
    def stored(level: int, end: int) -> bytes:
        row = db.execute("SELECT hash, nodes FROM entries WHERE seq = ?", (end,)).fetchone()
        if row is None:
            raise BrokenLogError(end, "is missing")
        hashes: bytes = row[0] + row[1]
        return hashes[level * HASH_BYTES : (level + 1) * HASH_BYTES]

    return stored


def append(
    db: sqlite3.Connection, at: str, kind: str, facts: Mapping[str, Any], fields: Mapping[str, str]
) -> Entry:
    """Add an entry. The caller holds the write transaction."""
    last = head(db)
    seq = last.size + 1
    salted = [(seq, name, os.urandom(SALT_BYTES), text) for name, text in fields.items()]
    body = canonical(
        {
            "seq": seq,
            "at": at,
            "kind": kind,
            "prev": last.hash,
            "facts": dict(facts),
            "fields": {name: commitment(salt, text) for _, name, salt, text in salted},
        }
    )
    leaf = leaf_hash(body)
    nodes = b"".join(merkle.completed_by(subtrees(db), seq, leaf))
    db.execute("INSERT INTO entries VALUES (?, ?, ?, ?)", (seq, body.decode(), leaf, nodes))
    db.executemany("INSERT INTO fields VALUES (?, ?, ?, ?)", salted)
    return Entry(seq, at, kind, facts, fields)
