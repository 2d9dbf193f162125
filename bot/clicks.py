"""Approve, Dismiss and Undo, wherever they were pressed, and drawing App Home."""

from collections.abc import Sequence

from bot import sending
from bot.pulls import acts
from bot.pulls.home import sections
from bot.slack import Json
from bot.views import card, pulls
from bot.views.answers import refusal
from bot.views.blocks import Message, notice
from bot.views.home import Place, home
from bot.workspace import Workspace
from engines.errors import InputError, RefusedError
from ledger import approvals, posts
from ledger.access import Actor
from ledger.log.queues import Job

CLICK, HOME = "click", "home"


def from_body(body: Json) -> Json:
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


def handle_click(workspace: Workspace, job: Job) -> None:
    click = job.payload
    actor = workspace.directory.actor(click["user"])
    try:
        outcome, refused = notice(_act(workspace, actor, click)), False
    except (InputError, RefusedError) as error:
        outcome, refused = refusal(error), True
    # On a card, success shows in the card itself.
    if refused or click["home"] or click["response_url"]:
        tell(workspace, job.key, actor, click, outcome)


def handle_home(workspace: Workspace, job: Job) -> None:
    actor = workspace.directory.actor(job.payload["user"])
    publish_home(workspace, actor, Place.loads(job.payload["place"]))


def tell(workspace: Workspace, key: str, actor: Actor, click: Json, message: Message) -> None:
    """Answer where the button was."""
    if click["home"]:
        publish_home(workspace, actor, Place.loads(click["home"]), message.blocks)
    elif click["response_url"]:
        sending.respond(workspace, key, actor.id, click["response_url"], message, replace=True)
    elif click["channel"] and actor.kind != "bot":
        sending.whisper(workspace, key, actor.id, click["channel"], click["thread_ts"], message)


def publish_home(
    workspace: Workspace, actor: Actor, place: Place, note: Sequence[Json] = ()
) -> None:
    view = home(workspace.ledger, actor, place, note, sections(workspace, actor))
    workspace.slack.call("views.publish", user_id=actor.id, view=view)
    posts.note(workspace.ledger, posts.Post(actor.id, None), sending.subjects_of(workspace, view))


def _act(workspace: Workspace, actor: Actor, click: Json) -> str:
    ledger = workspace.ledger
    if click["action"] in (pulls.REVOKE, pulls.APPROVE, pulls.DENY):
        return acts.click(workspace, actor, click["action"], click["value"])
    decision, revision = card.parse_button_value(click["value"])
    if click["action"] == card.DISMISS:
        return f"You dismissed {approvals.reject(ledger, actor, decision, revision).ref}."
    if click["action"] == card.UNDO:
        return f"You took back your approval of {approvals.withdraw(ledger, actor, decision).ref}."
    outcome = approvals.approve(ledger, actor, decision, revision)
    if outcome.missing:
        return f"You approved {outcome.decision.ref}; it needs {outcome.missing} more."
    return f"{outcome.decision.ref} is ratified, and now binds."
