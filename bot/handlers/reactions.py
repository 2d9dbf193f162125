"""✅ and ❌: on a card, on the message that it came from, or on a request for approval."""

from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from sqlite3 import Connection
from typing import TypedDict, cast

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.settings import BotSettings
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers.offers import offer_button
from slipmark.bot.handlers.pulls import actions
from slipmark.bot.outbound import sending
from slipmark.bot.views.answers import refusal
from slipmark.bot.views.requests import request_card
from slipmark.errors import RefusedError
from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.approvals import ButtonRequiredError
from slipmark.ledger.decisions.reactions import Target, Vote, apply_vote, find_target
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.queues import INBOX, Job, Topic
from slipmark.ledger.pulls import pull_queries, requests
from slipmark.ledger.pulls.model import Request
from slipmark.ledger.slack import cards


class ReactionPayload(TypedDict):
    """A `Reaction` as it is stored."""

    channel: str
    ts: str
    user: str
    emoji: str
    present: bool
    at: str | None
    handled: bool
    doubtful: bool


REACTION = Topic[ReactionPayload](INBOX, "reaction")  # keeps its place among the channel's messages
VOTE = Topic[ReactionPayload](INBOX, "vote")  # waits for no message

EARLY_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Reaction:
    """The latest known state of one person's emoji on one message.

    `at` is Slack's time, and None for one found while catching up: Slack keeps no time for it.
    `doubtful` marks one found on a message that may have been edited since it was given.
    """

    channel: str
    ts: str
    user: str
    emoji: str
    present: bool
    at: str | None
    handled: bool = False
    doubtful: bool = False

    @property
    def bookmark_key(self) -> str:
        return f"{_prefix(self.channel, self.ts)}{self.user}:{self.emoji}"

    @property
    def key(self) -> str:
        return f"{self.bookmark_key}:{self.present:d}:{self.at}"


def from_event(settings: BotSettings, event: Json) -> Reaction | None:
    item, emoji = event.get("item") or {}, str(event.get("reaction")).split("::")[0]
    if item.get("type") != "message" or not counts(settings, emoji) or not event.get("user"):
        return None
    present = event["type"] == "reaction_added"
    return Reaction(
        item["channel"], item["ts"], event["user"], emoji, present, event.get("event_ts")
    )


def counts(settings: BotSettings, emoji: str) -> bool:
    return emoji in settings.approve_emoji + settings.reject_emoji


def enqueue(db: Connection, reaction: Reaction, *, again: bool = False) -> None:
    payload = cast(ReactionPayload, asdict(reaction))
    if _is_vote(db, reaction):
        VOTE.put(db, reaction.key, f"votes:{reaction.channel}:", payload, again=again)
    else:
        REACTION.put(db, reaction.key, reaction.channel, payload, again=again)


def _is_vote(db: Connection, reaction: Reaction) -> bool:
    """Whether it is on a card or a source, and no waiting job can change what it counts for."""
    channel, ts = reaction.channel, reaction.ts
    known = (
        cards.at(db, channel, ts)
        or requests.on_card(db, channel, ts)
        or queries.from_message(db, EVERYTHING, channel, ts)
    )
    earlier = (f"{kind}:{channel}:{ts}" for kind in ("message", "edit", "deletion"))
    keys = (*earlier, reaction.bookmark_key)
    waiting = any(INBOX.unfinished_topics(db, key) - {VOTE.name} for key in keys)
    return bool(known) and not waiting


def known_on(db: Connection, channel: str, ts: str) -> list[Reaction]:
    return [Reaction(**stored) for stored in bookmarks.under(db, _prefix(channel, ts))]


def requeue_early(bot: BotContext, channel: str, ts: str) -> None:
    """Handle reactions that arrived before we knew this message for a card or a source."""
    with bot.ledger.reading() as db:
        early = [each for each in known_on(db, channel, ts) if each.present and not each.handled]
    for reaction in early:
        with bot.ledger.database.writing() as db:
            enqueue(db, reaction, again=True)


def handle(bot: BotContext, job: Job[ReactionPayload]) -> None:
    reaction, database = Reaction(**job.payload), bot.ledger.database
    with database.writing() as db:
        known = bookmarks.get(db, reaction.bookmark_key)
        if known and _is_outdated(reaction, Reaction(**known)):
            return
        # Stored before the look-up, so that a card recorded after it finds the reaction.
        bookmarks.put(db, reaction.bookmark_key, asdict(reaction), seconds=EARLY_SECONDS)
        request = requests.on_card(db, reaction.channel, reaction.ts)
        target = request or find_target(db, _vote(bot.settings, reaction))
    if target:
        _act(bot, reaction, target)
        with database.writing() as db:
            bookmarks.put(db, reaction.bookmark_key, asdict(replace(reaction, handled=True)))


def _is_outdated(reaction: Reaction, known: Reaction) -> bool:
    if reaction.at and known.at and reaction.at != known.at:
        return Decimal(reaction.at) < Decimal(known.at)
    return known.handled and known.present == reaction.present


def _vote(settings: BotSettings, reaction: Reaction) -> Vote:
    approving = reaction.emoji in settings.approve_emoji
    return Vote(
        reaction.channel, reaction.ts, approving, reaction.present, reaction.at, reaction.doubtful
    )


def _act(bot: BotContext, reaction: Reaction, target: Target | Request) -> None:
    actor = bot.directory.actor(reaction.user, reaction.channel)
    if actor.kind == "bot":
        return
    place = (reaction.channel, _thread(bot, target))
    vote = _vote(bot.settings, reaction)
    try:
        if isinstance(target, Target):
            apply_vote(bot.ledger, actor, vote, target)
        elif reaction.present:
            actions.answer(bot, actor, target, approve=vote.approving, how="reaction")
        elif vote.approving:
            requests.withdraw(bot.ledger, actor, target.id)
    except ButtonRequiredError as error:
        if isinstance(target, Target):
            proposals = [each.id for each in target.decisions]
            offer_button(bot, reaction.key, actor, proposals, place, str(error))
        else:
            actions.offer(bot, reaction.key, actor.id, place, request_card(target), str(error))
    except RefusedError as error:
        sending.queue_ephemeral(bot, f"refusal:{reaction.key}", actor.id, *place, refusal(error))


def _thread(bot: BotContext, target: Target | Request) -> str | None:
    if isinstance(target, Target):
        return target.thread
    with bot.ledger.reading() as db:
        pull = target.pull and pull_queries.find_pull(db, target.pull, bot.ledger.clock())
    return pull.thread_ts if pull else None


def _prefix(channel: str, ts: str) -> str:
    return f"reaction:{channel}:{ts}:"
