from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.engines.language.detection import (
    Message,
    Parts,
    RuledOut,
    detect,
    parts_of,
    read_parts,
)

ZONE = ZoneInfo("America/New_York")
WEDNESDAY = datetime(2026, 12, 2, 22, 0, tzinfo=ZONE)  # it is already Thursday in UTC
WHOLE = "We use SQS. We rejected Kafka (too much ops). Owner: @Ana Lima. Review in March."


def detected(text):
    [found] = detect(Message("bo", text))
    return parts_of(found, WEDNESDAY, {"Ana": "U2", "Ana Lima": "U1"})


def local(moment):
    return moment and f"{moment.astimezone(ZONE):%Y-%m-%d %H:%M}"


@pytest.mark.parametrize("label", ["", "Decision: "])
def test_a_message_with_every_part_is_one_decision(label):
    assert detected(label + WHOLE) == Parts(
        "Use SQS",
        ruled_out=(RuledOut("Kafka", "too much ops"),),
        owner="U1",
        review_at=datetime(2027, 3, 1, 14, tzinfo=UTC),
    )


def test_a_command_is_read_like_a_message():
    parts = read_parts(WHOLE.replace("@Ana Lima", "<@U7|ana>"), WEDNESDAY)
    assert (parts.statement, parts.owner) == ("We use SQS", "U7")
    assert parts.ruled_out == (RuledOut("Kafka", "too much ops"),)
    assert local(parts.review_at) == "2027-03-01 09:00"


@pytest.mark.parametrize(
    "text",
    [
        "Use tabs. Wrap at 100.",
        "Use SQS.",
        "The owner is notified of each refund",
        "Owner: TBD",
        "",
    ],
)
def test_a_text_without_parts_is_its_own_statement(text):
    assert read_parts(text, WEDNESDAY) == Parts(text)


@pytest.mark.parametrize(
    ("text", "statement", "reason"),
    [
        ("Decision: use SQS because it is managed", "Use SQS", "it is managed"),
        ("Decision: use SQS, since we run on AWS.", "Use SQS", "we run on AWS"),
        ("Decision: use SQS. Reason: no ops team.", "Use SQS", "no ops team"),
        ("Decision: use SQS\n• *Why:* no ops team", "Use SQS", "no ops team"),
        ("Decision: use SQS. It's cheaper.", "Use SQS", "It's cheaper"),
        ("Redis keeps failing, so we decided to use Valkey", "Use Valkey", "Redis keeps failing"),
        ("Decision: use SQS. Thanks, everyone!", "Use SQS", None),
        ("Decision: delete rows unused since 2020", "Delete rows unused since 2020", None),
    ],
)
def test_the_reason(text, statement, reason):
    parts = detected(text)
    assert (parts.statement, parts.reason) == (statement, reason)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Use pnpm, not npm or Yarn", {"npm": None, "Yarn": None}),
        ("Use SQS instead of Kafka for jobs", {"Kafka": None}),
        ("Go with Postgres over MySQL for billing", {"MySQL": None}),
        ("We're switching from Postmark to Amazon SES", {"Postmark": None}),
        ("Replace Jenkins with Buildkite", {"Jenkins": None}),
        ("Don't use Moment.js in new code", {"Moment.js": None}),
        ("MongoDB is banned", {"MongoDB": None}),
        ("Use SQS. Kafka is too heavy.", {"Kafka": "too heavy"}),
        ("Use SQS. We considered NATS but it needs a cluster.", {"NATS": "it needs a cluster"}),
        ("Use SQS. Rejected: Kafka (ops), polling (slow)", {"Kafka": "ops", "polling": "slow"}),
        (
            "We ruled out Kafka and NATS because of cost. Use SQS.",
            {"Kafka": "cost", "NATS": "cost"},
        ),
        ("Use SQS. We looked at Kafka.", {}),
        ("Drop Redis snapshots", {}),
        ("Do not drop Redis", {}),
        ("Move standup from Monday to Tuesday", {}),
        ("Move the limit from 100 to 300", {}),
        ("This replaces D-33", {}),
    ],
)
def test_what_is_ruled_out(text, options):
    assert {each.name: each.why for each in read_parts(text, None).ruled_out} == options


@pytest.mark.parametrize(
    ("text", "owner"),
    [
        ("Use SQS (owner: @Ana Lima)", "U1"),
        ("Use SQS. @Ana Lima owns this.", "U1"),
        ("Use SQS; DRI: @bo", "@bo"),
        ("Use SQS. Owner: Bo Chen.", "Bo Chen"),
    ],
)
def test_the_owner(text, owner):
    assert read_parts(text, None, {"Ana Lima": "U1"}) == Parts("Use SQS", owner=owner)


@pytest.mark.parametrize(
    ("phrase", "end"),
    [
        ("until Friday", "2026-12-04 23:59"),
        ("until Wednesday", "2026-12-09 23:59"),
        ("until tomorrow", "2026-12-03 23:59"),
        ("till Friday 5pm", "2026-12-04 17:00"),
        ("until next Monday", "2026-12-07 23:59"),
        ("until 18 December", "2026-12-18 23:59"),
        ("until Fri, Dec 18th, 2026", "2026-12-18 23:59"),
        ("until 2026-12-18", "2026-12-18 23:59"),
        ("until 18/12", "2026-12-18 23:59"),
        ("until the 15th", "2026-12-15 23:59"),
        ("until 4 January", "2027-01-04 23:59"),
        ("until March", "2027-02-28 23:59"),
        ("through March", "2027-03-31 23:59"),
        ("until the end of December", "2026-12-31 23:59"),
        ("until the end of Q2", "2027-06-30 23:59"),
        ("for the rest of the year", "2026-12-31 23:59"),
        ("for two weeks", "2026-12-16 23:59"),
        ("for the next 48 hours", "2026-12-04 22:00"),
        ("for 2 weeks starting Monday", "2026-12-21 23:59"),
        ("this week only", "2026-12-06 23:59"),
        ("for 3 months", "2027-03-02 23:59"),
    ],
)
def test_an_expiry_is_in_the_authors_time_zone(phrase, end):
    assert local(detected(f"Decision: no deploys {phrase}.").expires_at) == end


@pytest.mark.parametrize(
    "text",
    [
        "No deploys until further notice",
        "We'll wait until the tests pass",
        "Keep logs for two weeks",
        "Tokens are valid for 24 hours",
        "Tokens expire after 30 days",
        "Don't delete logs for 30 days",
        "Trials run for 14 days",
        "Block an account for 2 hours after five failed logins",
        "Support is staffed Monday through Friday",
        "No deploys until Tuesday each week",
        "Postpone the launch until March",
        "No merges until Friday's release is out",
        "No merges until 01/02",
        "No merges until 31 February",
        "Stay on this Python until 3.12",
        "Every PR needs a review in 2 days",
        "We review pull requests on Monday",
    ],
)
def test_no_date_is_invented(text):
    parts = read_parts(text, WEDNESDAY)
    assert (parts.expires_at, parts.review_at) == (None, None)


@pytest.mark.parametrize(
    ("text", "when"),
    [
        ("Use SQS; review on 15 January", "2027-01-15 09:00"),
        ("Use SQS. We'll revisit this in six months.", "2027-06-02 09:00"),
        ("Use SQS, revisit next quarter", "2027-01-01 09:00"),
    ],
)
def test_a_review_date(text, when):
    parts = read_parts(text, WEDNESDAY)
    assert (parts.statement, local(parts.review_at), parts.expires_at) == ("Use SQS", when, None)


@pytest.mark.parametrize(
    ("block", "values"),
    [
        ("Free | 60 a minute\nPro | 600 a minute", "Free | 60 a minute; Pro | 600 a minute"),
        ("```\nfree: 60\npro: 600\n```", "free: 60; pro: 600"),
        ("• 60 until Friday\n• 600", "60 until Friday; 600"),
    ],
)
def test_a_decision_keeps_what_it_introduces(block, values):
    text = f"Decision: the limits are:\n{block}\n\nOwner: @Ana"
    assert detected(text) == Parts(f"The limits are: {values}", details=block, owner="U2")
    assert detect(Message("bo", text))[0].quote.endswith(block)


def test_a_long_table_is_whole_only_in_the_details():
    table = "\n".join(f"plan {n} | {n} a minute" for n in range(200))
    parts = detected(f"Decision: the limits are as follows\n{table}")
    assert parts.details == table
    assert parts.statement.startswith("The limits are as follows: plan 0 | 0 a minute; ")
    assert len(parts.statement) < 500


PHRASES = st.sampled_from(
    [
        *("until ", "for ", "Review in ", "We rejected ", "Owner: ", "because ", "not ", "Kafka"),
        *("the end of ", "next ", "31 ", "February ", "999 years", "0000-00-00", "25:99", "Q4 "),
        *("(", ")", ". ", ", ", "\n", "Use ", "instead of ", "99th", "İ", "ſix weeks", "frİday"),
    ]
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(PHRASES | st.text(max_size=4), max_size=12).map("".join))
def test_any_text_can_be_read(text):
    parts = read_parts(text, WEDNESDAY)
    assert parts.statement.strip() or not any(map(str.isalnum, text))
    assert all(each.name and each.name in text for each in parts.ruled_out)
