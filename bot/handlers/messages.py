"""Messages: a decision gets a card, a question an answer, a typed approval the button."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.recent_messages import (
    MessagePayload,
    RecentMessages,
    is_from_a_person,
    thread_of,
)
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers import grammar, questions, reactions
from slipmark.bot.handlers.offers import offer_button
from slipmark.bot.handlers.parts import read_parts
from slipmark.bot.handlers.pulls import actions
from slipmark.bot.outbound import sending
from slipmark.bot.views.answers import refusal
from slipmark.bot.views.blocks import Message, notice
from slipmark.engines.language import detection, prompts, references
from slipmark.errors import InputError
from slipmark.ledger.access import EVERYTHING, Actor
from slipmark.ledger.decisions import proposals, queries
from slipmark.ledger.decisions.parts import copy_from
from slipmark.ledger.decisions.proposals import Draft, Proposed
from slipmark.ledger.kinds.decisions import Via
from slipmark.ledger.log.queues import INBOX, Job, Topic
from slipmark.ledger.pulls import notifications, pull_queries, requests
from slipmark.ledger.slack import cards


class DeletionPayload(TypedDict):
    channel: str
    ts: str


MESSAGE = Topic[MessagePayload](INBOX, "message")
EDIT = Topic[MessagePayload](INBOX, "edit")
MISSED_EDIT = Topic[MessagePayload](INBOX, "missed_edit")
DELETION = Topic[DeletionPayload](INBOX, "deletion")

MOST_CARDS = 10

# The detector is no person: what it proposes is attributed to the message's author.
_DETECTOR = "detector"
# What follows "decide" when it points at the thread and states nothing itself.
_POINTER = re.compile(
    r"(?:(?:on )?(?:that|this|it|(?:the )?above|as above|what we (?:just )?(?:agreed|said))"
    r"(?: one| thread)?)?(?:,? (?:please|pls|then|thanks))?\W*",
    re.IGNORECASE,
)


def handle_message(bot: BotContext, threads: RecentMessages, job: Job[MessagePayload]) -> None:
    message, channel = job.payload, job.payload["channel"]
    if is_direct(message):
        questions.answer_directly(bot, message)
        return
    earlier = threads.before(channel, message)
    addressed, text = bot.addressed(message["text"])
    subcommand, statement = grammar.parse(text) if addressed else (None, "")
    # Only a mention reaches us from a group DM, and it does not say what kind of place that is.
    if addressed and bot.directory.channel(channel).direct:
        questions.answer_in_channel(bot, message, text)
    elif subcommand == "decide" and _POINTER.fullmatch(statement):
        _decide_as_agreed(bot, message, earlier)
    elif subcommand == "decide":
        _decide(bot, message, statement)
    elif detection.is_assent(text) and _offer(bot, message):
        pass
    elif not _detect(bot, message, earlier) and addressed:
        questions.answer_in_channel(bot, message, text)


def handle_edit(bot: BotContext, threads: RecentMessages, job: Job[MessagePayload]) -> None:
    message, channel = job.payload, job.payload["channel"]
    threads.forget(channel, message["ts"])
    with bot.ledger.reading() as db:
        is_source = bool(queries.from_message(db, EVERYTHING, channel, message["ts"]))
    if not is_source and is_from_a_person(message):
        _detect(bot, message, [], edited=True)
    # A missed edit is queued for a message with no decision, so any that it has now quotes it.
    elif is_source and job.topic != MISSED_EDIT.name:
        proposals.record_message_change(bot.ledger, channel, message["ts"], "edited")


def handle_deletion(bot: BotContext, threads: RecentMessages, job: Job[DeletionPayload]) -> None:
    channel, ts, ledger = job.payload["channel"], job.payload["ts"], bot.ledger
    threads.forget(channel, ts)
    proposals.record_message_change(ledger, channel, ts, "deleted")
    with ledger.writing() as tx:
        if card := cards.at(tx.db, channel, ts):
            cards.refresh(tx, card.decision)
        if pull := pull_queries.in_thread(tx.db, channel, ts):
            notifications.changed(tx, pull)
        if request := requests.on_card(tx.db, channel, ts):
            notifications.redraw_request(tx, request.id, request.pull)


def is_direct(message: Mapping[str, Any]) -> bool:
    return message.get("channel_type") == "im" or message["channel"].startswith("D")


def propose_from(
    bot: BotContext,
    actor: str,
    message: Mapping[str, Any],
    said: detection.Detection | str,
    quote: str,
    via: Via,
    *,
    origin: str | None = None,
    confidence: float | None = None,
    reverses: bool = False,
) -> Proposed:
    """Propose a decision that quotes a message."""
    channel, ts, thread = message["channel"], message["ts"], thread_of(message)
    raw = message.get("text") or ""
    statement, found = read_parts(bot, said, message.get("user"), float(ts), raw)
    # The card says what it replaces, which is read from the quote.
    if references.stances(statement).items() <= references.stances(quote).items():
        statement = references.without_replacement_note(statement)
    draft = Draft(
        statement,
        via,
        origin=origin and f"slack:{channel}:{ts}:{origin}",
        channel=channel,
        quote=quote,
        permalink=bot.identity.permalink(channel, ts, thread),
        message_ts=ts,
        thread_ts=thread,
        author=message.get("user"),
        confidence=confidence,
        **copy_from(found),
        reverses=reverses,
    )
    audience = bot.directory.audience(channel)
    return proposals.propose(bot.ledger, Actor(actor, "bot", audience), draft)


def already_there(proposed: Proposed) -> str:
    return f"That is already {proposed.decision.status}, as {proposed.decision.ref}."


def _detect(
    bot: BotContext, message: MessagePayload, earlier: list[Json], edited: bool = False
) -> bool:
    thread: list[Mapping[str, Any]] = [*earlier, message]
    said = [detection.Message(m["user"], bot.plain(m["text"])) for m in thread]
    threshold = bot.settings.sensitivity.threshold(message["channel"])
    standing = _standing_statement(bot, message)
    found = prompts.detect(bot.ledger.hosted, said[-1], said[:-1], threshold, standing)
    found = _join_leading_note(said[-1].text, found)
    for position, each in enumerate(found[:MOST_CARDS]):
        propose_from(
            bot,
            _DETECTOR,
            message,
            each,
            _quote(said[-1].text, each),
            "detector",
            origin=str(position),
            confidence=each.score,
            reverses=each.reverses,
        )
    if len(found) > MOST_CARDS:
        _reply_with_notice(bot, message, _TOO_MANY)
    # A ✅ from before an edit was given to other words.
    if found and not edited:
        reactions.requeue_early(bot, message["channel"], message["ts"])
    return bool(found)


def _quote(text: str, found: detection.Detection) -> str:
    """Return its quote, with the next sentence if that names a decision: "This replaces D-9"."""
    if not (found.remarks and references.stances(found.remarks[0])):
        return found.quote
    return _adjoining(text, found.quote, found.remarks[0]) or found.quote


def _join_leading_note(text: str, found: list[detection.Detection]) -> list[detection.Detection]:
    """Make one decision of "This replaces D-9. Use NATS for jobs."."""
    if len(found) < 2 or not references.is_replacement_note(found[0].statement):
        return found
    quote = _adjoining(text, found[0].quote, found[1].quote)
    return [replace(found[1], quote=quote), *found[2:]] if quote else found


def _adjoining(text: str, first: str, second: str) -> str | None:
    both = re.search(rf"{re.escape(first)}\s+{re.escape(second)}", text)
    return both[0] if both else None


def _standing_statement(bot: BotContext, message: MessagePayload) -> str | None:
    """Return the latest decision of a reply's thread that binds or waits."""
    channel, thread = message["channel"], thread_of(message)
    if thread is None:
        return None
    with bot.ledger.reading() as db:
        carded = [card.decision for card in cards.in_thread(db, channel, thread)]
        found = queries.several(db, EVERYTHING, carded)
        # The first message's card may not be posted yet.
        found += queries.from_message(db, EVERYTHING, channel, thread)
    standing = {
        each.id: each.statement
        for each in found
        if (each.binds or each.is_open) and each.message_ts != message["ts"]
    }
    return standing[max(standing)] if standing else None


_TOO_MANY = (
    f"I made cards for the first {MOST_CARDS} decisions in that message. "
    "Post the rest in another one."
)


def _decide(bot: BotContext, message: MessagePayload, text: str) -> None:
    try:
        user = message["user"]
        proposed = propose_from(bot, user, message, text, text, "command", origin="0")
    except InputError as error:
        _reply_ephemeral(bot, message, refusal(error))
        return
    if proposed.decision.message_ts != message["ts"]:
        _reply_with_notice(bot, message, already_there(proposed))


def _decide_as_agreed(bot: BotContext, message: MessagePayload, earlier: list[Json]) -> None:
    """Propose what the talk before "decide that" agreed, quoting the message that says it."""
    said = [detection.Message(each["user"], bot.plain(each["text"])) for each in earlier]
    found = detection.agreed_in(said)
    if found is None:
        _reply_with_notice(bot, message, _NOTHING_AGREED)
        return
    quoted = [m for m, each in zip(earlier, said, strict=True) if found.quote in each.text]
    source = {**message, **(quoted[-1] if quoted else {})}
    user, origin = message["user"], f"decide:{message['ts']}"
    proposed = propose_from(bot, user, source, found, found.quote, "command", origin=origin)
    if not proposed.new:
        _reply_with_notice(bot, message, already_there(proposed))


_NOTHING_AGREED = (
    "I could not tell what was agreed here. Mention me again, with “decide” and the decision "
    "in your own words."
)


def _offer(bot: BotContext, message: MessagePayload) -> bool:
    channel, thread = message["channel"], thread_of(message)
    if thread is None:
        return False
    user, key = message["user"], f"{channel}:{message['ts']}"
    why = "A reply does not count as approval."
    with bot.ledger.reading() as db:
        carded = [card.decision for card in cards.in_thread(db, channel, thread)]
    if carded:
        offer_button(bot, key, bot.directory.actor(user, channel), carded, (channel, thread), why)
    return actions.offer_in_thread(bot, key, user, channel, thread, why) or bool(carded)


def _reply_with_notice(bot: BotContext, message: MessagePayload, text: str) -> None:
    _reply_ephemeral(bot, message, notice(text))


def _reply_ephemeral(bot: BotContext, message: MessagePayload, reply: Message) -> None:
    channel = message["channel"]
    key = f"notice:{channel}:{message['ts']}"
    sending.queue_ephemeral(bot, key, message["user"], channel, thread_of(message), reply)
