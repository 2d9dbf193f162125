"""Labelled companies, as the cases that the matcher would be handed."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from heapq import nlargest
from pathlib import Path
from typing import Any

from engines.language.embedding import Embedder, Vectors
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
    crowd: int = 0

    @property
    def binding(self) -> int | None:
        settled = any(p.topic == self.topic and p.standing == "settled" for p in self.ledger)
        return self.topic if settled else None

    def unanswered(self) -> "Case":
        """The same question, had its subject never come up."""
        return Case(self.text, [p for p in self.ledger if p.topic != self.topic], None)

    def among(self, count: int) -> "Case":
        """The same question, with only the topics kept that are easiest to take for its answer."""
        asked = _terms(self.text)
        ranked = sorted(
            self.ledger, key=lambda p: (p.topic != self.topic, -len(asked & _terms(p.text)))
        )
        kept = list(dict.fromkeys(passage.topic for passage in ranked))[:count]
        return replace(self, ledger=[p for p in self.ledger if p.topic in kept])

    def crowded(self, count: int = 3000) -> "Case":
        """The same question, with this many decisions of other teams in the ledger too."""
        return replace(self, crowd=count)

    def retrieve(self, matcher: Matcher) -> tuple[list[Passage], Corpus]:
        crowd = _crowd(self.crowd)
        own = Counter(term for passage in self.ledger for term in _terms(passage.text))

        def frequency(term: str) -> int:
            return own[term] + len(crowd.holding.get(term, ()))

        scores: dict[Passage, float] = defaultdict(float)
        for term in sorted(_terms(self.text)):
            holding = [passage for passage in self.ledger if term in _terms(passage.text)]
            for passage in holding + crowd.holding.get(term, []):
                scores[passage] += 1 / frequency(term)
        found = nlargest(_RETRIEVED, scores, key=scores.__getitem__)
        if matcher.embedder:
            vector = matcher.vector(self.text)
            near = [*self.ledger, *crowd.nearest(matcher.embedder, vector)]
            found += nlargest(
                _RETRIEVED, near, key=lambda p: float(vector @ matcher.vector(p.text))
            )
        topics = {passage.topic for passage in found}
        found += [p for p in self.ledger if p.current and p.topic in topics]
        return list(dict.fromkeys(found)), Corpus(len(self.ledger) + self.crowd, frequency)


class _Crowd:
    """Generated decisions in everyday words, each about some project that no query names."""

    def __init__(self, count: int) -> None:
        parts = json.loads((DATA.parent / "crowd.json").read_bytes())
        templates = parts.pop("templates")
        chance = random.Random(count)
        self.passages = []
        self.holding: dict[str, list[Passage]] = {}
        for number in range(count):
            slots = {name: chance.choice(options) for name, options in parts.items()}
            text = chance.choice(templates).format(n=chance.randint(2, 90), **slots)
            self.passages.append(Passage(text, 10_000 + number, "settled", True))
            for term in _terms(text):
                self.holding.setdefault(term, []).append(self.passages[-1])
        self._vectors: Vectors | None = None

    def nearest(self, embedder: Embedder, vector: Vectors) -> list[Passage]:
        if self._vectors is None:
            self._vectors = embedder.embed([passage.text for passage in self.passages])
        return [self.passages[at] for at in (self._vectors @ -vector).argsort()[:_RETRIEVED]]


_crowd = cache(_Crowd)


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

    def was_ratified(self, case: Case) -> bool:
        return any(r["statement"] == case.text and r["fate"] in _RATIFIED for r in self._decisions)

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
