"""Several approvers, denials that stand, and overrides beside them."""

import random
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest

from slipmark.errors import RefusedError
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.pulls import merges, overrides, requests
from slipmark.ledger.pulls.merges import NewCommit
from slipmark.ledger.pulls.model import Cause, File
from tests.ledger.pulls.sample import ADMIN, PULL, failure, need, override, pull, record
from tests.ledger.team import AGENT, BEN, CAN

DEE = replace(CAN, id="UDEE")


def answer(team, who, request=1, approve=True, how="reaction"):
    return requests.decide(team.ledger, who, ADMIN, request, approve=approve, how=how)


def ask(team, summary, by=AGENT, **digits):
    files = [File(path=path, sha256=digit * 64) for path, digit in digits.items()]
    return requests.ask(team.ledger, by, summary, files)


def test_fixing_one_failure_leaves_the_override_on_the_others_until_it_comes_back(team):
    record(team, failure(), failure("b.py"))
    override(team)
    record(team, failure())
    assert pull(team).state == "overridden"
    record(team, failure(), failure("b.py"))
    assert (pull(team).state, pull(team).overrides) == ("refused", [])


def test_a_merge_keeps_its_state_when_the_override_expires_or_a_late_run_differs(team):
    record(team, failure())
    given = override(team, expires_at=team.now + timedelta(hours=1))
    arrival = NewCommit(PULL.repo, "d" * 40, team.now, PULL.number, "c" * 40)
    merges.record_landing(team.ledger, arrival)
    team.wait(hours=2)
    overrides.expire(team.ledger)
    record(team, failure(digit="2"))
    merged = pull(team)
    assert (merged.state, merged.run.id) == ("overridden", given.run)
    assert [(each.by, each.reason) for each in merged.overrides] == [(BEN.id, "Hotfix")]


def test_a_form_that_did_not_show_a_denial_is_refused(team):
    record(team, failure(), needs=[need()])
    seen = pull(team)
    answer(team, CAN, approve=False)
    with pytest.raises(RefusedError, match="has changed since"):
        override(team, seen=seen)


@pytest.mark.parametrize("seed", range(6))
def test_a_request_is_approved_only_while_enough_people_approve_and_nobody_denies(team, seed):
    chance, quorum = random.Random(seed), seed % 3 + 1
    record(team, failure(), needs=[need(quorum=quorum)])
    request, approvers, deniers = 1, set(), set()
    for _ in range(60):
        who, act = chance.choice([BEN, CAN, DEE]), chance.choice("+++++--x")
        if act == "x":
            answer(team, who, request, approve=False)
            approvers, deniers = approvers if who.id in deniers else set(), deniers | {who.id}
        elif act == "+" and who.id in deniers:
            answer(team, who, request, how="button")
            approvers.add(f"{who.id} by button")
            deniers.remove(who.id)
        elif act == "+" and f"{who.id} by button" not in approvers:
            with suppress(RefusedError):
                answer(team, who, request)
            approvers |= set() if deniers else {who.id}
        elif act == "-":
            requests.withdraw(team.ledger, who, request)
            if who.id in approvers and len(approvers) == quorum and not deniers:
                lapsed = team.read(requests.get, request)
                assert (lapsed.status, lapsed.withdrawn_by) == ("lapsed", who.id)
                record(team, failure(), needs=[need(quorum=quorum)])
                request, approvers = request + 1, set()
            approvers.discard(who.id)
        expected = "denied" if deniers else "approved" if len(approvers) >= quorum else "pending"
        assert team.read(requests.get, request).status == expected
    assert verify(team.ledger).ok


def test_a_denial_stands_for_an_agents_bytes_until_its_author_lifts_it(team):
    first = ask(team, "Ship it", a="1", b="2")
    answer(team, BEN, first.id, approve=False)
    assert ask(team, "Ship it", b="2", a="1").id == first.id
    reworded = ask(team, "Please ship it", replace(AGENT, id="token:2"), a="1", b="2", c="3")
    assert (reworded.status, reworded.denials[0].request) == ("denied", first.id)
    with pytest.raises(RefusedError, match="whoever denied it") as refused:
        answer(team, CAN, reworded.id, how="button")
    assert refused.value.approvers == [BEN.id]
    fixed = ask(team, "Ship it", a="1", b="4")
    assert (fixed.status, [each.by for each in fixed.related_denials]) == ("pending", [BEN.id])
    assert ask(team, "Ship it", a="5", b="4").related_denials == []
    assert answer(team, BEN, reworded.id, how="button").status == "approved"
    assert ask(team, "Ship it", a="1", b="2").status == "pending"


def test_changing_a_denied_file_and_changing_it_back_gives_no_clean_card(team):
    record(team, failure(), needs=[need()])
    answer(team, CAN, approve=False)
    statuses = []
    for digit in "21":
        record(team, failure(digit=digit), needs=[need(digit)])
        statuses += [each.status for each in pull(team).requests]
    assert statuses == ["pending", "denied"]


@pytest.mark.parametrize(
    ("needs", "cause"),
    [([need("2")], "files"), ([need(quorum=2)], "rule"), ([], "unneeded")],
)
def test_a_lapsed_request_has_its_cause_and_its_approvers(team, needs, cause):
    record(team, failure(), needs=[need()])
    answer(team, CAN)
    record(team, needs=needs)
    lapsed = team.read(requests.get, 1)
    assert (lapsed.lapse_cause, [each.by for each in lapsed.approvals]) == (cause, [CAN.id])


@pytest.mark.parametrize(
    ("lengths", "shown"), [([10, 10], 2), ([300, 300], 1), ([600], 0), ([600, 10], 0)]
)
def test_a_line_of_commands_has_only_whole_ones(lengths, shown):
    commands = [f"slipmark attest {str(n) * length}" for n, length in enumerate(lengths)]
    (cause,) = Cause.among(failure(each, remedy=each) for each in commands)
    rest = ["slipmark verify"] * (shown < len(commands))
    assert cause.remedy(500).split(" && ") == commands[:shown] + rest
