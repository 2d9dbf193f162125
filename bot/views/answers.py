"""Replies to questions and commands."""

from collections.abc import Sequence

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views import parts
from slipmark.bot.views.blocks import Message, aside, context, divider, notice, quotation, words
from slipmark.bot.views.blocks import markup as section
from slipmark.bot.views.card import origin, title
from slipmark.bot.views.reversals import doubt
from slipmark.errors import SlipmarkError
from slipmark.ledger.access import UNCONFIRMED, Viewer
from slipmark.ledger.audit.verify import Verification
from slipmark.ledger.decisions.approvals import NotAnApproverError
from slipmark.ledger.decisions.binding import Answer
from slipmark.ledger.decisions.queries import Decision, HistoryEvent
from slipmark.ledger.decisions.rejections import asks_why

MOST_EVENTS = 25

_HEADLINES = {
    "unsure": "*Not sure.* These may apply; read them before you act.",
    "open": "*Nothing is ratified yet.*",
    "none": "*No binding decision found.*",
}
_HOW_MATCHED = {
    "words only": "Matched on words alone.",
    "words, while meanings are indexed": "Some decisions are still being indexed.",
    "chosen by a hosted model": "A model chose this among the candidates.",
}
_HELP = """\
*Slipmark keeps what your team decided, so that people and agents act on what still binds.*
Say a decision in a channel that I am in, and I post a card. ✅ on the card ratifies it.

`/slipmark TOPIC`  what is binding on a topic
`/slipmark D-12`  one decision, and what it replaced or was replaced by
`/slipmark decide TEXT`  propose a decision that I missed
`/slipmark list [FILTERS]`  what is waiting and what binds. Filter by #channel, @owner or `mine`, \
a status such as `binding`, `waiting` or `reversed`, and a period such as `last week` or `in March`
`/slipmark history D-12`  every step in a decision's life
`/slipmark replace D-9 D-12`  say that D-9 was replaced by D-12, when both bind
`/slipmark retire D-12 REASON`  end a decision with nothing in its place
`/slipmark scope D-12 GLOB…`  which files it governs; add `repo:OWNER/NAME` for one repository, \
or give `none`
`/slipmark status OWNER/NAME#N`  whether a pull request passes the gate
`/slipmark connect`  how to connect your agents, and a token of your own
`/slipmark connect CODE`  finish an agent's sign-in, with the code from your browser
`/slipmark verify`  check that the record is intact

In a thread, use *Record as decision* in a message's menu, or mention me with `decide TEXT`."""


def usage() -> Message:
    return Message("How to use Slipmark", [section(_HELP)])


def refusal(error: SlipmarkError) -> Message:
    message = notice(str(error))
    if isinstance(error, NotAnApproverError) and error.approvers:
        message.blocks.append(context(f"Ask {markup.people(error.approvers)}."))
    return message


def entry(decision: Decision, limit: int = 300) -> list[Json]:
    """A decision in two blocks, for lists."""
    owner = decision.owner and f"Owned by {markup.person(decision.owner)}"
    return [words(decision.statement, limit), _details(decision, owner)]


def answer(found: Answer) -> Message:
    if decision := found.decision:
        summary = f"{decision.ref} is binding: {decision.statement}"
        blocks = [section(f"*{decision.ref} is binding.*"), words(decision.statement)]
        if decision.quote:
            blocks.append(quotation(decision.quote))
        if decision.quote_note:
            blocks.append(context(decision.quote_note))
        blocks += [*parts.in_answer(decision), _details(decision)]
        blocks += [aside(f"Replaced {d.ref}", d.statement, 200) for d in found.replaced[:3]]
    else:
        summary = found.advice
        blocks = [section(_HEADLINES[found.verdict])]
        for candidate in found.leads[:3]:
            blocks += entry(candidate)
            if candidate.quote:
                blocks.insert(-1, quotation(candidate.quote, 200))
            if candidate.quote_note:
                blocks.insert(-1, context(candidate.quote_note))
            if asks_why(found.topic):
                blocks += parts.in_answer(candidate)
    if retired := found.retired:
        blocks += entry(retired)
        if retired.expired and retired.expires_at:
            blocks.append(context(f"*Expired* {parts.moment(retired.expires_at)}"))
        elif retired.retired_because:
            blocks.append(aside("*Why it ended*", retired.retired_because, 600))
    blocks += parts.background(found.background)
    for pending in found.pending[:3]:
        lead = (f"{title(pending)}, not binding", markup.link(pending.permalink, "Source"))
        blocks.append(aside("  ·  ".join(filter(None, lead)), pending.statement, 200))
    # The note on the quote is shown beside the quote.
    advice = found.verdict_advice.removesuffix((decision and decision.quote_note) or "")
    how = _HOW_MATCHED.get(found.matching)
    conflicts = [words(each.advice) for each in found.conflicts]
    return Message(summary, [*conflicts, *blocks, context(markup.escape(advice), how)])


def explained(found: Answer, written: str) -> Message:
    """The record's own answer leads, so that no wording of a model's can stand in for it."""
    plain = answer(found)
    label = context("Written by a model from the record. It may be wrong, and it is not binding.")
    return Message(plain.summary, [*plain.blocks, divider(), words(written), label])


def qualified(message: Message, viewer: Viewer) -> Message:
    """Return the message, followed by a warning if it may be incomplete."""
    warning = [context(UNCONFIRMED)] if viewer.unconfirmed else []
    return Message(message.summary, [*message.blocks, *warning])


def history(decision: Decision, events: Sequence[HistoryEvent]) -> Message:
    blocks = entry(decision, 1_500)
    if len(events) > MOST_EVENTS:
        blocks.append(context(f"{len(events) - MOST_EVENTS} earlier steps are left out."))
    for event in events[-MOST_EVENTS:]:
        by = f" by {markup.person(event.actor_name or event.actor)}" if event.actor else ""
        lead = f"{markup.date(event.at)}  *{event.event.capitalize()}*{by}"
        said = "  ·  ".join(filter(None, [event.text and event.text[:200], event.detail]))
        blocks.append(aside(lead, said, 400) if said else context(lead))
    return Message(f"History of {decision.ref}", blocks)


def verification(result: Verification) -> Message:
    if result.ok:
        extent = "" if result.complete else " as far as checked"
        return notice(f"The record is intact{extent}. {result.checked}")
    return notice(f"The record FAILED its check: {result.error}. Tell whoever runs Slipmark.")


def _details(decision: Decision, owner: str | None = None) -> Json:
    ratified = None
    if decision.settled_at:
        by = f" by {markup.people(decision.ratified_by, 3)}" if decision.ratified_by else ""
        ratified = f"Ratified{by} on {markup.date(decision.settled_at)}"
    successor = f"Replaced by D-{decision.superseded_by}" if decision.superseded_by else None
    # An imported record is known by its name.
    record = decision.source and markup.clip(decision.source, 120)
    where = markup.channel(decision.channel) if decision.channel else record
    return context(
        title(decision), successor, doubt(decision), ratified, where, owner, *origin(decision)
    )
