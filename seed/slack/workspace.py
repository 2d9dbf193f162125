"""Messages, threads and reactions, with the events that each change sends."""

import secrets
import uuid
from collections.abc import Iterable
from copy import deepcopy
from decimal import Decimal
from typing import Any

from slipmark.seed.slack.directory import Channel, Directory
from slipmark.seed.slack.protocol import BOT_USER, TEAM, Json, SlackError
from slipmark.seed.slack.socket_mode import Delivery, SocketMode
from slipmark.seed.slack.text import encode, nodes

TOMBSTONE = {"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted."}
_CONTROLS = ("button", "buttons", "_select", "_input", "picker", "checkboxes", "overflow")
_THREAD_KEYS = ("thread_ts", "reply_count", "reply_users", "reply_users_count", "latest_reply")


class Workspace(Directory):
    def __init__(self, sockets: SocketMode, scopes: Iterable[str]) -> None:
        super().__init__(sockets, scopes)
        self._deliveries: dict[tuple[str, str], Delivery] = {}
        self._ephemerals: dict[str, Json] = {}

    def say(
        self, user: str | None, channel: str, text: str, thread_ts: str | None = None, **extra: Any
    ) -> str:
        """Post typed text and return its ts. `extra` sets fields such as subtype, bot_id or ts."""
        with self.lock:
            message = self.author(user) if user else {}
            if user and "bot_id" not in message | extra:
                message["client_msg_id"] = str(uuid.uuid4())
            message |= {"text": encode(text), **extra}
            return str(self.post(self.channel(channel), message, thread_ts)["ts"])

    def edit(self, channel: str, ts: str, text: str) -> None:
        with self.lock:
            self.revise(self.channel(channel), ts, {"text": encode(text)})

    def delete(self, channel: str, ts: str) -> None:
        with self.lock:
            conversation = self.channel(channel)
            message = self.message(conversation, ts)
            if message.get("reply_count"):
                thread = {key: message[key] for key in ("type", "ts", *_THREAD_KEYS)}
                self._replace(conversation, thread | TOMBSTONE | {"hidden": True})
                return
            del conversation.messages[ts]
            self._announce_change(
                conversation, "message_deleted", deleted_ts=ts, previous_message=message
            )
            if message.get("thread_ts") in conversation.messages:
                self._recount(conversation, message["thread_ts"])

    def react(self, user: str, channel: str, ts: str, name: str = "white_check_mark") -> None:
        self._set_reaction(user, channel, ts, name, present=True)

    def unreact(self, user: str, channel: str, ts: str, name: str = "white_check_mark") -> None:
        self._set_reaction(user, channel, ts, name, present=False)

    def set_private(self, channel: str, private: bool, announce: bool = True) -> None:
        with self.lock:
            conversation = self.channel(channel)
            conversation.private = private
            if announce:
                now = "private" if private else "public"
                actor = min(conversation.members - {BOT_USER}, default=None)
                subtype = f"channel_convert_to_{now}"
                self.say(actor, channel, f"made this channel {now}.", subtype=subtype)

    def messages(self, channel: str, thread_ts: str | None = None) -> list[Json]:
        """Copies, oldest first: the whole channel, or one thread beginning with its parent."""
        with self.lock:
            return [
                deepcopy(message) | {"channel": channel}
                for message in in_order(self.channel(channel))
                if thread_ts in (None, message.get("thread_ts", message["ts"]))
            ]

    def ephemerals(self, user: str) -> list[Json]:
        """Copies of what only this person was shown, oldest first."""
        with self.lock:
            return [deepcopy(each) for each in self._ephemerals.values() if each["to"] == user]

    def acked(self, channel: str, ts: str) -> bool:
        delivery = self._deliveries.get((channel, ts))
        return delivery is not None and delivery.acked.is_set()

    def redeliver(self, channel: str, ts: str) -> None:
        """Send a message's event again, as a retry."""
        if (channel, ts) not in self._deliveries:
            raise SlackError("message_not_found", f"no event was made for {ts} in {channel}")
        self.sockets.send(self._deliveries[channel, ts])

    def author(self, user: str) -> Json:
        """The fields by which a message names its sender."""
        account = self.user(user)
        fields = {"user": user, "team": TEAM}
        if account["is_bot"]:
            profile = account["profile"]
            fields |= {"bot_id": profile["bot_id"], "app_id": profile["api_app_id"]}
        if account["team_id"] != TEAM:
            fields["user_team"] = account["team_id"]
        return fields

    def message(self, conversation: Channel, ts: str) -> Json:
        if ts not in conversation.messages:
            raise SlackError("message_not_found", ts)
        return conversation.messages[ts]

    def post(self, conversation: Channel, fields: Json, thread_ts: str | None = None) -> Json:
        message = {"type": "message", "ts": self.tick(), "text": "", **with_ids(fields)}
        # A reply to a parent that has gone lands in the channel.
        if parent := conversation.messages.get(thread_ts or ""):
            message["thread_ts"] = parent.get("thread_ts", parent["ts"])
            if "user" in parent:
                message["parent_user_id"] = parent["user"]
        conversation.messages[message["ts"]] = message
        event = message | {"channel": conversation.id, "event_ts": message["ts"]}
        if delivery := self.emit(
            event | {"channel_type": conversation.type}, conversation.scope("history"), conversation
        ):
            self._deliveries[conversation.id, message["ts"]] = delivery
        if f"<@{BOT_USER}>" in message["text"] and not conversation.direct:
            self.emit(event | {"type": "app_mention"}, "app_mentions:read", conversation)
        if parent:
            self._recount(conversation, message["thread_ts"])
        return message

    def revise(self, conversation: Channel, ts: str, fields: Json) -> Json:
        """Change a message. New text without blocks removes the old blocks."""
        old = self.message(conversation, ts)
        kept = {key: value for key, value in old.items() if key != "blocks"}
        edited = {"user": old.get("user"), "ts": self.tick()}
        return self._replace(conversation, kept | with_ids(fields) | {"edited": edited})

    def show_ephemeral(self, user: str, channel: str, fields: Json, ts: str | None = None) -> str:
        """Show an ephemeral message, in place of the one at `ts` if that is given."""
        ts = ts or self.tick()
        place = {"to": user, "channel": channel, "ts": ts, "is_ephemeral": True}
        self._ephemerals[ts] = {"text": "", "blocks": [], **with_ids(fields), **place}
        return ts

    def remove_ephemeral(self, ts: str) -> None:
        self._ephemerals.pop(ts, None)

    def _recount(self, conversation: Channel, ts: str) -> None:
        parent = {
            key: value
            for key, value in conversation.messages[ts].items()
            if key not in _THREAD_KEYS
        }
        replies = [
            each for each in in_order(conversation) if each.get("thread_ts") == ts != each["ts"]
        ]
        if replies:
            users = list(dict.fromkeys(reply["user"] for reply in replies if "user" in reply))
            counts = (ts, len(replies), users, len(users), replies[-1]["ts"])
            parent |= zip(_THREAD_KEYS, counts, strict=True)
        self._replace(conversation, parent)
        if not replies and parent.get("subtype") == "tombstone":
            self.delete(conversation.id, ts)

    def _replace(self, conversation: Channel, message: Json) -> Json:
        previous, conversation.messages[message["ts"]] = (
            conversation.messages[message["ts"]],
            message,
        )
        self._announce_change(
            conversation, "message_changed", message=message, previous_message=previous
        )
        return message

    def _announce_change(self, conversation: Channel, subtype: str, **fields: Any) -> None:
        now = self.tick()
        event = {"type": "message", "subtype": subtype, "hidden": True, "ts": now, "event_ts": now}
        place = {"channel": conversation.id, "channel_type": conversation.type}
        self.emit(event | place | fields, conversation.scope("history"), conversation)

    def _set_reaction(self, user: str, channel: str, ts: str, name: str, *, present: bool) -> None:
        with self.lock:
            conversation = self.channel(channel)
            message = self.message(conversation, ts)
            reactors = {each["name"]: each["users"] for each in message.get("reactions", [])}
            users = reactors.get(name, [])
            if (self.user(user)["id"] in users) == present:
                raise SlackError("already_reacted" if present else "no_reaction")
            reactors[name] = [*users, user] if present else [u for u in users if u != user]
            message["reactions"] = [
                {"name": emoji, "users": who, "count": len(who)}
                for emoji, who in reactors.items()
                if who
            ]
            if not message["reactions"]:
                del message["reactions"]
            event = {
                "type": "reaction_added" if present else "reaction_removed",
                "user": user,
                "reaction": name,
                "item": {"type": "message", "channel": channel, "ts": ts},
                **({"item_user": message["user"]} if "user" in message else {}),
            }
            self.emit(event, "reactions:read", conversation)


def in_order(conversation: Channel) -> list[Json]:
    return sorted(conversation.messages.values(), key=lambda message: Decimal(message["ts"]))


def with_ids(surface: Json) -> Json:
    """A copy in which every block and control has an id, as Slack gives them."""
    surface = deepcopy(surface)
    for block in surface.get("blocks", []):
        block.setdefault("block_id", secrets.token_hex(3))
    for _, control in controls(surface):
        control.setdefault("action_id", secrets.token_hex(3))
    return surface


def controls(surface: Json) -> list[tuple[Json, Json]]:
    """Each button, menu and input of a message or view, with its block."""
    return [
        (block, node)
        for block in surface.get("blocks", [])
        for node in nodes(block)
        if str(node.get("type")).endswith(_CONTROLS)
    ]
