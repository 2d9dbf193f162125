"""The record as it stood at an earlier time. Who may see what is still decided by today."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta
from sqlite3 import Connection
from typing import assert_never, get_args

from slipmark.errors import InputError
from slipmark.ledger.decisions.replay import CONTEST, RATIFY
from slipmark.ledger.decisions.status import status_at_time, was_ratified
from slipmark.ledger.history import Aspect, Step, changes, is_step, latest
from slipmark.ledger.log.database import set_clock
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.schema import DecisionColumn
from slipmark.ledger.store import Ledger

_DATE = r"\d{4}-\d\d-\d\d"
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
            set_clock(db, lambda: as_of)
            _shadow_tables(db, timestamp(as_of))
        yield db


def _shadow_tables(db: Connection, at: str) -> None:
    # A temporary view hides the table of its name, and goes with the snapshot's rollback.
    db.execute(f"CREATE TEMP VIEW history AS SELECT * FROM main.history WHERE at <= '{at}'")
    db.execute(f"""
        CREATE TEMP VIEW pairs AS
        SELECT decision, other, state, seq, iif(undone_at <= '{at}', undone_seq, NULL) AS undone_seq
        FROM main.pairs WHERE at <= '{at}'
    """)
    approves, contests = is_step(Step.APPROVED, Step.RATIFIED), is_step(Step.CONTESTED)
    replaces_approval = (Step.APPROVAL_WITHDRAWN, Step.APPROVED, Step.RATIFIED)
    db.execute(f"""
        CREATE TEMP VIEW votes AS
        SELECT decision, iif({contests}, '{CONTEST}', '{RATIFY}') AS motion, actor AS person,
               seq, text AS reason
        FROM history h
        WHERE ({approves} OR {contests}) AND NOT EXISTS (
            SELECT 1 FROM history later WHERE decision = h.decision AND seq > h.seq
               AND ({changes(Aspect.WORDING, "later")} OR actor = h.actor AND iif(
                   {contests}, {is_step(Step.CONTESTED, table="later")},
                   {is_step(*replaces_approval, table="later")})))
    """)
    columns = ", ".join(f"{_column_then(name, at)} AS {name}" for name in get_args(DecisionColumn))
    db.execute(f"""
        CREATE TEMP VIEW decisions AS
        SELECT {columns} FROM main.decisions d WHERE d.proposed_at <= '{at}'
    """)


def _column_then(name: DecisionColumn, at: str) -> str:
    """Return SQL for a column's value at a time. The view of `history` already ends there."""
    status = status_at_time(f"'{at}'")
    match name:
        case "status":
            return status
        case "statement":
            return _field(name, changes(Aspect.WORDING))
        case "reason" | "ruled_out" | "details" | "owner":
            return _field(name, _sets_part(name))
        case "expires_at" | "review_at" | "exception_to":
            return _fact(name, _sets_part(name))
        case "revision":
            return f"coalesce({_fact('revision', changes(Aspect.WORDING))}, 1)"
        case "paths":
            return f"coalesce({_fact('paths', changes(Aspect.SCOPE))}, '[]')"
        case "repo":
            return _fact("repo", changes(Aspect.SCOPE))
        case "message_state":
            return _fact("state", changes(Aspect.SOURCE))
        case "updated_at":
            return latest("at")
        case "settled_at":
            ratified = latest("at", is_step(Step.RATIFIED, Step.IMPORTED, Step.SETTLED_BY_IMPORT))
            return f"iif({was_ratified(status)}, {ratified}, NULL)"
        case "ended_at":
            aside = f"{changes(Aspect.SOURCE)} OR {is_step(Step.TEXT_SYNCED, Step.LINKS_SYNCED)}"
            return latest(f"iif({changes(Aspect.END)}, at, NULL)", f"NOT ({aside})")
        case "superseded_by":
            successor = _fact("decision", is_step(Step.SUPERSEDED))
            return f"iif({status} = 'superseded', {successor}, NULL)"
        case "id" | "proposed_at" | "via" | "origin" | "source" | "imported_by" | "confidence":
            return f"d.{name}"  # never changes
        case "author" | "quote" | "channel" | "message_ts" | "thread_ts":
            return f"d.{name}"  # never changes
        case "permalink" | "worded_by" | "worded_seq":
            return f"d.{name}"  # today's on purpose: a link must work, and the index is today's
        case _:
            assert_never(name)


def _sets_part(name: str) -> str:
    """Return SQL that is true of the steps `h` that set or clear an optional part."""
    edits = changes(Aspect.WORDING | Aspect.DATES)
    return f"""({is_step(Step.PROPOSED, Step.IMPORTED)} OR {edits} AND EXISTS (
                SELECT 1 FROM entries e, json_each(e.body, '$.facts.changed')
                WHERE e.seq = h.seq AND value = '{name}'))"""


def _field(name: str, condition: str) -> str:
    return latest(f"(SELECT text FROM fields f WHERE f.seq = h.seq AND name = '{name}')", condition)


def _fact(name: str, condition: str) -> str:
    value = f"(SELECT json_extract(body, '$.facts.{name}') FROM entries e WHERE e.seq = h.seq)"
    return latest(value, condition)
