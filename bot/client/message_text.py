"""A Slack message's blocks, tables and attachments as one text, in Slack's own encoding."""

from collections.abc import Iterator, Mapping
from typing import Any

from slipmark.bot.client.markup import escape

_Node = Mapping[str, Any]

_STYLES = (("code", "`"), ("strike", "~"), ("italic", "_"), ("bold", "*"))
_BULLETS = "•◦▪"
_PREVIEW = ("from_url", "original_url", "is_msg_unfurl", "is_app_unfurl", "is_share")
_DEEPEST_INDENT = 8


def message_text(message: _Node) -> str:
    """Return what a person sees in a message, without the previews of its links.

    A forwarded message is someone else's words. It is kept, as a quotation, only where the
    message's own words lead into it.
    """
    if "blocks" not in message and "attachments" not in message:
        return _string(message, "text")
    attached = (each for each in _nodes(message, "attachments") if not _is_preview(each))
    own = _lines(_body(message), *map(_attachment, attached))
    return _lines(own, _quoted(forwarded_text(message))) if own.rstrip().endswith(":") else own


def forwarded_text(message: _Node) -> str:
    """Return the messages that a message forwards.

    The preview of a link to a message is left out: Slack may not show it to the whole channel.
    """
    shared = (each for each in _nodes(message, "attachments") if each.get("is_share"))
    return _lines(*map(_forwarded, shared))


def _is_preview(attachment: _Node) -> bool:
    return any(map(attachment.get, _PREVIEW))


def _body(message: _Node) -> str:
    """Return the blocks, for which `text` is only a stand-in, or else the text."""
    blocks = _nodes(message, "blocks")
    shown = _lines(*map(_block, blocks))
    if shown.strip() and any(block.get("type") != "table" for block in blocks):
        return shown
    return _lines(_string(message, "text"), shown)


def _forwarded(attachment: _Node) -> str:
    originals = (_node(each, "message") for each in _nodes(attachment, "message_blocks"))
    return _lines(*map(_body, originals)) or _attachment(attachment)


def _attachment(attachment: _Node) -> str:
    fields = (
        ": ".join(filter(None, (_string(each, "title"), _string(each, "value"))))
        for each in _nodes(attachment, "fields")
    )
    heads = (_string(attachment, key) for key in ("pretext", "title"))
    return _lines(*heads, _body(attachment), *fields)


def _block(block: _Node) -> str:
    match block.get("type"):
        case "rich_text" | "context":
            return _lines(*map(_block, _nodes(block, "elements")))
        case "rich_text_section":
            return _inline(block).removesuffix("\n")
        case "rich_text_quote":
            return _quoted(_inline(block))
        case "rich_text_preformatted":
            return f"```\n{_inline(block)}\n```"
        case "rich_text_list":
            return _lines(*_items(block))
        case "table":
            return _lines(*map(_row, _list(block, "rows")))
        case "section" | "header":
            return _lines(*map(_block, [_node(block, "text"), *_nodes(block, "fields")]))
        case "mrkdwn" | "plain_text":
            return _string(block, "text")
        case "markdown" | "raw_text" | "raw_number":
            return escape(_string(block, "text") or _string(block, "value"))
    return ""


def _items(block: _Node) -> Iterator[str]:
    depth = min(_count(block, "indent"), _DEEPEST_INDENT)
    ordered = block.get("style") == "ordered"
    for number, item in enumerate(_nodes(block, "elements"), _count(block, "offset") + 1):
        bullet = f"{number}." if ordered else _BULLETS[depth % len(_BULLETS)]
        yield f"{'    ' * depth}{bullet} {_block(item)}"


def _row(cells: object) -> str:
    row = cells if isinstance(cells, list) else []
    return " | ".join(" ".join(_block(c).split()) if isinstance(c, dict) else "" for c in row)


def _inline(block: _Node) -> str:
    return "".join(_styled(each) for each in _nodes(block, "elements"))


def _styled(element: _Node) -> str:
    marks = "".join(mark for name, mark in _STYLES if _node(element, "style").get(name))
    lines = _element(element).split("\n")
    return "\n".join(
        line.replace(words, f"{marks[::-1]}{words}{marks}", 1) if (words := line.strip()) else line
        for line in lines
    )


def _element(element: _Node) -> str:
    match element.get("type"):
        case "user":
            return f"<@{_string(element, 'user_id')}>"
        case "channel":
            return f"<#{_string(element, 'channel_id')}>"
        case "usergroup":
            return f"<!subteam^{_string(element, 'usergroup_id')}|@group>"
        case "broadcast":
            return f"<!{_string(element, 'range')}>"
        case "emoji":
            return f":{_string(element, 'name')}:"
    words = (_string(element, key) for key in ("text", "url", "fallback", "value"))
    return escape(next(filter(None, words), ""))


def _quoted(text: str) -> str:
    return "\n".join(f"&gt; {line}" for line in text.splitlines())


def _lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


# An export is a file that anyone can have edited, so no shape is taken for granted.
def _list(node: _Node, key: str) -> list[Any]:
    value = node.get(key)
    return value if isinstance(value, list) else []


def _nodes(node: _Node, key: str) -> list[_Node]:
    return [each for each in _list(node, key) if isinstance(each, dict)]


def _node(node: _Node, key: str) -> _Node:
    value = node.get(key)
    return value if isinstance(value, dict) else {}


def _string(node: _Node, key: str) -> str:
    value = node.get(key)
    return str(value) if isinstance(value, str | int | float) else ""


def _count(node: _Node, key: str) -> int:
    value = node.get(key)
    return value if isinstance(value, int) else 0
