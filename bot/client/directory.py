"""Who is who in Slack and who can read which channel, asked of Slack and briefly remembered."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Generic, TypeVar

from slipmark.bot.client.slack import Identity, Json, Slack, SlackRefusedError, SlackSetupError
from slipmark.errors import UnavailableError
from slipmark.ledger.access import NOBODY, Actor, ActorKind, Viewer
from slipmark.ledger.rules import CHANNEL_ID
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger

log = logging.getLogger("slipmark.bot")

T = TypeVar("T")

FRESH_SECONDS = 30  # events correct the caches at once; this bounds the harm of a missed one
UNJOINED_SECONDS = 300
MOST_LOOKUPS = 40

_BOTH_KINDS = "public_channel,private_channel"


@dataclass(frozen=True)
class Person:
    kind: ActorKind
    name: str
    deactivated: bool = False
    admin: bool = False
    full_name: str | None = None


@dataclass(frozen=True)
class Channel:
    joined: bool
    shared: bool


class _Cache(Generic[T]):
    def __init__(self, fetch: Callable[[str], T]) -> None:
        self._fetch = fetch
        self._values: dict[str, tuple[T, float]] = {}
        self._forgotten: dict[str, float] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def get(self, key: str, max_age: float = FRESH_SECONDS) -> T:
        asked = time.monotonic()
        known = self._values.get(key)
        if known and asked - known[1] < max_age:
            return known[0]
        value = self._fetch(key)
        # An answer that was on its way when the key was forgotten may be from before the change.
        if self._forgotten.get(key, -inf) < asked:
            self.put(key, value)
        return value

    def put(self, key: str, value: T) -> None:
        self._values[key] = (value, time.monotonic())

    def forget(self, key: str) -> None:
        self._forgotten[key] = time.monotonic()
        self._values.pop(key, None)


class Directory:
    def __init__(self, ledger: Ledger, slack: Slack, identity: Identity) -> None:
        self._ledger = ledger
        self._slack = slack
        self._identity = identity
        self._people = _Cache(self._fetch_person)
        self._memberships = _Cache(self._fetch_memberships)
        self._channels = _Cache(self._fetch_channel)
        self._members = _Cache(self._fetch_members)
        self._groups = _Cache(self._fetch_group)

    def actor(self, user: str) -> Actor:
        """A Slack user, with what Slack would show them. Raises if Slack cannot be asked."""
        person = self._people.get(user)
        if person.kind == "bot":
            return Actor(user, person.kind, NOBODY)
        viewer = Viewer(self._memberships.get(user), public=person.kind == "member")
        return Actor(user, person.kind, viewer, name=person.full_name or person.name)

    def group(self, group: str) -> frozenset[str]:
        return self._groups.get(group)

    def person(self, user: str) -> Person:
        return self._people.get(user)

    def name(self, user: str) -> str:
        try:
            return self._people.get(user, inf).name
        except UnavailableError:
            return user

    def channel(self, channel: str) -> Channel:
        """Also enters the channel's visibility in the ledger."""
        return self._channels.get(channel)

    def audience(self, channel: str) -> Viewer:
        """What everyone in a channel may see. A guest or outsider narrows it to the channel."""
        own = frozenset({channel})
        if self.channel(channel).shared:
            return Viewer(own, public=False)
        members = self._members.get(channel)
        if not members or sum(user not in self._people for user in members) > MOST_LOOKUPS:
            return Viewer(own, public=False)
        kinds = {self._people.get(user, inf).kind for user in members}
        return Viewer(own, public=kinds <= {"member", "bot"})

    def forget(self, *, user: str | None = None, channel: str | None = None) -> None:
        if user:
            self._people.forget(user)
            self._memberships.forget(user)
        if channel:
            self._channels.forget(channel)
            self._members.forget(channel)

    def sync_channels(self, retry_until: threading.Event | None = None) -> list[str]:
        """Bring the ledger's idea of what is private up to date. Returns the bot's channels."""
        listing = self._slack.pages(
            "users.conversations", "channels", types=_BOTH_KINDS, retry_until=retry_until
        )
        joined = []
        for info in listing:
            self._channels.put(info["id"], self._record(info | {"is_member": True}))
            joined.append(info["id"])
        with self._ledger.reading() as db:
            others = channels.public_channels(db) | channels.unseen_channels(db)
        for channel in filter(CHANNEL_ID.fullmatch, others.difference(joined)):
            self._channels.get(channel, UNJOINED_SECONDS)
        return joined

    def sync_people(self, retry_until: threading.Event) -> None:
        """Learn everyone at once, so that a large channel's audience costs no lookups."""
        for user in self._slack.pages("users.list", "members", retry_until=retry_until):
            self._people.put(user["id"], self._person(user))

    def _fetch_person(self, user: str) -> Person:
        try:
            return self._person(self._slack.call("users.info", user=user)["user"])
        except SlackRefusedError:
            return Person("outsider", user)

    def _person(self, user: Json) -> Person:
        profile = user.get("profile") or {}
        name = profile.get("display_name") or profile.get("real_name") or user.get("name")
        return Person(
            self._kind(user),
            name or user["id"],
            deactivated=bool(user.get("deleted")),
            admin=any(map(user.get, ("is_admin", "is_owner", "is_primary_owner"))),
            full_name=profile.get("real_name") or user.get("real_name"),
        )

    def _kind(self, user: Json) -> ActorKind:
        flags = ("is_bot", "is_workflow_bot", "is_connector_bot")
        if user["id"] == "USLACKBOT" or any(map(user.get, flags)):
            return "bot"
        # `is_stranger` is false for an outsider who shares a channel with us, so compare teams.
        teams = [user.get("team_id"), *(user.get("enterprise_user") or {}).get("teams", ())]
        if user.get("deleted") or user.get("is_stranger") or self._identity.team not in teams:
            return "outsider"
        return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else "member"

    def _fetch_memberships(self, user: str) -> frozenset[str]:
        try:
            listing = self._slack.pages(
                "users.conversations", "channels", user=user, types=_BOTH_KINDS
            )
            return frozenset(info["id"] for info in listing)
        except SlackRefusedError:
            return frozenset()

    def _fetch_members(self, channel: str) -> frozenset[str]:
        try:
            return frozenset(self._slack.pages("conversations.members", "members", channel=channel))
        except SlackRefusedError:
            return frozenset()

    def _fetch_group(self, group: str) -> frozenset[str]:
        try:
            return frozenset(self._slack.call("usergroups.users.list", usergroup=group)["users"])
        except (SlackRefusedError, SlackSetupError) as error:
            log.warning("nobody counts as a member of %s: %s", group, error)
            return frozenset()

    def _fetch_channel(self, channel: str) -> Channel:
        try:
            return self._record(self._slack.call("conversations.info", channel=channel)["channel"])
        except SlackRefusedError:
            # A channel that Slack once named and now hides has turned private or was deleted.
            with self._ledger.reading() as db:
                was_seen = channels.name_of(db, channel) is not None
            if was_seen:
                channels.record_channel(self._ledger, channel, private=True)
            return Channel(joined=False, shared=True)

    def _record(self, info: Json) -> Channel:
        if info.get("is_im") or info.get("is_mpim"):
            return Channel(joined=False, shared=True)
        private = info.get("is_private") is not False
        channels.record_channel(self._ledger, info["id"], private=private, name=info.get("name"))
        shared = any(map(info.get, ("is_ext_shared", "is_pending_ext_shared", "is_org_shared")))
        return Channel(joined=info.get("is_member", True), shared=shared)
