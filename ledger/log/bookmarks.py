"""Bookmarks of work in progress, such as how far Slack has been read. They contain no text."""

import json
import sqlite3
import time
from typing import Any


def get(db: sqlite3.Connection, key: str) -> Any:
    row = db.execute("SELECT value FROM marks WHERE key = ?", (key,)).fetchone()
    return json.loads(row["value"]) if row else None


def under(db: sqlite3.Connection, prefix: str) -> list[Any]:
    rows = db.execute(
        "SELECT value FROM marks WHERE key >= ? AND key < ?", (prefix, prefix + "\U0010ffff")
    )
    return [json.loads(row["value"]) for row in rows]


def put(db: sqlite3.Connection, key: str, value: Any, *, seconds: float | None = None) -> None:
    """Set a mark: for good, or for at least this many seconds."""
    expires = None if seconds is None else time.time() + seconds
    db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", (key, json.dumps(value), expires))


def forget(db: sqlite3.Connection, key: str) -> None:
    db.execute("DELETE FROM marks WHERE key = ?", (key,))


def forget_expired(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM marks WHERE expires < ?", (time.time(),))
