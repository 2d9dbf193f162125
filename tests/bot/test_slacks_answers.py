"""What Slack answers in the less usual places, and when it is slow."""

import time
from datetime import timedelta
from threading import Event

import pytest

from slipmark.bot.handlers import commands
from slipmark.ledger.log.queues import OUTBOX
from slipmark.seed.slack import text_of
from tests.bot.team import ANA, BEN, CAI, ENG, OPS, POSTGRES, import_public
from tests.model_server import model_server


@pytest.mark.parametrize("first_manifest", [False, True])
def test_a_group_dm_records_nothing_and_blocks_nobody(team, first_manifest):
    if first_manifest:
        team.slack.scopes.remove("mpim:read")
    team.ratified(POSTGRES)
    team.slack.add_channel("CGROUP", "mpdm", members=[ANA, BEN], private=True)
    team.slack.channel("CGROUP").group_dm = True
    assert "only post a card in a channel" in team.command(ANA, "decide Use tabs", "CGROUP")
    team.say(ANA, "CGROUP", "<@UBOT> primary datastore")
    assert "D-1 is binding" in team.whispered(ANA)
    team.say(ANA, "CGROUP", "<@UBOT> Decision: we use tabs")
    assert len(team.decisions()) == 1
    assert {each.error for each in team.slack.rejections} <= {"missing_scope: mpim:read"}
    team.slack.rejections.clear()


def test_a_command_is_given_up_once_its_reply_cannot_be_delivered(team, monkeypatch):
    monkeypatch.setattr(commands.sending, "PRIVATE_LIFE", 0)
    team.slack.add_channel("CNEW", "new", members=[ANA])
    team.slack.fail("conversations.info", "ekm_access_denied", times=100)
    team.slack.command(ANA, "CNEW", "decide Use tabs")
    team.settle()
    assert "/slipmark decide" in team.command(ANA, "help")


@pytest.mark.parametrize("code", ["team_added_to_org", "accesslimited", "a_code_of_next_year"])
def test_a_passing_refusal_does_not_make_a_member_an_outsider(team, code):
    team.propose(POSTGRES)
    team.slack.add_user("UNEW", "Noor")
    team.slack.fail("users.info", code)
    team.react("UNEW", 1)
    assert team.status(1) == "settled"


def test_a_redraw_that_slack_fails_is_tried_again(team):
    team.propose(POSTGRES)
    before = team.card_text(1)
    team.slack.fail("chat.update", "update_failed")
    team.react(BEN, 1)
    assert team.card_text(1) != before


def test_a_colleague_from_another_workspace_is_refused_as_what_they_are(team):
    team.slack.add_user("USIB", "Sol", kind="sibling")
    team.slack.join("USIB", ENG)
    team.restart()
    team.propose(POSTGRES)
    team.react("USIB", 1)
    assert team.status(1) == "proposed"
    assert "other workspaces" in team.whispered("USIB")


def test_a_form_that_is_slow_to_build_opens_as_a_placeholder(team, monkeypatch):
    team.propose(POSTGRES)
    actor, go_on = team.bot.directory.actor, Event()
    monkeypatch.setattr(team.bot.directory, "actor", lambda *a: go_on.wait(30) and actor(*a))
    team.slack.click(BEN, team.card(1), "Edit")
    assert "Loading" in text_of(team.slack.wait_for(lambda: team.slack.modal(BEN)))
    go_on.set()
    team.slack.wait_for(lambda: "submit" in team.slack.modal(BEN))
    assert team.submit(BEN, statement="Use Aurora") is None
    assert len(team.calls("auth.test")) == 1


def test_a_form_that_comes_too_late_is_explained(team):
    team.propose(POSTGRES)
    team.slack.fail("views.open", "expired_trigger_id")
    team.click(BEN, 1, "Edit")
    team.slack.wait_for(lambda: team.slack.ephemerals(BEN))
    assert "did not open the form in time" in team.whispered(BEN)


def test_the_author_is_told_when_the_card_cannot_be_posted(team):
    team.slack.channel(ENG).read_only = True
    team.say(ANA, ENG, POSTGRES)
    assert "could not post the card for D-1" in team.whispered(ANA)
    team.slack.channel(OPS).archived = True
    team.say(BEN, OPS, "Decision: invoices are sent as PDF")
    (told,) = team.posts(team.slack.dm(BEN))
    assert "could not post the card for D-2" in text_of(told)


def test_a_refused_token_is_not_healthy_until_it_works_again(team):
    team.slack.revoke_token()
    team.slack.wait_for(lambda: not team.bot.connected)
    team.slack.revoke_token(False)
    team.bot.directory.visibility.list_joined(Event())
    assert team.bot.connected


def test_slacks_own_notices_get_no_answer(team):
    dm = team.slack.dm(ANA)
    event = {"type": "message", "channel": dm, "channel_type": "im", "user": "USLACK"}
    notice = event | {"text": "You have been removed from #eng", "ts": team.slack.tick()}
    team.slack.deliver("events_api", {"type": "event_callback", "event": notice})
    team.settle()
    assert team.posts(dm) == []


def test_a_refusal_under_a_message_with_no_thread_is_shown_in_the_channel(team):
    ts = team.say(ANA, ENG, "hello")
    import_public(team.ledger, [ENG], status="proposed", message_ts=ts)
    team.require(ENG, require_button=True)
    team.slack.react(BEN, ENG, ts)
    team.settle()
    assert "Press Approve" in team.whispered(BEN)


def test_a_check_removed_in_time_counts_however_late_it_is_handled(team):
    team.ratified(POSTGRES)
    team.ahead = timedelta(minutes=11)
    team.unreact(BEN, 1)
    assert team.status(1) == "proposed"


def test_setting_the_clock_back_during_a_rate_limit_blocks_no_card(team, clock, monkeypatch):
    def postponed():
        with team.ledger.reading() as db:
            return OUTBOX.backlog(db) and not OUTBOX.due(db, ["card"], 1)

    team.slack.fail("chat.postMessage", retry_after=60)
    team.slack.say(ANA, ENG, POSTGRES)
    team.slack.wait_for(postponed)
    clock.skip(61)
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() - 3600)
    team.slack.wait_for(lambda: team.posts(ENG))


def test_a_slow_hosted_model_delays_no_vote_and_no_other_channel(team):
    team.propose(POSTGRES)
    team.propose("Decision: invoices are sent as PDF")
    with model_server() as server:
        server.replies["Decisions"] = lambda: server.closing.wait(60) and (400, "{}")
        team.ledger.hosted = server.model(seconds=60)
        team.restart()
        for number in range(10):
            team.slack.say(ANA, ENG, f"Decision: service {number} listens on port 80{number}")
        team.slack.wait_for(lambda: server.requests)
        team.slack.react(BEN, *team.place(1))
        team.slack.react(BEN, ENG, team.decision(2).message_ts)
        team.slack.say(CAI, OPS, "Decision: logs are kept 30 days")
        team.slack.wait_for(lambda: team.status(1) == team.status(2) == "settled")
        team.slack.wait_for(lambda: len(server.requests) == 2)
        team.ledger.hosted = None
    team.settle()


def test_slow_replies_do_not_wait_for_each_other(team, monkeypatch):
    respond, go_on, sending = team.bot.context.slack.respond, Event(), []

    def slowly(*arguments):
        sending.append(arguments)
        go_on.wait(30)
        respond(*arguments)

    monkeypatch.setattr(team.bot.context.slack, "respond", slowly)
    for user in (ANA, ANA, ANA, BEN, BEN, CAI):
        team.slack.command(user, ENG, "list")
    team.slack.wait_for(lambda: len(sending) == 6)
    go_on.set()
    team.settle()
    assert len(team.slack.ephemerals(ANA)) == 3
