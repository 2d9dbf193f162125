"""✅ and ❌: on a card, on the message that it came from, or on a request for approval."""

from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from sqlite3 import Connection

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.settings import BotSettings
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers.offers import offer_button
from slipmark.bot.handlers.pulls import actions
from slipmark.bot.outbound import sending
from slipmark.bot.views.answers import refusal
from slipmark.bot.views.pulls import request_card
from slipmark.errors import RefusedError
from slipmark.ledger.access import EVERYTHING, Actor
from slipmark.ledger.decisions import approvals, queries
from slipmark.ledger.decisions.approvals import ButtonRequiredError
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.queues import INBOX, Job
from slipmark.ledger.pulls import pull_queries, requests
from slipmark.ledger.pulls.model import Request
from slipmark.ledger.slack import cards

REACTION = "reaction"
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
    def mark(self) -> str:
        return f"{_prefix(self.channel, self.ts)}{self.user}:{self.emoji}"

    @property
    def key(self) -> str:
        return f"{self.mark}:{self.present:d}:{self.at}"


@dataclass(frozen=True)
class _Target:
    """`doubt` says why the person may not have seen what they would be ratifying."""

    decisions: list[Decision]
    thread: str | None
    doubt: str | None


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
    INBOX.put(db, reaction.key, REACTION, reaction.channel, asdict(reaction), again=again)


def known_on(db: Connection, channel: str, ts: str) -> list[Reaction]:
    return [Reaction(**mark) for mark in bookmarks.under(db, _prefix(channel, ts))]


def take_up_early(bot: BotContext, channel: str, ts: str) -> None:
    """Handle reactions that arrived before we knew this message for a card or a source."""
    with bot.ledger.reading() as db:
        early = [each for each in known_on(db, channel, ts) if each.present and not each.handled]
    for reaction in early:
        with bot.ledger.database.writing() as db:
            enqueue(db, reaction, again=True)


def handle(bot: BotContext, job: Job) -> None:
    reaction, database = Reaction(**job.payload), bot.ledger.database
    with database.writing() as db:
        known = bookmarks.get(db, reaction.mark)
        if known and _is_old_news(reaction, Reaction(**known)):
            return
        # Marked before the look-up: a card recorded after it will find the mark.
        bookmarks.put(db, reaction.mark, asdict(reaction), seconds=EARLY_SECONDS)
        request = requests.on_card(db, reaction.channel, reaction.ts)
        target = request or _target(db, bot.settings, reaction)
    if target:
        _act(bot, reaction, target)
        with database.writing() as db:
            bookmarks.put(db, reaction.mark, asdict(replace(reaction, handled=True)))


def _is_old_news(reaction: Reaction, known: Reaction) -> bool:
    if reaction.at and known.at and reaction.at != known.at:
        return Decimal(reaction.at) < Decimal(known.at)
    return known.handled and known.present == reaction.present


def _target(db: Connection, settings: BotSettings, reaction: Reaction) -> _Target | None:
    if card := cards.at(db, reaction.channel, reaction.ts):
        decision = queries.get(db, EVERYTHING, card.decision)
        after_edit = reaction.at is not None and Decimal(reaction.at) > Decimal(card.shown_ts)
        seen = decision.revision == 1 or (card.revision == decision.revision and after_edit)
        doubt = None if seen else f"{decision.ref} was edited, and your reaction may be older."
        return _Target([decision], card.thread_ts, doubt)
    found = queries.from_message(db, EVERYTHING, reaction.channel, reaction.ts)
    if not found or reaction.emoji not in settings.approve_emoji:
        return None
    return _Target(found, found[0].thread_ts or reaction.ts, _doubt_on_source(found, reaction))


def _doubt_on_source(found: list[Decision], reaction: Reaction) -> str | None:
    if len(found) > 1:
        return "That message holds several decisions, so ✅ on it ratifies none."
    if found[0].replaces:
        return f"{found[0].ref} would replace a decision, which the message does not show."
    if found[0].revision > 1 or found[0].message_state:
        return f"The message and {found[0].ref} no longer say the same."
    if reaction.doubtful:
        return "That message was edited, and your reaction may be older."
    words = found[0].statement.rstrip(".!").casefold()
    if found[0].via == "shortcut" and words not in (found[0].quote or "").casefold():
        return f"{found[0].ref} is not in the message's own words."
    return None


def _act(bot: BotContext, reaction: Reaction, target: _Target | Request) -> None:
    actor = bot.directory.actor(reaction.user)
    if actor.kind == "bot":
        return
    place = (reaction.channel, _thread(bot, target))
    approving = reaction.emoji in bot.settings.approve_emoji
    try:
        if isinstance(target, _Target):
            _vote(bot, actor, reaction, target)
        elif reaction.present:
            actions.answer(bot, actor, target, approve=approving, how="reaction")
        elif approving:
            requests.withdraw(bot.ledger, actor, target.id)
    except ButtonRequiredError as error:
        if isinstance(target, _Target):
            proposals = [each.id for each in target.decisions]
            offer_button(bot, reaction.key, actor, proposals, place, str(error))
        else:
            actions.offer(bot, reaction.key, actor.id, place, request_card(target), str(error))
    except RefusedError as error:
        sending.whisper(bot, f"refusal:{reaction.key}", actor.id, *place, refusal(error))


def _thread(bot: BotContext, target: _Target | Request) -> str | None:
    if isinstance(target, _Target):
        return target.thread
    with bot.ledger.reading() as db:
        pull = target.pull and pull_queries.find_pull(db, target.pull, bot.ledger.clock())
    return pull.thread_ts if pull else None


def _vote(bot: BotContext, actor: Actor, reaction: Reaction, target: _Target) -> None:
    ledger, decision = bot.ledger, target.decisions[0]
    approving = reaction.emoji in bot.settings.approve_emoji
    if not reaction.present:
        if approving and not target.doubt and actor.id in decision.approved_by:
            approvals.withdraw(ledger, actor, decision.id, "reaction")
    elif not approving:
        if target.doubt and decision.is_open:
            raise RefusedError(f"{target.doubt} Press Dismiss if you still mean it.")
        approvals.reject(ledger, actor, decision.id, decision.revision)
    elif target.doubt:
        raise ButtonRequiredError(target.doubt)
    elif decision.status != "settled":
        approvals.approve(ledger, actor, decision.id, decision.revision, "reaction")


def _prefix(channel: str, ts: str) -> str:
    return f"reaction:{channel}:{ts}:"
