"""Labelled companies, as the cases that the matcher would be handed."""

import json
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from engines.language.matching import Corpus, Matcher, Passage
from engines.language.words import terms

DATA = Path(__file__).parent / "data" / "matching"
_RETRIEVED = 30  # by words, and as many again by vector
_RATIFIED = ("settled", "superseded")


@cache
def _terms(text: str) -> frozenset[str]:
    return frozenset(terms(text))


@dataclass(frozen=True)
class Case:
    text: str
    ledger: list[Passage]
    topic: int | None  # what the text is about

    @property
    def binding(self) -> int | None:
        settled = any(p.topic == self.topic and p.standing == "settled" for p in self.ledger)
        return self.topic if settled else None

    def unanswered(self) -> "Case":
        """The same question, had its subject never come up."""
        return Case(self.text, [p for p in self.ledger if p.topic != self.topic], None)

    def among(self, count: int) -> "Case":
        """The same question of a ledger with only this many topics."""
        topics = sorted({passage.topic for passage in self.ledger})
        random.Random(self.text).shuffle(topics)
        kept = sorted(topics, key=lambda topic: topic != self.topic)[:count]
        return replace(self, ledger=[p for p in self.ledger if p.topic in kept])

    def retrieve(self, matcher: Matcher) -> tuple[list[Passage], Corpus]:
        frequency = Counter(term for passage in self.ledger for term in _terms(passage.text))
        asked = _terms(self.text)
        found = [passage for passage in self.ledger if asked & _terms(passage.text)]
        found.sort(key=lambda p: -sum(1 / frequency[t] for t in sorted(asked & _terms(p.text))))
        del found[_RETRIEVED:]
        if matcher.embedder:
            vector = matcher.vector(self.text)
            nearest = sorted(self.ledger, key=lambda p: -float(vector @ matcher.vector(p.text)))
            found += nearest[:_RETRIEVED]
        topics = {passage.topic for passage in found}
        found += [p for p in self.ledger if p.current and p.topic in topics]
        return list(dict.fromkeys(found)), Corpus(len(self.ledger), frequency.__getitem__)


class Company:
    """`decisions` (key, statement, fate, replaces), oldest first, and `queries` (q, expect).

    An optional `about` on a query or a decision names the open proposal on its subject.
    """

    def __init__(self, path: Path) -> None:
        content = json.loads(path.read_bytes())
        self._decisions: list[dict[str, Any]] = content["decisions"]
        self._queries: list[dict[str, Any]] = content["queries"]
        self._ids = {row["key"]: number for number, row in enumerate(self._decisions)}

    def queries(self) -> Iterator[Case]:
        ledger = self._ledger(len(self._decisions))
        for row in self._queries:
            yield Case(row["q"], ledger, self._ids.get(row["expect"] or row.get("about")))

    def proposals(self) -> Iterator[Case]:
        """Each decision, against the ledger as it stood when that was proposed."""
        for number, row in enumerate(self._decisions):
            topic = self._ids.get(row["replaces"] or row.get("about"))
            yield Case(row["statement"], self._ledger(number), topic)

    def _ledger(self, size: int) -> list[Passage]:
        rows = self._decisions[:size]
        leads_to: dict[int, int] = {}
        for number, row in enumerate(rows):
            if row["replaces"] and row["fate"] in _RATIFIED:
                leads_to[self._ids[row["replaces"]]] = number
            elif row["replaces"]:
                leads_to[number] = self._ids[row["replaces"]]
        passages = []
        for number, row in enumerate(rows):
            topic = number
            while topic in leads_to:
                topic = leads_to[topic]
            if (fate := rows[topic]["fate"]) != "rejected":
                standing: Any = "settled" if fate in _RATIFIED else "open"
                passages.append(Passage(row["statement"], topic, standing, topic == number))
        return passages
