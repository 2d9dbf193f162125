"""A decision's card: exactly what an approval of it would make binding."""

from dataclasses import dataclass
from datetime import UTC, datetime
from sqlite3 import Connection

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views import impact, parts, reversals
from slipmark.bot.views.blocks import Message, actions, aside, button, context, quotation, whole
from slipmark.bot.views.blocks import markup as section
from slipmark.bot.views.buttons import APPROVE, CONTEST, DISMISS, EDIT, button_value
from slipmark.errors import RefusedError
from slipmark.ledger.access import EVERYTHING, Viewer
from slipmark.ledger.decisions import approvals, queries
from slipmark.ledger.decisions.queries import Decision, HistoryEvent
from slipmark.ledger.decisions.reversals import Choice, restates
from slipmark.ledger.decisions.status import Status
from slipmark.ledger.history import Step
from slipmark.ledger.store import Ledger

MARKERS: dict[Status, str] = {
    "proposed": "🟡",
    "contested": "🟠",
    "settled": "🟢",
    "superseded": "⚪",
    "retired": "⚫",
    "rejected": "🔴",
}
_TITLES: dict[Status, str] = {
    "proposed": "Proposed",
    "contested": "Contested",
    "settled": "Settled",
    "superseded": "Superseded",
    "retired": "Retired",
    "rejected": "Rejected",
}
_MOST_OBJECTIONS = 3


@dataclass(frozen=True)
class _Card:
    """`decision` has nothing hidden; of the others, only what `viewer` may see is drawn."""

    db: Connection
    ledger: Ledger
    viewer: Viewer
    decision: Decision

    def visible(self, ids: list[int]) -> list[Decision]:
        return queries.several(self.db, self.viewer, ids)

    def last(self, *steps: Step) -> HistoryEvent | None:
        history = queries.history(self.db, EVERYTHING, self.decision.id, steps)
        return history[-1] if history else None


def title(decision: Decision) -> str:
    return f"{MARKERS[decision.status]} *{decision.ref}  ·  {_TITLES[decision.status]}*"


def origin(decision: Decision) -> list[str | None]:
    """Who said it and where, as parts of a context line."""
    author = decision.author and markup.person(decision.author)
    if decision.via == "agent":
        author = f"an agent ({author})" if author else "an agent"
    said = None
    # Past chat may be older than the decision that it would replace.
    if decision.via == "import" and decision.message_ts:
        said = f"Said on {markup.date(datetime.fromtimestamp(float(decision.message_ts), UTC))}"
    return [author and f"From {author}", said, markup.link(decision.permalink, "Source")]


def card(
    db: Connection, ledger: Ledger, viewer: Viewer, decision: int, *, brief: bool = False
) -> Message:
    """The caller has checked that `viewer` may see it. `brief` drops all that is not binding."""
    found = queries.get(db, EVERYTHING, decision)
    drawn = _Card(db, ledger, viewer, found)
    blocks = [section(title(found)), *whole(found.statement)]
    if found.quote and found.quote != found.statement and not brief:
        blocks.append(quotation(found.quote))
        if found.quote_note and not found.message_state:
            blocks.append(context(found.quote_note))
    blocks += parts.on_card(db, viewer, found, brief=brief)
    if found.paths:
        repo = f" in {found.repo}" if found.repo else ""
        blocks.append(aside("*Governs*", ", ".join(found.paths) + repo, 3_000))
    blocks += _replacements(drawn, brief)
    if any(origin(found)):
        blocks.append(context(*origin(found)))
    if found.message_state:
        blocks.append(
            context(f"⚠️ The source message was {found.message_state}; this decision is unchanged.")
        )
    blocks += _open(drawn, brief) if found.is_open else _outcome(drawn, brief)
    return Message(f"{found.ref} {found.status}: {found.statement}", blocks)


def _replacements(card: _Card, brief: bool) -> list[Json]:
    decision = card.decision
    if decision.status == "rejected":
        return []
    verb = "Would replace" if decision.is_open else "Replaced"
    replaced = card.visible(decision.replaces)
    length = 80 if brief else 1_500 // max(1, len(replaced))
    blocks = [
        context(f"*Says {each.ref} again*, and takes its place.")
        if restates(decision, each)
        else aside(f"*{verb} {each.ref}*", each.statement, length)
        for each in replaced
    ]
    if len(replaced) < len(decision.replaces):
        blocks.append(context(f"*{verb}* a decision that not everyone here can see."))
    dropped = [path for each in replaced for path in each.paths if path not in decision.paths]
    if decision.is_open and dropped:
        blocks.append(aside("⚠️ It drops these paths; Edit can keep them", ", ".join(dropped)))
    return blocks


def _open(card: _Card, brief: bool) -> list[Json]:
    decision = card.decision
    blocks = []
    if decision.revision > 1 and (edit := card.last(Step.EDITED)) and edit.actor:
        blocks.append(context(f"Edited by {markup.person(edit.actor)}, which cleared approvals."))
    for objection in decision.objections[-_MOST_OBJECTIONS:]:
        lead = f"*Contested by* {markup.person(objection.by)}"
        blocks.append(aside(lead, objection.reason or queries.ERASED, 80 if brief else 400))
    rivals = [each for each in card.visible(decision.rivals) if each.is_open]
    blocks += [aside(f"*Competes with {each.ref}*", each.statement, 150) for each in rivals[:3]]
    value = button_value(decision)
    buttons = [
        button("Contest", CONTEST, value),
        button("Edit", EDIT, value),
        button("Dismiss", DISMISS, value, "danger"),
    ]
    asked = reversals.asked_of(card.db, card.viewer, decision)
    others = [each for each in asked if each.id not in decision.replaces]
    blocks += reversals.questions(card.db, decision, others, brief=brief)
    blocks += reversals.answers_so_far(card.db, decision, asked)
    # A choice would also answer for a replacement that its reader cannot see.
    all_shown = len(card.visible(decision.replaces)) == len(decision.replaces)
    choices = reversals.choice_buttons(card.db, decision, asked) if all_shown else []
    # A brief card is mostly shown where nobody can react: in App Home, or to one person.
    if choices and not _obstacle(card, EVERYTHING, Choice()):
        awaited = _awaited(card, "an Approve button", brief or bool(_obstacle(card, EVERYTHING)))
        return [*blocks, awaited, actions(*choices), actions(*buttons)]
    # It may be ratifiable by some of its readers only; the reason is worded for all of them.
    if _obstacle(card, EVERYTHING):
        return [*blocks, aside("⚠️", _obstacle(card, card.viewer)), actions(*buttons)]
    approve = button("Approve", APPROVE, value, "primary")
    return [*blocks, _awaited(card, "Approve", brief), actions(approve, *buttons)]


def _obstacle(card: _Card, viewer: Viewer, choice: Choice | None = None) -> str:
    try:
        approvals.check_unopposed(card.db, viewer, card.decision, choice)
    except RefusedError as error:
        return str(error)
    return ""


def _awaited(card: _Card, press: str, by_button: bool) -> Json:
    votes = card.decision.approved_by
    quorum = approvals.quorum_for(card.db, card.ledger.rules, card.decision.id)
    missing, named = quorum.missing(votes), quorum.awaited(votes)
    need = None
    if named or missing > 1 or votes:
        count = f"{missing}{' more' if votes else ''} approval{'' if missing == 1 else 's'}"
        need = f"Needs {count}" + (f" from {markup.people(named)}" if named else "")
    by_button = by_button or any(rule.require_button for rule in quorum.rules)
    how = press if by_button else f"✅ or {press}"
    if any(rule.exclude_author for rule in quorum.rules):
        how += ", from someone other than its author,"
    approved = f"Approved by {markup.people(votes)}" if votes else None
    return context(approved, need, f"Not binding yet: {how} ratifies it.")


def _outcome(card: _Card, brief: bool) -> list[Json]:
    decision = card.decision
    blocks = []
    if decision.ratified_by and decision.settled_at:
        who, when = markup.people(decision.ratified_by), markup.date(decision.settled_at)
        binding = "*Binding*" if decision.binds and not decision.maybe_reversed else None
        blocks.append(context(binding, f"Ratified by {who} on {when}"))
    if decision.binds:
        return blocks + _while_settled(card, brief)
    if decision.status == "superseded":
        successors = card.visible([decision.superseded_by or 0])
        if not successors:
            return [*blocks, context("*No longer binding.*")]
        lead = f"*No longer binding. Replaced by {successors[0].ref}*"
        return [*blocks, aside(lead, successors[0].statement)]
    if decision.expired and decision.expires_at:
        return [
            *blocks,
            context(f"*No longer binding.* Expired {parts.moment(decision.expires_at)}"),
        ]
    ending = card.last(Step.RETIRED, Step.REJECTED)
    by = f" by {markup.person(ending.actor)}" if ending and ending.actor else ""
    if ending and ending.text:
        return [*blocks, aside(f"*No longer binding.* Retired{by}", ending.text, 600)]
    ended = context(f"{'Dismissed' if decision.status == 'rejected' else 'Retired'}{by}")
    return [*blocks, ended, *_undo(card)]


def _while_settled(card: _Card, brief: bool) -> list[Json]:
    decision = card.decision
    challengers = queries.challengers(card.db, card.viewer, decision.id)
    blocks = [] if brief else impact.on_card(card.db, card.viewer, decision.id)
    blocks += [aside(f"Challenged by {each.ref}", each.statement, 150) for each in challengers[:3]]
    asked = card.last(Step.RETIREMENT_ASKED)
    if asked and asked.actor and decision.settled_at and asked.at >= decision.settled_at:
        lead = f"{markup.person(asked.actor)} asks to retire it"
        blocks.append(aside(lead, asked.text or queries.ERASED))
    blocks += reversals.maybe_reversed(card.db, card.viewer, decision)
    earlier = reversals.asked_of(card.db, card.viewer, decision)
    return [*blocks, *reversals.unanswered(card.db, decision, earlier, brief=brief), *_undo(card)]


def _undo(card: _Card) -> list[Json]:
    buttons = reversals.undo_buttons(card.db, card.ledger, card.decision)
    return [actions(*buttons)] if buttons else []
