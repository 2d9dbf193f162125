"""How answering, searching and proposing scale with the ledger. Times are medians of CPU time.

Each text goes to every size of ledger in turn, so that a busy machine slows them all alike, and
to each only once, so that no cache has seen it.
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from statistics import mean, median
from typing import TypeVar
from unittest.mock import patch

from benchmarks.crowd import DECISIONS, Crowd, crowd, crowded_home, scratch_ledger, singled_out
from benchmarks.figures import Figure
from benchmarks.matching_cases import DATA, Company, Stage
from benchmarks.part import Run
from slipmark.engines.language.embedding import load_embedder
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.access import PUBLIC, Actor
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.decisions.proposals import Draft, propose
from slipmark.ledger.search import index, vectors
from slipmark.ledger.store import Ledger
from slipmark.workflows.service.ledger_api import SearchRequest
from slipmark.workflows.service.local_ledger import LocalLedger

T = TypeVar("T")

_SIZES = (1_000, 10_000, DECISIONS)
_COMPANIES = [Company(DATA / f"{name}.json") for name in ("cinder", "corvid")]
_MEMBERS, _SEARCHES, _PAGE = 20, 200, 10


def _scaled(run: Run, texts: list[T]) -> list[T]:
    return texts[: run.size(len(texts))]


def company_questions(run: Run) -> list[str]:
    return _scaled(run, [case.text for company in _COMPANIES for case in company.queries()])


def milliseconds(texts: Sequence[str], *works: Callable[[str], object]) -> list[float]:
    """Return the median CPU time that each work takes for a text."""
    times: list[list[float]] = [[] for _ in works]
    for text in texts:
        for work, taken in zip(works, times, strict=True):
            start = time.process_time()
            work(text)
            taken.append(time.process_time() - start)
    return [1000 * median(taken) for taken in times]


def _right_answers(run: Run, ledger: Ledger) -> tuple[float, float]:
    """Percentages: as shipped, and with every vector's exact cosine and every term's matches."""
    questions = [
        (PUBLIC, query, number)
        for number, member in singled_out(Crowd(run.size(DECISIONS)), _MEMBERS, odd=True).items()
        for query in member.asking[:-1]
    ]
    labelled = []
    for stage in map(partial(Stage, ledger), _COMPANIES):
        stage.fill()
        labelled += [
            (stage.viewer(c), c.text, stage.id(c.binding)) for c in stage.company.queries()
        ]

    def right() -> float:
        asked = _scaled(run, [*questions, *labelled])
        return 100 * mean(is_binding(ledger, v, q).decision_id == answer for v, q, answer in asked)

    shipped = right()
    with (
        patch.object(vectors, "COMPARED", sys.maxsize),
        patch.object(index, "RANKED_MATCHES", sys.maxsize),
    ):
        return shipped, right()


def _propose(ledger: Ledger, statement: str) -> None:
    propose(ledger, Actor("benchmark", "agent"), Draft(statement, "agent"))


def _search(ledger: Ledger, query: str) -> None:
    LocalLedger(ledger, PUBLIC).search(SearchRequest(query=query, limit=_PAGE))


def prepare(run: Run) -> None:
    for size in _SIZES:
        crowded_home(run.size(size), Matcher(load_embedder()), run.cache)


def measure(run: Run) -> Iterator[Figure]:
    embedder = load_embedder()
    few, some, many = sizes = [run.size(size) for size in _SIZES]
    with ExitStack() as stack:
        small, medium, large = (
            stack.enter_context(scratch_ledger(Matcher(embedder), Crowd(size), run.cache))
            for size in sizes
        )
        asking = (partial(is_binding, each, PUBLIC) for each in (medium, large))
        embedding, base, taken = milliseconds(company_questions(run), embedder.encode, *asking)
        work = f"`is_binding` among {many:,} decisions"
        yield Figure(work, taken, "ms", ("embedding the question", embedding), most=5, row=1)
        yield Figure(f"{work}, growth", taken, "ms", (f"{some:,} decisions", base), most=2)

        queries = list(dict.fromkeys(each for one in crowd(_SIZES[1]) for each in one.asking[:2]))
        searching = (partial(_search, each) for each in (small, large))
        base, taken = milliseconds(_scaled(run, queries[:_SEARCHES]), *searching)
        yield Figure("a search, ten results", taken, "ms", (f"{few:,} decisions", base), most=2)

        shipped, exhaustive = _right_answers(run, large)
        yield Figure("right answers", shipped, "%", ("exhaustive search", exhaustive), least=0.98)

        statements = [row["statement"] for row in Company(DATA / "halden.json").decisions]
        proposing = (partial(_propose, each) for each in (small, large))
        base, taken = milliseconds(_scaled(run, statements), *proposing)
        yield Figure("a new proposal", taken, "ms", (f"{few:,} decisions", base), most=2)
