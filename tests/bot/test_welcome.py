"""What the bot says when it joins a channel, and its offer to read the history."""

import time
from dataclasses import replace

import pytest

from slipmark.bot.client.settings import Sensitivities
from slipmark.bot.service import Bot
from slipmark.seed.slack import text_of
from tests.bot.team import ANA, BEN, CAI, GUEST, POSTGRES, settings_for

NEW, READ = "CNEW", "Read the last 90 days for decisions"
KAFKA = "Decision: use Kafka for order events"


def days_ago(days):
    return f"{time.time() - days * 86_400:.6f}"


def invited(team, *past, private=False):
    """Invite the bot to a channel with these messages, and return its welcome."""
    team.slack.add_channel(NEW, "new", members=[ANA, BEN, GUEST], private=private, bot=False)
    team.slack.say(ANA, NEW, "Decision: use Perl for scripts", ts=days_ago(100))
    for text in past:
        team.slack.say(ANA, NEW, text, ts=days_ago(10))
    team.slack.join(team.slack.bot_user, NEW)
    team.settle()
    (welcome,) = team.posts(NEW)
    return welcome


def test_a_channel_is_welcomed_once_in_two_lines(team):
    team.slack.fail("chat.postMessage", "lost_reply")
    does, keeps = invited(team, POSTGRES)["text"].splitlines()
    assert ("post a card" in does, "I keep" in keeps) == (True, True)
    team.slack.emit({"type": "member_joined_channel", "user": team.slack.bot_user, "channel": NEW})
    team.slack.join(CAI, NEW)
    team.say(team.slack.bot_user, NEW, "has joined", subtype="channel_join")
    team.restart()
    assert len(team.calls("chat.postMessage")) == 1
    assert team.decisions() == []


def test_a_join_during_an_outage_is_welcomed_but_not_one_from_before_the_upgrade(team):
    def join_unheard(channel):
        team.slack.add_channel(channel, channel.lower(), members=[ANA])
        team.slack.say(team.slack.bot_user, channel, "has joined", subtype="channel_join")

    team.stop()
    join_unheard("COLD")
    with team.ledger.database.writing() as db:
        db.execute("DELETE FROM marks WHERE key = 'slack:welcoming-since'")
    team.restart()
    team.stop()
    join_unheard(NEW)
    team.start()
    assert [each.params["channel"] for each in team.calls("chat.postMessage")] == [NEW]


@pytest.mark.parametrize("private", [False, True])
def test_the_button_proposes_recent_decisions_in_one_report(team, private):
    welcome = invited(team, POSTGRES, "Lunch?", f"{KAFKA} <!channel>", private=private)
    team.slack.fail("conversations.history")
    team.click(ANA, welcome, READ)
    team.click(BEN, welcome, READ)
    found = team.decisions()
    assert [(each.status, each.via) for each in found] == [("proposed", "import")] * 2
    _, report = team.posts(NEW)
    assert "found 2 possible decisions" in text_of(report)
    assert "<!channel>" not in team.everything_posted(NEW)
    assert READ not in text_of(team.posts(NEW)[0])
    assert ("Kafka" in team.home(CAI)) != private
    assert "Kafka" in team.home(BEN)
    team.click(BEN, team.slack.home(BEN), "Approve", value=f"{found[0].id}:{found[0].revision}")
    assert team.status(found[0].id) == "settled"


def test_a_guest_cannot_have_the_history_read(team):
    team.click(GUEST, invited(team, POSTGRES), READ)
    assert "Only full members" in text_of(team.slack.ephemerals(GUEST)[-1])
    assert team.decisions() == []
    assert READ in text_of(team.posts(NEW)[0])


def test_the_report_says_what_was_over_the_limit(team, monkeypatch):
    monkeypatch.setattr("slipmark.bot.backfill.job.MOST_PROPOSALS", 1)
    team.click(ANA, invited(team, POSTGRES, KAFKA), READ)
    (latest,) = team.decisions()
    assert "Kafka" in latest.statement
    assert "I left out 1 older one" in text_of(team.posts(NEW)[-1])


@pytest.mark.parametrize(
    ("fault", "said"), [(None, "found no new decisions"), ("access_denied", "did not let me read")]
)
def test_finding_nothing_is_reported(team, fault, said):
    welcome = invited(team, "Lunch?")
    if fault:
        team.slack.fail("conversations.history", fault)
    team.click(ANA, welcome, READ)
    assert said in text_of(team.posts(NEW)[-1])


def test_a_restart_does_not_lose_the_reading(team):
    welcome = invited(team, POSTGRES)
    team.slack.fail("conversations.history", retry_after=600)
    team.slack.click(ANA, welcome, READ)
    team.slack.wait_for(team.rate_limited)
    team.restart()
    team.slack.wait_for(lambda: len(team.posts(NEW)) == 2)
    assert "found 1 possible decision." in text_of(team.posts(NEW)[1])


def test_with_detection_off_it_promises_no_cards_and_offers_no_reading(team):
    team.stop()
    team.bot = Bot(team.ledger, replace(settings_for(team.slack), sensitivity=Sensitivities("off")))
    team.bot.start()
    said = text_of(invited(team))
    assert ("/slipmark decide" in said, READ in said) == (True, False)


def test_reading_stops_at_its_share_of_the_rate_limit_while_cards_go_on(team):
    team.slack.add_channel("CBUSY", "busy", members=[ANA], bot=False)
    for number in range(40):
        team.slack.say(ANA, "CBUSY", "Yes", team.slack.say(ANA, "CBUSY", f"Lunch at {number}?"))
    team.slack.join(team.slack.bot_user, "CBUSY")
    team.settle()
    team.slack.click(ANA, team.posts("CBUSY")[0], READ)
    team.slack.wait_for(lambda: len(team.calls("conversations.replies")) >= 30)
    team.slack.say(ANA, "CBUSY", POSTGRES)
    team.slack.wait_for(lambda: "Postgres" in team.everything_posted("CBUSY"))
    assert len(team.calls("conversations.replies")) == 30
