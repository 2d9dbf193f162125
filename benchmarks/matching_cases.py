"""Labelled companies, their questions, and their place in a real ledger."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from slipmark.engines.language.kinds import search_terms
from slipmark.engines.language.matching import Passage
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.store import Ledger

DATA = Path(__file__).parent / "data" / "matching"
RATIFIED = ("settled", "superseded")


def training_files(task: str) -> list[Path]:
    """Return the companies that a task is fitted to. Those in histories have no questions."""
    histories = sorted(DATA.glob("histories/*.json")) if task == "rival" else []
    return sorted(DATA.glob("*.json")) + histories


@cache
def _terms(text: str) -> frozenset[str]:
    return frozenset(search_terms(text))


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
        rest = [passage for passage in self.ledger if passage.topic != self.topic]
        return replace(self, ledger=rest, topic=None)

    def among(self, count: int) -> "Case":
        """The same question, with only the topics kept that are easiest to take for its answer."""
        asked = _terms(self.text)
        ranked = sorted(
            self.ledger, key=lambda p: (p.topic != self.topic, -len(asked & _terms(p.text)))
        )
        kept = list(dict.fromkeys(passage.topic for passage in ranked))[:count]
        return replace(self, ledger=[p for p in self.ledger if p.topic in kept])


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


class Stage:
    """A company in a ledger. Each subject has a private channel, so a viewer picks any of them."""

    def __init__(self, ledger: Ledger, company: Company) -> None:
        self.ledger = ledger
        self.company = company
        with ledger.reading() as db:
            self.first = queries.next_id(db)
        self._rejected = [
            number
            for number, row in enumerate(company.decisions)
            if row["fate"] == "rejected" and not row["replaces"]
        ]

    def proposals(self) -> Iterator[tuple[Case, bool]]:
        """Each, with whether it was ratified. It enters the ledger when the next is asked for."""
        for number, case in enumerate(self.company.proposals()):
            yield case, self.company.decisions[number]["fate"] in RATIFIED
            self._import(number)

    def fill(self) -> None:
        """Import every decision, in place of going through `proposals`."""
        for number in range(len(self.company.decisions)):
            self._import(number)

    def id(self, number: int | None) -> int | None:
        return None if number is None else self.first + number

    def viewer(self, case: Case, *, public: bool = True) -> Viewer:
        """Sees the subjects left in the case and, if `public`, stray ideas and any crowd."""
        shown = [each.topic for each in case.ledger] + (self._rejected if public else [])
        return Viewer(frozenset(map(self._channel, shown)), public)

    def _import(self, number: int) -> None:
        row, name = self.company.decisions[number], self.company.name
        imported = ImportRow(
            place=row["key"],
            statement=row["statement"],
            key=f"{name}/{row['key']}",
            status="settled" if row["fate"] in RATIFIED else row["fate"],
            replaces=[f"{name}/{row['replaces']}"] if row["replaces"] else [],
            channel=self._channel(number),
        )
        import_decisions(self.ledger, [imported], "benchmark")

    def _channel(self, number: int) -> str:
        return f"{self.company.name}-{self.company.subject(number)}"
