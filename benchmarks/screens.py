"""App Home and `status` on a million entries, each beside its median CPU time on 10,000."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import median

from benchmarks.crowd import crowd
from benchmarks.figures import Figure
from benchmarks.part import Run
from slipmark.bot.client.context import BotContext
from slipmark.bot.client.directory import Directory
from slipmark.bot.client.doctor import identify
from slipmark.bot.client.settings import BotSettings
from slipmark.bot.client.slack import Slack
from slipmark.bot.handlers.pulls.home import sections
from slipmark.bot.views.home import HomePosition, home
from slipmark.cli.output import progress
from slipmark.ledger.access import PUBLIC, Actor
from slipmark.ledger.decisions import queries
from slipmark.ledger.log import entries
from slipmark.ledger.store import Ledger, Transaction
from slipmark.seed.slack import Sandbox
from slipmark.workflows.pulls.status import StatusQuestion
from slipmark.workflows.service.local_ledger import LocalLedger

SIZES, ROUNDS = (10_000, 1_000_000), 200
CHANNELS = 40
# One decision and one pull request: four entries and six.
DAY_IN_THE_LIFE = 10
STILL_OPEN = 50


def _decide(tx: Transaction, rng: random.Random, statement: str) -> None:
    """Of ten proposals, one is never answered, one is dismissed and one replaces another."""
    number, fate = queries.next_id(tx.db), queries.next_id(tx.db) % 10
    ts = f"{1_700_000_000 + number}.000100"
    place = {"decision": number, "channel": f"C{rng.randrange(CHANNELS)}"}
    replaces = [number - 1] if fate == 5 else []
    facts = {**place, "via": "detector", "message_ts": ts, "by": "detector", "replaces": replaces}
    tx.record("decision.proposed", facts, {"statement": statement, "quote": statement})
    tx.record("card.shown", {**place, "ts": ts, "revision": 1, "shown_ts": ts})
    act = {"decision": number, "by": "U2", "revision": 1, "how": "button"}
    if fate == 1:
        tx.record("decision.rejected", act)
    elif fate:
        tx.record("decision.approved", act | {"by": "U3"})
        tx.record("decision.ratified", act | {"supersedes": replaces})


def _review(tx: Transaction, rng: random.Random, number: int) -> None:
    pull = {"repo": "acme/api", "number": number}
    for push in range(5):
        commit = rng.randbytes(20).hex()
        failures = [{"status": "stale", "path": "src/app.py", "bound_to": commit}]
        run = {"run": number * 5 + push, "commit": commit, "trigger": "push", "ledger_size": 1}
        tx.record("run.recorded", pull | run | {"by": "ci", "at_head": True, "failures": failures})
    if number > STILL_OPEN:
        tx.record("pull.closed", pull | {"number": number - STILL_OPEN})


def lived_in(size: int, cache: Path) -> Path:
    """Return a ledger whose entries span ten years. Nothing here needs its search index."""
    folder, rng = cache / f"lived-in-{size}", random.Random(size)
    members, report = crowd(size // DAY_IN_THE_LIFE + 1), progress(f"Filling {size:,} entries")
    with Ledger(folder, create=True) as ledger:
        while True:
            with ledger.writing() as tx:
                done = queries.next_id(tx.db) - 1
                if entries.head(tx.db).size == 1:
                    for channel in range(CHANNELS):
                        facts = {"channel": f"C{channel}", "private": channel % 8 == 0}
                        tx.record("channel.seen", facts)
                for number, member in enumerate(members[done : done + 1_000], done + 1):
                    age = timedelta(days=3_650 * (1 - number / len(members)))
                    then = replace(tx, now=tx.now - age)
                    _decide(then, rng, member.statement)
                    _review(then, rng, number)
            if done == len(members):
                break
            report(min(done + 1_000, len(members)), len(members))
    return folder


def _screens(ledger: Ledger, sandbox: Sandbox, size: int) -> dict[str, Callable[[int], object]]:
    slack = Slack(sandbox.bot_token, sandbox.api_url)
    identity = identify(slack)
    settings = BotSettings(sandbox.bot_token, sandbox.app_token, sandbox.api_url, "https://x.test")
    workspace = BotContext(ledger, slack, identity, Directory(ledger, slack, identity), settings)
    member, api = Actor("U1", "member"), LocalLedger(ledger, PUBLIC)
    pulls = size // DAY_IN_THE_LIFE
    return {
        "drawing App Home": lambda _: home(
            ledger, member, HomePosition(), (), sections(workspace, member)
        ),
        "a pull request's status": lambda n: api.pull_status(
            StatusQuestion(pull=f"acme/api#{1 + n * pulls // ROUNDS}")
        ),
    }


def prepare(run: Run) -> None:
    for size in SIZES:
        lived_in(run.size(size), run.cache)


def measure(run: Run) -> Iterator[Figure]:
    few, many = sizes = [run.size(size) for size in SIZES]
    with ExitStack() as stack:
        sandbox = stack.enter_context(Sandbox())
        both = [
            _screens(stack.enter_context(Ledger(lived_in(size, run.cache))), sandbox, size)
            for size in sizes
        ]
        for name in both[0]:
            times: tuple[list[float], list[float]] = ([], [])
            for number in range(ROUNDS):
                for screens, spent in zip(both, times, strict=True):
                    start = time.thread_time()
                    screens[name](number)
                    spent.append(1000 * (time.thread_time() - start))
            base, taken = map(median, times)
            baseline = f"{few:,} entries", base
            yield Figure(f"{name}, {many:,} entries", taken, "ms", baseline, most=2)
