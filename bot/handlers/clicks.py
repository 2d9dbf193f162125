"""Approve, Dismiss and Undo, wherever they were pressed, and drawing App Home."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import TypedDict

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers.pulls import actions
from slipmark.bot.handlers.pulls.home import sections
from slipmark.bot.outbound import sending
from slipmark.bot.views import answers, card, pulls, requests
from slipmark.bot.views.answers import refusal
from slipmark.bot.views.blocks import Message, notice
from slipmark.bot.views.home import HomePosition, home
from slipmark.errors import InputError, RefusedError
from slipmark.ledger.access import Actor
from slipmark.ledger.admin import posts
from slipmark.ledger.decisions import approvals
from slipmark.ledger.log.queues import INBOX, Job, Topic


class ClickPayload(TypedDict):
    """`home` is the App Home position, if the click was there."""

    user: str
    action: str
    value: str
    home: str | None
    response_url: str | None
    channel: str | None
    thread_ts: str | None


class HomePayload(TypedDict):
    user: str
    place: str | None


CLICK = Topic[ClickPayload](INBOX, "click")
HOME = Topic[HomePayload](INBOX, "home")


def from_body(body: Json) -> ClickPayload:
    """What we keep of a click: no text, only who pressed what and where."""
    action, container = body["actions"][0], body.get("container") or {}
    view, message = body.get("view") or {}, body.get("message") or {}
    return {
        "user": body["user"]["id"],
        "action": action["action_id"],
        "value": action.get("value", ""),
        "home": (view.get("private_metadata") or "{}") if view.get("type") == "home" else None,
        "response_url": body.get("response_url") if container.get("is_ephemeral") else None,
        "channel": (body.get("channel") or {}).get("id") or container.get("channel_id"),
        "thread_ts": message.get("thread_ts") or container.get("thread_ts"),
    }


def handle_click(bot: BotContext, job: Job[ClickPayload]) -> None:
    click = job.payload
    actor = bot.directory.actor(click["user"], click["channel"])
    try:
        outcome, refused = notice(_act(bot, actor, click, job.queued_at)), False
    except (InputError, RefusedError) as error:
        outcome, refused = refusal(error), True
    # On a card, success shows in the card itself.
    if refused or click["home"] or click["response_url"]:
        answer_click(bot, job.key, actor, click, outcome)


def handle_home(bot: BotContext, job: Job[HomePayload]) -> None:
    actor = bot.directory.actor(job.payload["user"])
    publish_home(bot, actor, HomePosition.loads(job.payload["place"]))


def answer_click(
    bot: BotContext, key: str, actor: Actor, click: ClickPayload, message: Message
) -> None:
    """Answer where the button was."""
    if click["home"]:
        publish_home(bot, actor, HomePosition.loads(click["home"]), message.blocks)
    elif click["response_url"]:
        sending.respond(bot, key, actor.id, click["response_url"], message, replace=True)
    elif click["channel"] and actor.kind != "bot":
        sending.queue_ephemeral(bot, key, actor.id, click["channel"], click["thread_ts"], message)


def publish_home(
    bot: BotContext, actor: Actor, place: HomePosition, note: Sequence[Json] = ()
) -> None:
    note = answers.qualified(Message("", list(note)), actor.viewer).blocks
    view = home(bot.ledger, actor, place, note, sections(bot, actor))
    bot.slack.call("views.publish", user_id=actor.id, view=view)
    posts.note(bot.ledger, posts.Post(actor.id, None), sending.subjects_of(bot, view))


def _act(bot: BotContext, actor: Actor, click: ClickPayload, pressed_at: float) -> str:
    ledger = bot.ledger
    if click["action"] in (pulls.REVOKE, requests.APPROVE, requests.DENY):
        return actions.click(bot, actor, click["action"], click["value"])
    decision, revision = card.parse_button_value(click["value"])
    if click["action"] == card.DISMISS:
        return f"You dismissed {approvals.reject(ledger, actor, decision, revision).ref}."
    if click["action"] == card.UNDO:
        at = ledger.clock() - timedelta(seconds=time.time() - pressed_at)
        undone = approvals.withdraw(ledger, actor, decision, at=at)
        return f"You took back your approval of {undone.ref}."
    outcome = approvals.approve(ledger, actor, decision, revision)
    if outcome.missing:
        return f"You approved {outcome.decision.ref}; it needs {outcome.missing} more."
    return f"{outcome.decision.ref} is ratified, and now binds."
