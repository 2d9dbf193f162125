"""Which channels are private, and how recently Slack confirmed that the others are not.

The ledger stores what Slack last said. A public channel that Slack has not confirmed within its
bound is treated as private until it does.
"""

import logging
import random
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

from slipmark.bot.client.budget import Priority, RateLimitedError
from slipmark.bot.client.cache import Cache
from slipmark.bot.client.slack import Json, Slack, SlackRefusedError, SlackSetupError
from slipmark.errors import UnavailableError
from slipmark.ledger.rules import CHANNEL_ID
from slipmark.ledger.slack import channels
from slipmark.ledger.slack.channels import ChannelSets, SeenChannel
from slipmark.ledger.store import Ledger

log = logging.getLogger("slipmark.bot")

JOINED_BOUND_SECONDS = 40  # while the bot is in at most FEW_CHANNELS
BOUND_SECONDS = 600
FEW_CHANNELS = 500
SYNC_SECONDS = 15
SLOW_SYNC_SECONDS = 120
MOST_LOOKUPS = 20  # for more channels than this, listing the workspace costs fewer calls
LEDGER_SECONDS = 2  # how soon another process's import is noticed

BOTH_KINDS = "public_channel,private_channel"


@dataclass(frozen=True)
class Channel:
    """`private` is None if Slack does not show the channel. `direct` marks a DM or a group DM."""

    private: bool | None = None
    name: str | None = None
    joined: bool = False
    shared: bool = True
    direct: bool = False


_DIRECT = Channel(private=True, direct=True)
_HIDDEN = ("channel_not_found", "not_in_channel", "method_not_supported_for_channel_type")


class Visibility:
    def __init__(self, ledger: Ledger, slack: Slack) -> None:
        self._ledger = ledger
        self._slack = slack
        self._clock = slack.clock
        self._cache = Cache(self._fetch, slack.clock, BOUND_SECONDS)
        self.joined: frozenset[str] = frozenset()
        self._listed_at = -inf
        with ledger.reading() as db:
            self._sets, self._read_at = channels.sets(db), -inf
        # The server may have been down for any length of time.
        for channel in self._sets.public:
            self._cache.forget(channel)

    def get(self, channel: str) -> Channel:
        """Return what Slack says of a channel, and enter it in the ledger."""
        if channel.startswith("D"):
            return _DIRECT
        found = self._cache.get(channel)
        self._record([channel])
        return found

    def refresh(self, channel: str, priority: Priority) -> Channel:
        found = self._cache.refresh(channel, priority)
        self._record([channel])
        return found

    def update(self, channel: str, **changes: bool) -> None:
        """Apply an event. The ledger follows when its job runs."""
        self._cache.update(channel, lambda known: replace(known, **changes))  # type: ignore[arg-type]

    def on_private_message(self, channel: str) -> None:
        if (known := self._cache.peek(channel)) and known.private is False:
            self.update(channel, private=True)

    def in_ledger(self) -> ChannelSets:
        """Return the ledger's channels, as they were at most a moment ago."""
        now = self._clock.now()
        if now - self._read_at > LEDGER_SECONDS:
            self._read_at = now
            with self._ledger.reading() as db:
                sets = channels.sets(db)
            # An import's word counts as a confirmation, and is due to be checked at once.
            for imported in sets.public - self._cache.known_keys():
                self._cache.put(imported, Channel(), now - SLOW_SYNC_SECONDS)
            self._sets = sets
        return self._sets

    def reread_ledger(self) -> None:
        self._read_at = -inf

    def unconfirmed(self) -> frozenset[str]:
        """Return the channels that are public in the ledger, but may not be in Slack."""
        public = self.in_ledger().public  # first, since it may confirm an import
        confirmed = {each for each, known in self._cache.peek_all().items() if not known.private}
        if len(self.joined) <= FEW_CHANNELS:
            confirmed -= self.joined - self._cache.peek_all(JOINED_BOUND_SECONDS).keys()
        return public - confirmed

    def joined_private(self) -> set[str]:
        return {
            each for each, known in self._cache.peek_all().items() if known.private and known.joined
        }

    def sync_joined(self, stopping: threading.Event) -> None:
        """Confirm the bot's own channels, less often if there are many."""
        many = len(self.joined) > FEW_CHANNELS
        if not many or self._clock.now() - self._listed_at >= SLOW_SYNC_SECONDS:
            self.list_joined(stopping)

    def list_joined(self, stopping: threading.Event) -> frozenset[str]:
        """Ask Slack for the bot's channels, and enter them in the ledger."""
        asked = self._clock.now()
        listing = self._slack.pages(
            "users.conversations",
            "channels",
            priority="essential",
            types=BOTH_KINDS,
            retry_until=stopping,
        )
        found = {info["id"]: _channel(info | {"is_member": True}) for info in listing}
        for channel, each in found.items():
            self._cache.put(channel, each, asked)
        # Left, deleted, or made private and left. `sync_others` finds out which.
        for channel in (self.joined | self.joined_private()) - found.keys():
            if self._cache.age(channel) > self._clock.now() - asked:
                self._cache.forget(channel)
        self.joined, self._listed_at = frozenset(found), self._clock.now()
        self._record(found)
        return self.joined

    def sync_others(self, stopping: threading.Event) -> None:
        """Confirm the channels that the ledger names and the bot is not in."""
        with self._ledger.reading() as db:
            unseen = channels.unseen_channels(db)
        others = filter(CHANNEL_ID.fullmatch, (self.in_ledger().public | unseen) - self.joined)
        due = {each for each in others if self._cache.age(each) >= SLOW_SYNC_SECONDS}
        if len(due) > MOST_LOOKUPS:
            with suppress(SlackRefusedError):
                due = self._list_public(due | (self.in_ledger().public - self.joined), stopping)
        # Shuffled, and past any failure, so that no channel can keep the others waiting.
        oldest = sorted(random.sample(sorted(due), len(due)), key=self._cache.age, reverse=True)
        for channel in oldest[:MOST_LOOKUPS]:
            try:
                self.refresh(channel, "background")
            except RateLimitedError:
                return
            except UnavailableError as error:
                log.warning("cannot confirm that %s is public: %s", channel, error)

    def _list_public(self, wanted: set[str], stopping: threading.Event) -> set[str]:
        """Confirm the wanted channels that Slack lists. Return those that it no longer does."""
        asked, listed = self._clock.now(), set()
        for info in self._slack.pages(
            "conversations.list", "channels", priority="background", retry_until=stopping
        ):
            if info["id"] in wanted:
                self._cache.put(info["id"], _channel(info), asked)
                listed.add(info["id"])
        self._record(listed)
        with self._ledger.reading() as db:
            missing = {each for each in wanted - listed if channels.name_of(db, each)}
        for channel in wanted - listed - missing:
            self._cache.put(channel, Channel(), asked)
        # Hidden now, and entered as private once a look-up agrees: a listing can skip a channel.
        for channel in missing:
            self._cache.forget(channel)
        return missing

    def _fetch(self, channel: str, priority: Priority) -> Channel:
        try:
            reply = self._slack.call("conversations.info", priority=priority, channel=channel)
        except SlackSetupError as error:
            # A group DM has a channel's kind of id, and needs a scope that older apps lack.
            if error.code == "missing_scope":
                return _DIRECT
            raise
        except SlackRefusedError as error:
            if error.code not in _HIDDEN:
                raise UnavailableError(str(error)) from None
            # Unconfirmed first, in case the ledger cannot be written.
            self._cache.update(channel, lambda known: known if known.private is None else None)
            channels.record_hidden(self._ledger, channel)
            self.reread_ledger()
            self._cache.put(channel, Channel(), self._clock.now())
            return Channel()
        return _channel(reply["channel"])

    def _record(self, ids: Collection[str]) -> None:
        seen = [
            SeenChannel(each, known.private, known.name)
            for each in ids
            if (known := self._cache.peek(each)) and known.private is not None and not known.direct
        ]
        if channels.record_channels(self._ledger, seen):
            self.reread_ledger()


def _channel(info: Json) -> Channel:
    if info.get("is_im") or info.get("is_mpim"):
        return _DIRECT
    return Channel(
        private=info.get("is_private") is not False,
        name=info.get("name"),
        joined=info.get("is_member", True),
        shared=any(map(info.get, ("is_ext_shared", "is_pending_ext_shared", "is_org_shared"))),
    )
