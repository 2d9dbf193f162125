"""Replies that list decisions, or show one by its number."""

from collections.abc import Sequence
from sqlite3 import Connection

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views import answers, parts
from slipmark.bot.views.blocks import Message, context
from slipmark.bot.views.blocks import markup as section
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import browsing, queries
from slipmark.ledger.decisions.binding import Answer
from slipmark.ledger.decisions.filters import REVERSED, WAITING, DecisionFilter, ListedStatus
from slipmark.ledger.decisions.imports import MEMBER_ID
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.status import BINDING, RATIFIED, STATUSES
from slipmark.ledger.rules import CHANNEL_ID

LISTED = 10
MOST_COUNTED = 1_000
MOST_IN_A_CHAIN = 20


def status_name(statuses: Sequence[ListedStatus]) -> str:
    if set(statuses) >= set(STATUSES):
        return "All"
    if set(statuses) == set(REVERSED):
        return "Reversed"
    return " or ".join("binding" if each == BINDING else each for each in statuses).capitalize()


def described(wanted: DecisionFilter) -> str:
    """Return the filter, but for its statuses, as markup that follows "decisions"."""
    channels = [
        markup.channel(each if CHANNEL_ID.fullmatch(each) else f"#{each}")
        for each in wanted.channels
    ]
    # A member's names are in the filter only to match imports.
    owners = list(dict.fromkeys(filter(MEMBER_ID.fullmatch, wanted.owners))) or wanted.owners
    return "".join(
        [
            f" in {' or '.join(channels)}" if channels else "",
            f" owned by {' or '.join(map(markup.person, owners))}" if owners else "",
            f" {wanted.period}" if wanted.period else "",
        ]
    )


def message(db: Connection, viewer: Viewer, wanted: DecisionFilter) -> Message:
    """List the first matches. Without a status, those that are waiting and those that bind."""
    asked = [wanted]
    if not wanted.statuses:
        asked = [wanted.with_statuses(WAITING), wanted.with_statuses(BINDING)]
    totals = {each: browsing.count(db, viewer, each, most=MOST_COUNTED) for each in asked}
    totals = {each: total for each, total in totals.items() if total.number}
    blocks = []
    for each, total in totals.items():
        shown = browsing.find(db, viewer, each, limit=LISTED // len(totals))
        blocks.append(section(f"*{status_name(each.statuses)}*{described(each)} ({total})"))
        blocks += [block for decision in shown for block in answers.entry(decision, 200)]
        if left := total.number - len(shown):
            more = str(total._replace(number=left)).capitalize()
            blocks.append(context(f"{more} more: add a filter, or page through my Home tab."))
    summary = ", ".join(f"{status_name(each.statuses)}: {total}" for each, total in totals.items())
    ended = _ended_since(db, viewer, wanted)
    return Message(summary or "No decisions match.", [*(blocks or _nothing(wanted)), *ended])


def one(decision: Decision, chain: Sequence[int], found: Answer) -> Message:
    """Show a decision, then what binds in its place, then its chain of replacements."""
    reply = answers.answer(found)
    if not decision.binds and not decision.is_open:
        lead = f"{decision.ref} does not bind."
        rest = reply.blocks[1:] if found.verdict == "none" else reply.blocks
        if found.retired and found.retired.id == decision.id:
            reply = Message(lead, [section(f"*{lead}*"), *rest])
        else:
            own = [*answers.entry(decision, 1_000), *parts.reason(decision)]
            reply = Message(f"{lead} {reply.summary}", [section(f"*{lead}*"), *own, *rest])
    if len(chain) > 1:
        refs = [f"*{decision.ref}*" if n == decision.id else queries.ref(n) for n in chain]
        cut = ["…"] if len(refs) > MOST_IN_A_CHAIN else []
        shown = ", ".join([*cut, *refs[-MOST_IN_A_CHAIN:]])
        reply.blocks.append(context(f"Chain of replacements, earliest first: {shown}"))
    return reply


def _nothing(wanted: DecisionFilter) -> list[Json]:
    name = status_name(wanted.statuses or (WAITING, BINDING)).lower()
    kind = "decisions" if name == "all" else f"{name} decisions"
    hint = "`/slipmark list all` lists every decision that you can see."
    if wanted.is_by_status_alone:
        hint = "Propose one with `/slipmark decide TEXT`."
    return [section(f"There are no {kind}{described(wanted)}."), context(hint)]


def _ended_since(db: Connection, viewer: Viewer, wanted: DecisionFilter) -> list[Json]:
    """Say that more was decided in the period than still binds."""
    if not wanted.period or wanted.statuses not in ((), (BINDING,)):
        return []
    made, binding = (
        browsing.count(db, viewer, wanted.with_statuses(*each), most=MOST_COUNTED)
        for each in (RATIFIED, [BINDING])
    )
    if made.more or not (ended := made.number - binding.number):
        return []
    return [
        context(f"Ratified then and since reversed: {ended:,}. Use `list all` to see them too.")
    ]
