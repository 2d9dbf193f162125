"""Whatever could not be stored or was not delivered comes back, at a cost that fits the gap."""

from contextlib import contextmanager
from threading import Event

import pytest

from slipmark.bot.inbound import event_writer
from slipmark.errors import UnavailableError
from slipmark.ledger.log import bookmarks
from slipmark.seed.slack.tiers import Tiers
from tests.bot.team import ANA, BEN, ENG, OPS, POSTGRES


@pytest.fixture
def tiers(clock):
    return Tiers(clock.now)


@pytest.fixture
def full_disk(team, monkeypatch):
    """While it lasts nothing can be written, and Slack sends no event twice."""

    def refuse():
        raise UnavailableError("the disk is full")

    @contextmanager
    def full():
        with monkeypatch.context() as patch:
            patch.setattr(team.slack.sockets, "_retry_delays", ())
            patch.setattr(team.ledger.database, "writing", refuse)
            yield

    return full


def say_later(team, channel, text, minutes):
    """Say something that Slack stamps well after the overlap that a catch-up reads anyway."""
    ts = f"{float(team.slack.tick()) + 60 * minutes:.6f}"
    return team.slack.say(ANA, channel, text, ts=ts)


def test_a_message_from_while_the_disk_was_full_is_stored_afterwards(team, full_disk, caplog):
    with full_disk():
        ts = team.slack.say(ANA, ENG, POSTGRES)
        team.slack.wait_for(lambda: "wait until they can be stored" in caplog.text)
        assert not team.slack.acked(ENG, ts)
    team.slack.wait_for(lambda: team.posts(ENG), timeout=30)


def test_it_also_returns_after_a_restart(team, full_disk):
    with full_disk():
        team.slack.say(ANA, ENG, POSTGRES)
        say_later(team, OPS, "morning", minutes=20)
        team.stop()
    team.start(settle=False)
    team.slack.wait_for(lambda: team.posts(ENG), timeout=30)


def test_a_reconnection_while_the_ledger_is_locked_still_catches_up(team, full_disk):
    with full_disk():
        team.slack.go_offline()
        team.slack.wait_for(lambda: not team.bot.connected)
        team.slack.say(ANA, ENG, POSTGRES)
        team.slack.go_online()
        team.slack.wait_for(lambda: team.bot.connected)
        say_later(team, OPS, "morning", minutes=20)
    team.slack.wait_for(lambda: team.posts(ENG), timeout=30)


def test_events_past_the_cap_are_read_from_their_channels(team, full_disk, monkeypatch, caplog):
    monkeypatch.setattr(event_writer, "MOST_WAITING", 2)
    with full_disk():
        for _ in range(2):
            team.slack.say(ANA, OPS, "morning")
        dropped = team.slack.say(ANA, ENG, POSTGRES)
        team.slack.wait_for(lambda: "too many events" in caplog.text)
    team.slack.wait_for(lambda: team.posts(ENG), timeout=30)
    assert not team.slack.acked(ENG, dropped)
    assert {each.params["channel"] for each in team.calls("conversations.history")} == {ENG}


def add_channels(team, count):
    for number in range(count):
        team.slack.add_channel(f"C{number:03}", f"team-{number}", members=[ANA, BEN])


def test_a_refreshed_socket_reads_only_the_latest_active_channels(team):
    add_channels(team, 100)
    team.bot.directory.visibility.list_joined(Event())
    team.say(ANA, "C099", "morning")
    team.slack.refresh()
    team.slack.wait_for(lambda: team.calls("conversations.history"), timeout=30)
    team.settle()
    read = [each.params["channel"] for each in team.calls("conversations.history")]
    assert (read[0], len(read), len(team.calls("users.list"))) == ("C099", 10, 1)
    assert len(team.calls("apps.connections.open")) == 2


def test_a_long_catch_up_keeps_within_the_tier_and_is_not_lost_in_a_restart(team, clock):
    def unread():
        with team.ledger.reading() as db:
            return len(bookmarks.under(db, "slack:unread:"))

    add_channels(team, 60)
    team.propose(POSTGRES, "C059")
    team.stop()
    team.slack.say(ANA, "C058", "Decision: invoices are sent as PDF")
    team.slack.react(BEN, *team.place(1))
    team.start(settle=False)
    team.slack.wait_for(lambda: unread() == 25 and team.status(1) == "settled", timeout=30)
    assert len(team.decisions()) == 1

    say_later(team, "C058", "morning", minutes=20)
    team.slack.wait_for(lambda: not team.slack.sockets.unacknowledged)
    clock.skip(61)
    team.restart(settle=False)
    team.slack.wait_for(lambda: len(team.decisions()) == 2, timeout=30)
    assert team.rate_limited() == []
