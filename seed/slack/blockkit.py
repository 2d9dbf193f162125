"""Block Kit's shapes and limits. Rarer blocks are checked for their limits alone."""

import json
import re
from collections.abc import Iterable
from typing import Any

from slipmark.seed.slack.protocol import Json, MalformedError
from slipmark.seed.slack.shapes import (
    Check,
    ShapeError,
    anything,
    choice,
    flag,
    integer,
    many,
    record,
    string,
    typed,
)
from slipmark.seed.slack.text import nodes

# Undocumented: Slack has been seen to refuse between 11,000 and 13,000.
MESSAGE_CHARACTERS = 12_000
VIEW_BYTES = 250_000


def check_message(message: Json) -> None:
    """Raise MalformedError unless Slack would post this text and these blocks."""
    blocks = message.get("blocks") or []
    _refuse("invalid_arguments", string(least=0), message.get("text") or "", "/text")
    if not (blocks or message.get("text") or message.get("attachments")):
        raise MalformedError("no_text")
    _refuse("invalid_blocks", many(BLOCK, 50, least=0), blocks, "/blocks")
    _refuse("invalid_blocks", _distinct_blocks, {"blocks": blocks}, "")
    length = sum(len(node["text"]) for node in nodes(blocks) if isinstance(node.get("text"), str))
    if length > MESSAGE_CHARACTERS:
        raise MalformedError("msg_blocks_too_long", f"{length} characters of text")


def check_view(view: Any, kind: str) -> None:
    """Raise MalformedError unless Slack would show this `modal` or `home` view."""
    _refuse("invalid_arguments", typed(VIEWS, kind), view, "/view")
    if len(json.dumps(view, ensure_ascii=False).encode(errors="replace")) > VIEW_BYTES:
        raise MalformedError("view_too_large")


def options_of(element: Json) -> list[Json]:
    groups = element.get("option_groups", [element])
    return [option for group in groups for option in group.get("options", [])]


def _refuse(code: str, check: Check, value: Any, path: str) -> None:
    try:
        check(value, path)
    except ShapeError as error:
        raise MalformedError(code, str(error)) from None


def _distinct(items: Iterable[Json], key: str, path: str) -> None:
    names = [item[key] for item in items if key in item]
    for name in names:
        if names.count(name) > 1:
            raise ShapeError(path, f"{key} {name!r} already exists")


def _distinct_blocks(surface: Json, path: str) -> None:
    _distinct(surface["blocks"], "block_id", f"{path}/blocks")


def _distinct_actions(block: Json, path: str) -> None:
    _distinct(block["elements"], "action_id", path)


def _sound_options(element: Json, path: str) -> None:
    options = options_of(element)
    if not options:
        raise ShapeError(path, "missing required field: options")
    _distinct(options, "value", path)
    initial = [element["initial_option"]] if "initial_option" in element else []
    if any(option not in options for option in element.get("initial_options", initial)):
        raise ShapeError(path, "an initial option must exactly match one of the options")


def _initial_value_fits(element: Json, path: str) -> None:
    string(element.get("max_length", 3000), least=0)(element.get("initial_value", ""), path)


def _says_something(section: Json, path: str) -> None:
    if "text" not in section and "fields" not in section:
        raise ShapeError(path, "must have text or fields")


def _can_be_submitted(modal: Json, path: str) -> None:
    if "submit" not in modal and any(block["type"] == "input" for block in modal["blocks"]):
        raise ShapeError(path, "a modal with an input block must have submit")


def _url(value: Any, path: str) -> None:
    string(3000)(value, path)
    if not re.fullmatch(r"[a-zA-Z][a-zA-Z0-9+.-]*:\S+", value):
        raise ShapeError(path, "invalid url")


def _texts(most: int) -> dict[str, Check]:
    return {
        "plain_text": record("text", text=string(most), emoji=flag),
        "mrkdwn": record("text", text=string(most), verbatim=flag),
    }


def _text(most: int) -> Check:
    return typed(_texts(most))


def _plain(most: int) -> Check:
    return typed(_texts(most), "plain_text")


def _loose(required: str = "", **fields: Check) -> Check:
    return record(required, others=anything, action_id=_ID, block_id=_ID, **fields)


def _option(text: Check) -> Check:
    return record("text value", text=text, value=string(150), description=_text(75), url=_url)


def _control(required: str = "", *rules: Check, **fields: Check) -> Check:
    return record(required, *rules, action_id=_ID, confirm=_CONFIRM, focus_on_load=flag, **fields)


def _select(**fields: Check) -> Check:
    options = many(_option(_plain(75)), 100)
    groups = many(record("label options", label=_plain(75), options=options), 100)
    return _control(
        "", _sound_options, placeholder=_plain(150), options=options, option_groups=groups, **fields
    )


def _block(required: str = "", *rules: Check, **fields: Check) -> Check:
    return record(required, *rules, block_id=_ID, **fields)


def _view(required: str, *rules: Check, **fields: Check) -> Check:
    return record(
        required,
        _distinct_blocks,
        *rules,
        blocks=many(BLOCK, 100),
        private_metadata=string(3000, least=0),
        callback_id=string(255, least=0),
        external_id=string(255, least=0),
        **fields,
    )


_ID = string(255)
_STYLE = choice("primary", "danger")
_CONFIRM = record(
    "text", title=_plain(100), text=_text(300), confirm=_plain(30), deny=_plain(30), style=_STYLE
)
_TICKS = many(_option(_text(75)), 10)
_IMAGE = _loose("alt_text", image_url=_url, alt_text=string(2000), title=_plain(2000))
_FEEDBACK = _loose(
    "text value", text=_plain(75), value=string(2000), accessibility_label=string(75)
)
_SOURCES = ("users", "channels", "conversations", "external")
_PICKERS = (*(f"{source}_select" for source in _SOURCES), "datepicker", "timepicker")
_MULTIPLE = tuple(f"multi_{source}_select" for source in _SOURCES)
_TYPED = ("email_text_input", "url_text_input", "number_input", "rich_text_input")
_CHOICES: tuple[str, ...] = (
    *_PICKERS,
    *_MULTIPLE,
    "static_select",
    "multi_static_select",
    "datetimepicker",
)
_CHOICES += ("checkboxes", "radio_buttons")
_PRESSED = ("button", "overflow", "workflow_button")

ELEMENTS: dict[str, Check] = {
    **{kind: _loose(placeholder=_plain(150)) for kind in (*_CHOICES, *_TYPED)},
    "button": _control(
        "text",
        text=_plain(75),
        value=string(2000),
        url=_url,
        style=_STYLE,
        accessibility_label=string(75),
    ),
    "static_select": _select(initial_option=anything),
    "multi_static_select": _select(initial_options=many(anything), max_selected_items=integer(1)),
    "overflow": _control("options", _sound_options, options=many(_option(_plain(75)), 5)),
    "checkboxes": _control("", _sound_options, options=_TICKS, initial_options=many(anything)),
    "radio_buttons": _control("", _sound_options, options=_TICKS, initial_option=anything),
    "plain_text_input": _control(
        "",
        _initial_value_fits,
        placeholder=_plain(150),
        initial_value=anything,
        multiline=flag,
        min_length=integer(0, 3000),
        max_length=integer(1, 3000),
        dispatch_action_config=record(
            trigger_actions_on=many(choice("on_enter_pressed", "on_character_entered"), 2)
        ),
    ),
    "image": _IMAGE,
    "file_input": _loose(max_files=integer(1, 10)),
    "workflow_button": _loose("text workflow", text=_plain(75)),
    "feedback_buttons": _loose(positive_button=_FEEDBACK, negative_button=_FEEDBACK),
    "icon_button": _loose("icon text", visible_to_user_ids=many(string(), 10)),
    "url": _loose("url text", url=_url),
}

_SPAN = typed(
    {
        "text": record("text", text=string(), style=anything),
        "link": _loose("url", url=string(), text=string(least=0)),
        "user": _loose("user_id", user_id=string()),
        "usergroup": _loose("usergroup_id", usergroup_id=string()),
        "channel": _loose("channel_id", channel_id=string()),
        "emoji": _loose("name", name=string()),
        "broadcast": _loose("range", range=choice("here", "channel", "everyone")),
        "date": _loose("timestamp format", timestamp=integer(), format=string()),
    }
)
_PARAGRAPH = _loose("elements", elements=many(_SPAN, least=0))
_RICH = {
    "rich_text_section": _PARAGRAPH,
    "rich_text_quote": _PARAGRAPH,
    "rich_text_preformatted": _PARAGRAPH,
    "rich_text_list": _loose(
        "style elements", elements=many(typed({"rich_text_section": _PARAGRAPH}))
    ),
}
_CARD = _loose(
    title=_text(150),
    subtitle=_text(150),
    body=_text(200),
    subtext=_text(200),
    actions=many(typed(ELEMENTS, "button"), 3),
)
_POINT = _loose("label value", label=string(20))
_CHART = _loose(
    segments=many(_POINT, 12),
    series=many(_loose(name=string(20), data=many(_POINT, 20)), 12),
    axis_config=_loose(categories=many(string(20), 20), x_label=string(50), y_label=string(50)),
)

BLOCKS: dict[str, Check] = {
    "section": _block(
        "",
        _says_something,
        text=_text(3000),
        fields=many(_text(2000), 10),
        accessory=typed(ELEMENTS, *_PRESSED, *_CHOICES, "image"),
        expand=flag,
    ),
    "header": _block("text", text=_plain(150)),
    "divider": _block(),
    "context": _block("elements", elements=many(typed({**_texts(3000), "image": _IMAGE}), 10)),
    "actions": _block(
        "elements", _distinct_actions, elements=many(typed(ELEMENTS, *_PRESSED, *_CHOICES), 25)
    ),
    "input": _block(
        "label element",
        label=_plain(2000),
        hint=_plain(2000),
        element=typed(ELEMENTS, *_CHOICES, *_TYPED, "plain_text_input", "file_input"),
        optional=flag,
        dispatch_action=flag,
    ),
    "rich_text": _block("elements", elements=many(typed(_RICH))),
    "markdown": _block("text", text=string(12_000)),
    "image": _IMAGE,
    "alert": _loose("text", text=_text(200)),
    "card": _CARD,
    "carousel": _loose("elements", elements=many(_CARD, 10)),
    "context_actions": _loose(
        "elements", elements=many(typed(ELEMENTS, "feedback_buttons", "icon_button"), 5)
    ),
    "data_table": _loose("rows", rows=many(many(anything, 20), 201, 2), page_size=integer(1, 100)),
    "data_visualization": _loose("title chart", title=string(50), chart=_CHART),
    "video": _loose(
        "alt_text title video_url",
        alt_text=string(200),
        title=_plain(200),
        author_name=string(50),
        description=_plain(200),
        provider_name=string(50),
    ),
    **{kind: _loose() for kind in ("file", "plan", "table", "task_card")},
}
BLOCK = typed(BLOCKS)
BLOCKS["container"] = _loose(title=_text(150), subtitle=_text(150), child_blocks=many(BLOCK, 10))

VIEWS = {
    "home": _view("blocks"),
    "modal": _view(
        "title blocks",
        _can_be_submitted,
        title=_plain(24),
        submit=_plain(24),
        close=_plain(24),
        clear_on_close=flag,
        notify_on_close=flag,
    ),
}
