"""The bot in a workspace of 20,000 members and 2,000 channels, with Slack's rate tiers enforced.

python -m benchmarks.large_workspace [--seconds 120] [--speed 1]   # 1 makes the idle hour real
"""

import random
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import click

from benchmarks.crowd import crowd
from benchmarks.load import serving, spread
from slipmark.bot.client.budget import Clock
from slipmark.bot.client.settings import BotSettings
from slipmark.bot.service import Bot
from slipmark.ledger.access import UNCONFIRMED
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.seed.slack import Sandbox, text_of
from slipmark.seed.slack.tiers import Tiers

MEMBERS = [f"U{number:05}" for number in range(20_000)]
CHANNELS = [f"C{number:04}" for number in range(2_000)]
EVERYONE = CHANNELS[0]
PRIVATE = frozenset(CHANNELS[1::10])
CHANNEL_SIZE = 50
COMMANDS_A_VOTE = 4  # Slack allows 50 redraws a minute
TARGET_SECONDS = 3


@contextmanager
def _workspace(clock: Clock) -> Iterator[tuple[Sandbox, Path]]:
    """Yield a Slack whose channels all have the bot, and a ledger with a decision from each."""
    rng = random.Random(1)
    with TemporaryDirectory() as folder, Sandbox(tiers=Tiers(clock.now)) as slack:
        for person in MEMBERS:
            slack.add_user(person, person)
        for channel in CHANNELS:
            inside = MEMBERS if channel == EVERYONE else rng.sample(MEMBERS, CHANNEL_SIZE)
            slack.add_channel(channel, channel.lower(), inside, private=channel in PRIVATE)
        rows = [
            ImportRow(channel, decided.statement, status="settled", channel=channel)
            for channel, decided in zip(CHANNELS, crowd(len(CHANNELS)), strict=True)
        ]
        with Ledger(Path(folder, "home"), create=True) as ledger:
            seen = [channels.SeenChannel(each, each in PRIVATE, each.lower()) for each in CHANNELS]
            channels.record_channels(ledger, seen)
            import_decisions(ledger, rows, "benchmark")
        yield slack, Path(folder, "home")


def _someone_in(slack: Sandbox, channel: str, rng: random.Random) -> str:
    return rng.choice(sorted(slack.channel(channel).members - {slack.bot_user}))


def _propose(slack: Sandbox, count: int, rng: random.Random) -> list[tuple[str, str]]:
    """Return the places of new cards, in the largest channel and twenty others."""
    said = []
    for number in range(count):
        channel = CHANNELS[number % 21]
        text = f"Decision: service s{number} listens on port {8000 + number}"
        said.append((channel, slack.say(_someone_in(slack, channel, rng), channel, text)))
    return [
        (place[0], slack.wait_for(lambda p=place: slack.messages(*p)[1:], 300)[0]["ts"])
        for place in said
    ]


def _act(
    slack: Sandbox, cards: list[tuple[str, str]], seconds: int, rate: int, rng: random.Random
) -> dict[str, list[float]]:
    """Have a different person ask or vote each time. Return how long each waited for the answer."""
    asked, voted, start = {}, {}, time.monotonic()
    topics = [topic for each in crowd(len(CHANNELS)) for topic in each.asking]
    fresh = [each for each in MEMBERS if not slack.ephemerals(each)]
    askers = rng.sample(fresh, rate * seconds)
    for number, person in enumerate(askers):
        time.sleep(max(0.0, start + number / rate - time.monotonic()))
        if cards and number % COMMANDS_A_VOTE == 0:
            channel, ts = cards.pop()
            voted[ts] = time.time()
            slack.react(_someone_in(slack, channel, rng), channel, ts)
        asked[person] = time.time()
        # A late acknowledgement also makes the answer late, which is what is measured.
        with suppress(TimeoutError):
            slack.command(person, EVERYONE, rng.choice(topics))

    def redrawn(ts: str) -> float | None:
        updates = (each for each in slack.calls if each.method == "chat.update" and not each.error)
        return next((u.time for u in updates if u.params["ts"] == ts and u.time > voted[ts]), None)

    replies = {each: slack.wait_for(lambda p=each: slack.ephemerals(p), 120)[0] for each in asked}
    partial = sum(UNCONFIRMED in text_of(each) for each in replies.values())
    print(f"  answers that left channels out: {partial} of {len(replies)}")
    return {
        "command": [float(replies[each]["ts"]) - at for each, at in asked.items()],
        "✅": [slack.wait_for(lambda t=ts: redrawn(t), 120) - at for ts, at in voted.items()],
    }


def _report(waits: dict[str, list[float]]) -> bool:
    measured = {name: each for name, each in waits.items() if each}
    for name, each in measured.items():
        print(f"  {name}, {len(each)} times: {spread(each)}")
    slowest = (quantiles(each, n=100, method="inclusive")[-1] for each in measured.values())
    return max(slowest) <= TARGET_SECONDS


def _within_tiers(slack: Sandbox) -> bool:
    refused = Counter(each.method for each in slack.calls if each.error == "ratelimited")
    print(f"  429s: {refused.total()} in {len(slack.calls):,} calls {dict(refused) or ''}")
    return not refused


def _people(seconds: int, rate: int) -> bool:
    """The real `slipmark serve`, on the real clock."""
    rng, votes = random.Random(2), rate * seconds // COMMANDS_A_VOTE
    with _workspace(Clock()) as (slack, home), serving(slack, home):
        print("from a cold start")
        met = [_report(_act(slack, [], seconds // 2, rate, rng))]
        cards = _propose(slack, 2 * votes, rng)
        print("at rest")
        met.append(_report(_act(slack, cards[:votes], seconds, rate, rng)))
        slack.go_offline()
        slack.go_online()
        slack.wait_for(lambda: any(c.method == "conversations.history" for c in slack.calls), 60)
        print("while catching up after an outage")
        met.append(_report(_act(slack, cards[votes:], seconds, rate, rng)))
        return _within_tiers(slack) and all(met)


def _idle_hour(speed: float) -> bool:
    """The bot and the sandbox's limits share a faster clock, in one process."""
    clock = Clock(speed)
    with _workspace(clock) as (slack, home), Ledger(home) as ledger:
        settings = BotSettings(slack.bot_token, slack.app_token, slack.api_url, "https://x.test")
        bot = Bot(ledger, settings, clock)
        bot.start()
        try:
            hidden = 0
            for minute in range(60):
                time.sleep(clock.real(60))
                hidden += bool(bot.directory.public().unconfirmed)
                if minute == 30:
                    slack.refresh()
        finally:
            bot.stop()
        calls = Counter(each.method for each in slack.calls)
        print(f"an idle hour with a socket refresh, at {speed:g} times real speed")
        print(f"  {', '.join(f'{method} {count:,}' for method, count in calls.most_common())}")
        print(f"  minutes that ended with a public channel unconfirmed: {hidden}")
        return _within_tiers(slack) and not hidden


@click.command(help=__doc__)
@click.option("--seconds", default=120, help="How long people act, at rest and during catch-up.")
@click.option("--rate", default=2, help="Commands a second.")
@click.option("--speed", default=20.0, help="How much faster the idle hour passes.")
def main(seconds: int, rate: int, speed: float) -> None:
    met = [_idle_hour(speed), _people(seconds, rate)]
    if not all(met):
        raise click.ClickException("a target was missed")


if __name__ == "__main__":
    main()
