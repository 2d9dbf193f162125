"""Who is in which channel.

Slack allows few calls for a person's channels and many for a channel's members. So a member's
private channels are worked out from the member lists of the private channels that the bot is in.
"""

import logging
import threading
from contextlib import suppress

from slipmark.bot.client.budget import Priority, RateLimitedError
from slipmark.bot.client.cache import FRESH_SECONDS, Cache
from slipmark.bot.client.slack import PAGE, Slack, SlackRefusedError
from slipmark.bot.client.visibility import BOTH_KINDS, BOUND_SECONDS, SYNC_SECONDS, Visibility
from slipmark.errors import UnavailableError

log = logging.getLogger("slipmark.bot")

FEW_PRIVATE_CHANNELS = 16  # this many lists are each read every second sync
CURRENT_SECONDS = 40


class Membership:
    def __init__(self, slack: Slack, visibility: Visibility) -> None:
        self._slack = slack
        self._visibility = visibility
        self._members = Cache(self._fetch_members, slack.clock, BOUND_SECONDS)
        self._too_long: set[str] = set()  # lists that did not fit in a minute's calls
        self._channels = Cache(self._fetch_channels, slack.clock, BOUND_SECONDS)

    def members(self, channel: str, priority: Priority = "person") -> frozenset[str]:
        """Return who is in a channel. A list that the budget cuts short is left to `sync`."""
        known = self._members.peek(channel)
        if known is not None and len(known) > PAGE:
            return known
        if known is None and priority != "person" and channel in self._too_long:
            raise RateLimitedError("conversations.members", SYNC_SECONDS)
        try:
            return self._members.get(channel, priority)
        except RateLimitedError:
            self._too_long.add(channel)
            raise

    def refresh(self, channel: str) -> None:
        self._members.refresh(channel, "background")

    def channels_of(self, user: str) -> frozenset[str]:
        """Return all of someone's channels. It costs a scarce call, so it is only for guests."""
        # Not as a person's call: a crowd of guests must not use up what confirms visibility.
        return self._channels.get(user, "background")

    def private_channels_of(self, user: str) -> tuple[set[str], set[str]]:
        """Return the private channels that someone is in, and those of which that is not known."""
        joined = self._visibility.joined_private()
        lists = self._members.peek_all()
        own = {each for each in joined if user in lists.get(each, ())}
        aged = self._needed(joined) - self._members.peek_all(CURRENT_SECONDS).keys()
        if aged:
            with suppress(UnavailableError):
                listed = self._channels.peek(user, FRESH_SECONDS)
                if listed is None:
                    listed = self._channels.refresh(user, "optional")
                return (own - aged) | (listed & aged), set()
        unknown = aged - lists.keys()
        return own, unknown & self._visibility.in_ledger().private

    def on_join_or_leave(self, user: str, channel: str, *, joined: bool) -> None:
        self._channels.forget(user)
        self._members.update(channel, lambda old: old | {user} if joined else old - {user})

    def on_bot_join_or_leave(self, channel: str) -> None:
        self._members.forget(channel)
        for user in self._channels.known_keys():
            self._channels.forget(user)

    def sync(self, stopping: threading.Event) -> None:
        """Read the oldest few member lists again, and all that are halfway to expiring."""
        age = self._members.age
        oldest = sorted(self._needed(self._visibility.joined_private()), key=age, reverse=True)
        self._read_wanted(stopping)
        for place, channel in enumerate(oldest):
            due = SYNC_SECONDS + 5 if place < FEW_PRIVATE_CHANNELS / 2 else BOUND_SECONDS / 2
            if age(channel) > due:
                self._read_slowly(channel, stopping)
                self._read_wanted(stopping)

    def _read_wanted(self, stopping: threading.Event) -> None:
        for channel in self._too_long.copy():
            self._read_slowly(channel, stopping)

    def _read_slowly(self, channel: str, stopping: threading.Event) -> None:
        asked = self._slack.clock.now()
        try:
            self._members.put(channel, self._fetch_members(channel, "background", stopping), asked)
        except UnavailableError as error:
            if not stopping.is_set():
                log.warning("cannot confirm who is in %s: %s", channel, error)
        finally:
            self._too_long.discard(channel)

    def _needed(self, joined: set[str]) -> set[str]:
        few = len(joined) <= FEW_PRIVATE_CHANNELS
        return joined if few else joined & self._visibility.in_ledger().private

    def _fetch_members(
        self, channel: str, priority: Priority, retry_until: threading.Event | None = None
    ) -> frozenset[str]:
        listing = self._slack.pages(
            "conversations.members",
            "members",
            priority=priority,
            retry_until=retry_until,
            channel=channel,
        )
        try:
            return frozenset(listing)
        except SlackRefusedError:
            return frozenset()

    def _fetch_channels(self, user: str, priority: Priority) -> frozenset[str]:
        listing = self._slack.pages(
            "users.conversations", "channels", priority=priority, user=user, types=BOTH_KINDS
        )
        try:
            return frozenset(info["id"] for info in listing)
        except SlackRefusedError:
            return frozenset()
