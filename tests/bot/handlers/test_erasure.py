"""What the operator's upkeep of the ledger does in Slack."""

from datetime import timedelta

from slipmark.cli.admin.proof_inputs import checkpoints_in
from slipmark.ledger.admin import erasure
from slipmark.ledger.audit.verify import verify
from slipmark.seed.slack import text_of
from slipmark.workflows.jobs.witness import queue_daily
from tests.bot.team import ANA, AURORA, BEN, ENG, OPS, POSTGRES
from tests.cli.running import serving
from tests.ledger.admin.test_erasure import files_holding


def test_an_erasure_reaches_the_card_and_the_cards_that_quote_it(team):
    old = team.ratified(POSTGRES + " for Quokka")
    new = team.propose(AURORA, OPS)
    assert "Quokka" in team.card_text(new)
    erasure.erase(team.ledger, erasure.of_decision(team.ledger, old), "Asked for")
    assert files_holding(team.ledger.home, "quokk") == []
    team.settle()
    assert "(erased)" in team.card_text(old)
    assert "Quokka" not in team.everything_posted(ENG) + team.everything_posted(OPS)


def test_an_erasure_reaches_answers_and_app_home_and_leaves_the_others(team):
    doomed = team.ratified(POSTGRES + " for Quokka")
    kept = team.ratified("Decision: no deploys on Fridays")
    direct = team.slack.dm(BEN)
    for number in (doomed, kept):
        team.say(ANA, OPS, f"<@{team.slack.bot_user}> D-{number}")
        team.say(BEN, direct, f"D-{number}")
    team.home(BEN)

    def shown():
        return [*map(team.everything_posted, (OPS, direct)), text_of(team.slack.home(BEN))]

    assert all("Quokka" in each for each in shown())
    team.slack.fail("chat.update", "internal_error", times=3)
    erasure.erase(team.ledger, erasure.of_decision(team.ledger, doomed), "Asked for")
    team.settle()
    assert [("Quokka" in each, "Fridays" in each) for each in shown()] == [(False, True)] * 3
    assert "withdrawn" in text_of(team.posts(OPS)[0])


def test_the_checkpoint_is_posted_once_a_day_and_verifies_as_copied(team, tmp_path):
    for days, expected in ((0, 1), (0, 1), (1, 2)):
        team.ahead += timedelta(days=days)
        queue_daily(team.ledger, "#ops", anchor=False)
        team.settle()
        assert len(team.posts(OPS)) == expected
    team.ratified(POSTGRES)
    (tmp_path / "copied").write_text(text_of(team.posts(OPS)[0]))
    assert verify(team.ledger, earlier=checkpoints_in((str(tmp_path / "copied"),))).ok


def test_serve_posts_to_the_witness_channel_that_is_set(slack, tmp_path):
    settings = {
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
        "SLACK_API_URL": slack.api_url,
        "SLIPMARK_WITNESS_CHANNEL": "#ops",
    }
    with serving(tmp_path / "home", **settings):
        slack.wait_for(lambda: slack.messages(OPS), timeout=30)
    assert "— slipmark/" in text_of(slack.messages(OPS)[0])


def test_slack_is_told_how_far_a_large_ledger_was_checked(team, monkeypatch):
    monkeypatch.setattr("slipmark.ledger.audit.verify.QUICK_ENTRIES", 2)
    assert "intact as far as checked. Checked the newest 2 of" in team.command(ANA, "verify")
