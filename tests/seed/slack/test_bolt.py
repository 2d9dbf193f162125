"""The real Bolt, over a real socket."""

import pytest

from slipmark.errors import InputError
from slipmark.seed.slack import text_of
from tests.seed.slack.app import running


@pytest.fixture(autouse=True)
def bot(slack, client):
    with running(slack, client):
        yield
    assert slack.rejections == []


def test_a_message_gets_a_card_whose_button_replaces_it(slack):
    ts = slack.say("UANA", "CENG", "Decision: a < b")
    [card] = slack.wait_for(lambda: slack.messages("CENG", ts)[1:])
    assert "Decision: a < b" in text_of(card)
    slack.wait_for(lambda: slack.acked("CENG", ts))
    with pytest.raises(InputError, match="Approve"):
        slack.click("UBEN", card, "Approve", value="2")
    slack.click("UBEN", card, "Approve")
    slack.wait_for(lambda: text_of(slack.messages("CENG")[-1]) == "Approved by @UBEN")


def test_a_command_is_answered_to_its_sender_alone(slack):
    assert slack.command("UANA", "CFUN", "a & b")["text"] == "You said a &amp; b"
    [reply] = slack.ephemerals("UANA")
    assert (reply["channel"], slack.ephemerals("UBEN"), slack.messages("CFUN")) == ("CFUN", [], [])
    slack.click("UANA", reply, "approve")
    slack.wait_for(lambda: list(map(text_of, slack.ephemerals("UANA"))) == ["Approved by @UANA"])


def test_a_modal_stays_open_until_slack_and_the_app_accept_it(slack):
    slack.shortcut("UANA", "CENG", slack.say("UBEN", "CENG", "Use Aurora"), "record_decision")
    for wording, problem in [("", "required"), ("x" * 81, "at most 80"), ("Why?", "question")]:
        assert problem in slack.submit("UANA", {"wording": wording})["errors"]["wording"]
    with pytest.raises(InputError, match="not an option"):
        slack.submit("UANA", {"area": "nowhere"})
    slack.submit("UANA", {"wording": "Aurora", "also": ["billing"], "flags": ["urgent"]})
    assert slack.modal("UANA") is None
    [saved] = slack.wait_for(lambda: slack.messages(slack.dm("UANA")))
    assert saved["text"] == "Aurora / storage / billing / urgent"


def test_home_is_searched_and_keeps_what_was_typed(slack):
    slack.open_home("UANA")
    slack.enter("UANA", slack.wait_for(lambda: slack.home("UANA")), "search", "aurora")
    slack.wait_for(lambda: "Results for aurora" in text_of(slack.home("UANA")))
    assert slack.home("UANA")["state"]["values"]["search"]["search"]["value"] == "aurora"
    assert slack.home("UBEN") is None


def test_the_app_comes_back_after_a_refresh_and_an_outage(slack):
    slack.refresh()
    slack.wait_for(lambda: [call.method for call in slack.calls].count("apps.connections.open") > 1)
    assert slack.command("UANA", "CENG", "refreshed")
    slack.go_offline()
    lost = slack.say("UANA", "CENG", "Decision: unheard")
    with pytest.raises(TimeoutError, match="not connected"):
        slack.command("UANA", "CENG", "anyone?")
    slack.go_online()
    slack.wait_for(lambda: slack.connections)
    assert slack.command("UANA", "CENG", "back")
    assert not slack.acked("CENG", lost)


def test_a_burst_of_long_messages_is_all_acknowledged(slack):
    burst = [slack.say("UANA", "CENG", "x" * 39_000) for _ in range(40)]
    slack.wait_for(lambda: all(slack.acked("CENG", ts) for ts in burst))
    assert [call.method for call in slack.calls].count("apps.connections.open") == 1
