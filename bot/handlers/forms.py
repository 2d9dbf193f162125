"""Opening and submitting modals. A submission must be handled within Slack's 3 seconds."""

import json
from dataclasses import replace

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.message_text import forwarded_text, message_text
from slipmark.bot.client.recent_messages import is_from_a_person, thread_of
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers import clicks, reminders
from slipmark.bot.handlers.commands import require_joined
from slipmark.bot.handlers.messages import already_there, propose_from
from slipmark.bot.handlers.pulls import actions
from slipmark.bot.outbound import sending
from slipmark.bot.outbound.modals import TRY_AGAIN, open_modal
from slipmark.bot.views import buttons, modals, part_inputs, pulls
from slipmark.bot.views.blocks import Message, notice
from slipmark.bot.views.reminders import CHANGE, RETIRE
from slipmark.engines.language import detection
from slipmark.errors import InputError, RefusedError, SlipmarkError
from slipmark.ledger import limits
from slipmark.ledger.access import Actor, require_member
from slipmark.ledger.decisions import approvals, proposals, queries

# In a form's metadata, this is followed by the place in App Home where it was opened.
_FROM_HOME = "\nhome:"


def open_for_card(bot: BotContext, body: Json) -> None:
    """Open the form for Edit, Contest or Override."""
    click = clicks.from_body(body)

    def build() -> Json:
        actor = bot.directory.actor(click["user"], click["channel"])
        form = _form(bot, actor, click["action"], click["value"])
        if click["home"] and click["action"] in (buttons.EDIT, buttons.CONTEST):
            form["private_metadata"] += _FROM_HOME + click["home"]
        return form

    def refuse(message: Message) -> None:
        actor = bot.directory.actor(click["user"])
        clicks.answer_click(bot, f"form:{body['trigger_id']}", actor, click, message)

    open_modal(bot, body["trigger_id"], build, refuse)


def _form(bot: BotContext, actor: Actor, action: str, value: str) -> Json:
    if action == pulls.OVERRIDE:
        return actions.override_form(bot, actor, value)
    if action in (CHANGE, RETIRE):
        return reminders.form(bot, actor, action, value)
    require_member(actor, f"{action} a proposal")
    decision, _ = buttons.parse_button_value(value)
    with bot.ledger.reading() as db:
        # The form shows the current wording, whichever revision the button was drawn for.
        found = queries.with_details(db, proposals.open_proposal(db, actor, decision, None))
    if action == buttons.CONTEST:
        return modals.contest(found)
    choices = proposals.replaceable_by(bot.ledger, actor.viewer, found, modals.MOST_OPTIONS)
    zone = bot.directory.people.get(actor.id).zone
    return modals.edit(found, choices, part_inputs.inputs(found, choices, zone))


def open_for_message(bot: BotContext, body: Json) -> None:
    """Open the form of the "Record as decision" shortcut."""

    def build() -> Json:
        try:
            require_joined(bot, body["channel"]["id"])
        except RefusedError as error:
            return modals.explanation(notice(str(error)).blocks)
        return _record_form(bot, body["channel"]["id"], body["message"])

    def refuse(message: Message) -> None:
        key, user = f"form:{body['trigger_id']}", body["user"]["id"]
        sending.respond(bot, key, user, body["response_url"], message)

    open_modal(bot, body["trigger_id"], build, refuse)


def _record_form(bot: BotContext, channel: str, message: Json) -> Json:
    author = message["user"] if is_from_a_person(message) else None
    statement, quote = _suggested(bot, message)
    source = {
        "channel": channel,
        "ts": message["ts"],
        "thread_ts": thread_of(message),
        "user": author,
        "quote": quote,
    }
    return modals.record(statement.strip(), source)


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
    metadata, _, home = body["view"]["private_metadata"].partition(_FROM_HOME)
    errors = _store(bot, body, body["view"] | {"private_metadata": metadata})
    # Slack does not redraw App Home, which would keep the old card and its stale buttons.
    if home:
        user = body["user"]["id"]
        with bot.ledger.database.writing() as db:
            clicks.HOME.put(
                db, f"home:{user}", f"home:{user}", {"user": user, "place": home}, again=True
            )
    return errors


def _store(bot: BotContext, body: Json, view: Json) -> Json:
    field = (
        modals.STATEMENT
        if view["callback_id"] in (modals.EDIT, modals.RECORD, CHANGE)
        else modals.REASON
    )
    try:
        actor = bot.directory.actor(body["user"]["id"])
        if view["callback_id"] == modals.RECORD:
            _record(bot, actor, view)
        elif view["callback_id"] == pulls.OVERRIDE_FORM:
            actions.submit_override(bot, actor, view)
        elif view["callback_id"] in (CHANGE, RETIRE):
            reminders.submit(bot, actor, view)
        elif view["callback_id"] == modals.CONTEST:
            decision, revision = buttons.parse_button_value(view["private_metadata"])
            reason = modals.entered(view, modals.REASON)
            approvals.contest(bot.ledger, actor, decision, revision, reason)
        else:
            return _edit(bot, actor, view)
    except part_inputs.PartError as error:
        return {error.field: str(error)}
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
    decision, revision = buttons.parse_button_value(view["private_metadata"])
    with bot.ledger.reading() as db:
        before = proposals.current_wording(db, decision)
    statement = modals.entered(view, modals.STATEMENT)
    wording = part_inputs.read(
        view, before, bot.directory.people.get(actor.id).zone, bot.ledger.clock()
    )
    wording = replace(wording, statement=statement, paths=paths, repo=repo, replaces=replaces)
    proposals.revise(bot.ledger, actor, decision, revision, wording)
    return {}


def _record(bot: BotContext, actor: Actor, view: Json) -> None:
    source, statement = json.loads(view["private_metadata"]), modals.entered(view, modals.STATEMENT)
    # Unless it was reworded, the rest of the quote may give its reason, owner and dates.
    found = detection.detect(detection.Message("", source["quote"]))
    said = next((each for each in found if each.statement == statement), None) or statement
    proposed = propose_from(bot, actor.id, source, said, source["quote"], "shortcut")
    if not proposed.new:
        place = (source["channel"], source["thread_ts"])
        message = notice(already_there(proposed))
        sending.queue_ephemeral(bot, f"form:{view['id']}", actor.id, *place, message)


def _explained(error: SlipmarkError) -> str:
    # Anything but a refusal is written for the operator, and may name their files.
    return str(error) if isinstance(error, InputError | RefusedError) else TRY_AGAIN
