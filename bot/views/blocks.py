"""Block Kit parts. Users' words go through `words`, `quotation` or `aside`, never `markup`."""

from dataclasses import dataclass
from typing import TypedDict

from slipmark.bot.client.markup import clip, pieces
from slipmark.bot.client.slack import Json

SECTION = 3_000
FALLBACK = 1_000


class MessageContent(TypedDict):
    text: str
    blocks: list[Json]


@dataclass(frozen=True)
class Message:
    """`summary` is plain text for notifications, and is sent alone if the blocks are refused."""

    summary: str
    blocks: list[Json]

    def payload(self) -> MessageContent:
        return {"text": clip(self.summary, FALLBACK), "blocks": self.blocks}


def notice(text: str) -> Message:
    return Message(text, [words(text)])


def label(text: str, limit: int = 75) -> Json:
    return {"type": "plain_text", "text": clip(text, limit), "emoji": False}


def mrkdwn(text: str) -> Json:
    # Without `verbatim`, Slack turns a bare @here or URL into a mention or a link.
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def header(text: str) -> Json:
    return {"type": "header", "text": label(text, 150)}


def markup(text: str) -> Json:
    return {"type": "section", "text": mrkdwn(text)}


def words(text: str, limit: int = SECTION) -> Json:
    return {"type": "section", "text": label(text, limit)}


def whole(text: str) -> list[Json]:
    """Text that is about to be ratified, and so must not be shortened."""
    return [
        {"type": "section", "text": {"type": "plain_text", "text": piece, "emoji": False}}
        for piece in pieces(text, SECTION)
    ]


def quotation(text: str, limit: int = 600) -> Json:
    return markup("> " + clip(" ".join(text.split()), limit))


def context(*parts: str | None) -> Json:
    return {"type": "context", "elements": [mrkdwn("  ·  ".join(filter(None, parts)))]}


def aside(lead: str, text: str, limit: int = 300) -> Json:
    """Small print: our own markup, then a user's words."""
    return {"type": "context", "elements": [mrkdwn(lead), label(text, limit)]}


def button(text: str, action: str, value: str, style: str | None = None) -> Json:
    styled = {"style": style} if style else {}
    return {"type": "button", "text": label(text), "action_id": action, "value": value, **styled}


def actions(*buttons: Json) -> Json:
    return {"type": "actions", "elements": list(buttons)}


def divider() -> Json:
    return {"type": "divider"}
