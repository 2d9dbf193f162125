"""Keeps each decision's card in Slack showing the ledger's present state."""

import time
from dataclasses import dataclass, replace

from bot import reactions, sending
from bot.slack import Json
from bot.views.card import card as draw
from bot.workspace import Workspace
from ledger import cards, decisions
from ledger.access import EVERYTHING
from ledger.cards import Card
from ledger.decisions import Decision
from ledger.log.queues import Job


@dataclass(frozen=True)
class _Drawing:
    decision: Decision
    full: Json
    brief: Json


def show(workspace: Workspace, job: Job) -> None:
    """Post the card, or redraw it. The job only names the decision, so it is never stale."""
    with workspace.ledger.reading() as db:
        decision = decisions.get(db, EVERYTHING, job.payload["decision"])
        card = cards.of(db, decision.id)
    if card and _redraw(workspace, card):
        return
    # A deleted card comes back only while there is something to ratify.
    if card and not decision.is_open:
        return
    channel = card.channel if card else decision.channel or workspace.channel_for(None)
    if channel:
        _post(workspace, job, decision, channel, f"card:{decision.id}:{card.ts if card else ''}")


def _post(workspace: Workspace, job: Job, decision: Decision, channel: str, key: str) -> None:
    thread = decision.thread_ts or decision.message_ts
    earlier = sending.find_earlier(workspace, job, key, channel, thread)
    if decision.message_state == "deleted" and thread == decision.message_ts:
        thread = None
    posted = earlier or _post_new(workspace, decision, channel, thread, key)
    ts, thread = posted["ts"], posted.get("thread_ts")
    revision = int(posted["metadata"]["event_payload"]["revision"])
    card = Card(decision.id, channel, ts, thread, revision, shown_ts=ts)
    _record(workspace, card)
    reactions.take_up_early(workspace, channel, ts)
    if earlier:
        _redraw(workspace, card)


def _post_new(
    workspace: Workspace, decision: Decision, channel: str, thread: str | None, key: str
) -> Json:
    drawing = _draw(workspace, decision.id, channel, thread_ts=thread)
    revision = drawing.decision.revision
    return sending.or_shorter(
        lambda message: sending.post(workspace, key, message, revision=revision),
        drawing.full,
        drawing.brief,
    )


def _redraw(workspace: Workspace, card: Card) -> bool:
    """False if the card is gone."""
    drawing = _draw(workspace, card.decision, card.channel, ts=card.ts)
    reply = sending.update(workspace, drawing.full, drawing.brief)
    if reply is None:
        return False
    if drawing.decision.revision != card.revision:
        edited = ((reply.get("message") or {}).get("edited") or {}).get("ts")
        shown_ts = edited or f"{time.time():.6f}"
        _record(workspace, replace(card, revision=drawing.decision.revision, shown_ts=shown_ts))
    return True


def _draw(workspace: Workspace, decision: int, channel: str, **place: str | None) -> _Drawing:
    ledger, audience = workspace.ledger, workspace.directory.audience(channel)
    with ledger.reading() as db:
        full, brief = (
            {"channel": channel, **place, **draw(db, ledger, audience, decision, brief=b).payload()}
            for b in (False, True)
        )
        return _Drawing(decisions.get(db, EVERYTHING, decision), full, brief)


def _record(workspace: Workspace, card: Card) -> None:
    permalink = workspace.identity.permalink(card.channel, card.ts, card.thread_ts)
    cards.record_shown(workspace.ledger, card, permalink)
