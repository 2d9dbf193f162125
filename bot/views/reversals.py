"""The question whether one decision replaces another, and the buttons that undo an answer."""

from collections.abc import Sequence
from sqlite3 import Connection

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views.blocks import actions, aside, button, context, words
from slipmark.bot.views.blocks import markup as section
from slipmark.bot.views.buttons import REOPEN, UNDO, UNDO_ANSWER, button_value, choice_button
from slipmark.ledger.access import Viewer, reaches_audience
from slipmark.ledger.decisions import approvals, queries, replaced_choices, resolutions, reversals
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.reversals import Choice
from slipmark.ledger.store import Ledger

MOST_ASKED = 6

_NOT_GIVEN_ALONE = "Until an approver answers, agents see that it is unclear which one applies."


def asked_of(db: Connection, viewer: Viewer, decision: Decision) -> list[Decision]:
    """Return the decisions that a card asks about, for readers who see what `viewer` sees."""
    ids = [each.id for each in reversals.candidates(db, decision)]
    visible = queries.several(db, viewer, ids)
    proposed = [each for each in visible if decision.is_open and each.id in decision.replaces]
    return proposed + [each for each in visible if each not in proposed][:MOST_ASKED]


def questions(
    db: Connection, decision: Decision, others: Sequence[Decision], *, brief: bool
) -> list[Json]:
    """Return the wording of each of `others` as a question, with the answers given so far."""
    blocks = []
    options = replaced_choices.stored(db, decision.id) if others else []
    for each in others:
        blocks += [
            section(f"*Does this replace {each.ref}?*"),
            words(each.statement, 200 if brief else 1_800 // len(others)),
        ]
        if names := [option.name for option in options if option.if_replacing == each.id]:
            blocks.append(aside("If so, it rules out", ", ".join(names)))
        if reversals.passes_on_paths(db, decision, each):
            blocks.append(aside("If so, it takes over its paths", ", ".join(each.paths)))
    return blocks


def answers_so_far(db: Connection, decision: Decision, asked: Sequence[Decision]) -> list[Json]:
    given, said = reversals.choices(db, decision.id), []
    for each in asked:
        for verb, replacing in (("replace", True), ("keep", False)):
            if people := reversals.backers(given, each.id, replacing=replacing):
                said.append(f"{markup.people(people)} chose to {verb} {each.ref}")
    return [context(*said)] if said else []


def choice_buttons(db: Connection, decision: Decision, asked: Sequence[Decision]) -> list[Json]:
    """Return a button to replace each candidate, and one to keep them all, if any is asked."""
    proposed = decision.replaces if decision.is_open else []
    asked = [each for each in asked if not (proposed and reversals.restates(decision, each))]
    preselected = [each for each in asked if each.id in proposed]
    options = [preselected] if preselected else []
    options += [
        [each]
        for each in asked
        if each.id not in proposed and reaches_audience(db, decision.channel, each.channel)
    ]
    buttons = [
        choice_button(
            f"Approve and replace {', '.join(each.ref for each in option)}",
            decision,
            Choice([each.id for each in option], [e.id for e in asked if e not in option]),
            "primary" if option is preselected else None,
        )
        for option in options
    ]
    keep = choice_button("Approve, keep both", decision, Choice(keeps=[e.id for e in asked]))
    return [*buttons, keep] if asked else []


def unanswered(
    db: Connection, decision: Decision, earlier: Sequence[Decision], *, brief: bool
) -> list[Json]:
    """Return the question about a binding decision, with its buttons."""
    if not earlier:
        return []
    unresolved = any(each.id in decision.unresolved_with for each in earlier)
    return [
        *questions(db, decision, earlier, brief=brief),
        *answers_so_far(db, decision, earlier),
        context(_NOT_GIVEN_ALONE if unresolved else "Both bind until an approver answers."),
        actions(*choice_buttons(db, decision, earlier)),
    ]


def maybe_reversed(db: Connection, viewer: Viewer, decision: Decision) -> list[Json]:
    """Return the warning on the card of the earlier decision of an unresolved pair."""
    if not decision.maybe_reversed:
        return []
    later = queries.several(db, viewer, reversals.later_partners(db, decision))
    blocks = [aside(f"⚠️ *{each.ref} may have reversed this*", each.statement) for each in later[:3]]
    return blocks or [context("⚠️ *A later decision may have reversed this.*")]


def doubt(decision: Decision) -> str | None:
    """Return what a list must say beside a decision that is unresolved."""
    refs = ", ".join(map(queries.ref, decision.unresolved_with[:MOST_ASKED]))
    if decision.maybe_reversed:
        return f"⚠️ May be reversed{f': unresolved with {refs}' if refs else ''}"
    return f"May have reversed {refs}" if refs else None


def undo_buttons(
    db: Connection, ledger: Ledger, decision: Decision, person: str | None = None
) -> list[Json]:
    """Return the buttons for what can be undone, the latest first; only `person`'s, if given."""
    now, value = ledger.clock(), button_value(decision)
    if approvals.can_reopen(decision, now):
        theirs = person in (None, approvals.dismissed_by(db, decision))
        return [button("Undo", REOPEN, value)] if theirs else []
    buttons = []
    answered = resolutions.undoable(db, ledger, decision)
    if answered and person in (None, answered.facts["by"]):
        buttons.append(button("Undo", UNDO_ANSWER, f"{decision.id}:{answered.seq}"))
    settled = decision.settled_at if decision.binds else None
    recent = settled is not None and now - settled < approvals.UNDO_WINDOW
    if (recent and not person) or (person in decision.approved_by and (recent or decision.is_open)):
        buttons.append(button("Undo ratification" if buttons else "Undo", UNDO, value))
    return buttons
