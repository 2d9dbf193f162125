"""Small print for a decision's optional parts, on its card and in answers."""

from collections.abc import Sequence
from datetime import datetime
from sqlite3 import Connection

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views.blocks import SECTION, aside, context
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import exceptions, queries, rejections
from slipmark.ledger.decisions.background import Background
from slipmark.ledger.decisions.queries import Decision
from slipmark.util.text import clipped

_MOST_LISTED = 3


def moment(at: datetime) -> str:
    """Return a date and time that Slack shows in each reader's own zone."""
    fallback, seconds = f"{at:%Y-%m-%d %H:%M} UTC", int(at.timestamp())
    return f"<!date^{seconds}^{{date_short}} {{time}}|{fallback}>" if seconds >= 0 else fallback


def on_card(db: Connection, viewer: Viewer, decision: Decision, *, brief: bool) -> list[Json]:
    """`decision` has nothing hidden. Even a brief card shows all that ratifying puts in force."""
    blocks = [] if brief else reason(decision)
    blocks += ruled_out(decision, 0 if brief else 600)
    details = None if brief else queries.with_details(db, decision).details
    if details and " ".join(details.split()) not in " ".join((decision.quote or "").split()):
        blocks.append(aside("*Details*", details, 300))
    if decision.exception_to:
        rules = queries.several(db, viewer, [decision.exception_to])
        blocks += [aside(f"*Exception to {each.ref}*", each.statement, 150) for each in rules]
        if not rules:
            blocks.append(context("*Exception to* a decision that not everyone here can see."))
    if decision.binds and not brief:
        blocks += _exceptions(exceptions.exceptions_to(db, viewer, decision))
    for each in rejections.against(db, viewer, decision)[:_MOST_LISTED]:
        where = markup.link(each.permalink, each.decision) or each.decision
        why = f" ({each.why})" if each.why else ""
        blocks.append(aside(f"⚠️ *Ruled out in {where}*", each.name + why))
    return blocks + dates_and_owner(decision)


def reason(decision: Decision) -> list[Json]:
    return [aside("*Why*", decision.reason, 600)] if decision.reason else []


def ruled_out(decision: Decision, budget: int = 600) -> list[Json]:
    """Return a block with every name. The reasons share `budget` characters."""
    if not decision.ruled_out:
        return []
    share = budget // len(decision.ruled_out)
    listed = "; ".join(
        each.name + (f" ({clipped(each.why, share)})" if each.why and share else "")
        for each in decision.ruled_out
    )
    if share and len(markup.escape(listed)) > SECTION:
        return ruled_out(decision, 0)
    return [aside("*Rules out*", listed, SECTION)]


def dates_and_owner(decision: Decision) -> list[Json]:
    line = [
        decision.expires_at and not decision.expired and f"*Until* {moment(decision.expires_at)}",
        decision.owner and f"*Owner* {markup.person(decision.owner)}",
        decision.review_at and f"*Review on* {markup.date(decision.review_at)}",
    ]
    return [context(*(each for each in line if isinstance(each, str)))] if any(line) else []


def in_answer(decision: Decision) -> list[Json]:
    return [*reason(decision), *ruled_out(decision), *dates_and_owner(decision)]


def background(found: Background) -> list[Json]:
    """Return the rule, the exceptions and the rejected proposals that go with an answer."""
    blocks = []
    if rule := found.rule:
        blocks.append(aside(_lead(f"*Exception to {rule.ref}*", rule), rule.statement))
    blocks += _exceptions(found.exceptions)
    for each in found.rejected[:_MOST_LISTED]:
        blocks.append(aside(_lead(f"*{each.ref} was turned down*", each), each.statement, 200))
        objections = [objection.reason for objection in each.objections if objection.reason]
        if objections:
            blocks.append(aside("Objection", "; ".join(objections)))
        elif each.reason:
            blocks.append(aside("Reason given", each.reason))
    return blocks


def _exceptions(found: Sequence[Decision]) -> list[Json]:
    blocks = []
    for each in found[:_MOST_LISTED]:
        until = f" until {moment(each.expires_at)}" if each.expires_at else ""
        blocks.append(aside(_lead(f"*Exception: {each.ref}*{until}", each), each.statement, 200))
    return blocks


def _lead(text: str, decision: Decision) -> str:
    return "  ·  ".join(filter(None, [text, markup.link(decision.permalink, "Source")]))
