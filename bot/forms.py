"""Opening and submitting modals. Both run before the acknowledgement, which has 3 seconds."""

import json

from bot import clicks, sending
from bot.commands import require_joined
from bot.messages import already_there, propose_from
from bot.pulls import acts
from bot.slack import Json
from bot.threads import is_from_a_person, thread_of
from bot.views import card, modals, pulls
from bot.views.answers import refusal
from bot.views.blocks import notice
from bot.workspace import Workspace
from engines.errors import InputError, RefusedError, SlipmarkError, UnavailableError
from engines.language import detection
from ledger import approvals, decisions, limits, proposals
from ledger.access import Actor, require_member
from ledger.proposals import Wording

_TRY_AGAIN = "Slipmark could not reach Slack or its ledger, and changed nothing. Try again."


def open_for_card(workspace: Workspace, body: Json) -> None:
    """Edit, Contest or Override was pressed."""
    click = clicks.from_body(body)
    try:
        actor = workspace.directory.actor(click["user"])
    except UnavailableError:
        _open(workspace, body, modals.explanation(notice(_TRY_AGAIN).blocks))
        return
    try:
        _open(workspace, body, _form(workspace, actor, click["action"], click["value"]))
    except (InputError, RefusedError) as error:
        clicks.tell(workspace, f"form:{body['trigger_id']}", actor, click, refusal(error))


def _form(workspace: Workspace, actor: Actor, action: str, value: str) -> Json:
    if action == pulls.OVERRIDE:
        return acts.override_form(workspace, actor, value)
    require_member(actor, f"{action} a proposal")
    decision, _ = card.parse_button_value(value)
    with workspace.ledger.reading() as db:
        # The form shows the current wording, whichever revision the button was drawn for.
        found = proposals.open_proposal(db, actor, decision, None)
    if action == card.CONTEST:
        return modals.contest(found)
    choices = proposals.replaceable_by(workspace.ledger, actor.viewer, found, modals.MOST_OPTIONS)
    return modals.edit(found, choices)


def open_for_message(workspace: Workspace, body: Json) -> None:
    """The "Record as decision" shortcut was chosen."""
    channel, message = body["channel"]["id"], body["message"]
    try:
        require_joined(workspace, channel)
    except SlipmarkError as error:
        _open(workspace, body, modals.explanation(notice(_explained(error)).blocks))
        return
    text = workspace.plain(message.get("text") or "")
    author = message["user"] if is_from_a_person(message) else None
    found = detection.detect(detection.Message(author or "", text))
    statement, quote = (found[0].statement, found[0].quote) if len(found) == 1 else (text, text)
    source = {
        "channel": channel,
        "ts": message["ts"],
        "thread_ts": thread_of(message),
        "user": author,
        "quote": quote,
    }
    _open(workspace, body, modals.record(statement.strip(), source))


def submit(workspace: Workspace, body: Json) -> Json:
    """Store the submission. Returns errors to show in the form, by field, or none."""
    view = body["view"]
    field = (
        modals.STATEMENT if view["callback_id"] in (modals.EDIT, modals.RECORD) else modals.REASON
    )
    try:
        actor = workspace.directory.actor(body["user"]["id"])
        if view["callback_id"] == modals.RECORD:
            _record(workspace, actor, view)
        elif view["callback_id"] == pulls.OVERRIDE_FORM:
            acts.submit_override(workspace, actor, view)
        elif view["callback_id"] == modals.CONTEST:
            decision, revision = card.parse_button_value(view["private_metadata"])
            reason = modals.entered(view, modals.REASON)
            approvals.contest(workspace.ledger, actor, decision, revision, reason)
        else:
            return _edit(workspace, actor, view)
    except SlipmarkError as error:
        return {field: _explained(error)}
    return {}


def _edit(workspace: Workspace, actor: Actor, view: Json) -> Json:
    field = modals.PATHS
    try:
        paths = limits.paths(modals.entered(view, field).replace(",", "\n").splitlines())
        field = modals.REPO
        repo = limits.repo(modals.entered(view, field).strip())
    except InputError as error:
        return {field: str(error)}
    replaces = [decisions.parse_ref(each) for each in modals.chosen(view, modals.REPLACES)]
    wording = Wording(modals.entered(view, modals.STATEMENT), paths, repo, replaces)
    decision, revision = card.parse_button_value(view["private_metadata"])
    proposals.revise(workspace.ledger, actor, decision, revision, wording)
    return {}


def _record(workspace: Workspace, actor: Actor, view: Json) -> None:
    source, statement = json.loads(view["private_metadata"]), modals.entered(view, modals.STATEMENT)
    proposed = propose_from(workspace, actor.id, source, statement, source["quote"], "shortcut")
    if not proposed.new:
        place = (source["channel"], source["thread_ts"])
        message = notice(already_there(proposed))
        sending.whisper(workspace, f"form:{view['id']}", actor.id, *place, message)


def _open(workspace: Workspace, body: Json, view: Json) -> None:
    workspace.slack.call("views.open", trigger_id=body["trigger_id"], view=view)


def _explained(error: SlipmarkError) -> str:
    # Anything but a refusal is written for the operator, and may name their files.
    return str(error) if isinstance(error, InputError | RefusedError) else _TRY_AGAIN
