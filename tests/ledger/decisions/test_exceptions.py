from datetime import timedelta

import pytest

from slipmark.errors import RefusedError
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.preflight.applicable import PlannedAction, find_applicable
from tests.ledger.team import BEN, CAN


def temporary(team, statement, days, **draft):
    return team.propose(statement, expires_at=team.now + timedelta(days=days), **draft)


def test_a_temporary_decision_is_an_exception_and_its_expiry_leaves_the_rule(team):
    rule = team.settle("deploys: every weekday")
    freeze = temporary(team, "deploys: frozen", 5)
    team.approve(freeze)
    found = team.get(freeze)
    assert (found.exception_to, found.replaces, found.unresolved_with) == (rule, [], [])
    assert [each.id for each in team.ask(f"D-{rule}").exceptions] == [freeze]
    assert team.ask(f"D-{freeze}").rule.id == rule
    assert "D-2 is an exception to D-1 until 2026-03-07" in team.ask(f"D-{rule}").advice
    team.wait(days=6)
    answer = team.ask("deploys every weekday")
    assert (answer.decision_id, answer.exceptions) == (rule, [])


def test_a_temporary_decision_replaces_another_and_keeps_its_rule(team):
    rule = team.settle("releases: daily")
    first = temporary(team, "deploys: frozen", 5, exception_to=rule)
    team.approve(first)
    second = team.get(temporary(team, "deploys: frozen for longer", 9))
    assert (second.replaces, second.exception_to) == ([first], rule)


def test_an_exception_follows_its_rule_to_the_replacement(team):
    old = team.settle("db: Postgres")
    exception = team.settle("analytics: ClickHouse", exception_to=old, paths=["analytics/**"])
    new = team.settle("db: Aurora", replaces=[old])
    assert [each.id for each in team.ask(f"D-{new}").exceptions] == [exception]
    action = PlannedAction("", ["analytics/a.py"], None, [])
    (applies,) = find_applicable(team.ledger, PUBLIC, action).binding
    assert (applies.decision.id, applies.rule.id) == (exception, new)


def test_an_exception_needs_the_approvers_of_its_rule(team):
    rule = team.settle("deploys: every weekday")
    team.rule("C1", approvers=[CAN.id])
    freeze = temporary(team, "deploys: frozen", 5, channel="C2")
    assert team.approve(freeze, BEN).missing == 1
    assert team.statuses(rule, freeze) == ["settled", "proposed"]
    team.approve(freeze, CAN)
    assert team.get(freeze).binds


def test_a_private_decision_is_no_exception_to_a_public_rule(team):
    rule = team.settle("deploys: every weekday")
    assert team.get(temporary(team, "deploys: frozen", 5, channel="CSECRET")).exception_to is None
    with pytest.raises(RefusedError, match="It is private"):
        team.propose("deploys: paused", "CSECRET", exception_to=rule)


def test_a_rule_must_exist_and_bind(team):
    waiting = team.propose("deploys: every weekday")
    with pytest.raises(RefusedError, match="D-1, which is proposed"):
        team.propose("mail: paused", exception_to=waiting)
    with pytest.raises(RefusedError, match="does not exist"):
        team.propose("mail: paused", exception_to=99)
