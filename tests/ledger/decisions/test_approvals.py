from dataclasses import replace

import pytest
from pydantic import ValidationError

from slipmark.ledger.decisions import approvals
from slipmark.ledger.decisions.approvals import ButtonRequiredError, NotAnApproverError
from slipmark.ledger.rules import ApprovalRule, ApprovalRules
from slipmark.ledger.slack import channels
from tests.ledger.team import AGENT, ANA, BEN, CAN, DEE


def test_a_quorum_counts_each_person_once(team):
    team.rule(required=2)
    decision = team.propose("db: Postgres")
    assert [team.approve(decision, by).missing for by in (BEN, BEN, CAN)] == [1, 1, 0]
    assert team.get(decision).ratified_by == ["U2", "U3"]


def test_an_approval_short_of_the_quorum_can_be_taken_back_at_any_time(team):
    team.rule(required=2)
    decision = team.propose("db: Postgres")
    team.approve(decision)
    team.wait(days=3)
    team.withdraw(decision)
    assert team.approve(decision, CAN).missing == 1


def test_only_named_approvers_ratify_and_only_they_or_the_author_dismiss(team):
    team.rule(approvers=["U3"])
    first, second = team.propose("One"), team.propose("Two")
    for act in (team.approve, team.reject):
        with pytest.raises(NotAnApproverError, match="only named approvers") as refusal:
            act(first, BEN)
        assert refusal.value.approvers == ["U3"]
    team.approve(first, CAN)
    team.reject(second, ANA)
    assert team.statuses(first, second) == ["settled", "rejected"]


@pytest.mark.parametrize("author", [ANA, replace(ANA, name="Ana"), replace(AGENT, owner="U1")])
def test_exclude_author_leaves_out_the_author_and_the_last_editor(team, author):
    team.rule(exclude_author=True)
    decision = team.propose("db: Postgres", by=author)
    team.edit(decision, "db: Postgres 16", by=BEN)
    for person in (ANA, BEN):
        with pytest.raises(NotAnApproverError, match="other than its author"):
            team.approve(decision, person)
    assert team.approve(decision, CAN).missing == 0


def test_require_button_refuses_a_reaction_also_on_a_replacement_from_elsewhere(team):
    team.rule(require_button=True)
    for statement, channel in (("db: Postgres", "C1"), ("db: Aurora", "C2")):
        decision = team.propose(statement, channel)
        with pytest.raises(ButtonRequiredError):
            team.approve(decision, how="reaction")
        assert team.approve(decision).decision.status == "settled"


def test_a_replacement_needs_the_approvers_of_both_channels(team):
    original = team.settle("db: Postgres")
    team.rule("C1", approvers=["U3"])
    team.rule("C2", approvers=["U4"])
    replacement = team.propose("db: Aurora", "C2")
    assert team.approve(replacement, DEE).missing == 1
    quorum = team.read(approvals.quorum_for, team.ledger.rules, replacement)
    assert quorum.awaited(["U4"]) == ["U3"]
    assert team.get(original).status == "settled"
    team.approve(replacement, CAN)
    assert team.statuses(original, replacement) == ["superseded", "settled"]


def test_retiring_takes_the_channels_quorum(team):
    decision = team.settle("db: Postgres")
    team.rule(approvers=["U3", "U4"], required=2)
    with pytest.raises(NotAnApproverError):
        team.retire(decision, BEN)
    assert [team.retire(decision, CAN).missing for _ in range(2)] == [1, 1]
    assert team.ask("D-1").binding
    assert team.retire(decision, DEE).decision.status == "retired"


@pytest.mark.parametrize(
    ("rule", "people"),
    [
        ({}, [CAN, DEE]),
        ({"required": 2}, [CAN, DEE, BEN]),
        ({"approvers": ["U3"]}, [CAN]),
        ({"approvers": ["U3", "U4"], "required": 2}, [CAN, DEE]),
    ],
)
def test_exclude_author_takes_one_more_to_retire_but_never_more_than_are_named(team, rule, people):
    decision = team.settle("db: Postgres")
    team.rule(exclude_author=True, **rule)
    missing = [team.retire(decision, person).missing for person in people]
    assert missing == list(reversed(range(len(people))))


def test_a_new_scope_needs_a_quorum_for_the_same_paths(team):
    decision = team.settle("db: Postgres", paths=["db/**"])
    team.rule(approvers=["U3", "U4"], required=2)
    with pytest.raises(NotAnApproverError):
        approvals.scope(team.ledger, BEN, decision, ["a/**"])
    approvals.scope(team.ledger, CAN, decision, ["a/**"])
    assert approvals.scope(team.ledger, DEE, decision, ["b/**"]).decision.paths == ["db/**"]
    assert approvals.scope(team.ledger, DEE, decision, ["a/**"]).decision.paths == ["a/**"]
    assert approvals.scope(team.ledger, CAN, decision, ["b/**"]).missing == 1


@pytest.mark.parametrize(("named", "seen"), [("#reviews", True), ("C9", True), ("C9", False)])
def test_an_agents_proposal_answers_to_the_review_channel(team, named, seen):
    if seen:
        channels.record_channel(team.ledger, "C9", private=False, name="reviews")
    strict = {"C9": ApprovalRule(approvers=["U3"])}
    team.ledger.rules = ApprovalRules(channels=strict, review_channel=named)
    with pytest.raises(NotAnApproverError):
        team.approve(team.propose("db: Postgres", None, AGENT))


@pytest.mark.parametrize(
    "rule",
    [{"approvers": ["U1", "U1"], "required": 2}, {"approvers": ["ana"]}, {"required": 0}, {"x": 1}],
)
def test_a_rule_that_cannot_be_met_or_read_is_refused(rule):
    with pytest.raises(ValidationError):
        ApprovalRule(**rule)
