"""App Home: one person's view of the ledger."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from sqlite3 import Connection
from typing import Self

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views import impact, reversals, tokens
from slipmark.bot.views.answers import entry
from slipmark.bot.views.blocks import (
    actions,
    aside,
    button,
    context,
    divider,
    header,
    label,
    mrkdwn,
    words,
)
from slipmark.bot.views.buttons import REOPEN, UNDO, UNDO_ANSWER
from slipmark.bot.views.card import MARKERS, card, title
from slipmark.ledger.access import EVERYTHING, Actor
from slipmark.ledger.decisions import approvals, lookup, queries, resolutions
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.resolutions import Question
from slipmark.ledger.decisions.status import BINDING, RATIFIED, Status
from slipmark.ledger.store import Ledger

SEARCH, GO = "home_search", "home_go"

WAITING_PER_PAGE = 3
PAGES_AHEAD = 10
PER_PAGE = 8
REVERSALS = 3
UNDOABLE = 3
LONGEST_QUERY = 150
MOST_BLOCKS = 100

_DONE = {UNDO: "You approved", REOPEN: "You dismissed", UNDO_ANSWER: "You answered the question on"}


@dataclass(frozen=True)
class HomePosition:
    """Where someone is in their Home tab. Pages count from 0."""

    query: str = ""
    page: int = 0
    waiting_page: int = 0

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str | None) -> Self:
        return cls(**json.loads(text or "{}"))


def home(
    ledger: Ledger, actor: Actor, place: HomePosition, note: Sequence[Json], pulls: Sequence[Json]
) -> Json:
    """`note` is shown on top: the outcome of the button that they just pressed."""
    ahead = (max(place.page, 0) + PAGES_AHEAD) * PER_PAGE
    hits = lookup.search(ledger, actor.viewer, place.query, limit=ahead + 1) if place.query else []
    with ledger.reading() as db:
        counts = queries.counts(db, actor.viewer)
        waiting = queries.waiting(db, actor.viewer, ledger.clock())
        figures = [_counts(counts, list(waiting.values())), *_detected(db, actor)]
        blocks = [*note, *_undoable(db, ledger, actor), *figures, _search_box(place)]
        if place.query:
            blocks += _results(hits[:ahead], place, more=len(hits) > ahead)
        elif not any(counts.values()):
            blocks += [words(_FIRST_STEPS), *pulls]
        else:
            blocks += _waiting(db, ledger, actor, list(waiting), place)
            blocks += pulls
            blocks += impact.in_home(db, actor.viewer)
            blocks += _binding(db, actor, counts[BINDING], place)
            blocks += _reversals(db, actor)
        footer = [] if place.query else tokens.in_home(db, actor)
    footer += [divider(), context("`/slipmark help` lists the commands.")]
    if len(blocks) > (room := MOST_BLOCKS - len(footer)):
        blocks[room - 1 :] = [context("More is left out until something above is dealt with.")]
    blocks += footer
    return {"type": "home", "private_metadata": place.dumps(), "blocks": blocks}


_FIRST_STEPS = (
    "No decisions yet. Invite me to a channel with /invite @Slipmark, then say something like "
    "“Decision: we use Postgres for billing.” I post a card, and a ✅ on it makes it binding."
)


def _counts(counts: dict[Status, int], waiting: list[Status]) -> Json:
    contested = waiting.count("contested")
    figures = {
        f"{MARKERS[BINDING]} Binding": counts[BINDING],
        f"{MARKERS['proposed']} Proposed": len(waiting) - contested,
        f"{MARKERS['contested']} Contested": contested,
        f"{MARKERS['superseded']} Superseded or retired": counts["superseded"] + counts["retired"],
    }
    fields = [mrkdwn(f"{name}: *{count:,}*") for name, count in figures.items()]
    return {"type": "section", "fields": fields}


def _detected(db: Connection, actor: Actor) -> list[Json]:
    counts = queries.counts(db, actor.viewer, "detector")
    ratified = sum(counts[status] for status in RATIFIED)
    dismissed = counts["rejected"]
    if not ratified + dismissed:
        return []
    text = f"Cards for decisions that I detected: {ratified:,} ratified, {dismissed:,} dismissed."
    if dismissed > max(ratified, 4):
        text += " For fewer cards, lower a channel's `sensitivity` in `slipmark.toml`."
    return [context(text)]


def _search_box(place: HomePosition) -> Json:
    element = {
        "type": "plain_text_input",
        "action_id": SEARCH,
        "max_length": LONGEST_QUERY,
        "placeholder": label("A topic, a question or D-12"),
        "dispatch_action_config": {"trigger_actions_on": ["on_enter_pressed"]},
    }
    return {
        "type": "input",
        # Slack keeps what was typed for as long as the id stays the same.
        "block_id": "results" if place.query else "search",
        "dispatch_action": True,
        "optional": True,
        "label": label("Search decisions"),
        "element": element | ({"initial_value": place.query} if place.query else {}),
    }


def _results(hits: Sequence[Decision], place: HomePosition, *, more: bool) -> list[Json]:
    page = _within(place.page, len(hits), PER_PAGE)
    blocks = [header(f"{'Over ' * more}{len(hits):,} found" if hits else "Nothing found")]
    for hit in hits[page * PER_PAGE : (page + 1) * PER_PAGE]:
        blocks += entry(hit, 1_000)
    blocks += _pager(place, "page", page, len(hits), PER_PAGE, more=more)
    return [*blocks, actions(button("Clear search", GO, HomePosition().dumps()))]


def _waiting(
    db: Connection, ledger: Ledger, actor: Actor, waiting: list[int], place: HomePosition
) -> list[Json]:
    if actor.kind != "member":
        return []
    proposals = (each for each in waiting if approvals.awaits(db, ledger.rules, each, actor.id))
    awaiting: Iterator[int | Question] = chain(proposals, resolutions.awaiting(db, ledger, actor))
    ahead = (max(place.waiting_page, 0) + PAGES_AHEAD) * WAITING_PER_PAGE
    theirs = list(islice(awaiting, ahead))
    page = _within(place.waiting_page, len(theirs), WAITING_PER_PAGE)
    blocks = [divider(), header("Waiting for you")]
    for position, each in enumerate(theirs[page * WAITING_PER_PAGE :][:WAITING_PER_PAGE]):
        if position:
            blocks.append(divider())
        if isinstance(each, Question):
            blocks += _question(db, actor, each)
        else:
            blocks += card(db, ledger, actor.viewer, each, brief=True).blocks
    if not theirs:
        blocks.append(context("No decision needs your approval."))
    more = next(awaiting, None) is not None
    return blocks + _pager(place, "waiting_page", page, len(theirs), WAITING_PER_PAGE, more=more)


def _question(db: Connection, actor: Actor, question: Question) -> list[Json]:
    later = queries.get(db, EVERYTHING, question.later)
    earlier = queries.several(db, actor.viewer, question.earlier[: reversals.MOST_ASKED])
    heading = [{"type": "section", "text": mrkdwn(title(later))}, words(later.statement, 1_000)]
    return heading + reversals.unanswered(db, later, earlier, brief=True)


def _undoable(db: Connection, ledger: Ledger, actor: Actor) -> list[Json]:
    """Return a line and a button for each thing that this person did lately and can undo."""
    since = ledger.clock() - approvals.UNDO_WINDOW
    lines = [
        {
            "type": "section",
            "text": mrkdwn(f"{_DONE[undo['action_id']]} {each.ref}."),
            "accessory": undo,
        }
        for each in queries.changed_since(db, actor.viewer, since, limit=10 * UNDOABLE)
        for undo in reversals.undo_buttons(db, ledger, each, actor.id)[:1]
    ]
    return lines[:UNDOABLE]


def _binding(db: Connection, actor: Actor, total: int, place: HomePosition) -> list[Json]:
    page = _within(place.page, total, PER_PAGE)
    found = queries.newest(db, actor.viewer, [BINDING], limit=PER_PAGE, offset=page * PER_PAGE)
    blocks = [divider(), header("What binds")]
    for each in found:
        blocks += entry(each, 1_000)
    if not found:
        blocks.append(context("Nothing is ratified yet."))
    return blocks + _pager(place, "page", page, total, PER_PAGE)


def _reversals(db: Connection, actor: Actor) -> list[Json]:
    blocks = []
    for ended in queries.newest(db, actor.viewer, ["superseded", "retired"], limit=REVERSALS):
        when = markup.date(ended.ended_at or ended.updated_at)
        blocks.append(aside(f"*{ended.ref}* was {ended.status} on {when}", ended.statement))
        for successor in queries.several(db, actor.viewer, [ended.superseded_by or 0]):
            blocks.append(aside(f"↳ by *{successor.ref}*", successor.statement))
    return [divider(), header("Recent reversals"), *blocks] if blocks else []


def _within(page: int, total: int, size: int) -> int:
    return max(0, min(page, (total - 1) // size))


def _pager(
    place: HomePosition, field: str, page: int, total: int, size: int, *, more: bool = False
) -> list[Json]:
    if total <= size:
        return []
    pages = -(-total // size)
    buttons = [
        button(name, f"{GO}:{field}:{name.lower()}", _turned(place, field, target).dumps())
        for name, target in (("Previous", page - 1), ("Next", page + 1))
        if 0 <= target < pages
    ]
    return [context(f"Page {page + 1} of {pages:,}{' or more' * more}"), actions(*buttons)]


def _turned(place: HomePosition, field: str, page: int) -> HomePosition:
    return replace(place, page=page) if field == "page" else replace(place, waiting_page=page)
