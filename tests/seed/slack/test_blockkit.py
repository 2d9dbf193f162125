import json
from functools import reduce

import pytest

from slipmark.seed.slack import text_of
from slipmark.seed.slack.blockkit import BLOCKS, ELEMENTS, VIEWS, check_message, check_view
from slipmark.seed.slack.protocol import MalformedError
from slipmark.seed.slack.shapes import ShapeError
from tests.needs import shared
from tests.seed.slack.app import button, card, field, form, modal, mrkdwn, option, plain, section

CHECKS = ELEMENTS | BLOCKS | VIEWS


def examples(folder):
    paths = sorted(shared(f"data/slack/block-kit/valid/{folder}").glob("*.json"))
    assert paths
    return {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in paths}


def test_valid_examples_are_accepted():
    for name, example in (examples("elements") | examples("blocks") | examples("views")).items():
        CHECKS[example["type"]](example, name)
    for message in examples("messages").values():
        # One example repeats a block_id, which Slack refuses, so blocks go one at a time.
        for block in message.get("blocks", []):
            check_message({"blocks": [block]})


def options(count):
    return [option(f"o{number}") for number in range(count)]


def select(**fields):
    return {"type": "static_select", "options": options(1), **fields}


def grouped(*groups):
    return {"type": "static_select", "option_groups": list(groups)}


def confirming(**fields):
    return button("a", confirm={"text": plain("a"), **fields})


def x(length):
    return "x" * length


def words(length):
    return plain(x(length))


# For each entry of the outside table: something whose size there is n.
SIZED = {
    "text.max_length": lambda n: {"type": "context", "elements": [words(n)]},
    "action_id.max_length": lambda n: button("a", action_id=x(n)),
    "block_id.max_length": lambda n: section("a", block_id=x(n)),
    "button.text.max_length": lambda n: button(x(n)),
    "button.url.max_length": lambda n: button("a", url="https://" + x(n - 8)),
    "button.value.max_length": lambda n: button("a", value=x(n)),
    "button.accessibility_label.max_length": lambda n: button("a", accessibility_label=x(n)),
    **{
        f"confirmation.{key}.max_length": lambda n, key=key: confirming(**{key: words(n)})
        for key in ("title", "text", "confirm", "deny")
    },
    "option.text.max_length": lambda n: select(options=[option(x(n))]),
    "option.value.max_length": lambda n: select(options=[option("a") | {"value": x(n)}]),
    "option.description.max_length": lambda n: select(
        options=[option("a") | {"description": words(n)}]
    ),
    "option_group.label.max_length": lambda n: grouped({"label": words(n), "options": options(1)}),
    "option_group.options.max_items": lambda n: grouped({"label": words(1), "options": options(n)}),
    "select.placeholder.max_length": lambda n: select(placeholder=words(n)),
    "select.options.max_items": lambda n: select(options=options(n)),
    "select.option_groups.max_items": lambda n: grouped(
        *({"label": words(1), "options": [each]} for each in options(n))
    ),
    **{
        f"{kind}.options.max_items": lambda n, kind=kind: {"type": kind, "options": options(n)}
        for kind in ("overflow", "checkboxes", "radio_buttons")
    },
    "plain_text_input.max_length.max": lambda n: {"type": "plain_text_input", "max_length": n},
    "actions.elements.max_items": lambda n: {
        "type": "actions",
        "elements": [button(f"b{number}") for number in range(n)],
    },
    "context.elements.max_items": lambda n: {"type": "context", "elements": [words(1)] * n},
    "header.text.max_length": lambda n: {"type": "header", "text": words(n)},
    "input.label.max_length": lambda n: field("a", select(), label=words(n)),
    "input.hint.max_length": lambda n: field("a", select(), hint=words(n)),
    "markdown.text.max_length": lambda n: {"type": "markdown", "text": x(n)},
    "section.text.max_length": lambda n: section(x(n)),
    "section.fields.max_items": lambda n: section("a", fields=[words(1)] * n),
    "section.fields.item_max_length": lambda n: section("a", fields=[words(n)]),
    "view.blocks.max_items": lambda n: modal(*[section("a")] * n),
    **{
        f"view.{key}.max_length": lambda n, key=key, make=make: form("a") | {key: make(n)}
        for make, keys in [(x, "private_metadata callback_id"), (words, "title close submit")]
        for key in keys.split()
    },
}


@pytest.mark.parametrize("name", SIZED)
def test_limits_agree_with_the_outside_table(name):
    table = json.loads(shared("data/slack/block-kit/limits.json").read_text())
    limit = reduce(dict.get, name.split("."), table)
    fits, over = SIZED[name](limit), SIZED[name](limit + 1)
    CHECKS[fits["type"]](fits, "")
    with pytest.raises(ShapeError, match=f"at most {limit}"):
        CHECKS[over["type"]](over, "")


@pytest.mark.parametrize(
    ("blocks", "complaint"),
    [
        ([], "no_text"),
        ([section("")], "at least 1"),
        ([{"type": "section"}], "text or fields"),
        ([{"type": "banner"}], "unsupported type"),
        ([{"type": "divider"}] * 51, "at most 50"),
        ([section(x(2500))] * 5, "msg_blocks_too_long"),
        ([section("a", block_id="b")] * 2, "already exists"),
        ([{"type": "actions", "elements": [button("a")] * 2}], "already exists"),
        ([{"type": "actions", "elements": []}], "at least 1"),
        ([{"type": "header", "text": mrkdwn("a")}], "unsupported type"),
        ([{"type": "header", "text": plain("a") | {"verbatim": True}}], "additional property"),
        ([section("a", accessory=button("a", value=None))], "must be a string"),
        ([section("a", accessory=button("a", url="not a url"))], "invalid url"),
        ([field("a", select(initial_option=option("b")))], "exactly match"),
        (
            [field("a", {"type": "checkboxes", "options": options(1), "initial_options": []})],
            "least",
        ),
        (
            [field("a", {"type": "plain_text_input", "initial_value": "ab", "max_length": 1})],
            "most",
        ),
        ("[", "must be an array"),
    ],
)
def test_what_slack_refuses_is_refused(blocks, complaint):
    with pytest.raises(MalformedError, match=complaint):
        check_message({"blocks": blocks})


def test_views_have_rules_of_their_own():
    with pytest.raises(MalformedError, match="must have submit"):
        check_view({key: value for key, value in form("a").items() if key != "submit"}, "modal")
    with pytest.raises(MalformedError, match="unsupported type"):
        check_view(form("a"), "home")
    with pytest.raises(MalformedError, match="view_too_large"):
        check_view(modal(*[section(x(3000))] * 90), "modal")


def test_text_of_gives_what_a_person_sees():
    blocks = card("<@UANA> &amp;lt; <https://example.com|source>")
    assert text_of({"text": "fallback", "blocks": blocks}).splitlines()[1:] == [
        "> @UANA &lt; source",
        "React with :white_check_mark: to ratify",
        "Approve",
        "Edit",
        "Dismiss",
    ]
    assert text_of(form("Aurora")).startswith("Record a decision\nWording\nAurora\nArea\nStorage")
