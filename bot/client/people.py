"""Who is a member, a guest, an outsider or a bot."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, timedelta, timezone, tzinfo
from math import inf
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from slipmark.bot.client.budget import Priority
from slipmark.bot.client.cache import Cache
from slipmark.bot.client.slack import SYSTEM_USERS, Identity, Json, Slack, SlackRefusedError
from slipmark.errors import UnavailableError
from slipmark.ledger.access import ActorKind

LIFETIME_SECONDS = 3600
LISTING_SECONDS = 1800

_NOT_OURS = ("user_not_found", "user_not_visible")


@dataclass(frozen=True)
class Person:
    kind: ActorKind
    name: str
    deactivated: bool = False
    admin: bool = False
    full_name: str | None = None
    zone: tzinfo = UTC


class People:
    def __init__(self, slack: Slack, identity: Identity) -> None:
        self._slack = slack
        self._identity = identity
        self._cache = Cache(self._fetch, slack.clock, LIFETIME_SECONDS)
        self._listed_at = -inf
        self._may_have_changed = False

    @property
    def is_listed(self) -> bool:
        """Whether everyone in the workspace is known, so that anyone else is new or an outsider."""
        return self._slack.clock.now() - self._listed_at < LIFETIME_SECONDS

    def get(self, user: str, priority: Priority = "person") -> Person:
        # Until everyone is listed, the spare calls are needed for those who are not known at all.
        known = None if self.is_listed else self.known(user)
        return known or self._cache.get(user, priority)

    def known(self, user: str) -> Person | None:
        return self._cache.peek(user)

    def name(self, user: str, *, ask: bool) -> str:
        """Return someone's name, or their id if it is not known and cannot be asked for now."""
        person = self.known(user)
        if ask and not person:
            with suppress(UnavailableError):
                person = self._cache.refresh(user, "background")
        return person.name if person else user

    def named(self, name: str) -> list[str]:
        """Return the known people with this display or full name, or else this first name."""
        names = {
            user: [each.casefold() for each in (person.name, person.full_name) if each]
            for user, person in self._cache.peek_all().items()
            if person.kind != "bot"
        }
        wanted = name.casefold()
        exact = [user for user, own in names.items() if wanted in own]
        return exact or [
            u for u, own in names.items() if any(n.startswith(f"{wanted} ") for n in own)
        ]

    def on_change(self, user: Json) -> None:
        """Apply a `user_change` event, which carries the whole user and also fires for a status."""
        self._cache.forget(user["id"])
        if "team_id" in user:
            self._cache.put(user["id"], self._person(user), self._slack.clock.now())

    def on_outage(self) -> None:
        self._may_have_changed = True

    def sync(self, stopping: threading.Event) -> bool:
        """List everyone, if that is due. Return whether it was."""
        asked = self._slack.clock.now()
        if asked - self._listed_at < LISTING_SECONDS and not self._may_have_changed:
            return False
        self._may_have_changed = False
        try:
            for user in self._slack.pages(
                "users.list", "members", priority="background", retry_until=stopping
            ):
                self._cache.put(user["id"], self._person(user), asked)
        except SlackRefusedError:
            pass  # People are then looked up one by one.
        except UnavailableError:
            self._may_have_changed = True
            raise
        self._listed_at = asked
        return True

    def _fetch(self, user: str, priority: Priority) -> Person:
        try:
            return self._person(
                self._slack.call("users.info", priority=priority, user=user)["user"]
            )
        except SlackRefusedError as error:
            if error.code in _NOT_OURS:
                return Person("outsider", user)
            # Taken for an outsider, a member would lose their vote.
            raise UnavailableError(str(error)) from None

    def _person(self, user: Json) -> Person:
        profile = user.get("profile") or {}
        name = profile.get("display_name") or profile.get("real_name") or user.get("name")
        return Person(
            self._kind(user),
            name or user["id"],
            deactivated=bool(user.get("deleted")),
            admin=any(map(user.get, ("is_admin", "is_owner", "is_primary_owner"))),
            full_name=profile.get("real_name") or user.get("real_name"),
            zone=_zone(user),
        )

    def _kind(self, user: Json) -> ActorKind:
        flags = ("is_bot", "is_workflow_bot", "is_connector_bot")
        if user["id"] in SYSTEM_USERS or any(map(user.get, flags)):
            return "bot"
        if user.get("deleted") or user.get("is_stranger"):
            return "outsider"
        # `is_stranger` is false for an outsider who shares a channel with us, so compare teams.
        grid, ours = user.get("enterprise_user") or {}, self._identity
        if ours.team not in [user.get("team_id"), *grid.get("teams", ())]:
            same_grid = ours.enterprise and grid.get("enterprise_id") == ours.enterprise
            return "other_workspace" if same_grid else "outsider"
        return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else "member"


def _zone(user: Json) -> tzinfo:
    """Return a user's time zone, or today's offset where this machine does not know its name."""
    try:
        return ZoneInfo(user.get("tz") or "")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return timezone(timedelta(seconds=user.get("tz_offset") or 0))
