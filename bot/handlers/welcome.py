"""Introduces the bot once in each channel that it joins, and takes up its offer to read history."""

import time
from sqlite3 import Connection
from typing import TypedDict

from slipmark.bot.backfill.job import BACKFILL
from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json
from slipmark.bot.outbound import sending
from slipmark.bot.views.answers import refusal
from slipmark.bot.views.blocks import Message
from slipmark.bot.views.welcome import welcome
from slipmark.engines.language.detection import THRESHOLDS
from slipmark.errors import RefusedError
from slipmark.ledger.access import require_member
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.queues import INBOX, OUTBOX, Job, Topic
from slipmark.ledger.store import Ledger


class WelcomePayload(TypedDict):
    channel: str


class AcceptPayload(TypedDict):
    """`ts` is the welcome message, whose button `user` pressed."""

    user: str
    channel: str
    ts: str


WELCOME = Topic[WelcomePayload](OUTBOX, "welcome")
ACCEPT = Topic[AcceptPayload](INBOX, "accept_backfill")

_WELCOMED = "slack:welcomed:"
_FIRST_START = "slack:welcoming-since"


def record_first_start(ledger: Ledger) -> None:
    """Remember when welcomes began, since a catch-up can read joins from before an upgrade."""
    with ledger.database.writing() as db:
        if bookmarks.get(db, _FIRST_START) is None:
            bookmarks.put(db, _FIRST_START, time.time())


def queue_if_joined(db: Connection, event: Json, kind: str | None, channel: str) -> None:
    """Queue the welcome if this event about the bot says that it joined the channel."""
    # A join during an outage is known only from Slack's notice in the channel's history.
    is_notice = kind in ("channel_join", "group_join")
    joined = kind == "member_joined_channel" or (
        is_notice and float(event["ts"]) > bookmarks.get(db, _FIRST_START)
    )
    if joined and not bookmarks.get(db, _WELCOMED + channel):
        key = f"welcome:{channel}"
        WELCOME.put(db, key, key, {"channel": channel}, again=True)


def post(bot: BotContext, job: Job[WelcomePayload]) -> None:
    channel = job.payload["channel"]
    with bot.ledger.reading() as db:
        if bookmarks.get(db, _WELCOMED + channel):
            return
    found = bot.directory.channel(channel)
    if found.joined and not found.direct:
        sending.post_once(bot, job, job.key, channel, None, _welcome(bot, channel))
        with bot.ledger.database.writing() as db:
            bookmarks.put(db, _WELCOMED + channel, True)


def from_click(body: Json) -> AcceptPayload:
    container = body["container"]
    return {
        "user": body["user"]["id"],
        "channel": container["channel_id"],
        "ts": container["message_ts"],
    }


def handle_accept(bot: BotContext, job: Job[AcceptPayload]) -> None:
    """Queue the reading of the channel's history, and take the button away."""
    user, channel, ts = job.payload["user"], job.payload["channel"], job.payload["ts"]
    try:
        require_member(bot.directory.actor(user, channel), "have a channel's history read")
    except RefusedError as error:
        sending.queue_ephemeral(bot, job.key, user, channel, None, refusal(error))
        return
    key = f"backfill:{channel}"
    with bot.ledger.database.writing() as db:
        BACKFILL.put(db, key, key, {"channel": channel, "until": ts})
    message: Json = {"channel": channel, "ts": ts, **_welcome(bot, channel, user).payload()}
    sending.update(bot, message, sending.summary_only(message))


def _welcome(bot: BotContext, channel: str, accepted_by: str | None = None) -> Message:
    detects = bot.settings.sensitivity.threshold(channel) != THRESHOLDS["off"]
    return welcome(detects=detects, hosted=bool(bot.ledger.hosted), accepted_by=accepted_by)
