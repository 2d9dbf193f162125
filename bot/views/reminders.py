"""The message that asks whether a decision still applies, and the forms behind its buttons."""

from datetime import datetime

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views import modals, parts
from slipmark.bot.views.answers import entry
from slipmark.bot.views.blocks import Message, actions, button, context, words
from slipmark.bot.views.blocks import markup as section
from slipmark.ledger import limits
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.reminders import Reminder
from slipmark.ledger.log.entries import timestamp

KEEP, CHANGE, RETIRE = "keep_decision", "change_decision", "retire_decision"


def question(decision: Decision, reminder: Reminder, until: datetime, lead: str = "") -> Message:
    """`until` is the date that Keep sets. `lead` is markup that says why it is asked here."""
    if reminder.date == "review_at":
        summary = heading = f"{decision.ref} is due for review. Does it still apply?"
        keeping = f"It stays binding until then. Keep asks again on {markup.date(until)}."
    else:
        summary = f"{decision.ref} expires soon. Should it?"
        heading = f"{decision.ref} expires on {parts.moment(reminder.at)}. Should it?"
        keeping = f"If nobody answers, it expires. Keep extends it to {parts.moment(until)}."
    value = " ".join([str(decision.id), reminder.date, timestamp(reminder.at), timestamp(until)])
    buttons = actions(
        button("Keep", KEEP, value, "primary"),
        button("Change", CHANGE, value),
        button("Retire", RETIRE, value, "danger"),
    )
    blocks = [section(f"*{heading}*"), *entry(decision, 1_000)]
    blocks += [*parts.reason(decision), *parts.ruled_out(decision), context(lead, keeping), buttons]
    return Message(summary, blocks)


def parse_value(value: str) -> tuple[Reminder, datetime]:
    """Return what a button's message asked about, and the date that it offered."""
    decision, date, at, until = value.split()
    reminder = Reminder(
        queries.parse_ref(decision),
        "review_at" if date == "review_at" else "expires_at",
        datetime.fromisoformat(at),
    )
    return reminder, datetime.fromisoformat(until)


def change_form(decision: Decision, inputs: list[Json], value: str) -> Json:
    note = context(f"This proposes a replacement. {decision.ref} binds until that is ratified.")
    blocks = [modals.statement_input(decision.statement), *inputs, note]
    return modals.form(CHANGE, f"Change {decision.ref}", "Propose", blocks, value)


def retire_form(decision: Decision, value: str) -> Json:
    reason = modals.text_input(
        modals.REASON, "Why does it no longer apply?", None, limit=limits.REASON, optional=False
    )
    blocks = [words(decision.statement), reason]
    return modals.form(RETIRE, f"Retire {decision.ref}", "Retire", blocks, value)
