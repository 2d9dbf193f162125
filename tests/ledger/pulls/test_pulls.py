import json
import random
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest

from slipmark.errors import InputError, NotFoundError, RefusedError
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.pulls import merges, overrides, pull_queries, requests, runs
from slipmark.ledger.pulls.merges import NewCommit
from slipmark.ledger.pulls.model import File, PullRef
from tests.ledger.pulls.sample import ADMIN, NOBODY, PULL, failure, need, override, pull, record
from tests.ledger.team import AGENT, BEN, CAN


def queued(team, table, topic):
    sql = f"SELECT payload FROM {table} WHERE topic = ? AND payload IS NOT NULL ORDER BY id"
    return team.read(lambda db: [json.loads(row[0]) for row in db.execute(sql, (topic,))])


def told(team):
    return [each["what"] for each in queued(team, "outbox", "alert")]


def test_only_a_run_at_the_head_sets_the_state_and_an_upload_is_recorded_once(team):
    first = record(team, failure(), origin="upload-1")
    record(team, at_head=False)
    assert record(team, origin="upload-1").id == first.id
    assert (pull(team).state, pull(team).run.id) == ("refused", first.id)


def test_repeats_of_a_failure_are_no_news(team):
    for failures in ([], [failure()], [failure()], [failure(digit="2")], [failure("b.py")], [], []):
        record(team, *failures)
    assert told(team) == ["refused", "refused", "passed"]


def test_an_override_survives_a_push_that_leaves_its_failures_alone_and_lapses_for_good(team):
    record(team, failure())
    override(team)
    record(team, failure(), commit="d" * 40)
    assert pull(team).state == "overridden"
    record(team, failure(), failure("b.py"))
    assert pull(team).state == "refused"
    record(team, failure(digit="2"))
    record(team, failure())
    assert (pull(team).state, pull(team).overrides) == ("refused", [])
    assert told(team).count("lapsed") == 1


def test_an_override_expires_and_can_be_revoked(team):
    record(team, failure())
    override(team, expires_at=team.now + timedelta(hours=1))
    team.wait(hours=1)
    assert pull(team).state == "refused"
    overrides.expire(team.ledger)
    override(team)
    with pytest.raises(RefusedError, match="could override"):
        overrides.revoke(team.ledger, CAN, NOBODY, PULL)
    overrides.revoke(team.ledger, BEN, ADMIN, PULL)
    assert told(team) == ["refused", "overridden", "expired", "overridden", "revoked"]


def test_who_may_override(team):
    stale = record(team, failure(digit="2"))
    record(team, failure(), author="Ben")
    other = replace(NOBODY, logins=frozenset(), aliases=frozenset({"U3", "S1"}), overriders=["S1"])
    for attempt, why in [
        ({"authority": NOBODY}, "Only workspace admins"),
        ({"authority": ADMIN}, "You are the author"),
        ({"by": AGENT, "authority": other}, "Only full members"),
        ({"authority": other, "seen": stale}, "has changed since"),
        ({"authority": other, "reason": " "}, "reason is empty"),
    ]:
        with pytest.raises((RefusedError, InputError), match=why):
            override(team, **attempt)
    override(team, CAN, other)
    assert pull(team).state == "overridden"


def test_an_override_of_very_many_failures_lapses_when_an_unlisted_one_changes(team):
    many = [failure(f"{n}.py") for n in range(runs.MOST_FAILURES + 5)]
    record(team, *many)
    override(team)
    record(team, *many[:-1], failure(many[-1].path, "2"))
    assert pull(team).state == "refused"


def test_a_pull_request_in_a_private_channel_is_hidden(team):
    record(team, failure(), channel="CSECRET")
    with pytest.raises(NotFoundError):
        team.read(pull_queries.get_pull, PUBLIC, PULL, team.now)
    with pytest.raises(NotFoundError):
        override(team, CAN)


def test_a_rules_request_is_answered_by_its_approvers_and_lapses_with_its_bytes(team):
    record(team, failure(), needs=[need(approvers=["S1"])])
    record(team, failure(), needs=[need(approvers=["S1"])])
    with pytest.raises(RefusedError, match="its rule's approvers"):
        requests.decide(team.ledger, BEN, ADMIN, 1, approve=True)
    requests.decide(team.ledger, CAN, replace(NOBODY, aliases=frozenset({"S1"})), 1, approve=True)
    assert queued(team, "inbox", "recheck") == [{**PULL._asdict(), "trigger": "approval"}]
    record(team, needs=[need(approvers=["S1"])])
    assert [(each.id, each.status) for each in pull(team).requests] == [(1, "approved")]
    record(team, failure(), needs=[need("2", ["S1"])])
    assert [(each.id, each.status) for each in pull(team).requests] == [(2, "pending")]


def test_an_agents_request_is_its_own_and_lapses_with_its_files_or_with_time(team):
    def status(request, **hashes):
        return requests.status(team.ledger, AGENT, request.id, hashes).status

    files = [File(path="plan", sha256="1" * 64)]
    first = requests.ask(team.ledger, AGENT, "Ship it", files)
    assert requests.ask(team.ledger, AGENT, "Ship it", files).id == first.id
    with pytest.raises(NotFoundError):
        requests.status(team.ledger, replace(AGENT, id="token:2"), first.id, {})
    with pytest.raises(RefusedError, match="Only full members"):
        requests.decide(team.ledger, AGENT, ADMIN, first.id, approve=True)
    requests.decide(team.ledger, BEN, NOBODY, first.id, approve=True)
    assert [status(first, plan=digit * 64) for digit in "121"] == ["approved", "lapsed", "lapsed"]
    second = requests.ask(team.ledger, AGENT, "Ship it", files)
    team.wait(days=8)
    requests.expire(team.ledger)
    assert status(second) == "lapsed"


def test_a_reversal_queues_the_open_pull_requests_that_relied_on_it(team):
    decision = team.settle("db: Postgres")
    record(team, decisions=[decision])
    runs.recheck_after_reversals(team.ledger)
    assert queued(team, "inbox", "recheck") == []
    team.settle("db: Aurora")
    runs.recheck_after_reversals(team.ledger)
    assert queued(team, "inbox", "recheck") == [{**PULL._asdict(), "trigger": "decision"}]


@pytest.mark.parametrize(
    ("governed", "channel", "repo", "queues"),
    [
        (True, "C1", None, 1),
        (True, "C1", "Acme/API", 1),
        (True, "C1", "acme/web", 0),
        (True, "CSECRET", None, 0),
        (False, "C1", None, 0),
    ],
)
def test_a_decision_that_comes_to_govern_files_queues_a_check(
    team, governed, channel, repo, queues
):
    team.settle("api: REST", paths=["api/**"])
    record(team, governed=governed)
    team.settle("db: Postgres", channel, paths=["db/**"], repo=repo)
    runs.recheck_newly_governed(team.ledger)
    assert len(queued(team, "inbox", "recheck")) == queues


def test_an_expiry_queues_the_open_pull_requests_that_relied_on_it(team):
    decision = team.settle("deploys: frozen", expires_at=team.now + timedelta(days=1))
    record(team, decisions=[decision])
    runs.recheck_after_expiries(team.ledger)
    assert queued(team, "inbox", "recheck") == []
    team.wait(days=1)
    runs.recheck_after_expiries(team.ledger)
    assert len(queued(team, "inbox", "recheck")) == 1


def test_a_run_from_after_an_expiry_is_not_checked_again(team):
    decision = team.settle("deploys: frozen", expires_at=team.now + timedelta(days=1))
    team.wait(days=2)
    record(team, decisions=[decision])
    runs.recheck_after_expiries(team.ledger)
    assert queued(team, "inbox", "recheck") == []


def test_a_refusal_for_a_decision_is_checked_again_when_that_ends(team):
    record(team, failure(decision=team.settle("db: Postgres")))
    team.settle("db: Aurora")
    runs.recheck_after_reversals(team.ledger)
    assert len(queued(team, "inbox", "recheck")) == 1


@pytest.mark.parametrize(("head", "state"), [("c" * 40, "refused"), ("e" * 40, "unchecked")])
def test_a_merged_pull_request_says_so_and_waits_for_nobody(team, head, state):
    record(team, failure(), needs=[need()])
    merges.record_landing(team.ledger, NewCommit(PULL.repo, "d" * 40, team.now, PULL.number, head))
    record(team, failure(), needs=[need()])
    assert (pull(team).open, pull(team).merged, pull(team).requests) == (False, state, [])


@pytest.mark.parametrize(("branch", "is_open"), [(None, True), ("main", False)])
def test_only_with_git_alone_does_a_run_reopen_a_pull_request(team, branch, is_open):
    record(team)
    runs.record_open(team.ledger, PULL, is_open=False)
    record(team, branch=branch)
    assert (pull(team).open, pull(team).merged) == (is_open, None)


def test_a_change_in_a_user_group_is_entered_once_across_restarts(team):
    for members in (["U1"], ["U1"], ["U2", "U1"], ["U1", "U2"]):
        merges.record_rules(team.ledger, {"acme/api": {"overriders": ["S1"]}}, {})
        merges.record_group(team.ledger, "S1", members)
    changes = team.read(merges.rule_changes, team.now + timedelta(seconds=1))
    assert [each.facts["rules"].get(merges.GROUPS) for each in changes] == [
        None,
        {"S1": ["U1"]},
        {"S1": ["U1", "U2"]},
    ]


def test_a_landing_has_the_state_of_its_time_however_late_we_learn_of_it(team):
    moments = [team.now - timedelta(minutes=1)]
    for step in (lambda: record(team, failure()), lambda: override(team), lambda: record(team)):
        step()
        moments.append(team.now + timedelta(seconds=30))
        team.wait(minutes=1)
    for number, at in enumerate([*moments, *moments]):
        arrival = NewCommit(PULL.repo, str(number % 4) * 40, at, PULL.number, "c" * 40)
        merges.record_landing(team.ledger, arrival)
    landed = team.read(pull_queries.landings, moments[0], team.now)
    assert [each.state for each in landed] == ["unchecked", "refused", "overridden", "passed"]
    assert not pull(team).open


def test_a_change_of_rules_is_entered_once_and_rechecks_what_is_open(team):
    record(team)
    for overriders in (["U1"], ["U1"], ["U2"]):
        merges.record_rules(team.ledger, {"acme/api": {"overriders": overriders}}, {})
    assert len(team.read(merges.rule_changes, team.now + timedelta(seconds=1))) == 2
    assert len(queued(team, "inbox", "recheck")) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_pull_request_is_overridden_only_on_failures_that_a_person_saw(team, seed):
    chance, current, granted = random.Random(seed), set(), []
    for _ in range(60):
        if chance.random() < 0.6 or not current:
            before = current
            current = {
                (path, chance.choice("112")) for path in chance.sample("abc", chance.randrange(3))
            }
            record(team, *(failure(*each) for each in current))
            granted = [
                each
                for each in granted
                if each & current
                and not each & (current - before)
                and not dict(each & (before - current)).keys() & dict(current - before).keys()
            ]
        else:
            with suppress(RefusedError):
                override(team)
                granted.append(current)
        covered = current <= set().union(*granted)
        assert pull(team).state == (
            "passed" if not current else "overridden" if covered else "refused"
        )


def test_a_pull_request_is_named_in_either_way():
    page = "https://github.com/acme/api/pull/7"
    pages = [page + rest for rest in ("", "/", "/files", "/files?w=1#diff-1", "#issuecomment-5")]
    for text in ("Acme/API#7", "`acme/api#7`", *pages, f"<{page}/files|#7>", page[8:]):
        assert PullRef.parse(text) == PULL
    with pytest.raises(InputError, match="OWNER/NAME#N"):
        PullRef.parse("acme/api#0")
