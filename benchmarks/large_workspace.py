"""The bot in a workspace of 20,000 members and 2,000 channels, with Slack's rate tiers enforced."""

import random
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.crowd import crowd
from benchmarks.figures import Figure, waiting_times
from benchmarks.load import slack_settings
from benchmarks.part import Run
from benchmarks.processes import megabytes, serving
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
COMMANDS_A_SECOND = 2
TARGET_MS = 3_000
IDLE_SPEED = 30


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
    stage: str, slack: Sandbox, cards: list[tuple[str, str]], seconds: int, rng: random.Random
) -> Iterator[Figure]:
    """Have a different person ask or vote each time. Yield how long they waited for answers."""
    asked, voted = {}, {}
    topics = [topic for each in crowd(len(CHANNELS)) for topic in each.asking]
    fresh = [each for each in MEMBERS if not slack.ephemerals(each)]
    askers = rng.sample(fresh, COMMANDS_A_SECOND * seconds)
    start = time.monotonic()
    for number, person in enumerate(askers):
        time.sleep(max(0.0, start + number / COMMANDS_A_SECOND - time.monotonic()))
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
    work = f"large workspace, {stage}"
    waits = [float(replies[each]["ts"]) - at for each, at in asked.items()]
    yield from waiting_times(f"{work}: a command", waits, TARGET_MS)
    yield Figure(f"{work}: answers that left channels out, of {len(replies)}", partial)
    if voted:
        waits = [slack.wait_for(lambda t=ts: redrawn(t), 120) - at for ts, at in voted.items()]
        yield from waiting_times(f"{work}: a check mark", waits, TARGET_MS)


def _rate_limited(work: str, slack: Sandbox, most: int | None = 0) -> Figure:
    refused = Counter(each.method for each in slack.calls if each.error == "ratelimited")
    name = f"{work}: 429s in {len(slack.calls):,} calls {dict(refused) or ''}".rstrip()
    return Figure(name, refused.total(), most=most)


def _people(seconds: int) -> Iterator[Figure]:
    """Time the real `slipmark serve`, on the real clock."""
    rng, votes = random.Random(2), COMMANDS_A_SECOND * seconds // COMMANDS_A_VOTE
    with _workspace(Clock()) as (slack, home), serving(home, **slack_settings(slack)) as (_, pid):
        yield from _act("cold start", slack, [], seconds // 2, rng)
        cards = _propose(slack, 2 * votes, rng)
        yield from _act("at rest", slack, cards[:votes], seconds, rng)
        slack.go_offline()
        slack.go_online()
        slack.wait_for(lambda: any(c.method == "conversations.history" for c in slack.calls), 60)
        yield from _act("catching up", slack, cards[votes:], seconds, rng)
        # People's calls are made at once, even past the limit, so these have no target.
        yield _rate_limited("large workspace", slack, most=None)
        yield Figure("large workspace: the server's memory", megabytes(pid), "MB", most=500)


def _idle(minutes: int) -> Iterator[Figure]:
    """Count calls around a socket refresh. The bot and the sandbox share a faster clock."""
    clock = Clock(IDLE_SPEED)
    with _workspace(clock) as (slack, home), Ledger(home) as ledger:
        settings = BotSettings(slack.bot_token, slack.app_token, slack.api_url, "https://x.test")
        bot = Bot(ledger, settings, clock)
        bot.start()
        try:
            hidden = 0
            for minute in range(minutes):
                time.sleep(clock.real(60))
                hidden += bool(bot.directory.public().unconfirmed)
                if minute == minutes // 2:
                    slack.refresh()
        finally:
            bot.stop()
        work = f"large workspace, {minutes} idle minutes"
        yield _rate_limited(work, slack)
        yield Figure(f"{work}: minutes with a public channel unconfirmed", hidden, most=0)


def measure(run: Run) -> Iterator[Figure]:
    yield from _people(run.seconds)
    yield from _idle(run.size(60, 4))
