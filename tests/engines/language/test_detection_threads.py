import pytest

from slipmark.engines.language.detection import THRESHOLDS, Message, RuledOut, agreed_in, detect

QUEUE = "Use RabbitMQ for the job queue"


def talk(*turns):
    """Two people take turns."""
    return [Message(("ana", "bo")[at % 2], text) for at, text in enumerate(turns)]


def last(*turns):
    *context, message = talk(*turns)
    return detect(message, context)


@pytest.mark.parametrize(
    "text",
    [
        "We're switching from Postmark to Amazon SES.",
        "we're moving from Datadog to Grafana Cloud",
        "We are migrating the wiki from Slab to Outline.",
    ],
)
def test_a_switch_gets_a_card(text):
    assert len(last(text)) == 1


@pytest.mark.parametrize(
    ("standing", "reply", "statement"),
    [
        (QUEUE, "scrap that, we'll use NATS instead", "Use NATS for the job queue"),
        (QUEUE, "Forget RabbitMQ, we're going with NATS", "Use NATS for the job queue"),
        (QUEUE, "Decision: use NATS for the job queue instead", "Use NATS for the job queue"),
        (QUEUE, "forget that, we're keeping jobs in Postgres", "We're keeping jobs in Postgres"),
        (f"{QUEUE} because we know it", "Scratch that. Go with SQS.", "Use SQS for the job queue"),
        ("Jobs run on RabbitMQ", "actually, let's use Frobnix instead", "Jobs run on Frobnix"),
        ("Postgres is the database", "on second thought, MySQL", "MySQL is the database"),
        ("The limit is 100 a minute", "forget that, make it 300", "The limit is 300 a minute"),
        ("Sessions last 30 minutes", "actually make it 2 hours", "Sessions last 2 hours"),
        ("Retry 3 times, 500 ms apart", "scratch that, make it 5", "Retry 5 times, 500 ms apart"),
        ("Pro costs $20 for 3 seats", "let's make it 25", "Pro costs $25 for 3 seats"),
        ("PRs need two reviewers", "forget that, one is enough", "PRs need one reviewer"),
        ("Demos are on Monday at 9", "scrap that, make it Friday", "Demos are on Friday at 9"),
        (
            "Keep logs for 30 days",
            "on second thoughts, keep them for 90 days",
            "Keep logs for 90 days",
        ),
        ("Pages hold 100 rows", "no wait, 250", "Pages hold 250 rows"),
        (QUEUE, "The licence changed, so scrap that, we'll use SQS", "Use SQS for the job queue"),
        ("Cap uploads", "forget that, make it 300", "Make it 300 (in place of “Cap uploads”)"),
    ],
)
def test_a_change_of_mind_rewrites_the_threads_decision(standing, reply, statement):
    [found] = detect(Message("ana", reply), standing=standing)
    assert (found.statement, found.reverses) == (statement, True)
    assert found.quote in reply


@pytest.mark.parametrize(
    "reply",
    [
        "scrap that",
        "never mind, found it",
        "nvm, thanks",
        "ignore that, wrong channel",
        "sorry, it's Ana",
        "no, it's fine",
        "> scrap that, we'll use NATS",
        "actually, try restarting",
        "don't forget that we restart RabbitMQ tonight",
        "should we use NATS instead?",
        "we should use NATS instead",
        "I'd use NATS instead",
        "actually, maybe NATS instead",
        "if it fails, we'll use NATS instead",
    ],
)
def test_other_replies_reverse_nothing(reply):
    assert detect(Message("ana", reply), standing=QUEUE) == []


def test_the_decision_to_reverse_is_found_in_the_context():
    [found] = last(f"Decision: {QUEUE}", "the licence is a problem", "scrap that, NATS instead")
    assert found.statement == "Use NATS for the job queue"
    assert found.ruled_out == (RuledOut("RabbitMQ"),)
    assert last("forget that, make it 300") == []


def test_a_change_to_something_else_leaves_a_decision_alone():
    found = last(f"Decision: {QUEUE}", "let's use Zoom instead")
    assert not any(each.reverses or "queue" in each.statement for each in found)
    [found] = detect(Message("bo", "Decision: use Okta. Never mind the cost."), standing=QUEUE)
    assert (found.statement, found.reverses) == ("Use Okta", False)


def test_a_reversal_gets_no_card_where_detection_is_off():
    assert detect(Message("ana", "scrap that, use NATS"), (), THRESHOLDS["off"], QUEUE) == []


@pytest.mark.parametrize(
    ("turns", "statement", "ruled_out"),
    [
        (
            ["Let's use Kafka for the shipment events queue", "Too heavy. What about SQS?"],
            "Use SQS for the shipment events queue",
            (RuledOut("Kafka", "Too heavy"),),
        ),
        (
            ["I propose we host the docs on Netlify", "Too costly, I'd rather use Vercel"],
            "Host the docs on Vercel",
            (RuledOut("Netlify", "Too costly"),),
        ),
        (
            ["Let's set the timeout to 30 seconds", "too short. 60?"],
            "Set the timeout to 60 seconds",
            (),
        ),
        (
            ["Let's store uploads in Postgres", "that'll bloat it. Why not S3?"],
            "Store uploads in S3",
            (RuledOut("Postgres", "that'll bloat it"),),
        ),
        (["Which IaC scanner?", "I'd go with trivy"], "Use trivy as the IaC scanner", ()),
        (["What should we use for load tests?", "k6"], "Use k6 for load tests", ()),
        (
            ["How long should we keep logs?", "I'd say 90 days"],
            "90 days (on “How long should we keep logs?”)",
            (),
        ),
    ],
)
def test_an_accepted_answer_names_its_subject(turns, statement, ruled_out):
    [found] = last(*turns, "ok let's do that")
    assert (found.statement, found.ruled_out) == (statement, ruled_out)


@pytest.mark.parametrize(
    ("objection", "rebuttal", "reply", "agreed"),
    [
        ("No, too expensive", "It's cheaper when reserved", "ok, you've convinced me", True),
        ("won't that break reports?", "We can keep a replica", "Ah, fair enough. Agreed.", True),
        ("-1, a lot of work", "It takes two days", "didn't know that, fine by me then", True),
        ("-1, a lot of work", "It takes two days", "fair point, but I'm still against", False),
        ("No, too expensive", "It's cheaper when reserved", "hm, let me check", False),
    ],
)
def test_an_objector_who_comes_round_settles_it(objection, rebuttal, reply, agreed):
    found = last("How about we move billing to Aurora?", objection, rebuttal, reply)
    assert [each.statement for each in found] == ["Move billing to Aurora"] * agreed


@pytest.mark.parametrize(
    "question",
    ["what's our wifi password?", "which room is the retro in?", "anyone know the wifi password?"],
)
@pytest.mark.parametrize("decided", ["MySQL", "MySQL for billing"])
def test_an_unrelated_question_stays_out_of_the_statement(question, decided):
    assert [each.statement for each in last(question, f"Decision: we use {decided}.")] == [
        f"Use {decided}"
    ]


@pytest.mark.parametrize(
    ("turns", "statement"),
    [
        (["How about we move billing to Aurora?", "+1"], "Move billing to Aurora"),
        (["Let's use Kafka for jobs", "Too heavy. What about SQS?", "sure"], "Use SQS for jobs"),
        (["Which IaC scanner?", "trivy"], "Use trivy as the IaC scanner"),
        (["Staging resets every Sunday", "sounds good"], "Staging resets every Sunday"),
        (["How about we move billing to Aurora?", "Hm, I disagree"], None),
        (["Okta or Auth0?"], None),
        ([], None),
    ],
)
def test_what_a_thread_agreed(turns, statement):
    found = agreed_in(talk(*turns))
    assert (found and found.statement) == statement


ITEMS = ["Move billing to Aurora", "Drop IE11", "Keep logs for 30 days", "Require two reviewers"]


@pytest.mark.parametrize(
    "text",
    [
        "*Weekly sync - what we decided*\n• " + "\n• ".join(ITEMS),
        "Architecture review decisions\n- " + "\n- ".join(ITEMS) + "\nActions:\n- Bo books a room",
        "Meeting summary: we agreed to move billing to Aurora, drop IE11, keep logs for 30 days "
        "and require two reviewers.",
        "Meeting summary: we agreed to move billing to Aurora. " + ". ".join(ITEMS[1:]),
        "Recap of planning:\n1. We'll move billing to Aurora\n2. Drop IE11\n3. Bo to book a room\n"
        "4. Keep logs for 30 days\n5. Require two reviewers\n6. Pricing is still open",
    ],
)
def test_a_recap_gives_each_decision(text):
    assert [each.statement for each in last(text)] == ITEMS


@pytest.mark.parametrize(
    "text",
    [
        "Incident summary:\n- the database failed over at 3am\n- alerts fired late",
        "Steps:\n1. Open the console\n2. Switch to the prod project\n3. Delete the old key",
        "Decisions we need to make:\n- which queue\n- who is on call",
        "~Decision: we move the tracker to Linear.~ never mind",
        "oops ~We decided to drop Redis. It is final.~",
    ],
)
def test_other_lists_and_struck_out_words_get_no_card(text):
    assert last(text) == []


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        ("Decision: we use ~MySQL~ Postgres", "Use Postgres"),
        ("Decision: spend ~$5k on ~/.cache for 5~10 days", "Spend ~$5k on ~/.cache for 5~10 days"),
        ("We agreed to use Okta for SSO, VPN and email", "Use Okta for SSO, VPN and email"),
    ],
)
def test_one_statement(text, statement):
    assert [each.statement for each in last(text)] == [statement]
