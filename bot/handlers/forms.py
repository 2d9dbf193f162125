"""Opening and submitting modals. Both run before the acknowledgement, which has 3 seconds."""

import json
from dataclasses import replace

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.message_text import forwarded_text, message_text
from slipmark.bot.client.recent_messages import is_from_a_person, thread_of
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers import clicks
from slipmark.bot.handlers.commands import require_joined
from slipmark.bot.handlers.messages import already_there, propose_from
from slipmark.bot.handlers.pulls import actions
from slipmark.bot.outbound import sending
from slipmark.bot.views import card, modals, pulls
from slipmark.bot.views.answers import refusal
from slipmark.bot.views.blocks import notice
from slipmark.engines.language import detection
from slipmark.errors import InputError, RefusedError, SlipmarkError, UnavailableError
from slipmark.ledger import limits
from slipmark.ledger.access import Actor, require_member
from slipmark.ledger.decisions import approvals, proposals, queries

_TRY_AGAIN = "Slipmark could not reach Slack or its ledger, and changed nothing. Try again."


def open_for_card(bot: BotContext, body: Json) -> None:
    """Edit, Contest or Override was pressed."""
    click = clicks.from_body(body)
    try:
        actor = bot.directory.actor(click["user"])
    except UnavailableError:
        _open(bot, body, modals.explanation(notice(_TRY_AGAIN).blocks))
        return
    try:
        _open(bot, body, _form(bot, actor, click["action"], click["value"]))
    except (InputError, RefusedError) as error:
        clicks.answer_click(bot, f"form:{body['trigger_id']}", actor, click, refusal(error))


def _form(bot: BotContext, actor: Actor, action: str, value: str) -> Json:
    if action == pulls.OVERRIDE:
        return actions.override_form(bot, actor, value)
    require_member(actor, f"{action} a proposal")
    decision, _ = card.parse_button_value(value)
    with bot.ledger.reading() as db:
        # The form shows the current wording, whichever revision the button was drawn for.
        found = proposals.open_proposal(db, actor, decision, None)
    if action == card.CONTEST:
        return modals.contest(found)
    choices = proposals.replaceable_by(bot.ledger, actor.viewer, found, modals.MOST_OPTIONS)
    return modals.edit(found, choices)


def open_for_message(bot: BotContext, body: Json) -> None:
    """The "Record as decision" shortcut was chosen."""
    channel, message = body["channel"]["id"], body["message"]
    try:
        require_joined(bot, channel)
    except SlipmarkError as error:
        _open(bot, body, modals.explanation(notice(_explained(error)).blocks))
        return
    author = message["user"] if is_from_a_person(message) else None
    statement, quote = _suggested(bot, message)
    source = {
        "channel": channel,
        "ts": message["ts"],
        "thread_ts": thread_of(message),
        "user": author,
        "quote": quote,
    }
    _open(bot, body, modals.record(statement.strip(), source))


def _suggested(bot: BotContext, message: Json) -> tuple[str, str]:
    """Return a statement and a quote for the form, from a message or from what it forwards."""
    own, forwarded = bot.plain(message_text(message)), bot.plain(forwarded_text(message))
    for text in (own, forwarded):
        found = detection.detect(detection.Message("", text))
        if len(found) == 1:
            return found[0].statement, found[0].quote
    return forwarded or own, forwarded or own


def submit(bot: BotContext, body: Json) -> Json:
    """Store the submission. Returns errors to show in the form, by field, or none."""
    view = body["view"]
    field = (
        modals.STATEMENT if view["callback_id"] in (modals.EDIT, modals.RECORD) else modals.REASON
    )
    try:
        actor = bot.directory.actor(body["user"]["id"])
        if view["callback_id"] == modals.RECORD:
            _record(bot, actor, view)
        elif view["callback_id"] == pulls.OVERRIDE_FORM:
            actions.submit_override(bot, actor, view)
        elif view["callback_id"] == modals.CONTEST:
            decision, revision = card.parse_button_value(view["private_metadata"])
            reason = modals.entered(view, modals.REASON)
            approvals.contest(bot.ledger, actor, decision, revision, reason)
        else:
            return _edit(bot, actor, view)
    except SlipmarkError as error:
        return {field: _explained(error)}
    return {}


def _edit(bot: BotContext, actor: Actor, view: Json) -> Json:
    field = modals.PATHS
    try:
        paths = limits.paths(modals.entered(view, field).replace(",", "\n").splitlines())
        field = modals.REPO
        repo = limits.repo(modals.entered(view, field).strip())
    except InputError as error:
        return {field: str(error)}
    replaces = [queries.parse_ref(each) for each in modals.chosen(view, modals.REPLACES)]
    decision, revision = card.parse_button_value(view["private_metadata"])
    with bot.ledger.reading() as db:
        before = proposals.current_wording(db, decision)
    statement = modals.entered(view, modals.STATEMENT)
    wording = replace(before, statement=statement, paths=paths, repo=repo, replaces=replaces)
    proposals.revise(bot.ledger, actor, decision, revision, wording)
    return {}


def _record(bot: BotContext, actor: Actor, view: Json) -> None:
    source, statement = json.loads(view["private_metadata"]), modals.entered(view, modals.STATEMENT)
    proposed = propose_from(bot, actor.id, source, statement, source["quote"], "shortcut")
    if not proposed.new:
        place = (source["channel"], source["thread_ts"])
        message = notice(already_there(proposed))
        sending.queue_ephemeral(bot, f"form:{view['id']}", actor.id, *place, message)


def _open(bot: BotContext, body: Json, view: Json) -> None:
    bot.slack.call("views.open", trigger_id=body["trigger_id"], view=view)


def _explained(error: SlipmarkError) -> str:
    # Anything but a refusal is written for the operator, and may name their files.
    return str(error) if isinstance(error, InputError | RefusedError) else _TRY_AGAIN
