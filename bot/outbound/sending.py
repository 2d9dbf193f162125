"""Everything that the bot says, by way of the outbox, and never twice."""

import json
from collections.abc import Callable, Collection
from typing import Literal, TypeVar

from slipmark.bot.client.budget import Priority, RateLimitedError
from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json, SlackRefusedError
from slipmark.bot.views.blocks import Message, MessageContent
from slipmark.errors import UnavailableError
from slipmark.ledger.admin import posts
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.queues import OUTBOX, Job, Payload, Topic
from slipmark.ledger.store import read_property

T = TypeVar("T")

METADATA_TYPE = "slipmark_post"
CLOCK_SLACK = 300  # how far Slack's clock may be behind ours
PRIVATE_LIFE = 30 * 60  # as long as a response URL lasts

_TOO_LONG = ("msg_blocks_too_long", "msg_too_long", "invalid_blocks")


class PostPayload(MessageContent):
    channel: str
    thread_ts: str | None


class EphemeralPayload(PostPayload):
    user: str


class PrivateResponse(MessageContent):
    response_type: Literal["ephemeral"]
    replace_original: bool


class ResponsePayload(PrivateResponse):
    url: str


POST = Topic[PostPayload](OUTBOX, "post")
PRIVATE = Topic[EphemeralPayload | ResponsePayload](OUTBOX, "private")


def say(bot: BotContext, key: str, channel: str, thread: str | None, message: Message) -> None:
    """Queue a message, once for each `key`."""
    payload: PostPayload = {"channel": channel, "thread_ts": thread, **message.payload()}
    _queue(bot, key, POST, channel, payload)


def queue_ephemeral(
    bot: BotContext, key: str, user: str, channel: str, thread: str | None, message: Message
) -> None:
    """Queue a message that only `user` sees."""
    payload: EphemeralPayload = {
        "user": user,
        "channel": channel,
        "thread_ts": thread,
        **message.payload(),
    }
    _queue(bot, key, PRIVATE, f"user:{user}", payload)


def respond(
    bot: BotContext, key: str, user: str, url: str, message: Message, *, replace: bool = False
) -> None:
    """Queue the private reply to a command, or to a click on a private message."""
    payload: ResponsePayload = {"url": url, **private_response(message, replace=replace)}
    # Each has its own URL, so none needs to wait for another.
    _queue(bot, key, PRIVATE, f"user:{user}:{key}", payload)


def private_response(message: Message, *, replace: bool = False) -> PrivateResponse:
    return {"response_type": "ephemeral", "replace_original": replace, **message.payload()}


def send_post(bot: BotContext, job: Job[PostPayload]) -> None:
    _once(bot, job, job.key, job.payload)


def post_once(
    bot: BotContext,
    job: Job[object],
    key: str,
    channel: str,
    thread: str | None,
    message: Message,
    shows: Collection[str] | None = None,
) -> str:
    """For an outbox job that decides what to say when it runs. Returns the post's `ts`.

    An erasure in one of the subjects that it `shows` retracts it; by default, in any that it names.
    """
    payload: PostPayload = {"channel": channel, "thread_ts": thread, **message.payload()}
    return str(_once(bot, job, key, payload, shows)["ts"])


def _once(
    bot: BotContext,
    job: Job[object],
    key: str,
    payload: PostPayload,
    shows: Collection[str] | None = None,
) -> Json:
    message: Json = dict(payload)
    earlier = find_earlier(bot, job, key, message["channel"], message["thread_ts"])
    shorter = summary_only(message)
    posted = earlier or or_shorter(lambda each: post(bot, key, each), message, shorter)
    subjects = subjects_of(bot, message) if shows is None else shows
    posts.note(bot.ledger, posts.Post(message["channel"], posted["ts"]), subjects)
    return posted


def subjects_of(bot: BotContext, drawn: Json) -> set[str]:
    # An escaped line break would join its "n" to the name that follows it.
    text = json.dumps(drawn, ensure_ascii=False).replace("\\n", " ")
    with bot.ledger.reading() as db:
        return posts.named_in(db, text)


def send_private(bot: BotContext, job: Job[EphemeralPayload | ResponsePayload]) -> None:
    """A private message cannot be looked up afterwards, so one in doubt is not sent again."""
    database, bookmark_key = bot.ledger.database, f"sent:{job.key}"
    with database.writing() as db:
        if bookmarks.get(db, bookmark_key):
            return
        bookmarks.put(db, bookmark_key, True, seconds=PRIVATE_LIFE)
    message: Json = dict(job.payload)
    url = message.pop("url", None)

    def send(each: Json) -> None:
        if url:
            bot.slack.respond(url, each)
        else:
            _post_ephemeral(bot, each)

    try:
        or_shorter(send, message, summary_only(message))
    except RateLimitedError:
        with database.writing() as db:
            bookmarks.put(db, bookmark_key, False, seconds=PRIVATE_LIFE)
        raise


def _post_ephemeral(bot: BotContext, message: Json) -> None:
    try:
        bot.slack.call("chat.postEphemeral", **message)
    except SlackRefusedError as error:
        if not is_closed_to_posts(error):
            raise
        content = {key: message[key] for key in ("text", "blocks")}
        posted = bot.slack.call("chat.postMessage", channel=message["user"], **content)
        posts.note(
            bot.ledger, posts.Post(posted["channel"], posted["ts"]), subjects_of(bot, content)
        )


def is_closed_to_posts(error: SlackRefusedError) -> bool:
    """Whether the channel is archived, or its settings keep the bot from posting there."""
    return error.code == "is_archived" or error.code.startswith("restricted_action")


def post(bot: BotContext, key: str, message: Json, **facts: int) -> Json:
    """Post a message that `find_earlier` can recognise by its key."""
    payload = {"key": _unique(bot, key), **facts}
    try:
        reply = bot.slack.call(
            "chat.postMessage",
            **message,
            metadata={"event_type": METADATA_TYPE, "event_payload": payload},
            unfurl_links=False,
            unfurl_media=False,
        )
    except SlackRefusedError as error:
        if error.code == "not_in_channel":
            raise UnavailableError(f"invite the bot to {message['channel']}") from None
        raise
    posted: Json = reply.get("message") or {"thread_ts": message.get("thread_ts")}
    return posted | {"ts": reply["ts"], "metadata": {"event_payload": payload}}


def find_earlier(
    bot: BotContext, job: Job[object], key: str, channel: str, thread: str | None
) -> Json | None:
    """The post from an earlier attempt, whose answer was lost to a timeout or a crash."""
    if not job.attempts:
        return None
    wanted, slack = _unique(bot, key), bot.slack
    query: Json = {"channel": channel, "include_all_metadata": True}
    try:
        if thread:
            messages = list(slack.pages("conversations.replies", "messages", ts=thread, **query))
        else:
            query["oldest"] = f"{job.queued_at - CLOCK_SLACK:.6f}"
            messages = list(slack.pages("conversations.history", "messages", **query))
    except SlackRefusedError as error:
        if thread and error.code == "thread_not_found":
            # A reply to a vanished parent lands in the channel.
            return find_earlier(bot, job, key, channel, None)
        raise UnavailableError(f"cannot look for an earlier post ({error.code})") from None
    for message in messages:
        payload = (message.get("metadata") or {}).get("event_payload") or {}
        if payload.get("key") == wanted and message.get("user") == bot.identity.user:
            return dict(message)
    return None


def or_shorter(send: Callable[[Json], T], message: Json, shorter: Json) -> T:
    """Slack's limit on a whole message is not published, so a refusal gets one shorter try."""
    try:
        return send(message)
    except SlackRefusedError as error:
        if error.code not in _TOO_LONG:
            raise
    return send(shorter)


def update(
    bot: BotContext, message: Json, shorter: Json, priority: Priority = "person"
) -> Json | None:
    """Redraw a message. Return Slack's reply, or None if it is deleted or its channel archived."""

    def send(each: Json) -> Json:
        return bot.slack.call("chat.update", priority=priority, **each)

    try:
        return or_shorter(send, message, shorter)
    except SlackRefusedError as error:
        # A deleted parent that has replies stays as Slack's own placeholder.
        if error.code in ("message_not_found", "cant_update_message", "is_inactive"):
            return None
        raise


def summary_only(message: Json) -> Json:
    text = f"{message['text']}\n(The rest was too long for Slack; see my Home tab.)"
    block = {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
    return message | {"blocks": [block]}


def _unique(bot: BotContext, key: str) -> str:
    with bot.ledger.reading() as db:
        return f"{read_property(db, 'ledger')}:{key}"


def _queue(bot: BotContext, key: str, topic: Topic[Payload], lane: str, payload: Payload) -> None:
    with bot.ledger.database.writing() as db:
        topic.put(db, key, lane, payload)
