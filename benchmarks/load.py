"""The real server under a flood of chat and agents, with the local Slack on the same machine."""

import asyncio
import itertools
import multiprocessing
import random
import shutil
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from benchmarks.crowd import DECISIONS, crowded_home
from benchmarks.figures import Figure, waiting_times
from benchmarks.matching_cases import DATA, Company
from benchmarks.part import Run
from benchmarks.processes import megabytes, serving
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
# Release 0.1.0 closes a connection after five idle seconds, and a busy client would race it.
_LIMITS = httpx2.Limits(keepalive_expiry=1)


def slack_settings(slack: Sandbox) -> dict[str, str]:
    """Return the settings that connect a server to the sandbox."""
    return {
        "SLACK_API_URL": slack.api_url,
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
    }


async def _ask(url: str, token: str, seconds: float, connected: threading.Event) -> list[float]:
    topics = [case.text for case in Company(DATA / "cinder.json").queries()]
    numbers, waits, everyone = itertools.count(), [], asyncio.Barrier(AGENTS)

    async def ask(client: Client) -> float:
        start, number = time.monotonic(), next(numbers)
        topic = f"{topics[number % len(topics)]} {number}"
        if (answer := await client.call_tool("is_binding", {"topic": topic})).is_error:
            raise RuntimeError(f"an agent's question was refused: {answer.content}")
        return time.monotonic() - start

    async def agent() -> None:
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            httpx2.AsyncClient(
                headers=headers, trust_env=False, timeout=60, limits=_LIMITS
            ) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
        ):
            await ask(client)  # the first call also lists the tools
            if await everyone.wait() == 0:
                connected.set()
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                waits.append(await ask(client))

    await asyncio.gather(*(agent() for _ in range(AGENTS)))
    return waits


def _agents(url: str, token: str, seconds: float, connected: threading.Event) -> list[float]:
    """Connect the agents, then have each ask again as soon as it has its answer. Return waits."""
    return asyncio.run(_ask(url, token, seconds, connected))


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
    """Commands and clicks in turn. The sandbox gives up on one after Slack's three seconds."""
    acts = itertools.cycle(
        (
            lambda person: slack.command(person, CHANNELS[0], "how long do we keep logs"),
            lambda person: slack.click(person, card, "Approve"),
        )
    )
    waits = []
    for person, act in zip(itertools.cycle(PEOPLE), acts):
        start = time.monotonic()
        with suppress(TimeoutError):
            act(person)
        waits.append(time.monotonic() - start)
        if done.wait(0.2):
            break
    return waits


def _memory(pid: int, done: threading.Event) -> list[float]:
    samples = []
    while not done.wait(1):
        samples.append(megabytes(pid))
    return samples


def _backlog(slack: Sandbox, ledger: Ledger) -> int:
    with ledger.reading() as db:
        return INBOX.backlog(db) + OUTBOX.backlog(db) + slack.sockets.unacknowledged


def _measure(slack: Sandbox, ledger: Ledger, url: str, pid: int, seconds: int) -> Iterator[Figure]:
    token = tokens.create(ledger, "benchmark")
    first = slack.say(PEOPLE[0], CHANNELS[0], "Decision: we keep audit logs for seven years")
    card = slack.wait_for(lambda: slack.messages(CHANNELS[0], first)[1:], 120)[0]
    done = threading.Event()
    threading.Timer(5, done.set).start()
    at_rest = _acknowledgements(slack, card, done)
    yield Figure("a command or click acknowledged at rest, median", 1000 * median(at_rest), "ms")

    done.clear()
    spawning = multiprocessing.get_context("spawn")
    with (
        spawning.Manager() as manager,
        ProcessPoolExecutor(1, spawning) as elsewhere,
        ThreadPoolExecutor() as threads,
    ):
        connected = manager.Event()
        answers = elsewhere.submit(_agents, url, token, seconds, connected)
        answers.add_done_callback(lambda _: connected.set())  # in case they fail to connect
        connected.wait()
        acknowledged = threads.submit(_acknowledgements, slack, card, done)
        memory = threads.submit(_memory, pid, done)
        start = time.monotonic()
        try:
            said = _chat(slack, seconds)
        finally:
            done.set()
        spoken = time.monotonic()
        slack.wait_for(lambda: time.sleep(0.2) or not _backlog(slack, ledger), 60 + 10 * seconds)
        drained = time.monotonic() - spoken
    with ledger.reading() as db:
        (stored,) = db.execute("SELECT count(*) FROM inbox WHERE topic = 'message'").fetchone()
    carded = sum(len(slack.messages(*place)) == 2 for place in said)
    sent, waits = RATE * seconds, answers.result()
    work = "agents' answers a second, during the flood of chat"
    yield Figure(work, len(waits) / seconds, least=2, of_old=True, row=3)
    yield from waiting_times("flood: an agent's wait", waits)
    yield from waiting_times("flood: a command or click acknowledged", acknowledged.result())
    longest = 1000 * max(acknowledged.result())
    yield Figure("flood: a command or click acknowledged, longest", longest, "ms", most=3_000)
    # A sender that fell behind would make the flood lighter than it claims to be.
    yield Figure("flood: messages sent a second", sent / (spoken - start), least=0.95 * RATE)
    yield Figure(f"flood: messages lost, of {sent:,}", abs(sent + 1 - stored), most=0)
    yield Figure(f"flood: decisions without one card, of {len(said):,}", len(said) - carded, most=0)
    yield Figure("flood: the backlog is gone after", drained, "s")
    yield Figure("flood: the server's memory at its highest", max(memory.result()), "MB", most=500)


def measure(run: Run) -> Iterator[Figure]:
    crowded = crowded_home(run.size(DECISIONS), Matcher(load_embedder()), run.cache)
    with TemporaryDirectory() as folder, Sandbox() as slack:
        home = Path(shutil.copytree(crowded, Path(folder, "home")))
        for person in PEOPLE:
            slack.add_user(person, person)
        for channel in CHANNELS:
            slack.add_channel(channel, channel.lower(), members=PEOPLE)
        with Ledger(home) as ledger, serving(home, **slack_settings(slack)) as (url, pid):
            yield from _measure(slack, ledger, url, pid, run.seconds)
