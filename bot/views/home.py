"""App Home: one person's view of the ledger."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from itertools import chain, islice
from sqlite3 import Connection

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views import chart, impact, listing, parts, reversals, tokens
from slipmark.bot.views.answers import entry
from slipmark.bot.views.blocks import actions, aside, context, divider, header, mrkdwn, words
from slipmark.bot.views.buttons import REOPEN, UNDO, UNDO_ANSWER
from slipmark.bot.views.card import MARKERS, card, title
from slipmark.bot.views.home_controls import GO as GO
from slipmark.bot.views.home_controls import HomePosition as HomePosition
from slipmark.bot.views.home_controls import controls, go, pager, within
from slipmark.ledger.access import EVERYTHING, Actor
from slipmark.ledger.decisions import approvals, browsing, lookup, periods, queries, resolutions
from slipmark.ledger.decisions.browsing import Count
from slipmark.ledger.decisions.filters import REVERSED, DecisionFilter
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.resolutions import Question
from slipmark.ledger.decisions.status import BINDING, RATIFIED, Status
from slipmark.ledger.store import Ledger

WAITING_PER_PAGE = 3
PAGES_AHEAD = 10
WAITING_PAGES_AHEAD = 4
PER_PAGE = 8
REVERSALS = 3
UNDOABLE = 3
MOST_BLOCKS = 100

_DONE = {UNDO: "You approved", REOPEN: "You dismissed", UNDO_ANSWER: "You answered the question on"}


def home(
    ledger: Ledger,
    actor: Actor,
    place: HomePosition,
    note: Sequence[Json],
    pulls: Sequence[Json],
    *,
    zone: tzinfo = UTC,
    owner_names: Sequence[str] = (),
) -> Json:
    """Draw the Home tab. `note` is shown on top: the outcome of the button just pressed.

    `owner_names` are the other names of the owner that is filtered by.
    """
    viewer, now = actor.viewer, ledger.clock().astimezone(zone)
    wanted = place.filter(now, owner_names)
    ahead = (max(place.page, 0) + PAGES_AHEAD) * PER_PAGE
    hits = []
    if place.query and not place.chain:
        hits = lookup.search(ledger, viewer, place.query, wanted, limit=ahead + 1)
    with ledger.reading() as db:
        counts = queries.counts(db, viewer)
        waiting = queries.waiting(db, viewer, now)
        figures = [_counts(counts, list(waiting.values())), *_detected(db, actor)]
        if any(counts.values()) and not place.chain:
            months = periods.recent_months(now, chart.MONTHS)
            figures.append(chart.chart(browsing.trend(db, viewer, wanted, months)))
        blocks = [*note, *_undoable(db, ledger, actor), *figures]
        if place.chain:
            blocks += _chain(db, actor, place)
        elif place.query:
            blocks += [*controls(place), *_found(hits[:ahead], place, more=len(hits) > ahead)]
        elif place.is_filtered:
            total = browsing.count(db, viewer, wanted, most=ahead)
            blocks += [*controls(place), *_list(db, actor, wanted, place, total)]
        elif not any(counts.values()):
            blocks += [words(_FIRST_STEPS), *controls(place), *pulls]
        else:
            blocks += controls(place)
            blocks += _waiting(db, ledger, actor, list(waiting), place)
            blocks += pulls
            blocks += impact.in_home(db, viewer)
            blocks += _list(db, actor, wanted, place, Count(counts[BINDING]))
            blocks += _reversals(db, actor)
        footer = (
            [] if place.query or place.is_filtered or place.chain else tokens.in_home(db, actor)
        )
    footer += [divider(), context("`/slipmark help` lists the commands.")]
    if len(blocks) > (budget := MOST_BLOCKS - len(footer)):
        blocks[budget - 1 :] = [
            context("More will appear here once you deal with the items above.")
        ]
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


def _found(hits: Sequence[Decision], place: HomePosition, *, more: bool) -> list[Json]:
    page = within(place.page, len(hits), PER_PAGE)
    return [
        header(f"{'Over ' * more}{len(hits):,} found" if hits else "Nothing found"),
        *_entries(hits[page * PER_PAGE : (page + 1) * PER_PAGE], place),
        *pager(place, "page", page, len(hits), PER_PAGE, more=more),
    ]


def _list(
    db: Connection, actor: Actor, wanted: DecisionFilter, place: HomePosition, total: Count
) -> list[Json]:
    page = within(place.page, total.number, PER_PAGE)
    found = browsing.find(db, actor.viewer, wanted, limit=PER_PAGE, offset=page * PER_PAGE)
    if place.is_filtered:
        name = listing.status_name(wanted.statuses)
        blocks = [header(f"{name} decisions ({total})")]
        if not wanted.is_by_status_alone:
            blocks.append(context(f"Only those{listing.described(wanted)}."))
        nothing = "None match. Change a filter, or clear them."
    else:
        blocks, nothing = [divider(), header("What binds")], "Nothing is ratified yet."
    blocks += _entries(found, place) or [context(nothing)]
    return blocks + pager(place, "page", page, total.number, PER_PAGE, more=total.more)


def _entries(found: Sequence[Decision], place: HomePosition) -> list[Json]:
    blocks = []
    for each in found:
        statement, details = entry(each, 1_000)
        if each.superseded_by or (each.replaces and each.settled_at):
            statement["accessory"] = go("Show chain", replace(place, chain=each.id, chain_page=0))
        blocks += [statement, details]
    return blocks


def _chain(db: Connection, actor: Actor, place: HomePosition) -> list[Json]:
    ids = browsing.chain(db, actor.viewer, place.chain)
    page = within(place.chain_page, len(ids), PER_PAGE)
    blocks = [
        divider(),
        header(f"Chain of replacements for {queries.ref(place.chain)}"),
        context("Earliest first." if ids else "You can no longer see this decision."),
    ]
    for each in queries.several(db, actor.viewer, ids[page * PER_PAGE :][:PER_PAGE]):
        blocks += [*entry(each, 1_000), *parts.reason(each)]
        if each.superseded_by:
            when = markup.date(each.ended_at or each.updated_at)
            blocks.append(context(f"↓ replaced by *{queries.ref(each.superseded_by)}* on {when}"))
    blocks += pager(place, "chain_page", page, len(ids), PER_PAGE)
    return [*blocks, actions(go("Back", replace(place, chain=0, chain_page=0)))]


def _waiting(
    db: Connection, ledger: Ledger, actor: Actor, waiting: list[int], place: HomePosition
) -> list[Json]:
    if actor.kind != "member":
        return []
    proposals = (each for each in waiting if approvals.awaits(db, ledger.rules, each, actor.id))
    awaiting: Iterator[int | Question] = chain(proposals, resolutions.awaiting(db, ledger, actor))
    ahead = (max(place.waiting_page, 0) + WAITING_PAGES_AHEAD) * WAITING_PER_PAGE
    theirs = list(islice(awaiting, ahead))
    page = within(place.waiting_page, len(theirs), WAITING_PER_PAGE)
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
    return blocks + pager(place, "waiting_page", page, len(theirs), WAITING_PER_PAGE, more=more)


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


def _reversals(db: Connection, actor: Actor) -> list[Json]:
    blocks = []
    for ended in browsing.find(
        db, actor.viewer, DecisionFilter(statuses=REVERSED), limit=REVERSALS
    ):
        when = markup.date(ended.ended_at or ended.updated_at)
        blocks.append(aside(f"*{ended.ref}* was {ended.status} on {when}", ended.statement))
        for successor in queries.several(db, actor.viewer, [ended.superseded_by or 0]):
            blocks.append(aside(f"↳ by *{successor.ref}*", successor.statement))
    return [divider(), header("Recent reversals"), *blocks] if blocks else []
