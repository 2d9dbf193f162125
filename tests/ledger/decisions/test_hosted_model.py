from datetime import timedelta
from functools import partial

import pytest

from slipmark.ledger.decisions import model_quota
from slipmark.ledger.store import Ledger
from tests.model_server import completion, model_server


@pytest.fixture
def server(team):
    with model_server() as server:
        team.ledger.hosted = server.model(partial(model_quota.spend, team.ledger, 100))
        yield server


@pytest.fixture
def emails(team):
    return [team.settle(f"{kind} email goes out daily") for kind in ("Billing", "Marketing")]


def pick(decision, quote="email"):
    return completion({"governing": [{"ref": f"D-{decision}", "quote": quote}]})


def test_the_model_settles_an_unsure_answer_and_that_is_said(team, server, emails):
    server.replies["Choice"] = pick(emails[1])
    answer = team.ask("email")
    assert (answer.decision_id, answer.matching) == (emails[1], "chosen by a hosted model")
    assert [each.id for each in answer.candidates] == emails[::-1]


def test_a_sure_answer_and_a_reference_cost_no_call(team, server, emails):
    assert team.ask("marketing email").decision_id == emails[1]
    assert team.ask("lunch").verdict == "none"
    assert team.ask("D-1 or D-2").verdict == "unsure"
    assert server.requests == []


def test_on_a_failure_the_local_answer_stands(team, server, emails):
    server.replies["Choice"] = (500, "{}")
    answer = team.ask("email")
    assert (answer.verdict, len(answer.candidates)) == ("unsure", 2)


def test_an_obedient_model_cannot_bind_a_proposal_or_show_a_hidden_decision(team, server, emails):
    hidden = team.settle("Layoff email goes out in March", channel="CSECRET")
    proposal = team.propose("Nobody reads email")
    for target in (hidden, proposal):
        server.replies["Choice"] = pick(target)
        assert team.ask("email").verdict == "unsure"
    assert len(server.requests) == 2
    assert "Layoff" not in server.heard()
    assert team.statuses(proposal) == ["proposed"]


def test_two_settled_decisions_in_conflict_are_left_to_people(team, server):
    team.settle("Use Postgres for billing")
    server.replies["Choice"] = pick(team.settle("Move billing to Aurora"), "Aurora")
    assert (team.ask("billing").verdict, server.requests) == ("unsure", [])


def test_no_lock_is_held_and_a_change_during_the_call_counts(team, server, emails):
    def retire_then_pick():
        team.retire(emails[1])
        assert team.ledger.database.truncate_wal()
        return pick(emails[1])

    server.replies["Choice"] = retire_then_pick
    answer = team.ask("email")
    assert team.statuses(emails[1]) == ["retired"]
    assert answer.decision_id != emails[1]


def test_the_cap_is_shared_between_processes_and_starts_again_each_day(team):
    assert model_quota.spend(team.ledger, 2)
    with Ledger(team.ledger.home, clock=lambda: team.now) as other:
        assert [model_quota.spend(other, 2), model_quota.spend(other, 2)] == [True, False]
    assert not model_quota.spend(team.ledger, 2)
    team.now += timedelta(days=1)
    assert model_quota.spend(team.ledger, 2)
