from datetime import timedelta

import pytest

from slipmark.errors import RefusedError
from slipmark.ledger import statistics
from slipmark.ledger.access import EVERYTHING, PUBLIC
from slipmark.ledger.audit.rebuild import rebuild
from slipmark.ledger.decisions import binding, citations, queries
from slipmark.ledger.preflight import check_receipt
from slipmark.ledger.preflight.applicable import PlannedAction, find_applicable


@pytest.fixture
def freeze(team):
    return team.settle("deploys: frozen", expires_at=team.now + timedelta(days=5), paths=["ci/**"])


def preflight(team):
    return find_applicable(team.ledger, PUBLIC, PlannedAction("", ["ci/run"], None, []))


def test_a_decision_binds_until_its_expiry_and_then_reads_as_retired_everywhere(team, freeze):
    start, size = team.now, team.size()
    team.wait(days=5, milliseconds=-1)
    assert team.ask("deploys frozen").decision_id == freeze
    team.wait(milliseconds=1)
    assert (team.get(freeze).status, team.get(freeze).ended_at) == ("retired", team.now)
    assert team.read(queries.newest, PUBLIC, ["settled"]) == []
    assert [each.id for each in team.read(queries.newest, PUBLIC, ["retired"])] == [freeze]
    counts = team.read(queries.counts, PUBLIC)
    assert (counts["settled"], counts["retired"]) == (0, 1)
    assert team.read(citations.look_up, PUBLIC, [freeze], False).decisions[0].status == "retired"
    assert preflight(team).binding == []
    assert team.read(queries.history, PUBLIC, freeze)[-1].event == "expired"
    assert team.read(statistics.decisions_ended, start, team.now + timedelta(days=1)) == [freeze]
    assert (team.size(), rebuild(team.ledger)) == (size, [])


def test_an_answer_gives_an_expired_decision_and_an_earlier_time_still_finds_it(team, freeze):
    before = team.now + timedelta(days=1)
    team.wait(days=6)
    answer = team.ask("deploys frozen")
    assert (answer.verdict, answer.retired.id) == ("none", freeze)
    assert 'It said: "deploys: frozen". Why it ended: It expired at 2026-03-07' in answer.advice
    assert binding.is_binding(team.ledger, PUBLIC, "deploys frozen", before).decision_id == freeze
    assert not team.ask(f"D-{freeze}").binding


def test_a_receipt_says_that_a_decision_expired_since_and_a_later_one_misses_nothing(team, freeze):
    earlier = preflight(team).receipt
    team.wait(days=6)
    later = preflight(team).receipt
    (change,) = check_receipt.check(team.ledger, EVERYTHING, earlier).changes
    assert change.what == "no longer binds: it is retired"
    assert check_receipt.check(team.ledger, EVERYTHING, later).unseen == []


def test_a_proposal_that_has_run_out_cannot_be_ratified(team):
    decision = team.propose("deploys: frozen", expires_at=team.now + timedelta(days=1))
    team.wait(days=2)
    with pytest.raises(RefusedError, match="expired before"):
        team.approve(decision)


def test_the_same_words_with_a_new_end_date_replace_the_decision(team, freeze):
    again = team.settle("deploys: frozen", expires_at=team.now + timedelta(days=9))
    assert team.statuses(freeze, again) == ["superseded", "settled"]
