"""Listing and counting the decisions that match a filter, as one viewer may see them."""

import json
from collections.abc import Sequence
from datetime import datetime
from sqlite3 import Connection
from typing import NamedTuple

from slipmark.errors import InputError
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.filters import REVERSED, WAITING, DecisionFilter, ListedStatus
from slipmark.ledger.decisions.periods import Period
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.status import (
    BINDING,
    OPEN,
    RATIFIED,
    STATUSES,
    Status,
    binds_now,
    ended_at,
    has_expired,
)
from slipmark.ledger.log.database import now_in
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.rules import CHANNEL_ID
from slipmark.ledger.slack import channels

LONGEST_CHAIN = 1_000

# SQLite uses an index on an expression only if a query spells it the same way: see the schema.
_CHANNEL = "coalesce(d.channel, '')"
_OWNER = "coalesce(d.owner, d.author)"
_MADE = "coalesce(d.settled_at, d.proposed_at)"
_ENDED = "coalesce(d.ended_at, d.updated_at)"

# Few have expired, so they are found by their own index and not among all that are settled.
_EXPIRED = f"d.id IN (SELECT id FROM decisions d WHERE {has_expired()})"


class Count(NamedTuple):
    """With `more`, counting stopped at `number`."""

    number: int
    more: bool = False

    def __str__(self) -> str:
        return f"{'over ' * self.more}{self.number:,}"


class Trend(NamedTuple):
    """How many decisions were ratified in a period, and how many were superseded or retired."""

    period: Period
    made: int
    reversed: int


class _Part(NamedTuple):
    """The rows that meet `condition`. `stored` is their status, if its index should be used."""

    stored: Status | None
    condition: str
    at: str = _ENDED


class Selection:
    """A filter as SQL on a row `d` of `decisions`. Each query takes `parameters` by name."""

    def __init__(self, db: Connection, viewer: Viewer, wanted: DecisionFilter) -> None:
        self._viewer, self._wanted = viewer, wanted
        period = wanted.period or Period()
        self.parameters = {
            "channels": json.dumps(channel_ids(db, viewer, wanted.channels)),
            "owners": json.dumps(wanted.owners),
            "start": timestamp(period.start) if period.start else "",
            "end": timestamp(period.end) if period.end else "~",
            "touched": timestamp(datetime.fromisoformat(now_in(db)) - queries.WAITS_FOR),
            **viewer.parameters(),
        }

    def condition(self) -> str:
        """Return a test for rows that are found some other way."""
        either = " OR ".join(f"({each.condition})" for each in self._by_status())
        return f"({either}) AND {self.place()}"

    def among(self, db: Connection, ids: Sequence[int]) -> list[int]:
        """Return the matches among these, in the order given."""
        rows = db.execute(
            f"""SELECT d.id FROM json_each(:ids) given CROSS JOIN decisions d ON d.id = given.value
                WHERE {self.condition()} ORDER BY given.key""",
            {"ids": json.dumps(ids), **self.parameters},
        )
        return [row["id"] for row in rows]

    def rows(self, each: str = "") -> str:
        """Return a query for each match's `id` and the time `at` that it is sorted by.

        Each status has its own query, so that it can use an index. `each` is added to each one.
        """
        is_narrowed = not self._wanted.is_by_status_alone
        return " UNION ALL ".join(
            f"""SELECT * FROM (SELECT d.id, {at} AS at FROM decisions d
                WHERE {condition} AND {self.place(stored if is_narrowed else None)} {each})"""
            for stored, condition, at in self._by_status()
        )

    def place(self, stored: Status | None = None) -> str:
        """Return the test of channel and owner.

        Given the rows' stored status, it names each channel that has any, so that SQLite can use
        the indexes that begin with the channel.
        """
        seen, named = self._viewer.sees("d.channel"), "IN (SELECT value FROM json_each(:channels))"
        if self._wanted.owners:
            owned = f"{_OWNER} COLLATE NOCASE IN (SELECT value FROM json_each(:owners))"
            return f"{owned} AND " + (f"+d.channel {named}" if self._wanted.channels else seen)
        if self._wanted.channels:
            return f"{_CHANNEL} {named}"
        if not stored:
            return seen
        # The plus drops the column's affinity, which would keep SQLite from using the index.
        return f"""{_CHANNEL} IN (SELECT +t.channel FROM tallies t
                   WHERE t.status = '{stored}' AND {self._viewer.sees("t.channel")})"""

    def _by_status(self) -> list[_Part]:
        """Return parts that share no row, each with the time that its rows are sorted by."""
        wanted = self._wanted
        statuses = list(dict.fromkeys(wanted.statuses or STATUSES))
        parts = [each for status in statuses for each in _parts(status, statuses)]
        if wanted.is_by_status_alone:
            return [each._replace(at="d.updated_at") for each in parts]
        if not wanted.is_about_endings:
            parts = [each._replace(at=_MADE) for each in parts]
        return [
            _Part(stored, f"{condition} AND {at} >= :start AND {at} < :end", at)
            for stored, condition, at in parts
        ]


def _parts(status: ListedStatus, among: Sequence[ListedStatus]) -> list[_Part]:
    """Return the rows that have a status, each part with the time that its decisions ended."""
    if status == WAITING:
        rest = [each for each in OPEN if each not in among]
        return [_Part(each, f"d.status = '{each}' AND d.updated_at > :touched") for each in rest]
    stored = _Part(status, binds_now() if status == BINDING else f"d.status = '{status}'")
    return [stored, _Part(None, _EXPIRED, ended_at())] if status == "retired" else [stored]


def find(
    db: Connection, viewer: Viewer, wanted: DecisionFilter, *, limit: int, offset: int = 0
) -> list[Decision]:
    """Return a page of matches, the newest first: by last change if only a status is asked for."""
    selection, order = Selection(db, viewer, wanted), "ORDER BY at DESC, id DESC"
    rows = db.execute(
        f"{selection.rows(f'{order} LIMIT :limit + :offset')} {order} LIMIT :limit OFFSET :offset",
        {"limit": limit, "offset": offset, **selection.parameters},
    )
    return queries.several(db, viewer, [row["id"] for row in rows])


def listed_at(decision: Decision, wanted: DecisionFilter) -> datetime:
    """Return the time that `find` sorts a decision by, and that a period must include."""
    if wanted.is_by_status_alone:
        return decision.updated_at
    if wanted.is_about_endings:
        return decision.ended_at or decision.updated_at
    return decision.settled_at or decision.proposed_at


def count(db: Connection, viewer: Viewer, wanted: DecisionFilter, *, most: int) -> Count:
    """Count the matches. Where that means reading each one, stop at `most`."""
    if not (wanted.owners or wanted.period or WAITING in wanted.statuses):
        named = frozenset(channel_ids(db, viewer, wanted.channels))
        counts = queries.counts(db, Viewer(named, public=False) if wanted.channels else viewer)
        return Count(
            sum(counts[each] for each in STATUSES if each in (wanted.statuses or STATUSES))
        )
    selection = Selection(db, viewer, wanted)
    (number,) = db.execute(
        f"SELECT count(*) FROM ({selection.rows()} LIMIT :most + 1)",
        {"most": most, **selection.parameters},
    ).fetchone()
    return Count(min(number, most), number > most)


def trend(
    db: Connection, viewer: Viewer, wanted: DecisionFilter, periods: Sequence[Period]
) -> list[Trend]:
    """Count what was made and reversed in each period, for the filter's channels and owners."""
    selection = Selection(db, viewer, wanted)

    def counted(status: Status, at: str) -> str:
        # A proposal that lost to a rival is superseded too, but was never made or reversed.
        ratified = "AND d.settled_at IS NOT NULL" if status == "superseded" else ""
        return f"""(SELECT count(*) FROM decisions d WHERE {selection.place(status)} {ratified}
                    AND d.status = '{status}' AND {at} >= p.start AND {at} < p.end)"""

    made = [counted(each, _MADE) for each in RATIFIED]
    ended = [counted(each, _ENDED) for each in REVERSED]
    ended.append(
        f"""(SELECT count(*) FROM decisions d WHERE {_EXPIRED} AND {selection.place()}
             AND {ended_at()} >= p.start AND {ended_at()} < p.end)"""
    )
    bounds = [[each and timestamp(each) for each in (p.start, p.end)] for p in periods]
    rows = db.execute(
        f"""WITH p AS MATERIALIZED (
                SELECT value ->> 0 AS start, value ->> 1 AS end FROM json_each(:bounds))
            SELECT {" + ".join(made)}, {" + ".join(ended)} FROM p ORDER BY start""",
        {"bounds": json.dumps(bounds), **selection.parameters},
    )
    return [Trend(period, *row) for period, row in zip(periods, rows, strict=True)]


def chain(db: Connection, viewer: Viewer, decision: int) -> list[int]:
    """Return all that a decision replaced, itself, and all that replaced it, the earliest first.

    The chain stops at a decision that the viewer may not see.
    """
    seen = viewer.sees("d.channel")
    rows = db.execute(
        f"""WITH RECURSIVE
                earlier (id, step) AS (
                    SELECT id, 0 FROM decisions d WHERE id = :decision AND {seen}
                    UNION ALL SELECT d.id, step - 1 FROM earlier
                    JOIN decisions d ON d.superseded_by = earlier.id WHERE {seen} LIMIT :most),
                later (id, successor, step) AS (
                    SELECT id, superseded_by, 0 FROM decisions d WHERE id = :decision AND {seen}
                    UNION ALL SELECT d.id, d.superseded_by, step + 1 FROM later
                    JOIN decisions d ON d.id = successor WHERE {seen} LIMIT :most)
            SELECT id, step FROM earlier UNION SELECT id, step FROM later ORDER BY step, id""",
        {"decision": decision, "most": LONGEST_CHAIN, **viewer.parameters()},
    )
    return [row["id"] for row in rows]


def channel_ids(db: Connection, viewer: Viewer, named: Sequence[str]) -> list[str]:
    """Return the ids of the visible channels among these ids and names.

    A name that is hidden from the viewer gets the same InputError as one that does not exist.
    """
    first_ids = {new: first for first, new in channels.new_ids(db).items()} if named else {}
    found = []
    for each in (name.removeprefix("#") for name in named):
        rows = db.execute(
            f"""SELECT id FROM (SELECT id, name FROM channels
                    UNION ALL SELECT DISTINCT channel, NULL FROM tallies WHERE channel != '') c
                WHERE (id = :id OR lower(coalesce(name, ltrim(id, '#'))) = lower(:name))
                    AND {viewer.sees("c.id")}""",
            {"id": first_ids.get(each, each), "name": each, **viewer.parameters()},
        ).fetchall()
        if not rows and not CHANNEL_ID.fullmatch(each):
            why = f"There are no decisions from #{each} that you can see. Check the channel's name."
            raise InputError(viewer.qualified(why))
        found += [row["id"] for row in rows]
    return sorted(set(found))
