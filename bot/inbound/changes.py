"""Enters in the ledger what follows from a change to a person, a channel or the installation.

`Directory.observe` has already applied the event to what is cached in memory.
"""

import logging
from contextlib import suppress
from sqlite3 import Connection
from typing import NotRequired, TypedDict

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers import welcome
from slipmark.errors import SlipmarkError
from slipmark.ledger import tokens
from slipmark.ledger.log.queues import INBOX, Job, Topic
from slipmark.ledger.slack import channels

log = logging.getLogger("slipmark.bot")


class ChangePayload(TypedDict):
    """`kind` is the type of Slack's event, and `at` is Slack's time for it."""

    kind: str
    user: str | None
    channel: str | None
    at: NotRequired[float]


CHANGE = Topic[ChangePayload](INBOX, "workspace_change")

_TURNED_PRIVATE = "channel_convert_to_private"
_MEMBER_JOINED = "private_member_joined"
_DELETED = ("channel_deleted", "group_deleted")
_REVOKED = ("app_uninstalled", "tokens_revoked")
_MEMBERSHIP = ("member_joined_channel", "member_left_channel")
_ALWAYS = {
    _TURNED_PRIVATE,
    "channel_convert_to_public",
    "channel_left",
    "channel_name",
    "channel_shared",
    "channel_unshared",
    "group_left",
    *_DELETED,
    *_REVOKED,
}


def receive(bot: BotContext, db: Connection, event: Json, kind: str | None) -> None:
    """Queue the job that an event calls for, if any. Most cost no call to Slack."""
    channel = _id(event.get("channel"))
    if event.get("channel_type") == "group" and channels.is_public(db, channel):
        _queue(db, event, _TURNED_PRIVATE)
    if channel and event.get("user") == bot.identity.user:
        welcome.queue_if_joined(db, event, kind, channel)
    if kind == "channel_id_changed":
        _record_new_id(db, event["old_channel_id"], event["new_channel_id"])
    elif kind == "user_change":
        if event["user"].get("deleted") or "team_id" not in event["user"]:
            _queue(db, event, kind)
    elif kind in _ALWAYS or (kind in _MEMBERSHIP and event.get("user") == bot.identity.user):
        _queue(db, event, kind)
    elif kind == "member_joined_channel" and not channels.is_public(db, channel):
        _queue(db, event, _MEMBER_JOINED)


def handle(bot: BotContext, job: Job[ChangePayload]) -> None:
    kind, user, channel = job.payload["kind"], job.payload["user"], job.payload["channel"]
    directory = bot.directory
    if kind in _REVOKED:
        # If it was our token, the refusal fails the health check.
        with suppress(SlipmarkError):
            bot.slack.identify()
    elif kind == "user_change":
        if user and directory.people.get(user, "background").deactivated:
            tokens.revoke_owned(bot.ledger, user)
    elif channel is None:
        pass
    elif kind == _TURNED_PRIVATE:
        channels.record_channel(bot.ledger, channel, private=True)
    elif kind in _DELETED:
        channels.record_deleted(bot.ledger, channel, job.payload.get("at") or job.queued_at)
    elif kind == _MEMBER_JOINED:
        # A redelivered event may be from before they left again.
        directory.membership.refresh(channel)
    else:
        directory.visibility.refresh(channel, "background")
    directory.visibility.reread_ledger()


def _record_new_id(db: Connection, old: str, new: str) -> None:
    # In a redelivery, the new id has already been translated to the old one.
    if old != new:
        channels.record_new_id(db, old, new)
        log.info("Slack changed the channel id %s to %s; Slipmark keeps the first", old, new)


def _queue(db: Connection, event: Json, kind: str) -> None:
    user, channel = _id(event.get("user")), _id(event.get("channel"))
    at = float(event.get("event_ts") or 0)
    key = f"change:{kind}:{channel or user}"
    CHANGE.put(db, key, key, {"kind": kind, "user": user, "channel": channel, "at": at}, again=True)


def _id(value: Json | str | None) -> str | None:
    return value.get("id") if isinstance(value, dict) else value
