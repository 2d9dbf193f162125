"""Privately offers someone the button, when their words or reaction could not count."""

from collections.abc import Sequence

from slipmark.bot.client.context import BotContext
from slipmark.bot.outbound import sending
from slipmark.bot.views.blocks import Message, words
from slipmark.bot.views.card import card
from slipmark.ledger.access import Actor
from slipmark.ledger.decisions import approvals, queries

MOST_OFFERS = 10  # as many as one message can have cards


def offer_button(
    bot: BotContext,
    key: str,
    actor: Actor,
    proposals: Sequence[int],
    place: tuple[str, str | None],
    why: str,
) -> None:
    """`place` is the channel and thread where they are looking."""
    ledger = bot.ledger
    if actor.kind != "member":
        return
    with ledger.reading() as db:
        offers = {
            each.id: card(db, ledger, actor.viewer, each.id, brief=True)
            for each in queries.several(db, actor.viewer, proposals)
            if each.is_open
            and actor.id not in each.approved_by
            and approvals.quorum_for(db, ledger.rules, each.id).admits(actor.id)
        }
    for decision, offer in list(offers.items())[:MOST_OFFERS]:
        lead = f"{why} Press Approve to ratify {queries.ref(decision)} as it reads below."
        message = Message(lead, [words(lead), *offer.blocks])
        sending.queue_ephemeral(bot, f"offer:{key}:{decision}", actor.id, *place, message)
