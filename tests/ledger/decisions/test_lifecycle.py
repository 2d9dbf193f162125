from dataclasses import replace

import pytest

from slipmark.errors import InputError, NotFoundError, RefusedError
from slipmark.ledger import limits
from slipmark.ledger.access import PUBLIC, Actor
from slipmark.ledger.decisions import approvals, proposals, queries
from slipmark.ledger.decisions.proposals import Draft, Wording
from slipmark.ledger.decisions.status import STATUSES
from slipmark.ledger.log.queues import OUTBOX
from slipmark.ledger.slack import cards
from tests.jobs import next_job
from tests.ledger.team import AGENT, ANA, BEN, CAN

ACTIONS = {
    "approve": lambda team, d, by: team.approve(d, by),
    "reject": lambda team, d, by: team.reject(d, by),
    "contest": lambda team, d, by: team.contest(d, by),
    "edit": lambda team, d, by: team.edit(d, "Other words", by),
    "retire": lambda team, d, by: team.retire(d, by),
    "scope": lambda team, d, by: approvals.scope(team.ledger, by, d, ["db/**"]),
    "withdraw": lambda team, d, by: team.withdraw(d, by),
}
WHILE_OPEN = {"approve": "settled", "reject": "rejected", "contest": "contested"}
WHILE_OPEN |= {"edit": "proposed", "scope": "proposed"}
TRANSITIONS = {
    "proposed": WHILE_OPEN,
    "contested": WHILE_OPEN,
    "settled": {"retire": "retired", "scope": "settled"},
    "superseded": {},
    "retired": {},
    "rejected": {},
}


def decision_that_is(team, status, subject="db"):
    decision = team.propose(f"{subject}: Postgres")
    if status == "contested":
        team.contest(decision)
    elif status == "rejected":
        team.reject(decision)
    elif status != "proposed":
        team.approve(decision)
    if status == "superseded":
        team.settle(f"{subject}: Aurora")
    elif status == "retired":
        team.retire(decision)
    assert team.get(decision).status == status
    return decision


@pytest.mark.parametrize("status", STATUSES)
def test_each_action_makes_its_transition_or_is_refused_without_a_trace(team, status):
    for name, act in ACTIONS.items():
        decision = decision_that_is(team, status, subject=name)
        size = team.size()
        if name in TRANSITIONS[status]:
            act(team, decision, CAN)
            assert team.get(decision).status == TRANSITIONS[status][name], name
        else:
            with pytest.raises(RefusedError, match=f"D-{decision}"):
                act(team, decision, CAN)
            assert team.size() == size, name


@pytest.mark.parametrize("kind", ["bot", "agent", "guest", "outsider", "operator"])
def test_fault_5_only_a_full_member_acts_on_a_decision(team, kind):
    ids = [team.propose("db: Postgres"), team.settle("mail: SendGrid")]
    for act in ACTIONS.values():
        for decision in ids:
            with pytest.raises(RefusedError, match="Only full members"):
                act(team, decision, Actor(BEN.id, kind))
    assert team.statuses(*ids) == ["proposed", "settled"]


def test_fault_6_a_bystanders_reaction_and_its_removal_change_nothing(team):
    decision = team.settle("db: Postgres")
    with pytest.raises(RefusedError, match="already settled"):
        team.approve(decision, CAN, "reaction")
    assert team.withdraw(decision, CAN, "reaction").ratified_by == [BEN.id]


def test_fault_13_going_back_in_the_same_words_is_a_new_decision(team):
    ids = [team.settle(f"db: {name}") for name in ("Postgres", "Aurora", "Postgres")]
    assert team.statuses(*ids) == ["superseded", "superseded", "settled"]
    answer = team.ask("D-1")
    assert (answer.decision_id, [each.id for each in answer.replaced]) == (3, [2, 1])


def test_an_unknown_decision_is_not_found(team):
    for number in (0, 7, 10**30):
        with pytest.raises(NotFoundError):
            approvals.approve(team.ledger, BEN, number, 1)


def test_a_redelivered_event_or_approval_changes_nothing(team):
    decision = team.settle("db: Postgres", origin="C1:1.0")
    size = team.size()
    assert team.propose("Worded otherwise", origin="C1:1.0") == decision
    assert team.approve(decision).missing == 0
    assert team.size() == size


def test_words_that_wait_or_bind_are_not_proposed_twice(team):
    first = team.propose("Use Postgres")
    again = proposals.propose(team.ledger, CAN, Draft("use  postgres.", "command", channel="C2"))
    assert (again.new, again.decision.id) == (False, first)
    team.reject(first)
    assert team.propose("Use Postgres") != first


def test_an_agents_proposal_is_under_its_name_or_its_owners(team):
    assert team.get(team.propose("One", None, AGENT)).author == "release agent"
    assert team.get(team.propose("Two", None, replace(AGENT, owner="U1"))).author == "U1"


def test_an_edit_clears_approvals_and_objections_and_voids_old_buttons(team):
    team.rule(required=2)
    decision = team.propose("db: Postgres")
    team.approve(decision)
    assert team.contest(decision, CAN).objections[0].reason == "Too costly"
    edited = team.edit(decision, "db: Postgres 16", paths=["db/**"], repo="acme/api")
    assert (edited.status, edited.approved_by, edited.objections) == ("proposed", [], [])
    assert (edited.revision, edited.paths, edited.repo) == (2, ["db/**"], "acme/api")
    for act, *rest in (
        [approvals.approve],
        [approvals.reject],
        [approvals.contest, "No"],
        [proposals.revise, Wording("Mine")],
    ):
        with pytest.raises(RefusedError, match="edited after you saw it"):
            act(team.ledger, BEN, decision, 1, *rest)


def test_rivals_are_contested_until_one_is_dismissed(team):
    first, second = team.propose("db: Postgres"), team.propose("db: Aurora")
    assert team.statuses(first, second) == ["contested", "contested"]
    team.reject(second)
    assert team.get(first).status == "proposed"


@pytest.mark.parametrize("replaced_since", [False, True])
def test_a_rival_that_lost_needs_an_edit_before_it_can_bind(team, replaced_since):
    winner, loser = team.propose("db: Postgres"), team.propose("db: Aurora")
    team.approve(winner)
    if replaced_since:
        winner = team.settle("Move to Spanner", replaces=[winner])
    with pytest.raises(RefusedError, match="competed with D-1"):
        team.approve(loser)
    team.edit(loser, replaces=[winner])
    team.approve(loser)
    assert team.statuses(winner, loser) == ["superseded", "settled"]


def test_a_replacement_is_ratified_only_while_its_original_is_settled(team):
    original, replacement = team.settle("db: Postgres"), team.propose("db: Aurora")
    assert team.ask("D-1").binding
    team.retire(original)
    with pytest.raises(RefusedError, match="cannot replace D-1, which is retired"):
        team.approve(replacement)
    with pytest.raises(RefusedError, match="which is proposed"):
        team.edit(replacement, replaces=[replacement])


def test_undo_at_ten_minutes_restores_all_that_was_replaced(team):
    old = [team.settle("Use Postgres"), team.settle("Use Redis")]
    new = team.settle("Use one store", replaces=old)
    team.wait(minutes=10)
    undone = team.withdraw(new)
    assert (undone.status, undone.ratified_by, undone.settled_at) == ("proposed", [], None)
    assert {(d.status, d.superseded_by, d.ended_at) for d in map(team.get, old)} == {
        ("settled", None, None)
    }
    events = [event.event for event in team.read(queries.history, PUBLIC, old[0])]
    assert events == ["proposed", "ratified", "superseded", "restored"]


def test_undo_is_refused_after_ten_minutes(team):
    decision = team.settle("db: Postgres")
    team.wait(minutes=10, seconds=1)
    with pytest.raises(RefusedError, match="more than ten minutes ago"):
        team.withdraw(decision)


def test_undo_is_refused_once_the_decision_was_replaced(team):
    first = team.settle("db: Postgres")
    team.settle("db: Aurora")
    with pytest.raises(RefusedError, match="nothing to undo"):
        team.withdraw(first)


@pytest.mark.parametrize(("how", "status"), [("reaction", "proposed"), ("button", "settled")])
def test_removing_a_reaction_undoes_only_an_approval_given_by_reaction(team, how, status):
    decision = team.propose("db: Postgres")
    team.approve(decision, how=how)
    assert team.withdraw(decision, how="reaction").status == status


def test_an_untouched_proposal_leaves_the_waiting_list_after_thirty_days(team):
    idle, touched = team.propose("db: Postgres"), team.propose("mail: SendGrid")
    team.wait(days=29)
    assert len(team.read(queries.waiting, PUBLIC, team.now)) == 2
    team.contest(touched)
    team.wait(days=2)
    assert list(team.read(queries.waiting, PUBLIC, team.now)) == [touched]
    assert team.get(team.propose("db: Aurora")).rivals == []
    assert team.approve(idle).decision.status == "settled"


def test_changing_the_source_message_is_noted_and_changes_nothing_that_binds(team):
    decision = team.settle("db: Postgres", message_ts="1.0", quote="we go with Postgres")
    size = team.size()
    for state in ("edited", "edited", "deleted", "edited"):
        proposals.record_message_change(team.ledger, "C1", "1.0", state)
    found = team.ask(f"D-{decision}").decision
    assert (found.message_state, found.quote) == ("deleted", "we go with Postgres")
    assert team.size() == size + 2


def redrawn(team):
    ids = set()
    with team.ledger.database.writing() as db:
        while job := next_job(db, cards.CARD):
            ids.add(job.payload["decision"])
            OUTBOX.finish(db, job)
    return ids


def test_a_change_queues_every_card_that_shows_it(team):
    old, _, new = team.settle("db: A"), team.settle("mail: B"), team.propose("db: C", "C2")
    redrawn(team)
    team.approve(new)
    assert redrawn(team) == {old, new}
    team.hide("C2")
    assert old in redrawn(team)


def test_a_card_is_found_by_its_message_and_is_the_link_where_there_is_no_other(team):
    decision = team.propose("db: Postgres")
    card = cards.Card(decision, "C1", "2.0", "1.0", 1, "2.0")
    cards.record_shown(team.ledger, card, "https://acme.example/p2")
    assert team.read(cards.at, "C1", "2.0") == team.read(cards.of, decision) == card
    assert team.read(cards.in_thread, "C1", "1.0") == [card]
    assert team.get(decision).permalink == "https://acme.example/p2"


@pytest.mark.parametrize(
    ("draft", "fault"),
    [
        ({"statement": " \x00\n"}, "is empty"),
        ({"statement": "x" * (limits.STATEMENT + 1)}, "shorten it to 1,000"),
        ({"statement": "half \ud83d"}, "not valid Unicode"),
        ({"quote": "x" * (limits.QUOTE + 1)}, "quote has"),
        ({"reason": "x" * (limits.REASON + 1)}, "reason has"),
        ({"permalink": "x" * (limits.PERMALINK + 1)}, "link has"),
        ({"paths": ["../etc"]}, "repository's root"),
        ({"paths": [f"p{n}" for n in range(limits.PATHS + 1)]}, "50 at most"),
        ({"repo": "api"}, "OWNER/NAME"),
    ],
)
def test_a_bad_draft_is_refused_with_its_cause(unchecked, draft, fault):
    with pytest.raises(InputError, match=fault):
        unchecked.propose(**{"statement": "Fine", "by": ANA, **draft})


def test_a_statement_loses_what_could_disguise_it_and_a_quote_is_verbatim(team):
    text = "Use\u202e\x1b Postgres\n'); DROP TABLE decisions; --"
    found = team.get(team.propose(text, quote=text))
    assert (found.statement, found.quote) == ("Use Postgres '); DROP TABLE decisions; --", text)
