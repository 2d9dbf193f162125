"""Nobody learns from the bot what Slack would not show them."""

import logging
from threading import Event

import pytest

from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions.binding import is_binding
from slipmark.seed.slack import text_of
from slipmark.workflows.jobs.housekeeping import tidy
from tests.bot.team import ANA, AURORA, BEN, CAI, ENG, GUEST, MIXED, OPS, POSTGRES, SECRET

MERGER = "Decision: we acquire Initech in March"


def all_that_is_shown(team, user, channel=ENG):
    dm = team.slack.dm(user)
    team.say(user, dm, "acquire")
    asked = [
        team.command(user, text, channel) for text in ("acquire", "list", "D-1", "history D-1")
    ]
    home = team.home(user)
    team.slack.enter(user, team.slack.home(user), "home_search", "acquire")
    team.settle()
    return [*asked, home, text_of(team.slack.home(user)), text_of(team.posts(dm)[-1])]


def test_fault_7_a_private_decision_reaches_its_members_only(team):
    team.ratified(MERGER, SECRET)
    assert all("Initech" in each for each in all_that_is_shown(team, ANA))
    assert not any("Initech" in each for each in all_that_is_shown(team, CAI))
    assert "no D-1" in team.command(CAI, "retire D-1 because")
    team.slack.leave(ANA, SECRET)
    team.slack.join(CAI, SECRET)
    team.settle()
    assert "Initech" not in team.command(ANA, "acquire")
    assert "Initech" in team.command(CAI, "acquire")


def test_a_members_mention_in_public_is_answered_to_them_alone(team):
    team.ratified(MERGER, SECRET)
    team.say(ANA, ENG, "<@UBOT> do we acquire Initech?")
    assert team.posts(ENG) == []
    assert "D-1 is binding" in team.whispered(ANA)


def test_guests_see_only_their_own_channels_and_nothing_else_is_posted_there(team):
    team.slack.add_channel("CGUESTS", "guests", members=[ANA, BEN, GUEST])
    team.ratified(MERGER)
    assert not any("Initech" in each for each in all_that_is_shown(team, GUEST, MIXED))
    for channel, month in ((MIXED, "June"), ("CGUESTS", "July")):
        team.say(ANA, channel, "<@UBOT> what do we acquire?")
        team.say(ANA, channel, f"Decision: we acquire Globex in {month} instead of Initech")
        assert "March" not in team.everything_posted(channel)


@pytest.mark.parametrize("announced", [True, False])
def test_a_channel_can_turn_private_later(team, announced):
    team.slack.leave(CAI, OPS)
    team.ratified(MERGER, OPS)
    assert "Initech" in team.command(CAI, "acquire")
    team.slack.set_private(OPS, True, announce=announced)
    if not announced:
        team.bot.directory.visibility.list_joined(Event())
    team.settle()
    assert "Initech" not in team.command(CAI, "acquire")
    assert is_binding(team.ledger, PUBLIC, "acquire Initech").verdict == "none"


def test_a_card_stops_quoting_a_decision_that_has_turned_private(team):
    team.ratified(POSTGRES)
    team.ratified(AURORA, OPS)
    team.slack.set_private(OPS, True)
    team.settle()
    assert "Aurora" not in team.everything_posted(ENG)
    assert "D-2" not in team.everything_posted(ENG)
    assert "No longer binding" in team.card_text(1)


def test_a_private_proposal_cannot_replace_a_public_decision(team):
    team.ratified(POSTGRES)
    team.propose(AURORA, SECRET)
    assert team.decision(2).replaces == []
    assert "Aurora" not in team.everything_posted(ENG)


def test_a_public_card_never_shows_the_private_decision_that_it_replaces(team):
    team.ratified(MERGER, SECRET)
    team.propose("Decision: no acquisitions this year")
    team.edit(ANA, 2, replaces=["1"])
    team.click(CAI, team.card(2), "Edit")
    assert "Initech" not in str(team.slack.modal(CAI)) + team.everything_posted(ENG)
    team.react(CAI, 2)
    assert team.status(1) == "settled"
    team.click(ANA, 2, "Approve")
    assert team.status(1) == "superseded"
    assert "Initech" not in team.everything_posted(ENG)


def test_ordinary_chat_is_not_kept_and_logs_hold_no_text_or_token(team, caplog):
    caplog.set_level(logging.INFO)
    team.slack.fail("chat.postMessage", "http_500")
    team.say(ANA, ENG, "my hovercraft is full of eels")
    team.ratified(POSTGRES)
    team.command(ANA, "hovercraft")
    team.command(ANA, "connect")
    tidy(team.ledger.database)
    assert not any(b"hovercraft" in file.read_bytes() for file in team.ledger.home.iterdir())
    assert "tried again" in caplog.text
    for secret in ("hovercraft", "Postgres", "slm_", team.slack.bot_token, team.slack.app_token):
        assert secret not in caplog.text
