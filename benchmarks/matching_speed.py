"""How answering scales: `python -m benchmarks.matching_speed`. Times are of the CPU, in medians.

Each query and proposal is asked once, so that no cache has seen it.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from benchmarks.crowd import CACHE, crowded_home
from benchmarks.matching_cases import DATA, Company
from engines.language.embedding import Embedder, load_embedder
from engines.language.matching import Matcher
from ledger.access import PUBLIC, Actor
from ledger.binding import is_binding
from ledger.proposals import Draft, propose
from ledger.store import Ledger

_SIZES = (1_000, 10_000, 100_000)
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
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def _milliseconds(work: Callable[[str], object], texts: Iterable[str]) -> float:
    times = []
    for text in texts:
        start = time.process_time()
        work(text)
        times.append(time.process_time() - start)
    return 1000 * median(times)


def _cold_start(home: Path) -> str:
    command = [sys.executable, "-c", _FIRST_ANSWER, str(Path(sys.executable).with_name("slipmark"))]
    environment = os.environ | {"SLIPMARK_HOME": str(home), "SLIPMARK_URL": ""}
    environment["SLIPMARK_LLM_MODEL"] = ""
    seconds, megabytes = map(float, subprocess.check_output(command, env=environment).split())
    return f"{seconds:.2f} s | {megabytes:.0f} MB"


def _row(home: Path, embedder: Embedder, company: Company) -> str:
    queries = [case.text for case in company.queries()]
    statements = [row["statement"] for row in company.decisions]
    agent = Actor("benchmark", "agent")
    with Ledger(home, create=True, matcher=Matcher(embedder)) as ledger:
        cold = _cold_start(home)
        alone = _milliseconds(embedder.encode, queries)
        asking = _milliseconds(partial(is_binding, ledger, PUBLIC), queries)
        proposing = _milliseconds(
            lambda text: propose(ledger, agent, Draft(text, "agent")), statements
        )
    return f"{alone:.1f} ms | {asking:.1f} ms | {asking / alone:.1f}× | {proposing:.1f} ms | {cold}"


@click.command(help=__doc__)
@click.option("--cache", type=Path, default=CACHE, help="Where crowds' ledgers are kept.")
def main(cache: Path) -> None:
    embedder, company = load_embedder(), Company(DATA / "cinder.json")
    print("| decisions | embedding alone | is_binding | ratio | proposal | cold mcp | its memory |")
    print("|--:" * 7 + "|")
    for size in (0, *_SIZES):
        with TemporaryDirectory() as folder:
            if size:
                kept = crowded_home(size, Matcher(embedder), cache)
                shutil.copytree(kept, folder, dirs_exist_ok=True)
            print(f"| {size:,} | {_row(Path(folder), embedder, company)} |", flush=True)


if __name__ == "__main__":
    main()
