"""The buttons on a decision, wherever they were pressed, and drawing App Home."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import TypedDict

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json, SlackRefusedError
from slipmark.bot.handlers.browse import owner_names
from slipmark.bot.handlers.pulls import actions
from slipmark.bot.handlers.pulls.home import sections
from slipmark.bot.outbound import sending
from slipmark.bot.views import answers, buttons, chart, pulls, requests, reversals
from slipmark.bot.views.answers import refusal
from slipmark.bot.views.blocks import Message, notice
from slipmark.bot.views.blocks import actions as button_row
from slipmark.bot.views.home import HomePosition, home
from slipmark.errors import InputError, RefusedError
from slipmark.ledger.access import Actor
from slipmark.ledger.admin import posts
from slipmark.ledger.decisions import approvals, queries, resolutions
from slipmark.ledger.decisions.reversals import Choice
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
        outcome, refused = _act(bot, actor, click, job.queued_at), False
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
    zone, names = bot.directory.person(actor.id).zone, owner_names(bot, place.owner)
    view = home(bot.ledger, actor, place, note, sections(bot, actor), zone=zone, owner_names=names)
    try:
        bot.slack.call("views.publish", user_id=actor.id, view=view)
    except SlackRefusedError as error:
        # Slack's chart block came to messages first, and a refusal of it must not cost the tab.
        plain = chart.as_text(view)
        if plain == view or error.code not in ("invalid_arguments", "invalid_blocks"):
            raise
        bot.slack.call("views.publish", user_id=actor.id, view=plain)
    posts.note(bot.ledger, posts.Post(actor.id, None), sending.subjects_of(bot, view))


def with_undo(bot: BotContext, actor: Actor, decision: int, text: str) -> Message:
    """Return a private reply with the button that undoes what this person just did."""
    message = notice(text)
    with bot.ledger.reading() as db:
        found = queries.get(db, actor.viewer, decision)
        if undo := reversals.undo_buttons(db, bot.ledger, found, actor.id)[:1]:
            message.blocks.append(button_row(*undo))
    return message


def answer_question(bot: BotContext, actor: Actor, decision: int, choice: Choice) -> str:
    """Say what a binding decision replaced, and return the outcome in words."""
    outcome = resolutions.answer(bot.ledger, actor, decision, choice)
    ref = outcome.decision.ref
    if outcome.missing:
        return f"Noted. Nothing changes until {outcome.missing} more of the approvers say the same."
    if choice.replaces:
        return f"{_refs(choice.replaces)} no longer binds: {ref} replaced it."
    return f"{ref} binds beside {_refs(choice.keeps)}."


def _act(bot: BotContext, actor: Actor, click: ClickPayload, pressed_at: float) -> Message:
    ledger, action = bot.ledger, click["action"]
    if action in (pulls.REVOKE, requests.APPROVE, requests.DENY):
        return notice(actions.click(bot, actor, action, click["value"]))
    decision, revision = buttons.parse_button_value(click["value"])
    ref = queries.ref(decision)
    match action:
        case buttons.UNDO:
            at = ledger.clock() - timedelta(seconds=time.time() - pressed_at)
            approvals.withdraw(ledger, actor, decision, at=at)
            return notice(f"You took back your approval of {ref}.")
        case buttons.UNDO_ANSWER:
            resolutions.undo(ledger, actor, decision, seq=revision)
            return notice(f"You took back your answer about {ref}.")
        case buttons.REOPEN:
            approvals.reopen(ledger, actor, decision)
            return notice(f"{ref} is waiting for approval again.")
        case buttons.DISMISS:
            approvals.reject(ledger, actor, decision, revision)
            done = f"{ref} is dismissed."
        case _:
            choice = buttons.parse_choice(click["value"]) if action != buttons.APPROVE else None
            done = _approve(bot, actor, decision, revision, choice)
    # App Home has its own list of what can be undone.
    return notice(done) if click["home"] else with_undo(bot, actor, decision, done)


def _approve(
    bot: BotContext, actor: Actor, decision: int, revision: int, choice: Choice | None
) -> str:
    with bot.ledger.reading() as db:
        found = queries.get(db, actor.viewer, decision)
    if choice and found.binds and found.revision == revision:
        return answer_question(bot, actor, decision, choice)
    outcome = approvals.approve(bot.ledger, actor, decision, revision, choice=choice)
    if outcome.missing:
        return f"You approved {found.ref}; it needs {outcome.missing} more."
    replaces = outcome.decision.replaces
    replaced = f" It replaced {_refs(replaces)}." if replaces else ""
    return f"{found.ref} is ratified, and now binds.{replaced}"


def _refs(ids: Sequence[int]) -> str:
    return ", ".join(map(queries.ref, ids))
