"""The action ids of a decision's buttons, and what their values carry."""

from slipmark.bot.client.slack import Json
from slipmark.bot.views.blocks import button
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.reversals import Choice

APPROVE, CONTEST, EDIT, DISMISS, UNDO = "approve", "contest", "edit", "dismiss", "undo"
REOPEN, UNDO_ANSWER = "undo_dismissal", "undo_answer"
# Followed by a suffix, since the ids in one block must differ.
CHOOSE = "choose:"


def button_value(decision: Decision) -> str:
    return f"{decision.id}:{decision.revision}"


def parse_button_value(value: str) -> tuple[int, int]:
    """Return the decision and its revision, or for UNDO_ANSWER the decision and the entry."""
    decision, revision = [*value.split(":"), ""][:2]
    return queries.parse_ref(decision), queries.parse_ref(revision)


def choice_button(text: str, decision: Decision, choice: Choice, style: str | None = None) -> Json:
    """Return a button that names what it answers for, so that it never covers an unseen one."""
    replaces, keeps = (",".join(map(str, ids)) for ids in (choice.replaces, choice.keeps))
    value = f"{button_value(decision)}:{replaces}:{keeps}"
    return button(text, CHOOSE + (replaces or "keep"), value, style)


def parse_choice(value: str) -> Choice:
    listed = value.split(":")[2:4]
    return Choice(*([queries.parse_ref(n) for n in ids.split(",") if n] for ids in listed))
