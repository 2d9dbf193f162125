"""How answering scales: `python -m benchmarks.matching_speed`. Times are of the CPU, in medians.

Each text goes to every size of ledger in turn, so that a busy machine slows them all alike, and
to each only once, so that no cache has seen it.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import mean, median, median_low
from unittest.mock import patch

import click

from benchmarks.crowd import CACHE, Crowd, scratch_ledger, singled_out
from benchmarks.matching_cases import DATA, Company, Stage
from slipmark.engines.language.embedding import load_embedder
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.access import PUBLIC, Actor
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.decisions.proposals import Draft, propose
from slipmark.ledger.search import index, vectors
from slipmark.ledger.store import Ledger

_SMALL, _MEDIUM, _LARGE = 1_000, 10_000, 100_000
_COMPANIES = ("cinder", "corvid")
_MEMBERS, _STARTS = 20, 3
_EMBEDDING = -1  # in place of a ledger's size
_FIRST_ANSWER = """
import asyncio, os, sys
from mcp import Client, StdioServerParameters
from resource import RUSAGE_CHILDREN, getrusage
async def ask():
    server = StdioServerParameters(command=sys.argv[1], args=["mcp"], env=dict(os.environ))
    async with Client(server) as client:
        assert not (await client.call_tool("is_binding", {"topic": "billing database"})).is_error
asyncio.run(ask())
used = getrusage(RUSAGE_CHILDREN)
megabyte = 1 << (20 if sys.platform == "darwin" else 10)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / megabyte)
"""


def _milliseconds(
    works: Mapping[int, Callable[[str], object]], texts: Sequence[str]
) -> dict[int, float]:
    times: dict[int, list[float]] = {size: [] for size in works}
    for text in texts:
        for size, work in works.items():
            start = time.process_time()
            work(text)
            times[size].append(time.process_time() - start)
    return {size: 1000 * median(taken) for size, taken in times.items()}


def _cold_start(home: Path) -> tuple[float, float]:
    """Milliseconds to the first answer, and megabytes at most."""
    command = [sys.executable, "-c", _FIRST_ANSWER, str(Path(sys.executable).with_name("slipmark"))]
    settings = {"SLIPMARK_HOME": str(home), "SLIPMARK_URL": "", "SLIPMARK_LLM_MODEL": ""}
    seconds, megabytes = subprocess.check_output(command, env=os.environ | settings).split()
    return 1000 * float(seconds), float(megabytes)


def _right_answers(ledger: Ledger, companies: Sequence[Company]) -> tuple[float, float]:
    """Percentages: as shipped, and with every vector's exact cosine and every term's matches."""
    questions = [
        (PUBLIC, query, number)
        for number, member in singled_out(Crowd(_LARGE), _MEMBERS, odd=True).items()
        for query in member.asking[:-1]
    ]
    labelled = []
    for stage in map(partial(Stage, ledger), companies):
        stage.fill()
        labelled += [
            (stage.viewer(c), c.text, stage.id(c.binding)) for c in stage.company.queries()
        ]

    def right() -> float:
        asked = [*questions, *labelled]
        return 100 * mean(is_binding(ledger, v, q).decision_id == answer for v, q, answer in asked)

    shipped = right()
    with (
        patch.object(vectors, "COMPARED", sys.maxsize),
        patch.object(index, "RANKED_MATCHES", sys.maxsize),
    ):
        return shipped, right()


def _propose(ledger: Ledger, statement: str) -> None:
    propose(ledger, Actor("benchmark", "agent"), Draft(statement, "agent"))


def _print_ratio(work: str, taken: float, baseline: str, base: float, most: float) -> None:
    figures = f"{taken:,.1f} ms | {baseline}: {base:,.1f} ms | {taken / base:.2f}×"
    print(f"| {work} | {figures} | at most {most:g}× |", flush=True)


@click.command(help=__doc__)
@click.option("--cache", type=Path, default=CACHE, help="Where crowds' ledgers are kept.")
def main(cache: Path) -> None:
    embedder = load_embedder()
    companies = [Company(DATA / f"{name}.json") for name in _COMPANIES]
    queries = [case.text for company in companies for case in company.queries()]
    with ExitStack() as stack:
        ledgers = {
            size: stack.enter_context(scratch_ledger(Matcher(embedder), Crowd(size), cache))
            for size in (0, _SMALL, _MEDIUM, _LARGE)
        }
        print(f"| with {_LARGE:,} decisions | measured | baseline | against it | required |")
        print("|---|--:|---|--:|---|")

        asking = {size: partial(is_binding, ledgers[size], PUBLIC) for size in (_MEDIUM, _LARGE)}
        taken = _milliseconds({_EMBEDDING: embedder.encode, **asking}, queries)
        _print_ratio("is_binding", taken[_LARGE], "embedding the query", taken[_EMBEDDING], 8)
        _print_ratio("is_binding", taken[_LARGE], f"with {_MEDIUM:,}", taken[_MEDIUM], 2)

        shipped, exhaustive = _right_answers(ledgers[_LARGE], companies)
        figures = f"{shipped:.1f}% | exhaustive search: {exhaustive:.1f}%"
        print(f"| right answers | {figures} | {shipped - exhaustive:+.1f} | within 2 points |")

        statements = [row["statement"] for row in Company(DATA / "halden.json").decisions]
        proposing = {size: partial(_propose, ledgers[size]) for size in (_SMALL, _LARGE)}
        taken = _milliseconds(proposing, statements)
        _print_ratio("a new proposal", taken[_LARGE], f"with {_SMALL:,}", taken[_SMALL], 2)

        starts = [[_cold_start(ledgers[size].home) for size in (0, _LARGE)] for _ in range(_STARTS)]
        (empty, least), (full, most) = map(median_low, zip(*starts, strict=True))
        _print_ratio("first answer of a cold `slipmark mcp`", full, "empty", empty, 1.5)
        print(f"| its memory | {most:.0f} MB | empty: {least:.0f} MB | | under 500 MB |")


if __name__ == "__main__":
    main()
