"""Asking a decision's owner to keep, change or retire it, and acting on the answer."""

from collections.abc import Callable
from datetime import datetime

from slipmark.bot.client import markup
from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers import clicks
from slipmark.bot.handlers.clicks import ClickPayload
from slipmark.bot.outbound import sending
from slipmark.bot.views import modals, part_inputs
from slipmark.bot.views import reminders as views
from slipmark.bot.views.answers import refusal
from slipmark.bot.views.blocks import notice
from slipmark.errors import InputError, RefusedError
from slipmark.ledger.access import EVERYTHING, Actor, require_member
from slipmark.ledger.decisions import approvals, parts, proposals, queries, reminders
from slipmark.ledger.decisions.approvals import ApprovalResult, NotAnApproverError
from slipmark.ledger.decisions.imports import MEMBER_ID
from slipmark.ledger.decisions.proposals import Draft
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.reminders import Reminder, ReminderPayload
from slipmark.ledger.log.queues import INBOX, Job, Topic

CHECK_SECONDS = 2

KEEP = Topic[ClickPayload](INBOX, "keep")


def send(bot: BotContext, job: Job[ReminderPayload]) -> None:
    """Ask the owner; or else the author or a ratifier, whoever is a member and can see it."""
    asked = job.payload
    reminder = Reminder(asked["decision"], asked["date"], datetime.fromisoformat(asked["at"]))
    with bot.ledger.reading() as db:
        decision = queries.get(db, EVERYTHING, reminder.decision)
    if not reminder.is_open(decision) or decision.statement == queries.ERASED:
        return
    people = filter(None, [decision.owner, decision.author, *decision.ratified_by])
    for actor in map(bot.directory.actor, filter(MEMBER_ID.fullmatch, people)):
        with bot.ledger.reading() as db:
            visible = queries.several(db, actor.viewer, [decision.id])
        if visible and actor.kind == "member":
            until = reminder.next_date(decision, bot.ledger.clock())
            sending.say(
                bot, f"ask:{job.key}", actor.id, None, views.question(visible[0], reminder, until)
            )
            return


def handle_keep(bot: BotContext, job: Job[ClickPayload]) -> None:
    click = job.payload
    actor = bot.directory.actor(click["user"], click["channel"])
    try:
        reply = notice(_keep(bot, actor, click["value"]))
    except (InputError, RefusedError) as error:
        reply = refusal(error)
    clicks.answer_click(bot, job.key, actor, click, reply)


def _keep(bot: BotContext, actor: Actor, value: str) -> str:
    reminder, until = views.parse_value(value)
    outcome = _or_ask_approvers(
        bot, actor, value, "keep", lambda: reminders.keep(bot.ledger, actor, reminder, until)
    )
    again = "is next reviewed on" if reminder.date == "review_at" else "now expires on"
    return _in_words(outcome, f"is kept, and {again} {until:%Y-%m-%d} (UTC)")


def form(bot: BotContext, actor: Actor, action: str, value: str) -> Json:
    """Return the form for Change or Retire."""
    require_member(actor, "change a decision")
    decision = _binding(bot, actor, value)
    if action == views.RETIRE:
        return views.retire_form(decision, value)
    zone = bot.directory.people.get(actor.id).zone
    # A review date that has come would make the replacement due at once.
    due = decision.review_at and decision.review_at <= bot.ledger.clock()
    shown = decision.model_copy(update={"review_at": None}) if due else decision
    return views.change_form(decision, part_inputs.inputs(shown, [], zone), value)


def submit(bot: BotContext, actor: Actor, view: Json) -> None:
    """Store a submission of either form, and tell its sender what came of it."""
    require_member(actor, "change a decision")
    value = view["private_metadata"]
    decision = _binding(bot, actor, value)
    if view["callback_id"] == views.RETIRE:
        why = modals.entered(view, modals.REASON)
        outcome = _or_ask_approvers(
            bot,
            actor,
            value,
            "retire",
            lambda: approvals.retire(bot.ledger, actor, decision.id, why),
        )
        done = _in_words(outcome, "is retired, and no longer binds")
    else:
        done = _propose_change(bot, actor, decision, view)
    sending.say(bot, f"form:{view['id']}", actor.id, None, notice(done))


def _propose_change(bot: BotContext, actor: Actor, decision: Decision, view: Json) -> str:
    with bot.ledger.reading() as db:
        before = proposals.current_wording(db, decision.id)
    zone = bot.directory.people.get(actor.id).zone
    wording = part_inputs.read(view, before, zone, bot.ledger.clock())
    channel = decision.channel
    draft = Draft(
        modals.entered(view, modals.STATEMENT),
        "command",
        origin=f"form:{view['id']}",
        channel=channel,
        paths=decision.paths,
        repo=decision.repo,
        replaces=decision.id,
        **parts.copy_from(wording),
    )
    if channel and not bot.directory.channel(channel).joined:
        raise RefusedError(
            f"Invite me to the channel of {decision.ref}, so that I can post a card."
        )
    audience = bot.directory.audience(channel) if channel else bot.directory.public()
    made = proposals.propose(bot.ledger, actor, draft, audience=audience).decision
    return f"Proposed {made.ref}. It replaces {decision.ref} once its card is ratified."


def _binding(bot: BotContext, actor: Actor, value: str) -> Decision:
    reminder, _ = views.parse_value(value)
    with bot.ledger.reading() as db:
        decision = queries.with_details(db, queries.get(db, actor.viewer, reminder.decision))
    if not decision.binds:
        raise RefusedError(f"{decision.ref} is already {decision.status}.")
    return decision


def _or_ask_approvers(
    bot: BotContext, actor: Actor, value: str, verb: str, act: Callable[[], ApprovalResult]
) -> ApprovalResult:
    """Run `act`. If it takes other approvers, put the same question in the decision's channel."""
    try:
        outcome = act()
    except NotAnApproverError:
        _ask_in_channel(bot, actor, value, verb)
        raise
    if outcome.missing:
        _ask_in_channel(bot, actor, value, verb)
    return outcome


def _ask_in_channel(bot: BotContext, actor: Actor, value: str, verb: str) -> None:
    reminder, until = views.parse_value(value)
    with bot.ledger.reading() as db:
        decision = queries.get(db, EVERYTHING, reminder.decision)
    channel = decision.channel or bot.channel_for(None)
    if not channel or not bot.directory.channel(channel).joined:
        return
    audience = bot.directory.audience(channel)
    with bot.ledger.reading() as db:
        visible = queries.several(db, audience, [decision.id])
    lead = f"{markup.person(actor.id)} would {verb} it, which needs this channel's approvers."
    for each in visible:
        message = views.question(each, reminder, until, lead)
        sending.say(bot, f"{verb}:{reminder.key}", channel, None, message)


def _in_words(outcome: ApprovalResult, done: str) -> str:
    ref = outcome.decision.ref
    if outcome.missing:
        return f"Noted. {ref} stays as it is until {outcome.missing} more of its approvers agree."
    return f"{ref} {done}."
