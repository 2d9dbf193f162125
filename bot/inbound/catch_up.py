"""Reads the messages that Slack did not deliver while we were away.

What it finds goes to the inbox under the keys of the live events, so nothing is handled twice.
Each unread channel has a bookmark, so a long catch-up survives a restart or another outage.
"""

import threading
import time
from dataclasses import dataclass
from decimal import Decimal
from sqlite3 import Connection
from typing import NotRequired, TypedDict, cast
from uuid import uuid4

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.message_text import message_text
from slipmark.bot.client.recent_messages import MessagePayload, is_from_a_person
from slipmark.bot.client.slack import Json, SlackRefusedError
from slipmark.bot.handlers import messages
from slipmark.bot.inbound import missed_reactions, routing
from slipmark.errors import UnavailableError
from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.decisions import queries
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.queues import INBOX, KEEP_KEYS_SECONDS, Job, Topic


class CatchUpPayload(TypedDict):
    """A `Gap`, as it is stored."""

    since: float
    channels: NotRequired[list[str] | None]
    refresh: NotRequired[bool]


class _Unread(TypedDict):
    channel: str
    since: float
    oldest: float  # of the threads to look into


@dataclass(frozen=True)
class Gap:
    """The time since the last stored event. Others may be lost in `channels`, or by default any.

    A `refresh` is the second in which Slack moves us to a new socket.
    """

    channels: frozenset[str] | None = None
    refresh: bool = False


CATCH_UP = Topic[CatchUpPayload](INBOX, "catch_up")

OVERLAP = 300  # events come out of order, so the newest one heard is not a clean edge
REACH = 30 * 24 * 3600  # both the longest outage covered and the oldest thread looked into
REFRESH_REACH = 24 * 3600
REFRESH_CHANNELS = REFRESH_CARDS = 10
REORDER_AFTER = 10
MOST_FAILURES = 5

_EVENT_SPAN = "slack:heard"
_UNREAD = "slack:unread:"
_KEPT = ("channel", "ts", "thread_ts", "user")


def record_event_time(db: Connection, event: Json) -> None:
    """Remember, by Slack's own clock, the span in which we were listening."""
    if at := float(event.get("event_ts") or event.get("ts") or 0):
        first, last = bookmarks.get(db, _EVENT_SPAN) or (at, None)
        bookmarks.put(db, _EVENT_SPAN, [min(first, at), max(last or at, at)])


def schedule(db: Connection, gap: Gap) -> None:
    """Queue the reading of a gap. Call it before any later event moves the bookmark."""
    span = bookmarks.get(db, _EVENT_SPAN)
    if span is None:
        bookmarks.put(db, _EVENT_SPAN, [time.time(), None])
        return
    first, last = span
    payload: CatchUpPayload = {
        "since": max(first, (last or first) - OVERLAP),
        "channels": None if gap.channels is None else sorted(gap.channels),
        "refresh": gap.refresh,
    }
    CATCH_UP.put(db, f"catch-up:{uuid4().hex}", CATCH_UP.name, payload)


def handle(bot: BotContext, stopping: threading.Event, job: Job[CatchUpPayload]) -> None:
    """Mark the gap's channels as unread, then read every unread one, the latest active first."""
    _mark_unread(bot, stopping, job)
    failed: dict[str, UnavailableError] = {}
    while len(failed) < MOST_FAILURES:
        with bot.ledger.reading() as db:
            if CATCH_UP.count_unfinished(db) > 1:
                return  # The next job adds its own gap, and goes on from here.
            unread = {each["channel"]: each for each in bookmarks.under(db, _UNREAD)}
            order = _latest_active_first(db, set(unread) - set(failed))
        if not order:
            break
        for channel in order[:REORDER_AFTER]:
            try:
                _ChannelReader(bot, stopping, unread[channel]).read()
            except UnavailableError as error:
                failed[channel] = error
    if failed:
        raise failed.popitem()[1]
    if job.payload.get("refresh"):
        missed_reactions.read_cards(bot, stopping, REFRESH_CARDS)


def _mark_unread(bot: BotContext, stopping: threading.Event, job: Job[CatchUpPayload]) -> None:
    marked, since, refresh = f"marked:{job.key}", job.payload["since"], job.payload.get("refresh")
    with bot.ledger.reading() as db:
        if bookmarks.get(db, marked):
            return
    visibility = bot.directory.visibility
    channels = visibility.joined if refresh else visibility.list_joined(stopping)
    if (only := job.payload.get("channels")) is not None:
        channels = channels.intersection(only)
    oldest = since - (REFRESH_REACH if refresh else REACH)
    with bot.ledger.database.writing() as db:
        # After a refresh Slack sends lost events again in a minute. This only brings most sooner.
        order = _latest_active_first(db, set(channels))
        for channel in order[:REFRESH_CHANNELS] if refresh else order:
            before = bookmarks.get(db, _UNREAD + channel) or {"since": since, "oldest": oldest}
            unread: _Unread = {
                "channel": channel,
                "since": min(since, before["since"]),
                "oldest": min(oldest, before["oldest"]),
            }
            bookmarks.put(db, _UNREAD + channel, unread)
        if not refresh:
            missed_reactions.schedule(db)
        bookmarks.put(db, marked, True, seconds=KEEP_KEYS_SECONDS)


def _latest_active_first(db: Connection, channels: set[str]) -> list[str]:
    active = [lane for lane in messages.MESSAGE.latest_lanes(db) if lane in channels]
    return active + sorted(channels.difference(active))


class _ChannelReader:
    def __init__(self, bot: BotContext, stopping: threading.Event, unread: _Unread) -> None:
        self._bot = bot
        self._stopping = stopping
        self._channel = unread["channel"]
        self._since = Decimal(f"{unread['since']:.6f}")
        self._oldest = Decimal(f"{unread['oldest']:.6f}")

    def read(self) -> None:
        # History lists only roots, so older ones are read too: a reply may hang under any.
        roots = self._listing("conversations.history", self._oldest)
        found = list(roots)
        for root in roots:
            if Decimal(root.get("latest_reply") or 0) > self._since:
                found += self._listing("conversations.replies", self._since, ts=root["ts"])
        found.sort(key=lambda each: Decimal(each["ts"]))
        taken = [each for each in found if self._take(each)]
        # They have no card yet, so the reading of cards may pass them by.
        for message in taken:
            if missed_reactions.counted(self._bot, message):
                missed_reactions.compare(self._bot, self._stopping, self._channel, message["ts"])
        with self._bot.ledger.database.writing() as db:
            bookmarks.forget(db, _UNREAD + self._channel)

    def _take(self, listed: Json) -> bool:
        """Queue what was missed of a message. Return whether it may become a decision."""
        channel, ts = self._channel, listed["ts"]
        message: Json = listed | {"channel": channel, "type": "message"}
        edited = (message.get("edited") or {}).get("ts", "0")
        is_new = Decimal(ts) > self._since
        was_edited = Decimal(edited) > self._since
        deleted = message.get("subtype") == "tombstone"
        if not (is_new or was_edited or deleted):
            return False
        with self._bot.ledger.database.writing() as db:
            if deleted:
                routing.deletion(db, channel, ts)
            elif is_new:
                routing.receive(self._bot, db, message)
            quoted = queries.from_message(db, EVERYTHING, channel, ts)
            may_be_source = is_from_a_person(message) and not quoted
            if was_edited and may_be_source:
                fields = {name: message.get(name) for name in _KEPT}
                kept = cast(MessagePayload, fields | {"text": message_text(message)})
                messages.MISSED_EDIT.put(db, f"edit:{channel}:{ts}:{edited}", channel, kept)
            elif was_edited and any(d.proposed_at.timestamp() < float(edited) for d in quoted):
                routing.edit(db, message, edited)
        return may_be_source

    def _listing(self, method: str, oldest: Decimal, **query: str) -> list[Json]:
        listing = self._bot.slack.pages(
            method,
            "messages",
            priority="background",
            retry_until=self._stopping,
            channel=self._channel,
            oldest=str(max(oldest, Decimal(0))),
            **query,
        )
        try:
            return list(listing)
        except SlackRefusedError:
            return []  # left or deleted since it was listed
