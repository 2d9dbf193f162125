import json
from datetime import timedelta

import pytest

from slipmark.ledger import activity
from slipmark.ledger.activity import Activity
from slipmark.ledger.pulls import merges, overrides, runs
from slipmark.ledger.pulls.merges import NewCommit
from slipmark.ledger.pulls.model import Failure
from slipmark.workflows.alerts import delivery_stats
from tests.ledger.pulls.sample import ADMIN, PULL, failure, override, record
from tests.ledger.team import AGENT, BEN
from tests.loopback import until


def drift(team, *failing, **more):
    details = {"pack": "shop", "locks": " ".join(failing), "cause": "A prompt changed."}
    locks = [each * 64 for each in failing]
    run = Activity(
        kind="drift", outcome="passed", digest="d" * 64, failing=locks, details=details, **more
    )
    activity.enter(team.ledger, AGENT, run)


def test_repeats_of_a_failure_add_no_noise_even_across_restarts(office):
    team, targets = office.team, (office.target(), office.target("pagerduty"))
    one, two = failure(), failure("b.py")
    for failures in ([one], [failure(digit="2")], [one, two], [one], [one, two], [], []):
        record(team, *failures)
        office.send(*targets)
    assert office.heard() == ["refused", "refused", "passed"]
    assert office.paged() == ["trigger", "trigger", "resolve"]
    assert {each["dedup_key"] for each in office.web.got("pagerduty")} == {"slipmark:acme/api#7"}


def test_targets_are_chosen_by_repository_rule_and_event(office):
    record(office.team, failure(rule="style"))
    record(office.team, failure(rule="style"), failure("b.py", rule="auth"))
    record(office.team, failure(rule="style"), failure("b.py", rule="auth"), failure("c.py"))
    override(office.team)
    record(office.team)
    routes = {
        "ours": {"repos": ["ACME/*"]},
        "theirs": {"repos": ["acme/web"]},
        "auth": {"rules": ["Auth"]},
        "billing": {"rules": ["billing"]},
        "audit": {"events": ["overridden"]},
    }
    office.send(*(office.target(name=name, **keys) for name, keys in routes.items()))
    assert {name: office.heard(name) for name in routes} == {
        "ours": ["refused", "refused", "refused", "overridden", "passed"],
        "theirs": [],
        "auth": ["refused", "overridden", "passed"],
        "billing": [],
        "audit": ["overridden"],
    }
    assert [each["path"] for each in office.web.got("auth")[0]["data"]["failures"]] == ["b.py"]


@pytest.mark.parametrize(
    "end",
    [
        record,
        override,
        lambda team: runs.record_open(team.ledger, PULL, is_open=False),
        lambda team: merges.record_landing(
            team.ledger, NewCommit(PULL.repo, "d" * 40, team.now, PULL.number, "c" * 40)
        ),
    ],
    ids=["passes", "overridden", "closed", "merged"],
)
def test_an_incident_is_resolved_whichever_events_were_asked_for(office, end):
    with office.serving(office.target("pagerduty", events=["refused"])):
        record(office.team, failure())
        office.settle()
        end(office.team)
        office.settle()
    assert office.paged() == ["trigger", "resolve"]


@pytest.mark.parametrize("ending", ["lapsed", "expired", "revoked"])
def test_the_end_of_an_override_is_one_new_refusal(office, ending):
    team = office.team
    record(team, failure())
    override(team, expires_at=team.now + timedelta(hours=1))
    team.wait(minutes=90 if ending == "expired" else 1)
    {
        "lapsed": lambda: record(team, failure(digit="2")),
        "expired": lambda: overrides.expire(team.ledger),
        "revoked": lambda: overrides.revoke(team.ledger, BEN, ADMIN, PULL),
    }[ending]()
    office.send(office.target(), office.target("pagerduty"))
    assert office.heard() == ["refused", "overridden", "refused"]
    assert office.web.got("webhook")[-1]["data"]["what"] == ending
    assert office.paged() == ["trigger", "resolve", "trigger"]


def test_a_closed_pull_request_pages_nobody_until_it_is_reopened(office):
    record(office.team)
    runs.record_open(office.team.ledger, PULL, is_open=False)
    record(office.team, failure(), branch="main")
    office.send(office.target("pagerduty"))
    assert office.paged() == []
    runs.record_open(office.team.ledger, PULL, is_open=True)
    office.send(office.target("pagerduty"))
    assert office.paged() == ["trigger"]


def test_only_a_new_drift_raises_an_alert_and_a_pass_resolves_it(office):
    for failing in ("", "a", "a", "ab", "b", "", ""):
        drift(office.team, *failing, repo="Acme/API")
    by_rule = office.target(name="auth", rules=["auth"])
    office.send(office.target(repos=["acme/api"]), office.target("pagerduty"), by_rule)
    assert office.heard() == ["drift.found", "drift.found", "drift.mended"]
    assert office.web.got("webhook")[1]["data"]["locks"] == "a b"
    assert office.paged() == ["trigger", "trigger", "resolve"]
    assert office.heard("auth") == []


def test_a_decision_that_has_turned_private_is_not_named(office):
    old = office.team.settle("db: Postgres")
    office.team.settle("db: Aurora", "C2", replaces=[old])
    message = "The review relied on D-1, which no longer binds; D-2 replaced it."
    stale = Failure(status="decision_superseded", bound_to="1", decision=old, message=message)
    record(office.team, stale)
    drift(office.team, "a", decisions=[2])
    office.team.hide("C2")
    office.send(office.target())
    sent = json.dumps(office.web.got("webhook"))
    assert office.heard() == ["refused", "drift.found"]
    assert not any(word in sent for word in ("D-2", "Aurora", "A prompt changed"))


def test_a_dead_or_hanging_target_delays_no_other_and_loses_nothing(office):
    office.web.hanging.add("hanging")
    office.web.answers["dead"] = [503] * 100_000
    with office.serving(*(office.target(name=name) for name in ("hanging", "dead", "well"))):
        record(office.team, failure())
        record(office.team)
        until(lambda: office.heard("well") == ["refused", "passed"])
        until(lambda: any(each.status == 503 for each in office.web.posts))
        assert office.heard("hanging") == office.heard("dead") == []
        office.web.answers.clear()
        office.web.released.set()
        office.settle()
    assert office.heard("hanging") == office.heard("dead") == ["refused", "passed"]
    assert len({p.headers["webhook-id"] for p in office.web.posts if p.name == "dead"}) == 2


def test_a_message_that_is_refused_does_not_hold_back_the_next(office):
    office.web.answers["webhook"] = [429, 400]
    record(office.team, failure())
    record(office.team)
    office.send(target := office.target())
    assert office.heard() == ["passed"]
    assert office.team.read(delivery_stats.of, target) == delivery_stats.DeliveryStats(
        "webhook", sent=1, failed=2
    )


def test_no_job_is_left_behind_without_a_target_or_by_a_removed_one(office):
    record(office.team, failure())
    office.send()
    office.web.answers["webhook"] = [307]
    with office.serving(target := office.target()):
        record(office.team, failure("b.py"))
        assert "answered 307" in until(lambda: office.team.read(delivery_stats.of, target).fault)
    assert office.team.read(delivery_stats.waiting, target) == 1
    office.send()
    assert [each.name for each in office.web.posts] == ["webhook"]
