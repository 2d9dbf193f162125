"""An alert or a digest in Slack."""

from collections.abc import Sequence

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views.blocks import Message, aside, context, divider
from slipmark.bot.views.blocks import markup as section
from slipmark.workflows.alerts.formats import PROOF, TONE_EMOJI
from slipmark.workflows.alerts.notices import Line, Notice

LINES_SHOWN = 5
LINES_IN_A_REPLY = 15
LONGEST_LINE = 600


def messages(notice: Notice, mentions: Sequence[str]) -> list[Message]:
    """The post, then replies with whatever must be shown and does not fit in it."""
    emoji = "" if notice.event == "digest" else f"{TONE_EMOJI[notice.tone]} "
    called = "".join(f"  {_mention(each)}" for each in mentions)
    blocks = [section(f"{emoji}*{markup.escape(notice.title)}*{called}")]
    replies = []
    for position, part in enumerate(notice.sections):
        if part.heading:
            blocks.append(section(f"*{part.heading}*"))
        elif position:
            blocks.append(divider())
        blocks += map(_line, part.lines[:LINES_SHOWN])
        rest = part.lines[LINES_SHOWN:]
        if more := len(rest) + part.more:
            blocks.append(
                context(f"And {more:,} more" + (", in the thread." if part.whole else "."))
            )
        for start in range(0, len(rest) if part.whole else 0, LINES_IN_A_REPLY):
            lines = rest[start : start + LINES_IN_A_REPLY]
            replies.append(Message(f"{notice.title}, continued", list(map(_line, lines))))
    if link := markup.link(notice.url, PROOF):
        blocks.append(context(link))
    return [Message(notice.title, blocks), *replies]


def _line(line: Line) -> Json:
    label = markup.escape(line.label)
    return aside(f"*{markup.link(line.url, label) or label}*", line.text, LONGEST_LINE)


def _mention(who: str) -> str:
    return f"<!{who}>" if who in ("here", "channel") else markup.person(who)
