"""Who is in the workspace, which channels they share, and which events reach the app."""

import secrets
import threading
import time
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field

from slipmark.errors import InputError
from slipmark.seed.slack.protocol import (
    APP,
    BOT,
    BOT_USER,
    ENTERPRISE,
    OTHER_TEAM,
    SIBLING_TEAM,
    TEAM,
    Json,
    SlackError,
)
from slipmark.seed.slack.socket_mode import Delivery, SocketMode

KINDS = ("member", "admin", "guest", "bot", "outsider", "sibling")


@dataclass
class Channel:
    id: str
    name: str
    members: set[str]
    private: bool = False
    shared: bool = False
    direct: bool = False
    group_dm: bool = False
    archived: bool = False
    read_only: bool = False
    messages: dict[str, Json] = field(default_factory=dict)

    @property
    def type(self) -> str:
        if self.group_dm:
            return "mpim"
        return "im" if self.direct else "group" if self.private else "channel"

    def scope(self, access: str) -> str:
        """The scope that grants `read` or `history` here."""
        return f"{self.type}{'' if self.direct or self.group_dm else 's'}:{access}"

    def info(self) -> Json:
        common = {"id": self.id, "is_im": self.direct, "is_archived": self.archived}
        if self.direct:
            return common | {"user": min(self.members - {BOT_USER}, default=BOT_USER)}
        return common | {
            "name": self.name,
            "is_channel": True,
            "is_group": False,
            "is_mpim": self.group_dm,
            "is_private": self.private,
            "is_shared": self.shared,
            "is_ext_shared": self.shared,
            "is_member": BOT_USER in self.members,
            "num_members": len(self.members),
        }


class Directory:
    """Everything in the workspace is read and changed under `lock`."""

    def __init__(self, sockets: SocketMode, scopes: Iterable[str]) -> None:
        self.lock = threading.RLock()
        self.sockets = sockets
        self.scopes = set(scopes)
        self.users: dict[str, Json] = {}
        self.usergroups: dict[str, list[str]] = {}
        self.channels: dict[str, Channel] = {}
        # Types of event that the app's manifest does not ask for.
        self.unsubscribed: set[str] = set()
        self._last_tick = 0
        self.add_user(BOT_USER, "Slipmark", kind="bot")
        self.users[BOT_USER]["profile"] |= {"bot_id": BOT, "api_app_id": APP}

    def add_user(self, user: str, name: str, kind: str = "member") -> None:
        if kind not in KINDS:
            raise InputError(f"{kind!r} is not a kind of user; use one of {', '.join(KINDS)}")
        profile = {"real_name": name, "display_name": name}
        if kind == "bot":
            profile |= {"bot_id": f"B{user[1:]}", "api_app_id": f"A{user[1:]}"}
        with self.lock:
            self.users[user] = {
                "id": user,
                "team_id": {"outsider": OTHER_TEAM, "sibling": SIBLING_TEAM}.get(kind, TEAM),
                "name": name.lower().replace(" ", "."),
                "real_name": name,
                "profile": profile,
                "deleted": False,
                "is_admin": kind == "admin",
                "is_owner": False,
                "is_bot": kind == "bot",
                "is_app_user": False,
                "is_restricted": kind == "guest",
                "is_ultra_restricted": False,
            }
            if kind == "sibling":  # from another workspace of the same Enterprise Grid
                grid = {"enterprise_id": ENTERPRISE, "teams": [SIBLING_TEAM]}
                self.users[user]["enterprise_user"] = grid

    def change_user(self, user: str, **fields: object) -> None:
        with self.lock:
            self.user(user).update(fields)
            self.emit({"type": "user_change", "user": self.user(user)}, "users:read")

    def add_usergroup(self, usergroup: str, members: Iterable[str]) -> None:
        with self.lock:
            self.usergroups[usergroup] = [self.user(member)["id"] for member in members]

    def add_channel(
        self,
        channel: str,
        name: str,
        members: Iterable[str] = (),
        private: bool = False,
        shared: bool = False,
        bot: bool = True,
    ) -> None:
        with self.lock:
            inside = {self.user(member)["id"] for member in members}
            inside |= {BOT_USER} if bot else set()
            self.channels[channel] = Channel(channel, name, inside, private, shared)

    def dm(self, user: str) -> str:
        """The id of this person's conversation with the bot."""
        with self.lock:
            name = self.user(user)["name"]
            conversation = Channel(
                f"D{user[1:]}", name, {user, BOT_USER}, private=True, direct=True
            )
            return self.channels.setdefault(conversation.id, conversation).id

    def deactivate(self, user: str) -> None:
        with self.lock:
            for conversation in self.channels.values():
                if not conversation.direct:
                    conversation.members.discard(user)
            self.change_user(user, deleted=True)

    def delete_channel(self, channel: str) -> None:
        with self.lock:
            conversation = self.channels.pop(self.channel(channel).id)
            event = {"type": f"{conversation.type}_deleted", "channel": channel}
            self.emit(event, conversation.scope("read"))

    def change_channel_id(self, old: str, new: str) -> None:
        """Give a private channel a new id, as sharing it over Slack Connect does."""
        with self.lock:
            conversation = self.channels[new] = self.channels.pop(self.channel(old).id)
            conversation.id = new
            event = {"type": "channel_id_changed", "old_channel_id": old, "new_channel_id": new}
            self.emit(event, conversation.scope("read"), conversation)

    def join(self, user: str, channel: str) -> None:
        with self.lock:
            conversation = self.channel(channel)
            if user not in conversation.members:
                conversation.members.add(self.user(user)["id"])
                self._announce_member("member_joined_channel", user, conversation)

    def leave(self, user: str, channel: str) -> None:
        with self.lock:
            conversation = self.channel(channel)
            if user not in conversation.members:
                return
            self._announce_member("member_left_channel", user, conversation)
            conversation.members.remove(user)
            if user == BOT_USER:
                self.emit(
                    {"type": f"{conversation.type}_left", "channel": channel},
                    conversation.scope("read"),
                )

    def user(self, user: str) -> Json:
        if user not in self.users:
            raise SlackError("user_not_found", user)
        return self.users[user]

    def channel(self, channel: str) -> Channel:
        if channel not in self.channels:
            raise SlackError("channel_not_found", channel)
        return self.channels[channel]

    def tick(self) -> str:
        """The time as a Slack `ts`, later than every one before it."""
        with self.lock:
            self._last_tick = max(self._last_tick + 1, time.time_ns() // 1000)
            return "{}.{:06d}".format(*divmod(self._last_tick, 10**6))

    def skip(self, seconds: int) -> None:
        """Move Slack's clock forward, until real time catches up."""
        with self.lock:
            self._last_tick = time.time_ns() // 1000 + seconds * 10**6

    def emit(
        self, event: Json, scope: str | None = None, conversation: Channel | None = None
    ) -> Delivery | None:
        """Send an event, if the app has `scope` and is in `conversation`."""
        if (
            (scope and scope not in self.scopes)
            or (conversation and BOT_USER not in conversation.members)
            or event["type"] in self.unsubscribed
        ):
            return None
        return self.sockets.publish(
            {
                "type": "event_callback",
                "team_id": TEAM,
                "api_app_id": APP,
                "event": {"event_ts": self.tick(), **deepcopy(event)},
                "event_id": f"Ev{secrets.token_hex(6).upper()}",
                "event_time": int(time.time()),
                "authorizations": [{"team_id": TEAM, "user_id": BOT_USER, "is_bot": True}],
                "is_ext_shared_channel": bool(conversation and conversation.shared),
            }
        )

    def _announce_member(self, kind: str, user: str, conversation: Channel) -> None:
        event = {
            "type": kind,
            "user": user,
            "channel": conversation.id,
            "channel_type": "G" if conversation.private else "C",
            "team": self.user(user)["team_id"],
        }
        self.emit(event, conversation.scope("read"), conversation)
