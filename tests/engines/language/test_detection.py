import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.detection import by_model, held_out, precision_and_recall
from benchmarks.detection_examples import DATA, read_examples
from slipmark.engines.language.detection import Message, detect, is_assent
from tests.needs import shared

HELD_OUT = held_out("en-team")


def statements(text, *context):
    found = detect(Message("ana", text), [Message("bo", earlier) for earlier in context])
    assert all(detection.quote in text for detection in found)
    return [detection.statement for detection in found]


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        (
            "ok, final call: we move the primary datastore to Aurora",
            "Move the primary datastore to Aurora",
        ),
        ("Final call: the users table gets UUID keys", "The users table gets UUID keys"),
        ("Decision: we will not support IE11", "We will not support IE11"),
        ("*Decision:* iOS 17 is the minimum.", "iOS 17 is the minimum"),
        (":mega: Decision — use Okta for SSO", "Use Okta for SSO"),
        ("Decision: if CI is red, nobody merges", "If CI is red, nobody merges"),
        ("Decision: hotfixes might skip staging", None),
        ("We’re going with Postmark for email!", "Go with Postmark for email"),
        ("After the bake-off, we've decided to drop Redis.", "Drop Redis"),
        ("We talked it over and decided to drop Redis", "Drop Redis"),
        ("Long thread, but we've agreed to drop Redis", "Drop Redis"),
        ("We agreed not to ship on Fridays", "Do not ship on Fridays"),
        ("From now on, every PR needs a test", "Every PR needs a test"),
        ("Every PR needs a test going forward.", "Every PR needs a test"),
        ("Decision: use Postgres for billing. Any objections?", "Use Postgres for billing"),
        ("Decision: use Postgres for billing, any objections?", None),
        ("我们决定主数据库使用PostgreSQL", "主数据库使用PostgreSQL"),
        ("監視はDatadogを使うことにしました。", "監視はDatadogを使うことにしました"),
        ("Karar: İstanbul ofisi kapanacak", "İstanbul ofisi kapanacak"),
        ("Hemos decidido usar Stripe para los pagos", "Usar Stripe para los pagos"),
        ("Talked with infra, the cron jobs move to Temporal 🎉", "The cron jobs move to Temporal"),
        ("All hands moves to Thursday from now on", "All hands moves to Thursday"),
        ("Decision: retention policy: 30 days", "Retention policy: 30 days"),
        ("Entscheidung: Start am 30. November", "Start am 30. November"),
        ("Entscheidung: Wir nutzen Personio", "Wir nutzen Personio"),
    ],
)
def test_an_announcement_becomes_a_statement(text, statement):
    assert statements(text) == ([statement] if statement else [])


@pytest.mark.parametrize(
    "text",
    [
        "We have not agreed on anything yet",
        "We haven't decided to move",
        "We never met and agreed to that plan",
        "No decision: still talking",
        "Decision: TBD",
        "Decision: not yet, waiting for legal",
        "Have we decided to use Postgres?",
        "So we're going with Postgres? :thinking_face:",
        "I think we're going with Postgres",
        "We're going with Postgres, probably",
        "If legal signs, we're going with Stripe",
        "We're going with Stripe if legal signs",
        "Agreed :tada:",
        "Agreed - that was a great talk",
        "We agreed to disagree",
        "> Decision: use Postgres",
        ">>> They wrote:\nDecision: use Postgres",
        "```\nDecision: use Postgres\n```",
        "`Decision: use Postgres` is how you write one",
        "我们决定使用哪个数据库？",
        "OK, let's do that",
        "",
    ],
)
def test_it_keeps_quiet(text):
    assert statements(text) == []


def test_the_decision_is_quoted_and_not_the_thanks():
    text = "Decision: use Okta. Many thanks to everyone who spent this long week comparing them!"
    assert [found.quote for found in detect(Message("ana", text))] == ["Decision: use Okta."]


def test_a_message_can_hold_several():
    text = (
        "Decisions from today:\r\n• Use Okta for SSO\r\n2. drop IE11\r\n- who owns billing?\r\n"
        "Actions:\r\n- Bo books a room\r\nAlso, we've decided to freeze hiring."
    )
    assert statements(text) == ["Use Okta for SSO", "Drop IE11", "Freeze hiring"]


@pytest.mark.parametrize(
    "text",
    [
        "Two decisions today: 1) use Okta 2) drop IE11",
        "Decisions: use Okta; drop IE11",
        "What we agreed:\n1. Use Okta\n2. Drop IE11",
        "We decided to use Okta, and we also agreed to drop IE11.",
    ],
)
def test_each_decision_gets_its_own_statement(text):
    assert statements(text) == ["Use Okta", "Drop IE11"]


@pytest.mark.parametrize(
    ("thread", "statement"),
    [
        (["thinking we move billing to Aurora", "no argument here"], "Move billing to Aurora"),
        (["Any objections to dropping IE11?", "nope"], "Dropping IE11"),
        (["I'd rather we use Okta than Auth0"], "Use Okta rather than Auth0"),
    ],
)
def test_a_proposal_is_reworded_as_a_decision(thread, statement):
    assert statements("OK, let's do that", *thread) == [statement]


def test_a_terse_choice_carries_what_it_chose():
    options = "Option A: raise the limit. Option B: paginate."
    assert statements("Going with A.", options) == ["Go with A (on “Option A: raise the limit.”)"]


def test_a_slip_of_the_finger_does_not_lose_a_decision():
    assert statements("we decidd to keep the old checkout")


@pytest.mark.parametrize("language", ["en", "zh", "ja", "tr", "es", "de"])
def test_it_holds_up_on_chat_that_it_was_not_trained_on(language):
    examples = held_out(f"{language}-team")
    trained = {each.line for each in read_examples(DATA / "training", f"{language}-*.txt")}
    assert not trained & {each.line for each in examples}
    precision, recall = precision_and_recall(by_model(), examples)
    assert precision >= (0.9 if language == "en" else 0.85)
    assert recall >= (0.65 if language == "en" else 0.4)


def test_a_closing_word_takes_the_latest_proposal():
    thread = ["We could keep MySQL", "How about we move billing to Aurora?", "+1"]
    assert statements("OK, let's do that", *thread) == ["Move billing to Aurora"]
    assert statements("OK, let's do that", *thread, "No, too risky") == []
    assert statements("OK, let's do that", *thread, "Decision: move billing to Aurora") == []
    assert statements("OK, let's do that", "Should we use Okta or Auth0?") == []


def test_a_very_long_sentence_is_shortened_but_quoted_whole():
    text = "Decision: keep " + "the archive and " * 220 + "the index"
    [found] = detect(Message("ana", text))
    assert (len(found.statement), found.statement[-1], found.quote) == (1000, "…", text)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from(["Decision:", "Decisions:\n- ", "we decided to ", "```", "\n", ". ", "> "])
        | st.text(max_size=8)
    ).map("".join)
)
def test_a_quote_is_always_verbatim(text):
    for found in detect(Message("ana", text)):
        assert found.quote in text
        assert 0 < len(found.statement) <= 1000


def test_ordinary_chat_raises_few_alarms():
    lines = shared("data/chat/noise.jsonl").read_bytes().splitlines()
    alarms = sum(
        bool(detect(Message(row["user"], row["text"]), [Message(**m) for m in row["context"]]))
        for row in map(json.loads, lines)
    )
    assert alarms <= 2 * len(lines) / 1000


@pytest.mark.parametrize(
    "text", ["approved", "LGTM!", "+1", "ok, ship it :rocket:", "Looks good to me, thanks", "👍🏽"]
)
def test_assent(text):
    assert is_assent(text)


@pytest.mark.parametrize(
    "text",
    ["not approved", "approved?", "LGTM but wait", "+10", "don't ship it", "approved by whom", ""],
)
def test_not_assent(text):
    assert not is_assent(text)
