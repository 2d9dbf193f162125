"""Slack's encoding of text, and the words a person would see on a surface."""

import re
from collections.abc import Iterator
from typing import Any

from slipmark.seed.slack.protocol import Json

_KEPT = re.compile(
    r"(<(?:[@#][A-Z0-9]+|![a-z][^<>|]*|(?:https?://|mailto:)[^\s<>|]+)(?:\|[^<>]*)?>)"
)
_ANGLED = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_HIDDEN = {"confirm", "options", "option_groups", "placeholder"}


def encode(typed: str) -> str:
    """Escape typed text as Slack does, keeping mentions and links."""
    parts = _KEPT.split(typed.replace("&", "&amp;"))
    parts[::2] = [part.replace("<", "&lt;").replace(">", "&gt;") for part in parts[::2]]
    return "".join(parts)


def nodes(value: Any) -> Iterator[Json]:
    """Every object inside a JSON value, parents first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from nodes(child)


def text_of(surface: Json) -> str:
    """The visible text of a message or view, a line for each part.

    Entities are decoded, links show their label and mentions show as `@U1`.
    As in Slack, a message with blocks does not show its `text`.
    """
    if not surface.get("blocks"):
        return _shown(surface.get("text", ""))
    parts = [surface.get("title"), surface["blocks"], surface.get("submit")]
    return "\n".join(_lines(parts))


def _shown(mrkdwn: str) -> str:
    return _decoded(_ANGLED.sub(lambda form: form[2] or form[1].replace("!subteam^", "@"), mrkdwn))


def _decoded(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _lines(value: Any) -> Iterator[str]:
    match value:
        case list():
            for child in value:
                yield from _lines(child)
        case {"type": "mrkdwn", "text": text}:
            yield _shown(text)
        case {"type": "plain_text", "text": text}:
            yield _decoded(text)
        case {"type": "markdown" | "raw_text", "text": text}:
            yield text
        case {"type": "rich_text_section" | "rich_text_quote" | "rich_text_preformatted"}:
            yield "".join(map(_span, value["elements"]))
        case {"type": "plain_text_input", "initial_value": text}:
            yield text
        case {"type": "data_visualization", "title": title, "chart": {"series": series}}:
            yield title
            for each in series:
                points = (f"{point['label']} {point['value']}" for point in each["data"])
                yield f"{each['name']}: {', '.join(points)}"
        case {"type": "checkboxes" | "radio_buttons", "options": options}:
            yield from _lines(options)
        case dict():
            yield from _lines([child for key, child in value.items() if key not in _HIDDEN])


def _span(span: Json) -> str:
    match span["type"]:
        case "user" | "usergroup":
            return f"@{span[span['type'] + '_id']}"
        case "channel":
            return f"#{span['channel_id']}"
        case "broadcast":
            return f"@{span['range']}"
        case "emoji":
            return f":{span['name']}:"
    return str(span.get("text") or span.get("fallback") or span.get("url", ""))
