"""After each new connection, reads what Slack did not deliver while we were away.

What it finds goes to the inbox under the keys of the live events, so nothing is handled twice.
"""

import threading
import time
from dataclasses import dataclass, replace
from decimal import Decimal
from sqlite3 import Connection
from typing import TypedDict, cast

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.recent_messages import MessagePayload, is_from_a_person
from slipmark.bot.client.slack import Json, SlackRefusedError
from slipmark.bot.handlers import messages, reactions
from slipmark.bot.handlers.reactions import Reaction
from slipmark.bot.inbound import routing
from slipmark.ledger import tokens
from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.approvals import UNDO_WINDOW
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.queues import INBOX, Job, Topic
from slipmark.ledger.pulls import requests
from slipmark.ledger.slack import cards


class CatchUpPayload(TypedDict):
    since: float


CATCH_UP = Topic[CatchUpPayload](INBOX, "catch_up")

OVERLAP = 300  # events come out of order, so the newest one heard is not a clean edge
REACH = 30 * 24 * 3600  # both the longest outage covered and the oldest thread looked into
MOST_CARDS = 500

_EVENT_SPAN = "slack:heard"
_KEPT = ("channel", "ts", "thread_ts", "user", "text")


def record_event_time(db: Connection, event: Json) -> None:
    """Remember, by Slack's own clock, the span in which we were listening."""
    if at := float(event.get("event_ts") or event.get("ts") or 0):
        first, last = bookmarks.get(db, _EVENT_SPAN) or (at, None)
        bookmarks.put(db, _EVENT_SPAN, [min(first, at), max(last or at, at)])


def schedule(db: Connection) -> None:
    """Call on `hello`, before any event of the new connection moves the edge."""
    span = bookmarks.get(db, _EVENT_SPAN)
    if span is None:
        bookmarks.put(db, _EVENT_SPAN, span := [time.time(), None])
    first, last = span
    since = max(first, (last or first) - OVERLAP)
    CATCH_UP.put(db, f"catch-up:{since}", CATCH_UP.name, {"since": since}, again=True)


def handle(bot: BotContext, stopping: threading.Event, job: Job[CatchUpPayload]) -> None:
    since = job.payload["since"]
    reader = _Reader(bot, stopping, Decimal(f"{since:.6f}"))
    for channel in bot.directory.sync_channels(stopping):
        try:
            reader.read_messages(channel)
        except SlackRefusedError:
            continue  # left or archived since it was listed
    reader.read_reactions()
    bot.directory.sync_people(stopping)
    reader.check_token_owners()


@dataclass(frozen=True)
class _Reader:
    bot: BotContext
    stopping: threading.Event
    since: Decimal

    def read_messages(self, channel: str) -> None:
        # History lists only roots, so older ones are read too: a reply may hang under any.
        roots = self._listing("conversations.history", channel, oldest=self.since - REACH)
        found = list(roots)
        for root in roots:
            if Decimal(root.get("latest_reply") or 0) > self.since:
                found += self._replies(channel, root["ts"])
        for message in sorted(found, key=lambda each: Decimal(each["ts"])):
            self._take(message | {"channel": channel, "type": "message"})

    def read_reactions(self) -> None:
        """On the cards that can still change, and on their source messages."""
        ledger = self.bot.ledger
        with ledger.reading() as db:
            live = cards.open_to_votes(db, ledger.clock() - UNDO_WINDOW, MOST_CARDS)
            sources = queries.several(db, EVERYTHING, [card.decision for card in live])
            places = requests.pending_cards(db, MOST_CARDS)
        places += [(card.channel, card.ts) for card in live]
        # A message recorded by hand may have had its ✅ long before it was a proposal.
        places += [
            (each.channel, each.message_ts)
            for each in sources
            if each.channel and each.message_ts and each.via == "detector"
        ]
        for channel, ts in dict.fromkeys(places):
            self._compare_reactions(channel, ts)

    def check_token_owners(self) -> None:
        ledger = self.bot.ledger
        with ledger.reading() as db:
            live = [each for each in tokens.all_tokens(db) if each.is_live(ledger.clock())]
        for owner in filter(None, (token.owner for token in live)):
            if self.bot.directory.person(owner).deactivated:
                tokens.revoke_owned(ledger, owner)

    def _take(self, message: Json) -> None:
        edited = (message.get("edited") or {}).get("ts", "0")
        is_new = Decimal(message["ts"]) > self.since
        was_edited = Decimal(edited) > self.since
        deleted = message.get("subtype") == "tombstone"
        if not (is_new or was_edited or deleted):
            return
        with self.bot.ledger.database.writing() as db:
            channel, ts = message["channel"], message["ts"]
            if deleted:
                routing.deletion(db, channel, ts)
            elif is_new:
                routing.receive(self.bot, db, message)
            quoted = queries.from_message(db, EVERYTHING, channel, ts)
            may_be_source = is_from_a_person(message) and not quoted
            if was_edited and may_be_source:
                kept = cast(MessagePayload, {name: message.get(name) for name in _KEPT})
                messages.MISSED_EDIT.put(db, f"edit:{channel}:{ts}:{edited}", channel, kept)
            elif was_edited and any(d.proposed_at.timestamp() < float(edited) for d in quoted):
                routing.edit(db, message, edited)
        # It has no card yet, so `read_reactions` may pass it by.
        if may_be_source and self._counted(message):
            self._compare_reactions(channel, ts)

    def _compare_reactions(self, channel: str, ts: str) -> None:
        database = self.bot.ledger.database
        # Read first: a reaction that arrives live meanwhile must not look removed.
        with database.reading() as db:
            known = {(each.user, each.emoji): each for each in reactions.known_on(db, channel, ts)}
        try:
            message = self._reacted_to(channel, ts)
        except SlackRefusedError as error:
            if error.code == "message_not_found":
                with database.writing() as db:
                    routing.deletion(db, channel, ts)
            return
        present = self._counted(message)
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

    def _reacted_to(self, channel: str, ts: str) -> Json:
        reply = self.bot.slack.call_with_retry(
            "reactions.get", self.stopping, channel=channel, timestamp=ts, full=True
        )
        return reply.get("message") or {}

    def _counted(self, message: Json) -> list[tuple[str, str]]:
        return [
            (user, emoji)
            for reaction in message.get("reactions", ())
            if reactions.counts(self.bot.settings, emoji := reaction["name"].split("::")[0])
            for user in reaction["users"]
        ]

    def _replies(self, channel: str, root: str) -> list[Json]:
        try:
            return self._listing("conversations.replies", channel, ts=root, oldest=self.since)
        except SlackRefusedError:
            return []  # deleted since it was listed

    def _listing(self, method: str, channel: str, oldest: Decimal, **query: str) -> list[Json]:
        earliest = str(max(oldest, Decimal(0)))
        return list(
            self.bot.slack.pages(
                method,
                "messages",
                retry_until=self.stopping,
                channel=channel,
                oldest=earliest,
                **query,
            )
        )
