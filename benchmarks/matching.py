"""How often the answers are right: `python -m benchmarks.matching [COMPANY.json ...]`.

Each company is imported into a real ledger and asked through `is_binding`. The baseline is an
agent that takes the best hit of a search with the same model, which knows nothing of statuses.
The companies in data/matching are fictional, model-written and model-labelled, and the weights
were fitted to them; they were not fitted to a file that is named on the command line.
"""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import click

from benchmarks.crowd import CACHE, crowded_home, singled_out
from benchmarks.matching_cases import DATA, RATIFIED, Case, Company
from engines.language.embedding import load_embedder
from engines.language.matching import Matcher, Passage
from ledger import decisions, proposals
from ledger.access import PUBLIC, Viewer
from ledger.binding import is_binding
from ledger.imports import ImportRow, import_decisions
from ledger.store import Ledger

Outcomes = Iterator[tuple[str, bool]]
Shares = dict[str, float]

ANSWERS = (
    "right",
    "wrongly binding",
    "in candidates",
    "in may_replace",
    "right among 3",
    "wrongly binding among 3",
    "binding with the answer removed",
)
CARDS = ("preselected", "wrongly preselected", "on the card", "offer for a new subject")
AGENTS = ("search hit: right", "search hit: stale", "is_binding: stale")
_MEMBERS = 60


class Trial:
    """A company in a ledger. Each subject has a private channel, so a viewer picks any of them."""

    def __init__(self, ledger: Ledger, company: Company) -> None:
        self._ledger = ledger
        self._company = company
        with ledger.reading() as db:
            self._first = decisions.next_id(db)
        self._everything = self._viewer(range(len(company.decisions)))

    def outcomes(self) -> Outcomes:
        for number, case in enumerate(self._company.proposals()):
            yield from self._propose(case, self._company.decisions[number]["fate"] in RATIFIED)
            self._import(number)
        for case in self._company.queries():
            yield from self._ask(case)

    def _propose(self, case: Case, ratified: bool) -> Outcomes:
        related = proposals.related(self._ledger, self._everything, case.text)
        likely, on_card, offered = (
            _settled(self._ledger, self._everything, ids)
            for ids in (related.likely, related.plausible, related.possible)
        )
        replaced = self._id(case.binding)
        yield "wrongly preselected", likely[:1] not in ([], [replaced])
        if replaced and ratified:
            yield "in may_replace", replaced in offered
            yield "on the card", replaced in on_card
            yield "preselected", likely[:1] == [replaced]
        elif case.topic is None:
            yield "offer for a new subject", bool(on_card)

    def _ask(self, case: Case) -> Outcomes:
        expected = self._id(case.binding)
        answer = is_binding(self._ledger, self._everything, case.text)
        yield "right", answer.decision_id == expected
        yield "wrongly binding", answer.decision_id not in (None, expected)
        hit = self._best_hit(case.text)
        yield "search hit: right", hit == expected
        yield "search hit: stale", self._is_stale(hit)
        yield "is_binding: stale", self._is_stale(answer.decision_id)
        among_few = self._binding_in(case.among(3), public=False)
        yield "right among 3", among_few == expected
        yield "wrongly binding among 3", among_few not in (None, expected)
        if expected:
            yield "in candidates", expected in [each.id for each in answer.candidates]
            yield "binding with the answer removed", bool(self._binding_in(case.unanswered()))

    def _binding_in(self, case: Case, public: bool = True) -> int | None:
        viewer = self._viewer({passage.topic for passage in case.ledger}, public)
        return is_binding(self._ledger, viewer, case.text).decision_id

    def _best_hit(self, query: str) -> int | None:
        index, viewer = self._ledger.index, self._everything
        with self._ledger.reading() as db:
            found = decisions.several(db, viewer, index.nominate(db, viewer, query))
            passages = [Passage(each.statement, each.id, "settled", True) for each in found]
            matches = index.matcher.judge(query, passages, index.corpus(db, viewer)).matches
        return next((match.topic for match in matches if match.relevant), None)

    def _is_stale(self, decision: int | None) -> bool:
        """By the company's labels: reversed since, or never ratified."""
        if decision is None or decision < self._first:
            return False
        return bool(self._company.decisions[decision - self._first]["fate"] != "settled")

    def _import(self, number: int) -> None:
        row, name = self._company.decisions[number], self._company.name
        imported = ImportRow(
            place=row["key"],
            statement=row["statement"],
            key=f"{name}/{row['key']}",
            status="settled" if row["fate"] in RATIFIED else row["fate"],
            replaces=[f"{name}/{row['replaces']}"] if row["replaces"] else [],
            channel=self._channel(number),
        )
        import_decisions(self._ledger, [imported], "benchmark")

    def _id(self, number: int | None) -> int | None:
        return None if number is None else self._first + number

    def _channel(self, number: int) -> str:
        return f"{self._company.name}-{self._company.subject(number)}"

    def _viewer(self, numbers: Iterable[int], public: bool = True) -> Viewer:
        return Viewer(frozenset(map(self._channel, numbers)), public)


def _settled(ledger: Ledger, viewer: Viewer, ids: Sequence[int]) -> list[int]:
    with ledger.reading() as db:
        found = decisions.several(db, viewer, ids)
    return [each.id for each in found if each.status == "settled"][: proposals.OFFERED]


def _about_the_crowd(ledger: Ledger, size: int) -> Outcomes:
    """One of thousands of look-alikes must still be found when it is the one asked about."""
    for number, member in singled_out(size, _MEMBERS, odd=True).items():
        *queries, proposal = member.asking
        for query in queries:
            answer = is_binding(ledger, PUBLIC, query)
            yield "right", answer.decision_id == number
            yield "wrongly binding", answer.decision_id not in (None, number)
            yield "in candidates", number in [each.id for each in answer.candidates]
        possible = proposals.related(ledger, PUBLIC, proposal).possible
        yield "in may_replace", number in _settled(ledger, PUBLIC, possible)


def shares(outcomes: Iterable[tuple[str, bool]]) -> Shares:
    results = defaultdict(list)
    for column, outcome in outcomes:
        results[column].append(outcome)
    return {column: mean(found) for column, found in results.items()}


def measure(paths: Sequence[Path], sizes: Sequence[int], cache: Path) -> dict[str, Shares]:
    sets = {path.name: [path] for path in paths}
    sets["our companies (fitted to)"] = sorted(DATA.glob("*.json"))
    model = Matcher(load_embedder())
    rows = {}
    for matcher, size in [(model, 0), *((model, size) for size in sizes), (Matcher(None), 0)]:
        label = f", among {size:,} more" if size else "" if matcher.embedder else ", words only"
        with TemporaryDirectory() as folder:
            if size:
                shutil.copytree(crowded_home(size, matcher, cache), folder, dirs_exist_ok=True)
            with Ledger(Path(folder), create=True, matcher=matcher) as ledger:
                for name, files in sets.items():
                    trials = (Trial(ledger, Company(path)) for path in files)
                    rows[name + label] = shares(o for trial in trials for o in trial.outcomes())
                if size:
                    rows[f"one of {size:,} look-alikes"] = shares(_about_the_crowd(ledger, size))
    return rows


def print_table(title: str, rows: dict[str, Shares], columns: Sequence[str]) -> None:
    print(f"| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for label, found in rows.items():
        if columns[0] in found:
            cells = (f"{found[column]:.1%}" if column in found else "" for column in columns)
            print(f"| {label} | {' | '.join(cells)} |")
    print()


def print_tables(rows: dict[str, Shares]) -> None:
    print_table("matching", rows, ANSWERS)
    print_table("cards", rows, CARDS)
    print_table("agents", rows, AGENTS)


def options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path)),
        click.option(
            "--crowd",
            "sizes",
            type=click.IntRange(min=1),
            multiple=True,
            help="Measure among this many generated decisions too. Repeatable.",
        ),
        click.option("--cache", type=Path, default=CACHE, help="Where crowds' ledgers are kept."),
    ):
        command = option(command)
    return command


@click.command(help=__doc__)
@options
def main(paths: Sequence[Path], sizes: Sequence[int], cache: Path) -> None:
    print_tables(measure(paths, sizes, cache))


if __name__ == "__main__":
    main()
