from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from slipmark.ledger.admin import erasure
from slipmark.seed.slack import text_of
from tests.bot.team import ANA, BEN, CAI, ENG, OPS

WHOLE = (
    "Decision: we use SQS for the job queue because it is managed. We rejected Kafka (too much "
    f"ops). Owner: <@{CAI}>. Review in March."
)


def test_a_message_gives_every_part_and_its_card_shows_them(team):
    found = team.decision(team.propose(WHOLE))
    assert (found.reason.lower(), found.owner, found.review_at.month) == ("it is managed", CAI, 3)
    assert [(each.name, each.why) for each in found.ruled_out] == [("Kafka", "too much ops")]
    for shown in ("Why", "Rules out", "Owner", "Review on"):
        assert shown in team.card_text(1)
    team.react(BEN, 1)
    assert "too much ops" in team.command(BEN, "why not Kafka?")
    assert "Ruled out in" in team.card_text(team.propose("Decision: use Kafka for audit events"))


def test_a_tick_on_the_source_only_offers_the_button_when_the_card_adds_a_ban(team):
    ts = team.say(ANA, ENG, WHOLE)
    team.slack.react(BEN, ENG, ts, "white_check_mark")
    team.settle()
    assert team.status(1) == "proposed"
    assert "Kafka" in team.whispered(BEN)
    team.click(BEN, team.slack.ephemerals(BEN)[-1], "Approve")
    assert team.status(1) == "settled"


def test_an_end_date_is_read_in_the_zone_of_its_author_and_the_card_expires(team):
    team.slack.change_user(ANA, tz="Asia/Tokyo")
    team.settle()
    team.command(ANA, "decide Deploys are frozen until Friday")
    ends = team.decision(1).expires_at.astimezone(ZoneInfo("Asia/Tokyo"))
    assert f"{ends:%A %H:%M}" == "Friday 23:59"
    assert "Until" in team.card_text(1)
    team.react(BEN, 1)
    team.ahead = timedelta(days=9)
    team.slack.wait_for(lambda: "Expired" in team.card_text(1), timeout=30)
    assert "Deploys are frozen" in team.command(BEN, "are deploys frozen?")


def test_every_part_can_be_edited_and_one_left_alone_stays(team):
    rule = team.ratified("Decision: standups are at ten", OPS)
    decision = team.propose(WHOLE)
    review = team.decision(decision).review_at
    day = (datetime.now(UTC) + timedelta(days=40)).date()
    entered = {"reason": "Cheap", "owner": BEN, "details": "a\nb", "exception_to": str(rule)}
    options = "Kafka: too much ops\nNATS"
    assert not team.edit(ANA, decision, ruled_out=options, expires_at=str(day), **entered)
    found = team.decision(decision)
    assert (found.reason, found.owner, found.exception_to) == ("Cheap", BEN, rule)
    assert (found.expires_at.date(), found.review_at) == (day, review)
    assert [each.name for each in found.ruled_out] == ["Kafka", "NATS"]
    assert "Exception to D-1" in team.card_text(decision)
    assert not team.edit(ANA, decision, ruled_out="", expires_at=None, exception_to="none")
    found = team.decision(decision)
    assert (found.ruled_out, found.expires_at, found.exception_to) == ([], None, None)


def test_a_bad_part_is_refused_beside_its_input(team):
    decision = team.propose(WHOLE)
    assert list(team.edit(ANA, decision, expires_at="2020-01-01")) == ["expires_at"]
    assert list(team.submit(ANA, expires_at=None, ruled_out="x" * 200)) == ["ruled_out"]


def test_a_question_is_answered_for_the_channel_that_it_is_asked_in(team):
    team.ratified("Decision: use Sentry for error tracking", ENG)
    second = team.propose("Decision: use Datadog for error tracking", OPS)
    team.click(BEN, second, "Approve, keep both")
    assert "D-1 is binding" in team.command(CAI, "error tracking", ENG)
    team.say(CAI, OPS, f"<@{team.slack.bot_user}> what do we use for error tracking?")
    assert "D-2 is binding" in text_of(team.posts(OPS)[-1])


def test_an_erased_reason_leaves_the_cards_that_quoted_it(team):
    team.ratified(WHOLE)
    later = team.propose("Decision: audit events go through Kafka", OPS)
    assert "too much ops" in team.card_text(later)
    erasure.erase(team.ledger, erasure.of_decision(team.ledger, 1), "asked")
    team.settle()
    assert "too much ops" not in team.everything_posted(OPS) + team.everything_posted(ENG)
