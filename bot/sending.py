"""Everything that the bot says, by way of the outbox, and never twice."""

import json
from collections.abc import Callable, Collection
from typing import TypeVar

from bot.slack import Json, RateLimitedError, SlackRefusedError
from bot.views.blocks import Message
from bot.workspace import Workspace
from engines.errors import UnavailableError
from ledger import posts
from ledger.log import marks
from ledger.log.queues import OUTBOX, Job
from ledger.store import read_property

T = TypeVar("T")

POST, PRIVATE = "post", "private"

METADATA_TYPE = "slipmark_post"
CLOCK_SLACK = 300  # how far Slack's clock may be behind ours
PRIVATE_LIFE = 30 * 60  # as long as a response URL lasts

_TOO_LONG = ("msg_blocks_too_long", "msg_too_long", "invalid_blocks")


def say(workspace: Workspace, key: str, channel: str, thread: str | None, message: Message) -> None:
    """Queue a message, once for each `key`."""
    payload = {"channel": channel, "thread_ts": thread, **message.payload()}
    _queue(workspace, key, POST, channel, payload)


def whisper(
    workspace: Workspace, key: str, user: str, channel: str, thread: str | None, message: Message
) -> None:
    """Queue a message that only `user` sees."""
    payload = {"user": user, "channel": channel, "thread_ts": thread, **message.payload()}
    _queue(workspace, key, PRIVATE, f"user:{user}", payload)


def respond(
    workspace: Workspace, key: str, user: str, url: str, message: Message, *, replace: bool = False
) -> None:
    """Queue the private reply to a command, or to a click on a private message."""
    payload = {"url": url, **private_response(message, replace=replace)}
    _queue(workspace, key, PRIVATE, f"user:{user}", payload)


def private_response(message: Message, *, replace: bool = False) -> Json:
    return {"response_type": "ephemeral", "replace_original": replace, **message.payload()}


def send_post(workspace: Workspace, job: Job) -> None:
    _once(workspace, job, job.key, job.payload)


def post_once(
    workspace: Workspace,
    job: Job,
    key: str,
    channel: str,
    thread: str | None,
    message: Message,
    shows: Collection[str] | None = None,
) -> str:
    """For an outbox job that decides what to say when it runs. Returns the post's `ts`.

    An erasure in one of the subjects that it `shows` retracts it; by default, in any that it names.
    """
    payload = {"channel": channel, "thread_ts": thread, **message.payload()}
    return str(_once(workspace, job, key, payload, shows)["ts"])


def _once(
    workspace: Workspace, job: Job, key: str, message: Json, shows: Collection[str] | None = None
) -> Json:
    earlier = find_earlier(workspace, job, key, message["channel"], message["thread_ts"])
    shorter = summary_only(message)
    posted = earlier or or_shorter(lambda each: post(workspace, key, each), message, shorter)
    subjects = subjects_of(workspace, message) if shows is None else shows
    posts.note(workspace.ledger, posts.Post(message["channel"], posted["ts"]), subjects)
    return posted


def subjects_of(workspace: Workspace, drawn: Json) -> set[str]:
    # An escaped line break would join its "n" to the name that follows it.
    text = json.dumps(drawn, ensure_ascii=False).replace("\\n", " ")
    with workspace.ledger.reading() as db:
        return posts.named_in(db, text)


def send_private(workspace: Workspace, job: Job) -> None:
    """A private message cannot be looked up afterwards, so one in doubt is not sent again."""
    database, mark = workspace.ledger.database, f"sent:{job.key}"
    with database.writing() as db:
        if marks.get(db, mark):
            return
        marks.put(db, mark, True, seconds=PRIVATE_LIFE)
    message = dict(job.payload)
    url = message.pop("url", None)

    def send(each: Json) -> None:
        if url:
            workspace.slack.respond(url, each)
        else:
            workspace.slack.call("chat.postEphemeral", **each)

    try:
        or_shorter(send, message, summary_only(message))
    except RateLimitedError:
        with database.writing() as db:
            marks.put(db, mark, False, seconds=PRIVATE_LIFE)
        raise


def post(workspace: Workspace, key: str, message: Json, **facts: int) -> Json:
    """Post a message that `find_earlier` can recognise by its key."""
    payload = {"key": _unique(workspace, key), **facts}
    try:
        reply = workspace.slack.call(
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
    workspace: Workspace, job: Job, key: str, channel: str, thread: str | None
) -> Json | None:
    """The post from an earlier attempt, whose answer was lost to a timeout or a crash."""
    if not job.attempts:
        return None
    wanted, slack = _unique(workspace, key), workspace.slack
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
            return find_earlier(workspace, job, key, channel, None)
        raise UnavailableError(f"cannot look for an earlier post ({error.code})") from None
    for message in messages:
        payload = (message.get("metadata") or {}).get("event_payload") or {}
        if payload.get("key") == wanted and message.get("user") == workspace.identity.user:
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


def update(workspace: Workspace, message: Json, shorter: Json) -> Json | None:
    """Slack's reply, or None if the message is gone."""
    try:
        return or_shorter(
            lambda each: workspace.slack.call("chat.update", **each), message, shorter
        )
    except SlackRefusedError as error:
        # A deleted parent that has replies stays as Slack's own placeholder.
        if error.code in ("message_not_found", "cant_update_message"):
            return None
        raise


def summary_only(message: Json) -> Json:
    text = f"{message['text']}\n(The rest was too long for Slack; see my Home tab.)"
    block = {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
    return message | {"blocks": [block]}


def _unique(workspace: Workspace, key: str) -> str:
    with workspace.ledger.reading() as db:
        return f"{read_property(db, 'ledger')}:{key}"


def _queue(workspace: Workspace, key: str, topic: str, lane: str, payload: Json) -> None:
    with workspace.ledger.database.writing() as db:
        OUTBOX.put(db, key, topic, lane, payload)
