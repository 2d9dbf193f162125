import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from slipmark.bot.handlers.browse_grammar import Asker, listing, one_decision
from slipmark.engines.language import detection
from slipmark.errors import InputError

PEOPLE = {"UBEN": ("UBEN",), "ben": ("UBEN",), "ben okafor": ("UBEN",)}
ASKER = Asker(
    ("UME",),
    "CHERE",
    datetime(2026, 6, 10, tzinfo=UTC),
    lambda name: PEOPLE.get(name, ()),
    lambda name: name in ("mobile", "data-platform", "database"),
)
JUNE, MARCH = "from 1 Jun 2026 to 30 Jun 2026", "from 1 Mar 2026 to 31 Mar 2026"
LAST_WEEK, LATELY = "from 1 Jun 2026 to 7 Jun 2026", "from 12 May 2026 to 10 Jun 2026"

LISTS = {
    "": [
        "list",
        "LIST.",
        "decisions",
        "show me the decisions",
        "latest decisions",
        "/slipmark list",
    ],
    "settled": [
        "list binding",
        "List: Settled",
        "list all binding decisions",
        "list --status binding",
        "what has the team decided?",
        "What’s been decided so far?",
        "what have we agreed on?",
        "what did my team decide",
        "what binds?",
        "how many decisions have people made till now?",
        "which decisions are still in force?",
        "hey, can you show me what we've decided? thanks",
    ],
    "waiting": [
        "list waiting",
        "pending",
        "list open proposals",
        "what's waiting for approval?",
        "what needs my approval",
        "is there anything pending?",
        "what is left to decide?",
    ],
    "rejected": ["what did we turn down?", "list dismissed"],
    f"superseded retired {LAST_WEEK}": ["what was reversed last week?", "last week's reversals"],
    f"settled mobile {JUNE}": [
        "what did #mobile decide this month?",
        "what did the mobile team decide in June",
        "what has been decided in #mobile this month",
        "list this month #mobile binding",
        "list status:binding channel:mobile period:this-month",
        "list --channel=#mobile --status settled --period June",
    ],
    "settled data-platform": ["what has the data platform team decided?"],
    "CMOB": ["#CMOB", "list #CMOB", "decisions from #CMOB", "list decisions for #CMOB"],
    "mobile": ["list mobile", "list in #mobile"],
    "settled CHERE": ["what did we decide here?", "what has this channel decided?"],
    "UME": ["mine", "list mine", "my decisions", "which decisions do I own?", "list owner:me"],
    "UBEN": ["list @UBEN", "list @Ben", "@UBEN's decisions", "list owned by Ben Okafor"],
    f"settled UBEN {MARCH}": ["what did @UBEN decide in March?", "what did Ben decide in march"],
    "platform": ["list owner:Platform", "list @platform"],
    LAST_WEEK: [
        "last week",
        "list last week",
        "decisions from last week",
        "what changed last week?",
    ],
    MARCH: ["in March", "list March", "list 2026-03"],
    f"settled {LATELY}": ["what have we decided lately?", "did we decide anything recently?"],
}
TOPICS = [
    "what did we decide about the database?",
    "what did we decide on the database",
    "what did #mobile decide about releases this month?",
    "what did we decide about #mobile?",
    "what did we decide on proposals?",
    "what did we decide on this?",
    "what did we decide for March?",
    "did we decide to move from June to 2019?",
    "database decisions",
    "open source",
    "pending migrations",
    "Friday",
    "30 days",
    "is Friday approved?",
    "we agreed on March",
    "listing page layout",
    "should we use D3?",
    "is it ok?",
    "help",
    "",
]


def read(text):
    wanted = listing(text, ASKER)
    parts = [*wanted.statuses, *wanted.channels, *wanted.owners, wanted.period] if wanted else []
    return wanted and " ".join(str(each) for each in parts if each)


def test_requests_for_a_list():
    expected = {text: meaning for meaning, texts in LISTS.items() for text in texts}
    assert {text: read(text) for text in expected} == expected


def test_questions_about_a_topic_are_left_alone():
    assert [each for each in TOPICS if listing(each, ASKER) or one_decision(each)] == []


def test_requests_for_one_decision():
    texts = ["D12", "d-12", "D 12?", "`D–12`", "show D12", "what's D12 about?", "decision #12"]
    assert {one_decision(each) for each in [*texts, "is d12 still binding?"]} == {12}
    assert not any(map(one_decision, ["12", "D12 or D13", "why did D-12 rule out Kafka?"]))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("list bindng", 'not a filter that I know. Did you mean "binding"'),
        ("list binding colour:red", '"colour red" is not a filter'),
        ("list --colour red", "is not a filter"),
        ("list status:done", '"done" is not a status'),
        ("what did we decide on 2026-02-30?", "not a valid date"),
        ("list " + " ".join(f"#c{n}" for n in range(21)), "too many channels"),
    ],
)
def test_a_wrong_filter_is_named(text, error):
    with pytest.raises(InputError, match=error):
        listing(text, ASKER)


def test_a_word_that_is_no_filter_always_makes_a_question_a_topic():
    rng = random.Random(5)
    words = " ".join([*(each for texts in LISTS.values() for each in texts), "@ # : --"]).split()
    for _ in range(3_000):
        text = " ".join(rng.choices(words, k=rng.randint(1, 6)))
        with suppress(InputError):
            listing(text, ASKER)
        if not {"@", "@Ben", "@platform"}.intersection(text.split()):
            assert listing(f"what {text} about kafka", ASKER) is None


def test_no_request_is_taken_for_a_decision_or_an_approval():
    texts = [each for texts in LISTS.values() for each in texts]
    assert [each for each in texts if detection.detect(detection.Message("U1", each))] == []
    assert [each for each in texts if detection.is_assent(each)] == []
