"""Keeps each decision's card in Slack showing the ledger's present state."""

import time
from dataclasses import dataclass, replace

from slipmark.bot.client.budget import Priority
from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json, SlackRefusedError
from slipmark.bot.handlers import private_notices, reactions
from slipmark.bot.outbound import sending
from slipmark.bot.views.blocks import notice
from slipmark.bot.views.card import card as draw
from slipmark.ledger.access import EVERYTHING, Viewer
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.log.queues import Job
from slipmark.ledger.slack import cards
from slipmark.ledger.slack.cards import Card, CardPayload
from slipmark.util.locks import KeyedLocks


@dataclass(frozen=True)
class _Drawing:
    decision: Decision
    full: Json
    brief: Json


def show(bot: BotContext, drawing: KeyedLocks, job: Job[CardPayload]) -> None:
    """Post the card, or redraw it. The job only names the decision, so it is never stale."""
    with drawing.holding(job.payload["decision"]):
        _show(bot, job)


def _show(bot: BotContext, job: Job[CardPayload]) -> None:
    with bot.ledger.reading() as db:
        decision = queries.get(db, EVERYTHING, job.payload["decision"])
        card = cards.of(db, decision.id)
    # Nobody is waiting for the redraw that takes Undo away.
    if card and _redraw(bot, card, "background" if job.key.startswith(cards.LATER) else "person"):
        if decision.binds:
            private_notices.queue(bot, decision)
        return
    # A deleted card comes back only while there is something to ratify.
    if card and not decision.is_open:
        return
    channel = card.channel if card else decision.channel or bot.channel_for(None)
    if not channel:
        return
    try:
        _post(bot, job, decision, channel, f"card:{decision.id}:{card.ts if card else ''}")
    except SlackRefusedError as error:
        if sending.is_closed_to_posts(error) and decision.is_open:
            _tell_author(bot, decision, channel, error.code)
        raise


def _tell_author(bot: BotContext, decision: Decision, channel: str, code: str) -> None:
    author = decision.author
    if author and decision.channel:
        text = (
            f"I could not post the card for {decision.ref}, because Slack does not let me post "
            f"there ({code}). It is not binding yet. It can be ratified in my Home tab."
        )
        sending.queue_ephemeral(bot, f"no-card:{decision.id}", author, channel, None, notice(text))


def _post(
    bot: BotContext, job: Job[CardPayload], decision: Decision, channel: str, key: str
) -> None:
    thread = decision.thread_ts or decision.message_ts
    earlier = sending.find_earlier(bot, job, key, channel, thread)
    if decision.message_state == "deleted" and thread == decision.message_ts:
        thread = None
    posted = earlier or _post_new(bot, decision, channel, thread, key)
    ts, thread = posted["ts"], posted.get("thread_ts")
    revision = int(posted["metadata"]["event_payload"]["revision"])
    card = Card(decision.id, channel, ts, thread, revision, shown_ts=ts)
    _record(bot, card)
    reactions.requeue_early(bot, channel, ts)
    private_notices.queue(bot, decision)
    if earlier:
        _redraw(bot, card)


def _post_new(
    bot: BotContext, decision: Decision, channel: str, thread: str | None, key: str
) -> Json:
    drawing = _draw(bot, decision.id, channel, thread_ts=thread)
    revision = drawing.decision.revision
    return sending.or_shorter(
        lambda message: sending.post(bot, key, message, revision=revision),
        drawing.full,
        drawing.brief,
    )


def _redraw(bot: BotContext, card: Card, priority: Priority = "person") -> bool:
    """False if the card is gone."""
    drawing = _draw(bot, card.decision, card.channel, ts=card.ts)
    reply = sending.update(bot, drawing.full, drawing.brief, priority)
    if reply is None:
        return False
    if drawing.decision.revision != card.revision:
        edited = ((reply.get("message") or {}).get("edited") or {}).get("ts")
        shown_ts = edited or f"{time.time():.6f}"
        _record(bot, replace(card, revision=drawing.decision.revision, shown_ts=shown_ts))
    return True


def _draw(bot: BotContext, decision: int, channel: str, **place: str | None) -> _Drawing:
    ledger = bot.ledger

    def drawn_for(audience: Viewer) -> _Drawing:
        with ledger.reading() as db:
            full, brief = (
                {
                    "channel": channel,
                    **place,
                    **draw(db, ledger, audience, decision, brief=b).payload(),
                }
                for b in (False, True)
            )
            return _Drawing(queries.get(db, EVERYTHING, decision), full, brief)

    return bot.directory.draw_for(channel, drawn_for)


def _record(bot: BotContext, card: Card) -> None:
    permalink = bot.identity.permalink(card.channel, card.ts, card.thread_ts)
    cards.record_shown(bot.ledger, card, permalink)
