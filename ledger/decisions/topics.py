"""Turns search hits into what the matcher judges: texts, each leading to today's decision."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from sqlite3 import Connection, Row

from slipmark.engines.language.matching import Corpus, Judgement, Passage, Standing
from slipmark.engines.language.records import RecordScores
from slipmark.engines.language.rivals import Rival
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.status import OPEN, binds, status_now
from slipmark.ledger.search.index import NOMINEES, SearchIndex

# A change often shares no word with what it replaces, and proposals are few beside questions.
RIVAL_NOMINEES = 2 * NOMINEES

# Gives log odds, from all but their words, to those topics that are worth weighing at all.
Priors = Callable[[Collection[int]], Mapping[int, float]]


@dataclass(frozen=True)
class Topics:
    """One viewer's reading of one snapshot. Refresh the index before taking the snapshot."""

    db: Connection
    viewer: Viewer
    index: SearchIndex
    without: frozenset[int] = frozenset()  # topics to leave out
    _nominated: dict[tuple[str, int], Mapping[int, float]] = field(default_factory=dict)
    _known_rows: dict[int, Row] = field(default_factory=dict)
    _read: dict[int, Decision] = field(default_factory=dict)

    def decisions(self, ids: Sequence[int]) -> list[Decision]:
        """Return the visible ones among these, in the order given. Each is read only once."""
        if unread := [each for each in ids if each not in self._read]:
            self._read.update((d.id, d) for d in queries.several(self.db, self.viewer, unread))
        return [self._read[each] for each in ids if each in self._read]

    def nominate(self, text: str, depth: int = NOMINEES) -> Mapping[int, float]:
        """Return the index's nominees for a text. One answer may need them several times."""
        if (text, depth) not in self._nominated:
            self._nominated[text, depth] = self.index.nominate(self.db, self.viewer, text, depth)
        return self._nominated[text, depth]

    @cached_property
    def corpus(self) -> Corpus:
        return self.index.corpus(self.db, self.viewer)

    def judge(self, query: str) -> Judgement:
        return self.index.matcher.judge(query, self.passages(query), self.corpus)

    def rejected(self, text: str) -> list[Passage]:
        """Return the rejected proposals among a text's nominees, each as a topic of its own."""
        nominees = self.nominate(text)
        rows = [r for r in self._rows(nominees) if r["status"] == "rejected" and r["statement"]]
        return [
            Passage(
                r["statement"],
                r["id"],
                "settled",
                True,
                self.index.vector(r["id"]),
                nominees[r["id"]],
            )
            for r in rows
        ]

    def rivals(
        self,
        statement: str,
        *,
        besides: int | None = None,
        also: Collection[int] = (),
        priors: Priors | None = None,
    ) -> list[Rival]:
        """Return the topics that a statement may replace. `also` are weighed even if not found."""
        nominees = {**dict.fromkeys(also, 0.0), **self.nominate(statement, RIVAL_NOMINEES)}
        nominees.pop(besides or 0, None)
        passages = [each for each in self._passages(nominees, {}) if each.topic != besides]
        if priors:
            odds = priors({each.topic for each in passages})
            passages = [replace(p, prior=odds[p.topic]) for p in passages if p.topic in odds]
        return self.index.matcher.rivals(statement, passages, self.corpus)

    def today(self, decision: int) -> int:
        """The end of a visible decision's chain of replacements, as far as it is visible."""
        return int(self._follow(self._rows([decision])[0])["id"])

    def passages(self, text: str, depth: int = NOMINEES) -> list[Passage]:
        """Return the statements that a query may be about, each with its record's scores."""
        return self._passages(*self.nominate_with_records(text, depth))

    def nominate_with_records(
        self, text: str, depth: int = NOMINEES
    ) -> tuple[Mapping[int, float], Mapping[int, RecordScores]]:
        """Return `nominate` with the decisions found by the rest of their text, and its scores."""
        nominees = self.nominate(text, depth)
        records = self.index.score_records(self.db, self.viewer, text, nominees)
        return {**nominees, **{each: 0.0 for each in records if each not in nominees}}, records

    def _passages(
        self, nominees: Mapping[int, float], records: Mapping[int, RecordScores]
    ) -> list[Passage]:
        found: dict[int, tuple[str, int, Standing, float]] = {}
        for row in self._rows(nominees):
            topic = self._topic(row)
            today, status = topic["id"], topic["status"]
            if status == "rejected" or today in self.without:
                continue
            for each in (row,) if topic is row else (row, topic):
                if statement := each["statement"]:
                    likeness = nominees.get(each["id"], nominees[row["id"]])
                    found[each["id"]] = statement, today, _standing(status), likeness
        vectors = self.index.vectors(found)
        return [
            Passage(text, today, standing, n == today, vectors.get(n), alike, record=records.get(n))
            for n, (text, today, standing, alike) in found.items()
        ]

    def _topic(self, row: Row) -> Row:
        """Return its topic's current decision; for an unratified option, the one it opposed."""
        if row["settled_at"] is None and row["status"] != "superseded":
            for opposed in self._rows(json.loads(row["opposes"])):
                today = self._follow(opposed)
                if binds(today["status"]):
                    return today
        return self._follow(row)

    def _follow(self, row: Row) -> Row:
        # A replacement is not always the higher number, so a damaged table could loop.
        seen = {row["id"]}
        while row["superseded_by"] and row["superseded_by"] not in seen:
            seen.add(row["superseded_by"])
            successor = self._rows([row["superseded_by"]])
            if not successor:
                break
            row = successor[0]
        return row

    def _rows(self, ids: Collection[int]) -> list[Row]:
        """Return the rows of the visible ones, by number."""
        known = self._known_rows
        if unread := [each for each in ids if each not in known]:
            rows = self.db.execute(
                f"""SELECT id, {status_now()} AS status, statement, settled_at, superseded_by,
                           iif(settled_at IS NULL, (SELECT json_group_array(other) FROM links
                               WHERE decision = id AND kind != 'may_replace'), NULL) AS opposes
                    FROM decisions d WHERE id IN (SELECT value FROM json_each(:ids))
                     AND {self.viewer.sees()}""",
                {"ids": json.dumps(unread), **self.viewer.parameters()},
            )
            known.update((row["id"], row) for row in rows)
        return [known[each] for each in sorted(known.keys() & ids)]


def _standing(status: str) -> Standing:
    return "settled" if binds(status) else "open" if status in OPEN else "ended"
