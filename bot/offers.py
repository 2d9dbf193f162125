"""Privately offers someone the button, when their words or reaction could not count."""

from collections.abc import Sequence

from bot import sending
from bot.views.blocks import Message, words
from bot.views.card import card
from bot.workspace import Workspace
from ledger import approvals, decisions
from ledger.access import Actor

MOST_OFFERS = 3


def offer_button(
    workspace: Workspace,
    key: str,
    actor: Actor,
    proposals: Sequence[int],
    place: tuple[str, str | None],
    why: str,
) -> None:
    """`place` is the channel and thread where they are looking."""
    ledger = workspace.ledger
    if actor.kind != "member":
        return
    with ledger.reading() as db:
        offers = {
            each.id: card(db, ledger, actor.viewer, each.id, brief=True)
            for each in decisions.several(db, actor.viewer, proposals)
            if each.is_open
            and actor.id not in each.approved_by
            and approvals.quorum_for(db, ledger.rules, each.id).admits(actor.id)
        }
    for decision, offer in list(offers.items())[:MOST_OFFERS]:
        lead = f"{why} Press Approve to ratify {decisions.ref(decision)} as it reads below."
        message = Message(lead, [words(lead), *offer.blocks])
        sending.whisper(workspace, f"offer:{key}:{decision}", actor.id, *place, message)
