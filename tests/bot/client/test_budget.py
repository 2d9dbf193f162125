"""People's calls come first, and no other work meets a rate limit."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest

from slipmark.bot.client.budget import Budget, RateLimitedError
from slipmark.bot.client.directory import AudienceUnknownError
from slipmark.seed.slack.tiers import Tiers
from tests.bot.team import ANA, BEN, ENG, GUEST, MIXED, POSTGRES, SECRET


def spend(budget, method, priority):
    with budget.spending(method, None, priority):
        pass


@pytest.mark.parametrize("method", ["users.conversations", "conversations.history", "users.info"])
def test_other_work_always_leaves_room_for_people(clock, method):
    budget, tiers, chance, made = Budget(clock), Tiers(clock.now), random.Random(1), 0
    for step in range(3_000):
        clock.skip(chance.expovariate(5))
        priority = "person" if step % 150 == 0 else chance.choice(["background", "optional"])
        with suppress(RateLimitedError):
            spend(budget, method, priority)
            assert tiers.admit(method, None) == 0
            made += 1
    assert made > 100


def test_nobody_calls_while_slack_has_asked_us_to_wait(clock):
    budget = Budget(clock)
    with pytest.raises(RateLimitedError), budget.spending("users.info", None, "optional"):
        raise RateLimitedError("users.info", 30)
    with pytest.raises(RateLimitedError) as raised:
        spend(budget, "users.info", "person")
    assert 20 < raised.value.retry_after <= 30
    spend(budget, "users.list", "person")
    clock.skip(30)
    spend(budget, "users.info", "person")


def test_one_busy_token_costs_few_calls_and_delays_no_vote(team, clock):
    team.propose(POSTGRES)
    clock.skip(45)
    team.slack.slow_down(0.2)
    with ThreadPoolExecutor(25) as threads:
        owners = list(threads.map(team.bot.directory.token_owner, [ANA] * 100))
    assert all(SECRET in each.viewer.channels for each in owners)
    assert len(team.calls("users.conversations", user=ANA)) <= 1
    assert len(team.calls("users.info", user=ANA)) <= 2
    team.react(BEN, 1)
    assert (team.status(1), team.rate_limited()) == ("settled", [])


def test_many_people_asking_stay_within_the_tiers(team, clock):
    crowd = [f"U{number}" for number in range(150)]
    for user in crowd:
        team.slack.add_user(user, user)
    team.slack.channel(SECRET).members.update(crowd[::2])
    team.restart()
    team.slack.wait_for(lambda: team.bot.directory.people.is_listed)
    team.bot.directory.membership.refresh(SECRET)
    clock.skip(120)
    seen = [SECRET in team.bot.directory.actor(user).viewer.channels for user in crowd]
    assert seen == [True, False] * 75
    assert team.rate_limited() == []


def test_a_member_list_longer_than_a_minutes_calls_is_read_in_the_background(
    team, clock, monkeypatch
):
    for number in range(100):
        team.slack.add_user(f"U{number}", "Someone")
        team.slack.channel(ENG).members.add(f"U{number}")
    team.restart()
    directory = team.bot.directory
    team.slack.wait_for(lambda: directory.people.is_listed)
    monkeypatch.setattr("slipmark.bot.client.slack.PAGE", 1)
    with pytest.raises(AudienceUnknownError):
        directory.audience(ENG)
    directory.membership.sync(SimpleNamespace(is_set=lambda: False, wait=clock.skip))
    assert (directory.audience(ENG).public, team.rate_limited()) == (True, [])


def test_a_status_change_costs_no_call_and_a_demotion_counts_at_once(team):
    team.slack.wait_for(lambda: team.bot.directory.people.is_listed)
    for _ in range(150):
        team.slack.change_user(ANA, color="red")
    team.slack.change_user(BEN, is_restricted=True)
    team.settle()
    assert team.bot.directory.person(BEN).kind == "guest"
    assert team.calls("users.info") == []


def test_thousands_of_mentions_cost_a_few_look_ups(team):
    mentions = " ".join(f"<@U{number}>" for number in range(3_000))
    team.say(GUEST, MIXED, f"Decision: use Postgres for billing. {mentions}")
    team.say(GUEST, MIXED, mentions)
    assert len(team.calls("users.info")) <= 12


def test_a_reversal_after_a_restart_waits_until_the_people_are_known(team):
    crowd = [f"U{number}" for number in range(60)]
    for user in crowd:
        team.slack.add_user(user, user)
    for number in range(300):
        team.slack.add_channel(f"C{number}", f"team-{number}", members=[ANA, BEN, *crowd])
    team.ratified(POSTGRES, ENG)
    team.stop()
    team.slack.fail("users.list", retry_after=3)
    team.start(settle=False)
    team.slack.say(
        ANA, "C299", "Decision: use Aurora for the primary datastore instead of Postgres"
    )
    team.slack.command(BEN, "C298", "decide Invoices are sent as PDF")
    team.slack.wait_for(lambda: len(team.decisions()) == 3, timeout=60)
    (reversal,) = [each for each in team.decisions() if "Aurora" in each.statement]
    assert reversal.replaces == [1]
