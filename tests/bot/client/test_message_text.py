import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.bot.client.markup import decode
from slipmark.bot.client.message_text import forwarded_text, message_text
from tests.needs import shared


def captured(name):
    payload = json.loads(shared(f"data/slack/payloads/captured/{name}.json").read_bytes())
    event = payload.get("event", payload)
    return event.get("message", event)


def section(*elements):
    words = [{"type": "text", "text": e} if isinstance(e, str) else e for e in elements]
    return {"type": "rich_text_section", "elements": words}


@pytest.mark.parametrize("name", ["message_rich_text", "share_with_message", "messageChange"])
def test_real_blocks_read_as_slacks_own_text_does(name):
    message = captured(name)
    by_blocks, by_text = (
        decode(text, str, lambda _: "general") for text in (message_text(message), message["text"])
    )
    assert by_blocks == by_text


def test_a_forwarded_message_is_kept_apart_and_a_links_preview_is_left_out():
    assert message_text(captured("forwarded_message")) == ""
    assert forwarded_text(captured("forwarded_message")) == "123"
    assert forwarded_text(captured("messageChange")) == ""


def test_lists_styles_quotes_and_code():
    struck = {"type": "text", "text": "MySQL ", "style": {"strike": True}}
    elements = [
        section("a < b ", struck, "Postgres\n"),
        {"type": "rich_text_list", "style": "ordered", "offset": 1, "elements": [section("two")]},
        {"type": "rich_text_list", "style": "bullet", "indent": 1, "elements": [section("under")]},
        section("said") | {"type": "rich_text_quote"},
        section("x = 1") | {"type": "rich_text_preformatted"},
    ]
    message = {"text": "stand-in", "blocks": [{"type": "rich_text", "elements": elements}]}
    assert message_text(message) == (
        "a &lt; b ~MySQL~ Postgres\n2. two\n    ◦ under\n&gt; said\n```\nx = 1\n```"
    )


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        (":white_check_mark: ship it :+1::skin-tone-3:", "✅ ship it 👍"),
        ("use :our_logo: at 10:100:30, as a:b:c", "use :our_logo: at 10:100:30, as a:b:c"),
        ("`:x:` and ```\n:x:\n```", "`:x:` and ```\n:x:\n```"),
    ],
)
def test_emoji(text, seen):
    assert decode(text, str, str) == seen


KEYS = ["type", "text", "blocks", "elements", "attachments", "rows", "fields", "style", "indent"]
TYPES = ["rich_text", "rich_text_list", "rich_text_section", "table", "section", "user", ":"]
ANYTHING = st.recursive(
    st.none() | st.integers() | st.sampled_from(TYPES),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=15,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from(KEYS), ANYTHING, max_size=4))
def test_any_shape_can_be_read(message):
    assert isinstance(message_text(message), str)
