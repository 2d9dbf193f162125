"""Turns search hits into what the matcher judges: texts, each leading to today's decision."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from sqlite3 import Connection, Row

from slipmark.engines.language.matching import Judgement, Passage, Standing
from slipmark.engines.language.rivals import Rival
from slipmark.ledger.access import Viewer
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
    _nominated: dict[tuple[str, int], Mapping[int, float]] = field(default_factory=dict)

    def nominate(self, text: str, depth: int = NOMINEES) -> Mapping[int, float]:
        """Return the index's nominees for a text. One answer may need them several times."""
        if (text, depth) not in self._nominated:
            self._nominated[text, depth] = self.index.nominate(self.db, self.viewer, text, depth)
        return self._nominated[text, depth]

    without: frozenset[int] = frozenset()  # topics to leave out

    def judge(self, query: str) -> Judgement:
        corpus = self.index.corpus(self.db, self.viewer)
        return self.index.matcher.judge(query, self.passages(query), corpus)

    def rivals(
        self,
        statement: str,
        *,
        besides: int | None = None,
        also: Collection[int] = (),
        priors: Priors | None = None,
    ) -> list[Rival]:
        """Return the topics that a statement may replace. `also` are weighed even if not found."""
        found = self.passages(statement, RIVAL_NOMINEES, besides, also)
        passages = [each for each in found if each.topic != besides]
        if priors:
            odds = priors({each.topic for each in passages})
            passages = [replace(p, prior=odds[p.topic]) for p in passages if p.topic in odds]
        corpus = self.index.corpus(self.db, self.viewer)
        return self.index.matcher.rivals(statement, passages, corpus)

    def today(self, decision: int) -> int:
        """The end of a visible decision's chain of replacements, as far as it is visible."""
        return int(self._follow(self._rows([decision])[0])["id"])

    def passages(
        self,
        text: str,
        depth: int = NOMINEES,
        besides: int | None = None,
        also: Collection[int] = (),
    ) -> list[Passage]:
        nominees = {**dict.fromkeys(also, 0.0), **self.nominate(text, depth)}
        nominees.pop(besides or 0, None)
        passages: dict[int, Passage] = {}
        for row in self._rows(list(nominees)):
            topic = self._topic(row)
            if topic["status"] == "rejected" or topic["id"] in self.without:
                continue
            standing = _standing(topic["status"])
            for each in (row, topic):
                if each["statement"]:
                    current = each["id"] == topic["id"]
                    vector = self.index.vector(each["id"])
                    likeness = nominees.get(each["id"], nominees[row["id"]])
                    passages[each["id"]] = Passage(
                        each["statement"], topic["id"], standing, current, vector, likeness
                    )
        return list(passages.values())

    def _topic(self, row: Row) -> Row:
        """An option that was never ratified speaks for the decision that it was up against."""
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

    def _rows(self, ids: list[int]) -> list[Row]:
        return self.db.execute(
            f"""SELECT id, {status_now()} AS status, statement, settled_at, superseded_by,
                       (SELECT json_group_array(other) FROM links
                        WHERE decision = id AND kind != 'may_replace') AS opposes
                FROM decisions d WHERE id IN (SELECT value FROM json_each(:ids))
                 AND {self.viewer.sees()}""",
            {"ids": json.dumps(ids), **self.viewer.parameters()},
        ).fetchall()


def _standing(status: str) -> Standing:
    return "settled" if binds(status) else "open" if status in OPEN else "ended"
