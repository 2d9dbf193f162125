"""Slack's text encoding: out of it on the way in, and into it, inertly, on the way out."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from emoji import emojize

from slipmark.ledger.rules import CHANNEL_ID
from slipmark.util.text import some

_FORM = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_USER_ID = re.compile(r"[UW][A-Z0-9_]+")
_GROUP_ID = re.compile(r"S(?=[A-Z_]*[0-9])[A-Z0-9_]+")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
# Code is matched so that it is passed over, as Slack does.
_EMOJI = re.compile(r"```(?s:.*?)```|`[^`\n]+`|(?<!\w)(:[\w+-]{1,60}:)(?::skin-tone-\d:)?(?!\w)")
_LINKABLE = re.compile(r"https?://[^\s<>|]{1,600}")


def decode(text: str, user_name: Callable[[str], str], channel_name: Callable[[str], str]) -> str:
    """Return a message's text as its reader sees it. A workspace's own emoji keep their names."""

    def shown(form: re.Match[str]) -> str:
        target, label = form[1], form[2]
        if target.startswith("@"):
            return "@" + (label or escape(user_name(target[1:])))
        if target.startswith("#"):
            return "#" + (label or escape(channel_name(target[1:])))
        if target.startswith("!"):
            return label or "@" + target[1:]
        return label or target

    text = _EMOJI.sub(lambda m: emojize(m[1], language="alias") if m[1] else m[0], text)
    # Half of an emoji, as left where text was cut, cannot be stored.
    return _SURROGATE.sub("\ufffd", unescape(_FORM.sub(shown, text)))


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def pieces(text: str, limit: int) -> Iterator[str]:
    """Escaped text in runs of at most `limit` characters, never cut inside an entity."""
    piece = ""
    for character in map(escape, text):
        if len(piece) + len(character) > limit:
            yield piece
            piece = ""
        piece += character
    yield piece


def clip(text: str, limit: int) -> str:
    """Escaped text of at most `limit` characters, with an ellipsis if it was cut."""
    whole = escape(text[: limit + 1])
    return whole if len(whole) <= limit else next(pieces(text, limit - 1)).rstrip() + "…"


def person(who: str) -> str:
    """A mention for a Slack id; any other name, such as an agent's, as text."""
    if _GROUP_ID.fullmatch(who):
        return f"<!subteam^{who}>"
    return f"<@{who}>" if _USER_ID.fullmatch(who) else clip(who, 80)


def people(users: Iterable[str], most: int = 10) -> str:
    return some([person(user) for user in users], most)


def channel(where: str) -> str:
    return f"<#{where}>" if CHANNEL_ID.fullmatch(where) else clip(where, 80)


def link(url: str | None, label: str) -> str | None:
    return f"<{escape(url)}|{label}>" if url and _LINKABLE.fullmatch(url) else None


def date(moment: datetime) -> str:
    """Slack shows it in each reader's own time zone."""
    seconds = int(moment.timestamp())
    fallback = f"{moment:%Y-%m-%d}"
    return f"<!date^{seconds}^{{date_short}}|{fallback}>" if seconds >= 0 else fallback


def moment(at: datetime) -> str:
    return f"<!date^{int(at.timestamp())}^{{date_short}} {{time}}|{at:%Y-%m-%d %H:%M} UTC>"
