"""How often the answers are right: `python -m benchmarks.matching [COMPANY.json ...]`.

Each company is imported into a real ledger and asked through `is_binding`. The baseline is an
agent that takes the best hit of a search with the same model, which knows nothing of statuses.
The companies in data/matching are fictional, model-written and model-labelled, and the weights
were fitted to them, but not to those in its folder unseen, which are for measuring only.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import mean

import click

from benchmarks.crowd import CACHE, NO_CROWD, STYLES, Crowd, scratch_ledger, singled_out
from benchmarks.matching_cases import DATA, Case, Company, Stage
from slipmark.engines.language.embedding import load_embedder
from slipmark.engines.language.matching import Matcher, Passage
from slipmark.ledger.access import PUBLIC, Viewer
from slipmark.ledger.decisions import proposals, queries
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.store import Ledger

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
CARDS = (
    "preselected",
    "wrongly preselected",
    "on the card",
    "offer for a new subject",
    "in may_replace",
)
AGENTS = ("search hit: right", "search hit: stale", "is_binding: stale")
_MEMBERS = 60


class Trial(Stage):
    def outcomes(self) -> Outcomes:
        yield from self.cards()
        for case in self.company.queries():
            yield from self._ask(case)

    def cards(self) -> Outcomes:
        for case, ratified in self.proposals():
            yield from self._propose(case, ratified)

    def _propose(self, case: Case, ratified: bool) -> Outcomes:
        viewer = self.viewer(case)
        related = proposals.related(self.ledger, viewer, case.text)
        likely, on_card, offered = (
            _settled(self.ledger, viewer, ids)
            for ids in (related.likely, related.plausible, related.possible)
        )
        replaced = self.id(case.binding)
        yield "wrongly preselected", likely[:1] not in ([], [replaced])
        if replaced and ratified:
            yield "in may_replace", replaced in offered
            yield "on the card", replaced in on_card
            yield "preselected", likely[:1] == [replaced]
        elif case.topic is None:
            yield "offer for a new subject", bool(on_card)

    def _ask(self, case: Case) -> Outcomes:
        expected = self.id(case.binding)
        answer = is_binding(self.ledger, self.viewer(case), case.text)
        yield "right", answer.decision_id == expected
        yield "wrongly binding", answer.decision_id not in (None, expected)
        hit = self._best_hit(case)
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
        return is_binding(self.ledger, self.viewer(case, public=public), case.text).decision_id

    def _best_hit(self, case: Case) -> int | None:
        index, viewer = self.ledger.index, self.viewer(case)
        with self.ledger.reading() as db:
            nominees = index.nominate(db, viewer, case.text)
            passages = [
                Passage(d.statement, d.id, "settled", True, index.vector(d.id), nominees[d.id])
                for d in queries.several(db, viewer, list(nominees))
            ]
            matches = index.matcher.judge(case.text, passages, index.corpus(db, viewer)).matches
        return next((match.topic for match in matches if match.relevant), None)

    def _is_stale(self, decision: int | None) -> bool:
        """By the company's labels: reversed since, or never ratified."""
        if decision is None or decision < self.first:
            return False
        return bool(self.company.decisions[decision - self.first]["fate"] != "settled")


def _settled(ledger: Ledger, viewer: Viewer, ids: Sequence[int]) -> list[int]:
    with ledger.reading() as db:
        found = queries.several(db, viewer, ids)
    return [each.id for each in found if each.status == "settled"][: proposals.OFFERED]


def _about_the_crowd(ledger: Ledger, crowd: Crowd) -> Outcomes:
    """One of thousands of look-alikes must still be found when it is the one asked about."""
    for number, member in singled_out(crowd, _MEMBERS, odd=True).items():
        *questions, proposal = member.asking
        for query in questions:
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


def measure(paths: Sequence[Path], crowds: Sequence[Crowd], cache: Path) -> dict[str, Shares]:
    model = Matcher(load_embedder())
    name = paths[0].name if len(paths) == 1 else f"{len(paths)} companies"
    settings = [(model, each) for each in (NO_CROWD, *crowds)] + [(Matcher(None), NO_CROWD)]
    rows = {}
    for matcher, crowd in settings:
        label = f", among {crowd}" if crowd.size else "" if matcher.embedder else ", words only"
        with scratch_ledger(matcher, crowd, cache) as ledger:
            trials = (Trial(ledger, Company(path)) for path in paths)
            rows[name + label] = shares(each for trial in trials for each in trial.outcomes())
            if crowd.size:
                rows[f"one of {crowd}"] = shares(_about_the_crowd(ledger, crowd))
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
            "crowds",
            type=(click.IntRange(min=1), click.Choice(STYLES)),
            callback=lambda _context, _option, given: [Crowd(*each) for each in given],
            multiple=True,
            help="Measure among this many generated decisions too. Repeatable.",
        ),
        click.option("--cache", type=Path, default=CACHE, help="Where crowds' ledgers are kept."),
    ):
        command = option(command)
    return command


@click.command(help=__doc__)
@options
def main(paths: Sequence[Path], crowds: Sequence[Crowd], cache: Path) -> None:
    print_tables(measure(paths or sorted(DATA.glob("*.json")), crowds, cache))


if __name__ == "__main__":
    main()
