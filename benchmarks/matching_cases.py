"""Labelled companies, as the cases that the matcher would be handed."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from engines.language.kinds import search_terms
from engines.language.matching import Corpus, Passage
from ledger.access import PUBLIC
from ledger.store import Ledger
from ledger.topics import Topics

DATA = Path(__file__).parent / "data" / "matching"
RATIFIED = ("settled", "superseded")


@cache
def _terms(text: str) -> frozenset[str]:
    return frozenset(search_terms(text))


@dataclass(frozen=True)
class Case:
    text: str
    ledger: list[Passage]
    topic: int | None  # what the text is about
    crowd: Ledger | None = None
    left_out: int | None = None

    @property
    def binding(self) -> int | None:
        settled = any(p.topic == self.topic and p.standing == "settled" for p in self.ledger)
        return self.topic if settled else None

    def unanswered(self) -> "Case":
        """The same question, had its subject never come up."""
        rest = [passage for passage in self.ledger if passage.topic != self.topic]
        return replace(self, ledger=rest, topic=None, left_out=self.topic)

    def among(self, count: int) -> "Case":
        """The same question, with only the topics kept that are easiest to take for its answer."""
        asked = _terms(self.text)
        ranked = sorted(
            self.ledger, key=lambda p: (p.topic != self.topic, -len(asked & _terms(p.text)))
        )
        kept = list(dict.fromkeys(passage.topic for passage in ranked))[:count]
        return replace(self, ledger=[p for p in self.ledger if p.topic in kept])

    def crowded(self, crowd: Ledger) -> "Case":
        """The same question, with other teams' decisions in the ledger too."""
        return replace(self, crowd=crowd)

    def retrieve(self) -> tuple[list[Passage], Corpus]:
        """All of the company's statements, and those of the crowd that a search brings."""
        own = Counter(term for passage in self.ledger for term in _terms(passage.text))
        if self.crowd is None:
            return self.ledger, Corpus(len(self.ledger), own.__getitem__)
        with self.crowd.reading() as db:
            found = Topics(db, PUBLIC, self.crowd.index).passages(self.text)
            others = self.crowd.index.corpus(db, PUBLIC)
            own.update({term: others.frequency(term) for term in _terms(self.text)})
        # The crowd's topics are negative, so that they cannot be taken for the company's.
        found = [replace(p, topic=-p.topic) for p in found if -p.topic != self.left_out]
        return self.ledger + found, Corpus(len(self.ledger) + others.size, own.__getitem__)


class Company:
    """`decisions` (key, statement, fate, replaces), oldest first, and `queries` (q, expect).

    An optional `about` on a query or a decision names the open proposal on its subject.
    """

    def __init__(self, path: Path) -> None:
        content = json.loads(path.read_bytes())
        self.name = path.stem
        self.decisions: list[dict[str, Any]] = content["decisions"]
        self._queries: list[dict[str, Any]] = content["queries"]
        self._ids = {row["key"]: number for number, row in enumerate(self.decisions)}

    def queries(self) -> Iterator[Case]:
        ledger = self._ledger(len(self.decisions))
        for row in self._queries:
            yield Case(row["q"], ledger, self._ids.get(row["expect"] or row.get("about")))

    def proposals(self) -> Iterator[Case]:
        """Each decision, against the ledger as it stood when that was proposed."""
        for number, row in enumerate(self.decisions):
            topic = self._ids.get(row["replaces"] or row.get("about"))
            yield Case(row["statement"], self._ledger(number), topic)

    def subject(self, number: int) -> int:
        """The first decision of the chain that this one belongs to."""
        replaces = self.decisions[number]["replaces"]
        return self.subject(self._ids[replaces]) if replaces else number

    def _ledger(self, size: int) -> list[Passage]:
        rows = self.decisions[:size]
        leads_to: dict[int, int] = {}
        for number, row in enumerate(rows):
            if row["replaces"] and row["fate"] in RATIFIED:
                leads_to[self._ids[row["replaces"]]] = number
            elif row["replaces"]:
                leads_to[number] = self._ids[row["replaces"]]
        passages = []
        for number, row in enumerate(rows):
            topic = number
            while topic in leads_to:
                topic = leads_to[topic]
            if (fate := rows[topic]["fate"]) != "rejected":
                standing: Any = "settled" if fate in RATIFIED else "open"
                passages.append(Passage(row["statement"], topic, standing, topic == number))
        return passages
