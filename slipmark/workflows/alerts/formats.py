"""A notice in each service's format. Users' words go only where they can do nothing."""

import re
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from html import escape
from typing import Any

from slipmark.ledger.log.entries import timestamp
from slipmark.workflows.alerts.notices import Line, Notice, Tone
from slipmark.workflows.alerts.targets import Target

Json = dict[str, Any]

TONE_EMOJI: dict[Tone, str] = {"failing": "🔴", "excused": "🟠", "fixed": "🟢", "neutral": "⚪"}
PROOF = "Proof"

_DISCORD_FIELD, _DISCORD_EMBED = 1_024, 5_500
_DISCORD_MARKUP = re.compile(r"[\\*_~`|<>\[\]#@:-]|(?<=^\d)\.")
_COLOURS: dict[Tone, int] = {
    "failing": 0xD1242F,
    "excused": 0xE16F24,
    "fixed": 0x1A7F37,
    "neutral": 0x818B98,
}


def teams(notice: Notice, target: Target) -> Json:
    """An Adaptive Card. A TextRun, unlike a TextBlock, is not read as Markdown."""

    def run(text: str, **style: str) -> Json:
        inert = re.sub(r"<(?=/?at\b)|\{(?=\{)", "\\g<0>\u200b", text, flags=re.IGNORECASE)
        return {"type": "TextRun", "text": inert, **style}

    title = run(f"{TONE_EMOJI[notice.tone]} {notice.title}", weight="Bolder", size="Medium")
    body: list[Json] = [{"type": "RichTextBlock", "inlines": [title]}]
    body += [
        {
            "type": "RichTextBlock",
            "spacing": "Small" if position else "Medium",
            "inlines": [run(f"{line.label}: ", weight="Bolder"), run(line.text)],
        }
        for section in notice.sections
        for position, line in enumerate(section.lines)
    ]
    called = [
        {"type": "mention", "text": f"<at>{who}</at>", "mentioned": {"id": who, "name": who}}
        for who in notice.mentions(target)
    ]
    if called:
        text = " ".join(str(each["text"]) for each in called)
        body.append({"type": "TextBlock", "text": text, "wrap": True})
    link = {"type": "Action.OpenUrl", "title": PROOF, "url": notice.url}
    card = {
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": body,
        "actions": [link] if notice.url else [],
        "msteams": {"width": "Full", "entities": called},
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def discord(notice: Notice, target: Target) -> Json:
    """Nothing in an embed notifies anyone, and `content` has only the configured mentions."""
    fields, budget = [], _DISCORD_EMBED
    for line in notice.lines:
        value = _DISCORD_MARKUP.sub(r"\\\g<0>", line.text)
        if len(value) > _DISCORD_FIELD:
            value = value[: _DISCORD_FIELD - 1].rstrip("\\") + "…"
        # Discord may count in UTF-16.
        if (budget := budget - len((line.label + value).encode("utf-16-le")) // 2) < 0:
            break
        fields.append({"name": line.label, "value": value})
    called = notice.mentions(target)
    embed = {
        "title": notice.title.replace("_", r"\_")[:256],
        "color": _COLOURS[notice.tone],
        "fields": fields,
        "timestamp": timestamp(notice.at),
    }
    return {
        "content": " ".join(f"@{who}" if who.isalpha() else f"<@{who}>" for who in called),
        "embeds": [embed | ({"url": notice.url} if notice.url else {})],
        "allowed_mentions": {
            "parse": ["everyone"] if any(map(str.isalpha, called)) else [],
            "users": [who for who in called if who.isdigit()],
            "roles": [who[1:] for who in called if who.startswith("&")],
        },
    }


def google_chat(notice: Notice, target: Target) -> Json:
    """Only `text` can mention anyone, and a card's own text is HTML."""
    sections: list[Json] = [
        {
            "widgets": [
                {"decoratedText": {"topLabel": label, "text": escape(text), "wrapText": True}}
                for label, text, _ in section.lines
            ]
        }
        for section in notice.sections
    ]
    if notice.url:
        button = {"text": PROOF, "onClick": {"openLink": {"url": notice.url}}}
        sections.append({"widgets": [{"buttonList": {"buttons": [button]}}]})
    card = {"header": {"title": f"{TONE_EMOJI[notice.tone]} {notice.title}"}, "sections": sections}
    called = " ".join(f"<users/{who}>" for who in notice.mentions(target))
    message = {"fallbackText": notice.title, "cardsV2": [{"cardId": "alert", "card": card}]}
    return message | ({"text": called} if called else {})


def pagerduty(notice: Notice, target: Target, *, resolve: bool) -> Json:
    """An event for the Events API v2."""
    event = {
        "routing_key": target.secret.get_secret_value(),
        "dedup_key": f"slipmark:{notice.incident}",
    }
    if resolve:
        return event | {"event_action": "resolve"}
    payload = {
        "summary": notice.title,
        "source": notice.data.get("repo") or "slipmark",
        "severity": "info" if notice.event == "test" else target.severity,
        "timestamp": timestamp(notice.at),
        "class": notice.event,
        "custom_details": {"details": "\n".join(plain(notice))},
    }
    links = [{"href": notice.url, "text": PROOF}] if notice.url else []
    return {**event, "event_action": "trigger", "payload": payload, "links": links}


def webhook(notice: Notice) -> Json:
    return {"type": notice.event, "timestamp": timestamp(notice.at), "data": notice.data}


def email(notice: Notice, target: Target, identity: str) -> EmailMessage:
    """No header contains a user's words."""
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["Subject"] = f"[Slipmark] {notice.title}"
    message["From"] = f"Slipmark <{target.sender}>"
    message["To"] = ", ".join(target.to)
    message["Date"] = format_datetime(notice.at)
    message["Message-ID"] = f"<{identity}@{target.sender.partition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content("\n".join(plain(notice)))
    message.add_alternative(_html(notice), subtype="html")
    return message


def plain(notice: Notice) -> list[str]:
    lines = [notice.title]
    for section in notice.sections:
        indent = "  " if section.heading else ""
        lines += ["", section.heading] if section.heading else [""]
        lines += [f"{indent}{each.label}: {each.text}" for each in section.lines]
        lines += [f"{indent}and {section.more:,} more"] if section.more else []
    return lines + (["", f"{PROOF}: {notice.url}"] if notice.url else [])


def _html(notice: Notice) -> str:
    def row(line: Line) -> str:
        label = escape(line.label)
        label = f'<a href="{escape(line.url)}">{label}</a>' if line.url else label
        cell = "padding:3px 14px 3px 0;text-align:left;vertical-align:top"
        return (
            f'<tr><th style="{cell};white-space:nowrap">{label}</th>'
            f'<td style="{cell};overflow-wrap:anywhere">{escape(line.text)}</td></tr>'
        )

    parts = [f"<h2>{escape(notice.title)}</h2>"]
    for section in notice.sections:
        parts += [f"<h3>{escape(section.heading)}</h3>"] if section.heading else []
        parts += ['<table style="margin-bottom:14px">', *map(row, section.lines), "</table>"]
        parts += [f"<p>and {section.more:,} more</p>"] if section.more else []
    parts += [f'<p><a href="{escape(notice.url)}">{PROOF}</a></p>'] if notice.url else []
    body = "\n".join(parts)
    return f'<!doctype html><body style="font-family:sans-serif;max-width:720px">\n{body}</body>'
