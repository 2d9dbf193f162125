"""Times a new `slipmark mcp` from its launch to its first answer, through a real MCP client."""

import asyncio
import resource
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters

from benchmarks.crowd import DECISIONS, cached_home, crowded_home
from benchmarks.figures import Figure
from benchmarks.part import Run
from benchmarks.processes import RSS_PER_MEGABYTE, SLIPMARK, Usage, environment
from slipmark.engines.language.embedding import load_embedder
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.store import Ledger

ROUNDS = 7


async def _first_answer(home: Path) -> Usage:
    """The clock stops at the answer. The CPU time is the server's, up to its exit."""
    server = StdioServerParameters(command=SLIPMARK, args=["mcp"], env=environment(home), cwd=home)
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    async with Client(server) as client:
        answer = await client.call_tool("is_binding", {"topic": "billing database"})
        clock = time.perf_counter() - started
    if answer.is_error:
        raise RuntimeError(f"is_binding failed: {answer.content}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Usage(cpu, clock, after.ru_maxrss / RSS_PER_MEGABYTE)


def prepare(run: Run) -> None:
    crowded_home(run.size(DECISIONS), Matcher(load_embedder()), run.cache)


def measure(run: Run) -> Iterator[Figure]:
    count = run.size(DECISIONS)
    with TemporaryDirectory() as folder:
        homes = Path(folder, "empty"), Path(folder, "full")
        with Ledger(homes[0], create=True):
            shutil.copytree(cached_home(count, run.cache), homes[1])
        rounds = [
            [asyncio.run(_first_answer(home)) for home in homes] for _ in range(run.size(ROUNDS, 2))
        ]
    empty, full = (
        Usage(*map(median, zip(*starts, strict=True))) for starts in zip(*rounds, strict=True)
    )
    work = "the first answer of a cold `slipmark mcp`"
    yield Figure(f"{work}, by the clock", empty.clock, "s", most=0.7, of_old=True, row=4)
    yield Figure(f"{work}, CPU", empty.cpu, "s", most=0.7, of_old=True, row=4)
    work = f"a cold `slipmark mcp` on {count:,} decisions"
    yield Figure(f"{work}, by the clock", full.clock, "s", ("an empty ledger", empty.clock))
    yield Figure(f"{work}, CPU", full.cpu, "s", ("an empty ledger", empty.cpu), most=1.5)
    yield Figure(f"{work}, memory", full.megabytes, "MB", most=500)
