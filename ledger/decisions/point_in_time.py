"""The record as it stood at an earlier time. Who may see what is still decided by today."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta
from sqlite3 import Connection

from slipmark.errors import InputError
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.store import Ledger

_DATE = r"\d{4}-\d\d-\d\d"
_REWORDINGS = "'proposed', 'imported', 'edited'"
_STEPS = "event NOT LIKE 'source %'"
_LATEST_TODAY = timedelta(hours=24 + 14)  # the end of today's date, in the zone furthest ahead


def parse_moment(text: str) -> datetime:
    """An ISO 8601 time, in UTC unless it says otherwise. A date alone means its end."""
    text = text.strip().upper()
    try:
        if not re.match(_DATE, text):
            raise ValueError
        moment = datetime.fromisoformat(text)
        if re.fullmatch(_DATE, text):
            moment = datetime.combine(moment, time(23, 59, 59, 999_000))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(
            "Write the time like 2026-03-01T09:00:00Z, or 2026-03-01 for that day's end in UTC."
        ) from None


@contextmanager
def reading(ledger: Ledger, as_of: datetime | None) -> Iterator[Connection]:
    """A snapshot in which every query on decisions sees them as they were."""
    if as_of and as_of > ledger.clock() + _LATEST_TODAY:
        raise InputError("That time has not come yet. Give a past one, or none to ask about now.")
    with ledger.reading() as db:
        if as_of:
            _shadow_tables(db, timestamp(as_of))
        yield db


def _shadow_tables(db: Connection, at: str) -> None:
    # A temporary view hides the table of its name, and goes with the snapshot's rollback.
    db.execute(f"CREATE TEMP VIEW history AS SELECT * FROM main.history WHERE at <= '{at}'")
    db.execute("""
        CREATE TEMP VIEW votes AS
        SELECT decision, iif(event = 'contested', 'contest', 'ratify') AS motion, actor AS person,
               seq, text AS reason
        FROM history h
        WHERE event IN ('approved', 'ratified', 'contested') AND NOT EXISTS (
            SELECT 1 FROM history WHERE decision = h.decision AND seq > h.seq
               AND (event = 'edited' OR actor = h.actor AND iif(
                   h.event = 'contested', event = 'contested',
                   event IN ('approval withdrawn', 'approved', 'ratified'))))
    """)
    then = _columns_then()
    names = [row["name"] for row in db.execute("PRAGMA main.table_info(decisions)")]
    columns = ", ".join(f"{then.get(name, 'd.' + name)} AS {name}" for name in names)
    db.execute(f"""
        CREATE TEMP VIEW decisions AS
        SELECT {columns} FROM main.decisions d WHERE d.proposed_at <= '{at}'
    """)


def _columns_then() -> dict[str, str]:
    def last(value: str, condition: str = "1") -> str:
        return f"""(SELECT {value} FROM history h WHERE h.decision = d.id AND {condition}
                    ORDER BY h.seq DESC LIMIT 1)"""

    def fact(name: str, events: str) -> str:
        value = f"(SELECT json_extract(body, '$.facts.{name}') FROM entries e WHERE e.seq = h.seq)"
        return last(value, f"event IN ({events})")

    # A row imported as superseded was binding until the row that replaced it.
    status = last("""iif(event = 'imported' AND h.status = 'superseded' AND d.superseded_by,
                         'settled', h.status)""")
    ratified = last("at", "event IN ('ratified', 'imported')")
    scopings = f"{_REWORDINGS}, 'scoped'"
    statement = "(SELECT text FROM fields f WHERE f.seq = h.seq AND name = 'statement')"
    superseder = fact("decision", "'superseded'")
    return {
        "status": status,
        "statement": last(statement, f"event IN ({_REWORDINGS})"),
        "revision": f"coalesce({fact('revision', _REWORDINGS)}, 1)",
        "paths": f"coalesce({fact('paths', scopings)}, '[]')",
        "repo": fact("repo", scopings),
        "message_state": last("substr(event, 8)", "event LIKE 'source %'"),
        "updated_at": last("at"),
        "settled_at": f"iif({status} IN ('settled', 'superseded', 'retired'), {ratified}, NULL)",
        "ended_at": last("iif(event IN ('superseded', 'retired', 'rejected'), at, NULL)", _STEPS),
        "superseded_by": f"iif({status} = 'superseded', {superseder}, NULL)",
    }
