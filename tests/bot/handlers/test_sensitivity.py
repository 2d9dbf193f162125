"""How readily each channel gets a card, and what became of the cards."""

from dataclasses import replace

from slipmark.bot.client.settings import Sensitivities
from slipmark.bot.service import Bot
from slipmark.engines.language.detection import THRESHOLDS, Message, detect
from slipmark.seed.slack import text_of
from tests.bot.team import ANA, BEN, CAI, ENG, OPS, POSTGRES, SECRET, settings_for
from tests.engines.language.test_detection import HELD_OUT


def restart(team, default, **channels):
    team.stop()
    settings = replace(settings_for(team.slack), sensitivity=Sensitivities(default, channels))
    team.bot = Bot(team.ledger, settings)
    team.bot.start()
    team.settle()


def test_a_channel_that_is_off_gets_cards_only_on_request(team):
    restart(team, "normal", **{ENG: "off"})
    team.say(ANA, ENG, POSTGRES)
    assert team.decisions() == []
    team.say(ANA, ENG, "<@UBOT> decide Releases go out on Tuesdays")
    team.say(ANA, OPS, POSTGRES)
    assert [each.channel for each in team.decisions()] == [ENG, OPS]


def test_a_faint_decision_gets_a_card_only_where_sensitivity_is_high(team):
    faint = next(
        each.message.text
        for each in HELD_OUT
        for found in detect(Message("", each.message.text), threshold=THRESHOLDS["high"])
        if found.score < THRESHOLDS["normal"]
    )
    restart(team, "high", **{ENG: "normal"})
    team.say(ANA, ENG, faint)
    team.say(ANA, OPS, faint)
    assert [each.channel for each in team.decisions()] == [OPS]


def test_home_counts_the_detected_cards_that_its_viewer_can_see(team):
    team.ratified(POSTGRES)
    team.say(ANA, ENG, "Decision: invoices are sent as PDF")
    team.say(ANA, SECRET, "Decision: the office closes at six")
    team.say(ANA, ENG, "Decision: logs are kept 30 days")
    team.command(ANA, "decide Releases go out on Tuesdays")
    for decision in (2, 3, 5):
        team.click(BEN, decision, "Dismiss")
    for viewer, dismissed in ((BEN, 2), (CAI, 1)):
        team.home(viewer)
        assert f"1 ratified, {dismissed} dismissed" in text_of(team.slack.home(viewer))
