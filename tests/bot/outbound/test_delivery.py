"""Nothing acknowledged is lost, and nothing is said twice."""

import json
import time
from itertools import pairwise

import pytest

from slipmark.errors import UnavailableError
from slipmark.ledger.log.queues import Topic
from tests.bot.team import ANA, BEN, CAI, ENG, POSTGRES
from tests.needs import shared

INVOICES = "Decision: invoices are sent as PDF"


def deliver(team, **event):
    team.slack.deliver("events_api", {"type": "event_callback", "team_id": "T1", "event": event})


def reaction(team, kind, ts, at):
    item = {"type": "message", "channel": ENG, "ts": ts}
    deliver(team, type=kind, user=BEN, reaction="white_check_mark", item=item, event_ts=f"{at:.6f}")
    team.settle()


def test_an_event_that_cannot_be_stored_is_not_acknowledged(team, monkeypatch):
    def full_disk(*_, **__):
        raise UnavailableError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Topic, "put", full_disk)
        ts = team.slack.say(ANA, ENG, POSTGRES)
        time.sleep(0.5)
        assert not team.slack.acked(ENG, ts)
    team.settle()
    assert len(team.decisions()) == 1


def test_a_redelivery_changes_nothing(team):
    ts = team.say(ANA, ENG, POSTGRES)
    team.click(BEN, 1, "Dismiss")
    team.slack.redeliver(ENG, ts)
    team.settle()
    assert len(team.decisions()) == len(team.posts(ENG)) == 1


def test_retry_after_is_obeyed(team):
    team.slack.fail("chat.postMessage", times=2, retry_after=1)
    team.slack.say(ANA, ENG, POSTGRES)
    team.say(ANA, ENG, INVOICES)
    times = [each.time for each in team.slack.calls if each.method == "chat.postMessage"]
    assert all(later - earlier >= 1 for earlier, later in pairwise(times[:3]))
    assert len(team.posts(ENG)) == 2


@pytest.mark.parametrize("text", [POSTGRES, "<@UBOT> what binds?"])
def test_a_post_whose_answer_was_lost_is_not_doubled(team, text):
    team.slack.fail("chat.postMessage", "lost_reply")
    team.say(ANA, ENG, text)
    assert len(team.posts(ENG)) == 1


def test_a_check_on_a_card_whose_answer_was_lost_still_counts(team):
    team.slack.fail("chat.postMessage", "lost_reply")
    team.slack.command(ANA, ENG, "decide Use tabs")
    (card,) = team.slack.wait_for(lambda: team.posts(ENG))
    team.slack.react(BEN, ENG, card["ts"])
    team.settle()
    assert (team.status(1), len(team.posts(ENG))) == ("settled", 1)


def test_a_private_reply_waits_out_a_rate_limit_but_is_never_doubled(team):
    team.slack.fail("response_url")
    assert "/slipmark decide" in team.command(ANA, "help")
    team.slack.fail("response_url", "lost_reply")
    assert "/slipmark decide" in team.command(ANA, "help")


def test_a_vote_waits_until_slack_says_who_the_voter_is(team):
    team.propose(POSTGRES)
    team.bot.directory.people.on_change({"id": BEN})
    team.slack.fail("users.info", "http_500", times=2)
    team.react(BEN, 1)
    assert team.status(1) == "settled"


def test_events_out_of_order_end_in_the_right_state(team):
    now = time.time()
    reaction(team, "reaction_added", f"{now:.6f}", now + 1)
    deliver(team, type="message", channel=ENG, user=ANA, text=POSTGRES, ts=f"{now:.6f}")
    team.settle()
    assert team.status(1) == "settled"

    team.propose(INVOICES)
    reaction(team, "reaction_removed", team.place(2)[1], now + 9)
    reaction(team, "reaction_added", team.place(2)[1], now + 8)
    assert team.status(2) == "proposed"


def test_case_5_after_an_outage_it_catches_up_once(team):
    last_week = f"{time.time() - 7 * 86400:.6f}"
    team.slack.go_offline()
    team.slack.say(BEN, ENG, "Decision: we planted this before the bot came", ts=last_week)
    team.slack.go_online()
    team.slack.wait_for(lambda: team.bot.connected and team.slack.connections)
    team.propose(POSTGRES)

    team.slack.go_offline()
    team.slack.wait_for(lambda: not team.bot.connected)
    root = team.slack.say(ANA, ENG, INVOICES)
    team.slack.say(ANA, ENG, "Decision: logs are kept 30 days", thread_ts=last_week)
    team.slack.react(CAI, *team.place(1))
    team.slack.go_online()
    team.slack.wait_for(lambda: team.bot.connected and team.slack.connections)
    team.slack.redeliver(ENG, root)
    team.slack.wait_for(lambda: len(team.decisions()) == 3 and team.status(1) == "settled", 30)
    team.settle()
    assert [each.status for each in team.decisions()] == ["settled", "proposed", "proposed"]
    assert team.card(3)["thread_ts"] == last_week
    assert len(team.posts(ENG)) == 3


def test_a_restart_catches_up_on_edits_deletions_and_withdrawn_checks(team):
    team.ratified(POSTGRES)
    team.propose(INVOICES)
    team.stop()
    team.slack.unreact(BEN, *team.place(1))
    team.slack.edit(ENG, team.decision(1).message_ts, "never mind")
    team.slack.delete(ENG, team.decision(2).message_ts)
    team.start()
    assert [each.message_state for each in team.decisions()] == ["edited", "deleted"]
    assert team.status(1) == "proposed"


def test_catching_up_counts_no_old_check_again_and_none_given_around_an_edit(team):
    team.ratified(POSTGRES)
    team.click(BEN, 1, "Undo")
    team.propose(INVOICES)
    team.edit(ANA, 2, statement="Invoices are sent as XML")
    team.stop()
    team.slack.react(CAI, *team.place(2))
    team.start()
    assert [each.status for each in team.decisions()] == ["proposed", "proposed"]
    assert "Press Approve" in team.whispered(CAI)


def test_a_decision_that_was_said_and_checked_in_an_outage_is_ratified(team):
    team.stop()
    team.slack.react(BEN, ENG, team.slack.say(ANA, ENG, POSTGRES))
    team.start()
    assert team.decision(1).ratified_by == [BEN]


@pytest.mark.parametrize("away_for", ["all", "the edit", "nothing"])
def test_a_check_from_before_a_message_became_a_decision_never_counts(team, away_for):
    if away_for == "all":
        team.stop()
    ts = team.slack.say(ANA, ENG, "Pizza for lunch")
    team.slack.react(BEN, ENG, ts)
    if away_for == "the edit":
        team.settle()
        team.stop()
    team.slack.edit(ENG, ts, POSTGRES)
    if away_for == "nothing":
        team.settle()
        team.stop()
    team.start()
    assert [(each.status, each.message_state) for each in team.decisions()] == [("proposed", None)]
    assert "Press Approve" in team.whispered(BEN)


def test_a_refreshed_socket_goes_on_working(team):
    team.slack.refresh()
    team.slack.say(ANA, ENG, POSTGRES)
    team.slack.wait_for(lambda: team.posts(ENG))
    team.slack.wait_for(lambda: team.bot.connected)
    assert len(team.decisions()) == 1


def test_a_silent_socket_is_replaced(team, monkeypatch):
    def opened():
        return sum(each.method == "apps.connections.open" for each in team.slack.calls)

    with monkeypatch.context() as patch:
        patch.setattr("slipmark.bot.inbound.connection.SILENT_SECONDS", -1)
        team.slack.wait_for(lambda: opened() > 1)
    team.slack.wait_for(lambda: team.bot.connected)
    assert team.propose(POSTGRES) == 1


def test_captured_payloads_replay_without_an_error(team):
    files = [
        path
        for folder in ("captured", "bolt")
        for path in sorted(shared(f"data/slack/payloads/{folder}").glob("*.json"))
        if not path.name.startswith("api_")
    ]
    assert len(files) == 62
    for path in files:
        payload = json.loads(path.read_text())
        payload.pop("response_url", None)
        team.slack.deliver("events_api" if "event" in payload else "interactive", payload)
    team.settle()
    assert team.decisions() == []
