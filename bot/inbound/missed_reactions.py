"""After an outage, compares the reactions that Slack shows with those that we have heard of."""

import threading
from dataclasses import replace
from itertools import islice
from sqlite3 import Connection
from typing import TypedDict
from uuid import uuid4

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json, SlackRefusedError
from slipmark.bot.handlers import reactions
from slipmark.bot.handlers.reactions import Reaction
from slipmark.bot.inbound import routing
from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.approvals import UNDO_WINDOW
from slipmark.ledger.log.queues import INBOX, Job, Topic
from slipmark.ledger.pulls import requests
from slipmark.ledger.slack import cards


class MissedReactionsPayload(TypedDict):
    cards: int


MISSED_REACTIONS = Topic[MissedReactionsPayload](INBOX, "missed_reactions")

MOST_CARDS = 500


def schedule(db: Connection) -> None:
    name = MISSED_REACTIONS.name
    MISSED_REACTIONS.put(db, f"{name}:{uuid4().hex}", name, {"cards": MOST_CARDS})


def handle(bot: BotContext, stopping: threading.Event, job: Job[MissedReactionsPayload]) -> None:
    for channel, ts in _places(bot, job.payload["cards"]):
        with bot.ledger.reading() as db:
            if MISSED_REACTIONS.count_unfinished(db) > 1:
                return  # After another outage, the next job starts again with the latest cards.
        compare(bot, stopping, channel, ts)


def read_cards(bot: BotContext, stopping: threading.Event, most: int) -> None:
    for channel, ts in islice(_places(bot, most), 2 * most):
        compare(bot, stopping, channel, ts)


def _places(bot: BotContext, most: int) -> list[tuple[str, str]]:
    """Return the latest cards that a reaction can still change, and their source messages."""
    ledger = bot.ledger
    with ledger.reading() as db:
        live = cards.open_to_votes(db, ledger.clock() - UNDO_WINDOW, most)
        sources = {d.id: d for d in queries.several(db, EVERYTHING, [c.decision for c in live])}
        places = requests.pending_cards(db, most)
    for card in live:
        places.append((card.channel, card.ts))
        source = sources[card.decision]
        # A message recorded by hand may have had its ✅ long before it was a proposal.
        if source.channel and source.message_ts and source.via == "detector":
            places.append((source.channel, source.message_ts))
    return list(dict.fromkeys(places))


def compare(bot: BotContext, stopping: threading.Event, channel: str, ts: str) -> None:
    """Queue each reaction on a message that was added or removed without our hearing of it."""
    database = bot.ledger.database
    # Read first: a reaction that arrives live meanwhile must not look removed.
    with database.reading() as db:
        known = {(each.user, each.emoji): each for each in reactions.known_on(db, channel, ts)}
    try:
        reply = bot.slack.call_with_retry(
            "reactions.get",
            stopping,
            priority="background",
            channel=channel,
            timestamp=ts,
            full=True,
        )
    except SlackRefusedError as error:
        if error.code == "message_not_found":
            with database.writing() as db:
                routing.deletion(db, channel, ts)
        return
    message = reply.get("message") or {}
    present = counted(bot, message)
    changes = [
        replace(each, present=False, at=None, handled=False)
        for key, each in known.items()
        if each.present and key not in present
    ]
    for user, emoji in present:
        before = known.get((user, emoji))
        if not before or not before.present:
            changes.append(Reaction(channel, ts, user, emoji, present=True, at=None))
        elif not before.handled:
            changes.append(before)
    for reaction in changes:
        doubtful = reaction.present and "edited" in message
        with database.writing() as db:
            reactions.enqueue(db, replace(reaction, doubtful=doubtful), again=True)


def counted(bot: BotContext, message: Json) -> list[tuple[str, str]]:
    """Return the user and emoji of each ✅ and ❌ on a message."""
    return [
        (user, emoji)
        for reaction in message.get("reactions", ())
        if reactions.counts(bot.settings, emoji := reaction["name"].split("::")[0])
        for user in reaction["users"]
    ]
