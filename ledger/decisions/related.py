"""Finds the decisions that a new statement may replace or compete with.

The matcher reads the words. This adds what only the ledger knows: the decisions that the statement
names by number, and where and by whom it was said.
"""

import json
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

from slipmark.engines.language.references import Stance, stances
from slipmark.engines.language.rivals import Rival
from slipmark.ledger.access import EVERYTHING, Viewer, reaches_audience
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.reversals import later_partners
from slipmark.ledger.decisions.status import binds_now
from slipmark.ledger.decisions.topics import Topics
from slipmark.ledger.search.index import SearchIndex
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger

# No labelled history has threads, channels or authors, so these are cautious guesses.
_IN_THE_THREAD = 2.0  # log odds
# The share of reversals that are drawn to the old decision's channel, and to its author.
_DRAWN_TO = {"channel": 0.2, "author": 0.1}
_LEAST_SHARE = 0.2
_ON_THE_SUBJECT = 0.01  # a chance, beside a rival that takes nearly all of it


@dataclass(frozen=True)
class Source:
    """Where a statement was made. Every part is optional."""

    channel: str | None = None
    thread_ts: str | None = None
    author: str | None = None
    quote: str | None = None
    reverses: bool = False  # it takes back what its thread had decided: "scrap that, …"


NO_SOURCE = Source()


@dataclass(frozen=True)
class Related:
    """Decisions on a proposal's subject, best first. Each list is the start of the next."""

    likely: list[int]  # a card preselects one
    plausible: list[int]  # a card asks about these
    possible: list[int]  # an agent, which reads them at no cost, is given these


class Reversal(NamedTuple):
    older: int
    later: int


def related(
    ledger: Ledger,
    viewer: Viewer,
    statement: str,
    besides: int | None = None,
    source: Source = NO_SOURCE,
) -> Related:
    """Return the binding decisions and open proposals that a statement may take the place of."""
    # Matching is slow, so it runs before the write lock; what it finds is checked under it.
    ledger.index.catch_up()
    with ledger.reading() as db:
        return _related(Topics(db, viewer, ledger.index), statement, besides, source)


def unlinked_reversals(ledger: Ledger, after: int, count: int) -> tuple[list[Reversal], int | None]:
    """Return the likely reversals among the next `count` binding decisions, and the next `after`.

    Start with 0; None comes back at the end. It changes nothing. Each decision is compared with
    the earlier ones that its own channel can see, as its card would have been.
    """
    ledger.index.catch_up()
    with ledger.reading() as db:
        sql = f"SELECT id FROM decisions d NOT INDEXED WHERE id > ? AND {binds_now()} LIMIT ?"
        ids = [row["id"] for row in db.execute(sql, (after, count))]
        found = [
            Reversal(older, later.id)
            for later in queries.several(db, EVERYTHING, ids)
            for older in _reversed_by(db, ledger.index, later)
        ]
    return found, ids[-1] if len(ids) == count else None


def _reversed_by(db: Connection, index: SearchIndex, later: Decision) -> list[int]:
    viewer = Viewer(frozenset(filter(None, [later.channel])))

    def earlier(ids: Collection[int]) -> list[int]:
        return [
            each.id
            for each in queries.several(db, viewer, list(ids))
            if each.binds
            and (each.settled_at, each.id) < (later.settled_at, later.id)
            and reaches_audience(db, later.channel, each.channel)
        ]

    said = stances(later.statement)
    if named := earlier(_having(said, "replaces")):
        return named
    # One that replaced something has been linked already.
    if later.replaces:
        return []
    rivals = Topics(db, viewer, index).rivals(
        later.statement, besides=later.id, priors=lambda ids: dict.fromkeys(earlier(ids), 0.0)
    )
    return [each.topic for each in rivals if each.confident and said.get(each.topic) != "keeps"][:1]


def _related(topics: Topics, statement: str, besides: int | None, source: Source) -> Related:
    said = stances(f"{statement}\n{source.quote or ''}")
    thread = _live(topics, _in_thread(topics, source), besides)
    named = _live(topics, _having(said, "replaces"), besides)
    mentioned = _live(topics, _having(said, "mentions"), besides)
    in_thread = [each.id for each in thread]
    priors = partial(_priors, topics.db, source, in_thread)
    rivals = topics.rivals(statement, besides=besides, also=in_thread, priors=priors)
    possible = [rival.topic for rival in rivals]
    # A decision that has been replaced since may not be the one that the author has in mind.
    if certain := [each.id for each in named if each.id in said]:
        return _nested(certain, [each.id for each in named], possible)
    rivals = [rival for rival in rivals if said.get(rival.topic) != "keeps"]
    likely = [rival.topic for rival in rivals if rival.confident]
    plausible = [rival.topic for rival in rivals if rival.plausible]
    if source.reverses and thread:
        return _nested(*_taken_back(thread, rivals), possible)
    if later := _reversed_since(topics, likely, rivals):
        likely, plausible = [each for each in later if each in likely], later + plausible
    if not likely:
        plausible = [each.id for each in named + mentioned] + plausible
    return _nested(likely, plausible, possible)


def _reversed_since(topics: Topics, likely: Sequence[int], rivals: Sequence[Rival]) -> list[int]:
    """Return the rivals that may have reversed the likeliest one, and so be what is replaced."""
    close = {rival.topic for rival in rivals if rival.confident or rival.score >= _ON_THE_SUBJECT}
    likeliest = [each for each in queries.several(topics.db, topics.viewer, likely) if each.binds]
    return [n for each in likeliest[:1] for n in later_partners(topics.db, each) if n in close]


def _having(said: dict[int, Stance], stance: Stance) -> list[int]:
    return [number for number in said if said[number] == stance]


def _priors(
    db: Connection, source: Source, thread: Collection[int], ids: Collection[int]
) -> dict[int, float]:
    """Return log odds for each topic. A channel or author that all share counts for nothing."""
    sql = "SELECT id, channel, author FROM decisions WHERE id IN (SELECT value FROM json_each(?))"
    rows = db.execute(sql, (json.dumps(list(ids)),)).fetchall()
    odds = {row["id"]: _IN_THE_THREAD * (row["id"] in thread) for row in rows}
    for column, own in (("channel", source.channel), ("author", source.author)):
        if same := {row["id"] for row in rows if own and row[column] == own}:
            drawn, share = _DRAWN_TO[column], max(len(same) / len(rows), _LEAST_SHARE)
            for topic in odds:
                odds[topic] += math.log(1 - drawn + drawn * (topic in same) / share)
    return odds


def _in_thread(topics: Topics, source: Source) -> list[int]:
    """Return the decisions whose message or card is in the source's thread, latest first."""
    if not (source.channel and source.thread_ts):
        return []
    rows = topics.db.execute(
        """SELECT id FROM decisions WHERE channel = ?1 AND message_ts >= ?2
           AND ?2 IN (message_ts, thread_ts)""",
        (source.channel, source.thread_ts),
    )
    carded = [
        card.decision for card in cards.in_thread(topics.db, source.channel, source.thread_ts)
    ]
    return sorted({*carded, *(row["id"] for row in rows)}, reverse=True)


def _live(topics: Topics, ids: Sequence[int], besides: int | None) -> list[Decision]:
    """Return what the visible ones have become, where that still binds or waits."""
    visible = queries.several(topics.db, topics.viewer, ids)
    today = _distinct(topics.today(each.id) for each in visible)
    return [
        each
        for each in queries.several(topics.db, topics.viewer, today)
        if each.id != besides and (each.binds or each.is_open)
    ]


def _taken_back(thread: Sequence[Decision], rivals: Sequence[Rival]) -> tuple[list[int], list[int]]:
    """Return the likely and plausible ones for a reply that takes back its thread's decision."""
    confident = [rival.topic for rival in rivals if rival.confident]
    # A waiting proposal and the decision that it would replace are one subject.
    opposed = {other for each in thread for other in each.replaces}
    subjects = [each for each in thread if each.id not in opposed]
    if len(subjects) > 1:
        subjects = [each for each in subjects if {each.id, *each.replaces} & set(confident)]
    if not subjects:
        ranked = [rival.topic for rival in rivals if rival.topic in [each.id for each in thread]]
        return [], ranked + [each.id for each in thread]
    taken_back = subjects[0]
    if taken_back.is_open:
        return [taken_back.id, *taken_back.replaces, *confident], taken_back.may_replace
    return [taken_back.id], []


def _nested(likely: list[int], plausible: list[int], possible: list[int]) -> Related:
    return Related(
        _distinct(likely), _distinct(likely + plausible), _distinct(likely + plausible + possible)
    )


def _distinct(ids: Iterable[int]) -> list[int]:
    return list(dict.fromkeys(ids))
