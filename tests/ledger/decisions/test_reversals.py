from datetime import timedelta

import pytest

from slipmark.errors import InputError, NotFoundError, RefusedError
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.admin import erasure
from slipmark.ledger.decisions import approvals, resolutions
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.reversals import Choice
from tests.ledger.team import AGENT, ANA, BEN, CAN, INSIDE


def choose(team, decision, by=BEN, **choice):
    revision = team.get(decision).revision
    return approvals.approve(team.ledger, by, decision, revision, choice=Choice(**choice))


def answer(team, decision, by=BEN, **choice):
    return resolutions.answer(team.ledger, by, decision, Choice(**choice))


def undo(team, decision, by=BEN):
    entry = team.read(resolutions.undoable, team.ledger, team.get(decision))
    return resolutions.undo(team.ledger, by, decision, entry.seq if entry else 0)


def told(team, topic, viewer=PUBLIC):
    found = team.ask(topic, viewer)
    return found.verdict, [each.id for each in found.candidates]


@pytest.fixture
def pair(team):
    old = team.settle("db: Postgres")
    team.wait(minutes=1)
    return old, team.settle("db? Aurora")


def test_a_plain_approval_leaves_both_unsure_with_the_later_first(team, pair):
    old, new = pair
    assert (team.get(old).unresolved_with, team.get(new).unresolved_with) == ([new], [old])
    for topic in ("Postgres", "Aurora", "D-1", "D-2"):
        assert told(team, topic) == ("unsure", [new, old])
    assert team.search("Postgres") == [new, old]
    found = team.ask("Postgres")
    assert (found.binding, found.decision_id, found.status) == (False, None, "none")
    assert found.advice.startswith("D-2 is later and may have reversed D-1")


@pytest.mark.parametrize("when", ["with the approval", "afterwards"])
def test_either_answer_settles_the_question(team, when):
    db, mail = team.settle("db: Postgres"), team.settle("mail: Postmark")
    aurora, ses = team.propose("db? Aurora"), team.propose("mail? SES")
    act = choose
    if when == "afterwards":
        act = answer
        team.approve(aurora)
        team.approve(ses)
    act(team, aurora, replaces=[db])
    act(team, ses, keeps=[mail])
    assert team.statuses(db, mail) == ["superseded", "settled"]
    assert [team.ask(each).decision_id for each in ("Postgres", "Postmark")] == [aurora, mail]
    assert [each.id for each in team.ask("Aurora").replaced] == team.get(aurora).replaces == [db]


def test_keeping_both_overrules_a_preselection_until_it_is_undone(team):
    old = team.settle("db: Postgres")
    new = team.propose("db: Aurora")
    choose(team, new, keeps=[old])
    assert (team.get(new).replaces, team.ask("Postgres").decision_id) == ([], old)
    team.withdraw(new)
    assert team.get(new).replaces == [old]


def test_approvers_who_disagree_leave_it_unresolved(team):
    old = team.settle("db: Postgres")
    team.rule(required=2)
    new = team.propose("db: Aurora")
    assert choose(team, new, ANA, keeps=[old]).missing == 1
    choose(team, new, BEN, replaces=[old])
    assert told(team, "Postgres") == ("unsure", [new, old])
    assert not answer(team, new, CAN, replaces=[old]).missing
    assert team.statuses(old) == ["superseded"]


def test_replacing_takes_the_approvers_of_both_channels(team):
    old = team.settle("db: Postgres", "C2")
    team.rule("C2", approvers=["U1"])
    new = team.propose("db? Aurora")
    assert choose(team, new, replaces=[old]).missing == 1
    other = team.settle("queue: NATS")
    assert answer(team, other, replaces=[old]).missing == 1
    assert team.statuses(old, new) == ["settled", "proposed"]
    answer(team, other, ANA, replaces=[old])
    assert team.get(old).superseded_by == other


def test_an_answer_is_refused_with_its_cause(team, pair):
    old, new = pair
    secret, waiting = team.settle("pay: up", "CSECRET"), team.propose("ci: Drone")
    team.rule(approvers=["U2", "U3"])
    for by, decision, replaced, error, words in [
        (AGENT, new, old, RefusedError, "Only full members"),
        (ANA, new, old, RefusedError, "only named approvers"),
        (BEN, new, new, InputError, "itself"),
        (BEN, new, waiting, RefusedError, "must be binding"),
        (BEN, secret, old, RefusedError, "is private"),
        (CAN, new, secret, NotFoundError, "that you can see"),
    ]:
        with pytest.raises(error, match=words):
            answer(team, decision, by, replaces=[replaced])


def test_an_answer_can_be_undone_for_ten_minutes_by_whoever_gave_it(team, pair):
    old, new = pair
    answer(team, new, replaces=[old])
    with pytest.raises(RefusedError, match="Only someone who gave"):
        undo(team, new, CAN)
    undo(team, new)
    assert told(team, "Postgres") == ("unsure", [new, old])
    answer(team, new, replaces=[old])
    team.wait(minutes=11)
    with pytest.raises(RefusedError, match="ten minutes"):
        undo(team, new)


def test_a_replacement_takes_over_the_paths_and_an_undo_gives_them_back(team):
    old = team.settle("db: Postgres", paths=["db/**"])
    new = team.settle("db? Aurora")
    answer(team, new, replaces=[old])
    assert team.get(new).paths == ["db/**"]
    undo(team, new)
    assert team.get(new).paths == []


def test_whatever_replaces_the_later_one_inherits_the_question(team, pair):
    old, new = pair
    team.wait(minutes=1)
    latest = team.settle("store: Spanner", replaces=[new])
    assert told(team, "D-1") == ("unsure", [latest, old])
    team.withdraw(latest)
    assert told(team, "D-1") == ("unsure", [new, old])


def test_an_import_that_replaces_the_earlier_one_inherits_the_question(team):
    import_decisions(team.ledger, [ImportRow("1", "db: Postgres", "a", "settled")], "operator")
    new = team.settle("db? Aurora")
    team.wait(minutes=1)
    import_decisions(
        team.ledger, [ImportRow("2", "db: Spanner", "b", "settled", replaces=["a"])], "operator"
    )
    assert told(team, "D-2") == ("unsure", [3, new])


@pytest.mark.parametrize("end", ["retire", "withdraw"])
def test_the_question_ends_with_the_partner(team, pair, end):
    old, new = pair
    getattr(team, end)(new)
    assert team.ask("Postgres").decision_id == old


def test_the_question_ends_when_the_earlier_one_expires(team):
    team.settle("db: Postgres", expires_at=team.now + timedelta(days=1))
    new = team.settle("db? Aurora")
    assert told(team, "Aurora") == ("unsure", [new, 1])
    team.wait(days=2)
    assert team.ask("Aurora").decision_id == new


def test_a_partner_hidden_later_is_never_named(team):
    old, new = team.settle("db: Postgres"), team.settle("db? Aurora", "C2")
    team.hide("C2")
    found = team.ask("Postgres")
    assert (found.verdict, [each.unresolved_with for each in found.candidates]) == ("unsure", [[]])
    assert "D-2" not in found.model_dump_json()
    assert told(team, "Postgres", INSIDE) == ("unsure", [new, old])


def test_a_private_decision_unsettles_no_public_one(team):
    old = team.settle("db: Postgres")
    team.settle("db? Aurora", "CSECRET")
    assert team.ask("D-1", INSIDE).decision_id == old


def test_proposals_that_waited_together_ask_about_each_other(team):
    first, second = team.propose("db? Postgres"), team.propose("db? Aurora")
    team.approve(second)
    team.wait(minutes=1)
    team.approve(first)
    assert told(team, "Aurora") == ("unsure", [first, second])


def test_a_rival_that_lost_needs_a_choice(team):
    winner, loser = team.propose("db: Postgres"), team.propose("db: Aurora")
    team.approve(winner)
    with pytest.raises(approvals.ButtonRequiredError, match="competed with D-1"):
        team.approve(loser)
    choose(team, loser, replaces=[winner])
    assert team.ask("Postgres").decision_id == loser


def test_going_back_makes_a_proposal_that_can_replace_the_later_one(team):
    team.settle("db? Postgres")
    new = team.settle("db? Aurora")
    back = team.propose("db? Postgres")
    assert (back, team.get(back).may_replace) == (3, [new])
    choose(team, back, replaces=[new])
    assert [team.ask(ref).decision_id for ref in ("D-1", "D-2")] == [back, back]


def test_the_past_knows_when_a_pair_was_unresolved(team, pair):
    old, new = pair
    during = team.now
    team.wait(minutes=1)
    answer(team, new, keeps=[old])
    moments = (during - timedelta(seconds=1), during, team.now)
    verdicts = [is_binding(team.ledger, PUBLIC, "Postgres", at).verdict for at in moments]
    assert verdicts == ["binding", "unsure", "binding"]


def test_erasing_the_later_wording_keeps_the_question(team, pair):
    old, new = pair
    erasure.erase(team.ledger, erasure.of_decision(team.ledger, new), "asked")
    assert told(team, "D-1") == ("unsure", [new, old])


def test_an_edit_that_changes_nothing_keeps_objections_and_adds_no_entry(team):
    decision = team.propose("db: Postgres", paths=["db/**"])
    team.contest(decision)
    size = team.size()
    assert team.edit(decision, paths=["db/**"]).objections
    assert team.size() == size


def test_a_dismissal_can_be_undone_for_ten_minutes(team):
    decision = team.propose("db: Postgres")
    team.contest(decision)
    team.reject(decision)
    assert approvals.reopen(team.ledger, ANA, decision).status == "contested"
    team.reject(decision)
    team.wait(minutes=11)
    with pytest.raises(RefusedError, match="ten minutes"):
        approvals.reopen(team.ledger, ANA, decision)
