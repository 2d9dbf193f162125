"""The real server under a flood of chat and agents, with the local Slack on the same machine.

python -m benchmarks.load [--seconds 600]   # ten minutes make it a soak
"""

import asyncio
import itertools
import multiprocessing
import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import click
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from benchmarks.crowd import CACHE, crowded_home
from benchmarks.matching_cases import DATA, Company
from slipmark.engines.language.embedding import load_embedder
from slipmark.engines.language.matching import Matcher
from slipmark.ledger import tokens
from slipmark.ledger.log.queues import INBOX, OUTBOX
from slipmark.ledger.store import Ledger
from slipmark.seed.slack import Sandbox

RATE, AGENTS = 200, 20
ONE_DECISION_IN = 100
PEOPLE = [f"U{number:03}" for number in range(50)]
CHANNELS = [f"C{number:03}" for number in range(20)]
CHAT = (
    "morning all, the build on {n} is green again",
    "can someone look at ticket {n} when they have a minute?",
    "I think we could maybe try a bigger cache for job {n}, not sure though",
    "thanks! that fixed it",
    "latency was up around {n} ms for a while last night, looking into why it happened",
)


@contextmanager
def serving(slack: Sandbox, home: Path) -> Iterator[tuple[str, int]]:
    """The server's address and process id."""
    log = home / "serve.log"
    kept = {name: text for name, text in os.environ.items() if not name.startswith("SLIPMARK_")}
    tokens_ = {"SLACK_BOT_TOKEN": slack.bot_token, "SLACK_APP_TOKEN": slack.app_token}
    environment = kept | tokens_ | {"SLIPMARK_HOME": str(home), "SLACK_API_URL": slack.api_url}
    command = [sys.executable, "-m", "slipmark", "serve", "--port", "0"]
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, cwd=home, stderr=output) as process,
    ):
        try:
            found = slack.wait_for(lambda: re.search(r"listening on (\S+) ", log.read_text()), 120)
            yield found[1], process.pid
        finally:
            process.terminate()


def _agents(url: str, token: str, seconds: float) -> list[float]:
    """Each asks again as soon as it has its answer."""
    topics = [case.text for case in Company(DATA / "cinder.json").queries()]
    numbers, waits = itertools.count(), []

    async def agent() -> None:
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
        ):
            while (start := time.monotonic()) < end:
                number = next(numbers)
                topic = f"{topics[number % len(topics)]} {number}"
                if (await client.call_tool("is_binding", {"topic": topic})).is_error:
                    raise RuntimeError("an agent's question was refused")
                waits.append(time.monotonic() - start)

    async def together() -> None:
        await asyncio.gather(*(agent() for _ in range(AGENTS)))

    end = time.monotonic() + seconds
    asyncio.run(together())
    return waits


def _chat(slack: Sandbox, seconds: float) -> list[tuple[str, str]]:
    """Returns where each decision was said."""
    rng, start, said = random.Random(1), time.monotonic(), []
    for number in range(int(RATE * seconds)):
        time.sleep(max(0.0, start + number / RATE - time.monotonic()))
        person, channel = rng.choice(PEOPLE), rng.choice(CHANNELS)
        if number % ONE_DECISION_IN:
            slack.say(person, channel, rng.choice(CHAT).format(n=number))
        else:
            text = f"Decision: queue q{number} keeps its messages for {number % 89 + 2} days"
            said.append((channel, slack.say(person, channel, text)))
    return said


def _acknowledgements(slack: Sandbox, card: dict, done: threading.Event) -> list[float]:
    """Commands and clicks in turn. One that takes Slack's three seconds raises."""
    acts = itertools.cycle(
        (
            lambda person: slack.command(person, CHANNELS[0], "how long do we keep logs"),
            lambda person: slack.click(person, card, "Approve"),
        )
    )
    waits = []
    for person, act in zip(itertools.cycle(PEOPLE), acts):
        start = time.monotonic()
        act(person)
        waits.append(time.monotonic() - start)
        if done.wait(0.2):
            break
    return waits


def _megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def _memory(pid: int, done: threading.Event) -> list[float]:
    samples = []
    while not done.wait(1):
        samples.append(_megabytes(pid))
    return samples


def _backlog(slack: Sandbox, ledger: Ledger) -> int:
    with ledger.reading() as db:
        return INBOX.backlog(db) + OUTBOX.backlog(db) + slack.sockets.unacknowledged


def spread(waits: list[float]) -> str:
    figures = (median(waits), quantiles(waits, n=100, method="inclusive")[-1], max(waits))
    return "median {:.0f} ms, 99th percentile {:.0f} ms, longest {:.0f} ms".format(
        *(1000 * each for each in figures)
    )


def _measure(slack: Sandbox, ledger: Ledger, url: str, pid: int, seconds: int) -> None:
    token = tokens.create(ledger, "benchmark")
    first = slack.say(PEOPLE[0], CHANNELS[0], "Decision: we keep audit logs for seven years")
    card = slack.wait_for(lambda: slack.messages(CHANNELS[0], first)[1:], 120)[0]
    done = threading.Event()
    threading.Timer(5, done.set).start()
    print(f"acknowledged at rest    {spread(_acknowledgements(slack, card, done))}")

    done.clear()
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as elsewhere,
        ThreadPoolExecutor() as threads,
    ):
        elsewhere.submit(_agents, url, token, 0).result()
        answers = elsewhere.submit(_agents, url, token, seconds)
        acknowledged = threads.submit(_acknowledgements, slack, card, done)
        memory = threads.submit(_memory, pid, done)
        start = time.monotonic()
        try:
            said = _chat(slack, seconds)
        finally:
            done.set()
        spoken, left = time.monotonic(), _backlog(slack, ledger)
        slack.wait_for(lambda: time.sleep(0.2) or not _backlog(slack, ledger), 10 * seconds)
        drained = time.monotonic() - spoken
    with ledger.reading() as db:
        (stored,) = db.execute("SELECT count(*) FROM inbox WHERE topic = 'message'").fetchone()
    carded = sum(len(slack.messages(*place)) == 2 for place in said)
    fifths = [memory.result()[part * (len(memory.result()) - 1) // 5] for part in range(1, 6)]
    print(f"acknowledged under load {spread(acknowledged.result())}")
    print(f"messages                {stored - 1:,} of {RATE * seconds:,} in {spoken - start:.0f} s")
    print(f"decisions with one card {carded:,} of {len(said):,}")
    print(f"backlog                 {left:,} at the end, gone {drained:.1f} s later")
    print(f"agents' answers         {len(answers.result()):,}; {spread(answers.result())}")
    print(f"memory, by fifths       {', '.join(f'{each:.0f}' for each in fifths)} MB")


@click.command(help=__doc__)
@click.option("--seconds", default=60)
@click.option("--decisions", default=100_000, help="How many the ledger holds at the start.")
@click.option("--cache", type=Path, default=CACHE, help="Where crowds' ledgers are kept.")
def main(seconds: int, decisions: int, cache: Path) -> None:
    crowded = crowded_home(decisions, Matcher(load_embedder()), cache)
    with TemporaryDirectory() as folder, Sandbox() as slack:
        home = Path(shutil.copytree(crowded, Path(folder, "home")))
        for person in PEOPLE:
            slack.add_user(person, person)
        for channel in CHANNELS:
            slack.add_channel(channel, channel.lower(), members=PEOPLE)
        with Ledger(home) as ledger, serving(slack, home) as (url, pid):
            _measure(slack, ledger, url, pid, seconds)


if __name__ == "__main__":
    main()
