"""Sorts each Slack event into an inbox job, under a key that a redelivery will share."""

from sqlite3 import Connection
from typing import cast
from uuid import uuid4

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.message_text import message_text
from slipmark.bot.client.recent_messages import MessagePayload, is_from_a_person
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers import clicks, messages, reactions
from slipmark.bot.inbound import changes
from slipmark.ledger.log.queues import Payload, Topic


def receive(bot: BotContext, db: Connection, event: Json) -> None:
    """Queue what an event calls for, which may be nothing. The caller commits."""
    kind = event.get("subtype") if event["type"] == "message" else event["type"]
    changes.receive(bot, db, event, kind)
    if kind in ("reaction_added", "reaction_removed"):
        if reaction := reactions.from_event(bot.settings, event):
            reactions.enqueue(db, reaction)
    elif kind == "app_home_opened":
        if event.get("tab") == "home":
            queue_home_refresh(db, event["user"], None)
    elif kind == "message_deleted":
        deletion(db, event["channel"], event["deleted_ts"])
    elif kind == "message_changed":
        _edit(bot, db, event)
    elif event["type"] in ("message", "app_mention") and "ts" in event and is_from_a_person(event):
        # A mention comes as two events with different ids, so the key is the message's own.
        _put(db, messages.MESSAGE, f"message:{event['channel']}:{event['ts']}", event)


def queue_home_refresh(db: Connection, user: str, place: str | None) -> None:
    clicks.HOME.put(db, f"home:{user}", f"home:{user}", {"user": user, "place": place}, again=True)


def interaction(db: Connection, topic: Topic[Payload], user: str, payload: Payload) -> None:
    topic.put(db, f"{topic.name}:{uuid4().hex}", f"user:{user}", payload)


def deletion(db: Connection, channel: str, ts: str) -> None:
    messages.DELETION.put(db, f"deletion:{channel}:{ts}", channel, {"channel": channel, "ts": ts})


def edit(db: Connection, message: Json, edited_at: str | None) -> None:
    _put(db, messages.EDIT, f"edit:{message['channel']}:{message['ts']}:{edited_at}", message)


def _edit(bot: BotContext, db: Connection, event: Json) -> None:
    before, channel = event.get("previous_message") or {}, event["channel"]
    message = {"ts": before.get("ts"), **event["message"], "channel": channel}
    if message.get("subtype") == "tombstone":
        deletion(db, channel, message["ts"])
    # Link previews and new replies also arrive as changes, with the text as it was.
    elif (
        message_text(message) != message_text(before)
        and message.get("user") != bot.identity.user
        and not messages.is_direct(event)
    ):
        edit(db, message, (message.get("edited") or {}).get("ts") or event.get("event_ts"))


def _put(db: Connection, topic: Topic[MessagePayload], key: str, message: Json) -> None:
    kept = {name: message[name] for name in MessagePayload.__annotations__ if name in message}
    payload = cast(MessagePayload, kept | {"text": message_text(message)})
    topic.put(db, key, message["channel"], payload)
