"""What each person, token and channel may see, worked out from what Slack last said."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from slipmark.bot.client.budget import Priority, RateLimitedError
from slipmark.bot.client.cache import FRESH_SECONDS, Cache
from slipmark.bot.client.membership import Membership
from slipmark.bot.client.people import People, Person
from slipmark.bot.client.slack import Identity, Json, Slack, SlackRefusedError, SlackSetupError
from slipmark.bot.client.visibility import Channel, Visibility
from slipmark.errors import UnavailableError
from slipmark.ledger.access import NOBODY, Actor, Viewer
from slipmark.ledger.store import Ledger

log = logging.getLogger("slipmark.bot")

T = TypeVar("T")

MOST_LOOKUPS = 40
CONFIRMATION_WAIT_SECONDS = 120


class AudienceUnknownError(UnavailableError):
    """What a channel may see will be known soon. A guess now would be kept on a card for good."""

    def __init__(self, why: str) -> None:
        super().__init__(why, retry_after=2)


class Directory:
    def __init__(self, ledger: Ledger, slack: Slack, identity: Identity) -> None:
        self.people = People(slack, identity)
        self.visibility = Visibility(ledger, slack)
        self.membership = Membership(slack, self.visibility)
        self._slack = slack
        self._identity = identity
        self._groups = Cache(self._fetch_group, slack.clock, FRESH_SECONDS)
        self._waiting_since: float | None = None

    def actor(self, user: str, channel: str | None = None, priority: Priority = "person") -> Actor:
        """Return a Slack user, with what Slack would show them. Raises if Slack cannot be asked.

        Give the `channel` of the card that they act on, so that it is never left unconfirmed.
        """
        person = self.people.get(user, priority)
        if person.kind == "bot":
            return Actor(user, person.kind, NOBODY)
        if person.kind == "member":
            if channel:
                self._confirm(channel)
            own, unknown = self.membership.private_channels_of(user)
            viewer = self._viewer(frozenset(own), self.visibility.unconfirmed() | unknown)
        else:
            viewer = replace(self._viewer(self.membership.channels_of(user)), public=False)
        return Actor(user, person.kind, viewer, name=person.full_name or person.name)

    def token_owner(self, user: str) -> Actor:
        """Return the actor behind a personal token. Its agent waits, rather than any person."""
        return self.actor(user, priority="background")

    def public(self) -> Viewer:
        """Return what a token without an owner may see."""
        vanished = self.visibility.in_ledger().vanished - self.visibility.joined_private()
        return Viewer(unconfirmed=self.visibility.unconfirmed() | vanished)

    def person(self, user: str) -> Person:
        return self.people.get(user)

    def channel(self, channel: str) -> Channel:
        """Return what Slack says of a channel, and enter its visibility in the ledger."""
        return self.visibility.get(channel)

    def group(self, group: str, priority: Priority = "person") -> frozenset[str]:
        return self._groups.get(group, priority)

    def audience(self, channel: str, *, wait: bool = True) -> Viewer:
        """Return what everyone in a channel may see. A guest or outsider narrows it to the channel.

        What is not known yet raises AudienceUnknownError, or without `wait` is left out.
        """
        try:
            public = not self.channel(channel).shared and self._has_only_members(channel)
        except AudienceUnknownError:
            if wait:
                raise
            public = False
        unconfirmed = self.visibility.unconfirmed() - {channel} if public else frozenset()
        if public and wait:
            self._wait_for(unconfirmed)
        return replace(self._viewer(frozenset({channel}), unconfirmed), public=public)

    def draw_for(self, channel: str, draw: Callable[[Viewer], T]) -> T:
        """Return `draw(audience)`, asking who is in the channel only if that matters."""
        own = frozenset({channel})
        narrow = draw(Viewer(own, public=False))
        return narrow if narrow == draw(Viewer(own)) else draw(self.audience(channel))

    def observe(self, event: Json) -> None:
        """Apply an event on arrival, so that no backlog or full disk keeps access alive."""
        kind = event.get("subtype") if event["type"] == "message" else event["type"]
        user, channel = event.get("user", ""), event.get("channel", "")
        if kind == "user_change":
            self.people.on_change(user)
        elif kind in ("channel_left", "group_left"):
            self._on_bot_join_or_leave(channel, joined=False)
        elif kind in ("member_joined_channel", "member_left_channel"):
            joined = kind == "member_joined_channel"
            self.membership.on_join_or_leave(user, channel, joined=joined)
            if user == self._identity.user:
                self._on_bot_join_or_leave(channel, joined=joined)
        elif kind == "channel_shared":
            self.visibility.update(channel, shared=True)
        elif kind == "channel_convert_to_private":
            self.visibility.update(channel, private=True)
        elif kind == "channel_id_changed":
            self._slack.channel_ids.add(event["old_channel_id"], event["new_channel_id"])
        elif event.get("channel_type") == "group":
            self.visibility.on_private_message(channel)

    def _on_bot_join_or_leave(self, channel: str, *, joined: bool) -> None:
        self.visibility.update(channel, joined=joined)
        self.membership.on_bot_join_or_leave(channel)

    def _viewer(self, own: frozenset[str], unconfirmed: frozenset[str] = frozenset()) -> Viewer:
        # Slack does not say who is in a private channel that the bot is not in.
        unreachable = self.visibility.in_ledger().private - self.visibility.joined_private()
        # A decision may have been recorded under a new id before Slack said that it had changed.
        own |= set(map(self._slack.channel_ids.current, own))
        return Viewer(own, unconfirmed=(unconfirmed | unreachable) - own)

    def _confirm(self, channel: str) -> None:
        found = self.channel(channel)
        if channel in self.visibility.unconfirmed():
            found = self.visibility.refresh(channel, "person")
        if found.private and found.joined:
            self.membership.members(channel)

    def _has_only_members(self, channel: str) -> bool:
        try:
            members = self.membership.members(channel, "essential")
        except RateLimitedError as error:
            raise AudienceUnknownError(str(error)) from None
        known = {user: self.people.known(user) for user in members}
        kinds = {person.kind for person in known.values() if person}
        unknown = [user for user, person in known.items() if not person]
        if not members or not kinds <= {"member", "bot"}:
            return False
        if len(unknown) > MOST_LOOKUPS:
            if self.people.is_listed:
                return False
            raise AudienceUnknownError("the list of people is still being read")
        try:
            return all(
                self.people.get(user, "background").kind in ("member", "bot") for user in unknown
            )
        except UnavailableError as error:
            raise AudienceUnknownError(str(error)) from None

    def _wait_for(self, unconfirmed: frozenset[str]) -> None:
        """Give Slack a while to confirm channels, since a proposal may reverse a decision there."""
        now = self._slack.clock.now()
        if not unconfirmed:
            self._waiting_since = None
        elif self._waiting_since is None:
            self._waiting_since = now
        if self._waiting_since and now - self._waiting_since < CONFIRMATION_WAIT_SECONDS:
            raise AudienceUnknownError("Slack has not confirmed which channels are public")

    def _fetch_group(self, group: str, priority: Priority) -> frozenset[str]:
        try:
            reply = self._slack.call("usergroups.users.list", priority=priority, usergroup=group)
        except (SlackRefusedError, SlackSetupError) as error:
            log.warning("nobody counts as a member of %s: %s", group, error)
            return frozenset()
        return frozenset(reply["users"])
