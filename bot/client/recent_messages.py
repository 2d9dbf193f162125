"""What was said just before a message. Kept in memory alone, and bounded."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from threading import Lock
from typing import Any, NotRequired, TypedDict

from slipmark.bot.client.message_text import message_text
from slipmark.bot.client.slack import SYSTEM_USERS, Json, Slack
from slipmark.errors import SlipmarkError

CONTEXT = 6
MOST_THREADS = 2_000
LONGEST = 2_000

_HUMAN_SUBTYPES = (None, "thread_broadcast", "file_share", "me_message")


class MessagePayload(TypedDict):
    """The keys of a Slack message that the inbox keeps."""

    channel: str
    channel_type: NotRequired[str]
    ts: str
    thread_ts: NotRequired[str | None]
    user: str
    subtype: NotRequired[str]
    bot_id: NotRequired[str]
    app_id: NotRequired[str]
    text: str


def is_from_a_person(message: Mapping[str, Any]) -> bool:
    """An app that posts with someone's token carries their `user` as well as its own id."""
    return (
        message.get("subtype") in _HUMAN_SUBTYPES
        and message.get("user") not in (None, "", *SYSTEM_USERS)
        and not any(map(message.get, ("bot_id", "app_id", "workflow_id")))
    )


class RecentMessages:
    def __init__(self, slack: Slack) -> None:
        self._slack = slack
        self._lock = Lock()
        self._recent: OrderedDict[tuple[str, str | None], list[Json]] = OrderedDict()

    def before(self, channel: str, message: MessagePayload) -> list[Json]:
        """People's latest messages in its thread, or in its channel, oldest first."""
        thread = thread_of(message)
        with self._lock:
            known = self._recent.get((channel, thread))
        if known is None and thread:
            known = self._fetch(channel, thread, message["ts"])
        if known is not None or not thread:
            self._keep(channel, thread, [*(known or ()), message])
        if not thread:
            self._keep(channel, message["ts"], [message])
        return [each for each in known or () if _time(each) < _time(message)][-CONTEXT:]

    def forget(self, channel: str | None = None, ts: str | None = None) -> None:
        """Drop whatever contains a message that has changed; with no arguments, everything."""
        with self._lock:
            for key, messages in list(self._recent.items()):
                if channel is None or (key[0] == channel and any(m["ts"] == ts for m in messages)):
                    del self._recent[key]

    def _fetch(self, channel: str, thread: str, latest: str) -> list[Json] | None:
        try:
            replies = self._slack.pages(
                "conversations.replies", "messages", channel=channel, ts=thread, latest=latest
            )
            return sorted(filter(is_from_a_person, replies), key=_time)
        except SlipmarkError:
            # Most decisions stand without their thread; waiting would hold up the channel.
            return None

    def _keep(
        self, channel: str, thread: str | None, messages: Sequence[Mapping[str, Any]]
    ) -> None:
        latest = sorted({each["ts"]: each for each in messages}.values(), key=_time)[-CONTEXT - 1 :]
        with self._lock:
            self._recent[channel, thread] = [
                {"ts": each["ts"], "user": each["user"], "text": message_text(each)[:LONGEST]}
                for each in latest
            ]
            self._recent.move_to_end((channel, thread))
            if len(self._recent) > MOST_THREADS:
                self._recent.popitem(last=False)


def thread_of(message: Mapping[str, Any]) -> str | None:
    """The parent of a reply. A parent carries its own `ts` as `thread_ts`."""
    thread: str | None = message.get("thread_ts")
    return None if thread == message["ts"] else thread


def _time(message: Mapping[str, Any]) -> Decimal:
    return Decimal(message["ts"])
