import pytest

from slipmark.errors import InputError, NotFoundError, RefusedError
from slipmark.ledger.access import NOBODY, PUBLIC, Viewer
from slipmark.ledger.decisions import approvals, binding, proposals, queries
from slipmark.ledger.decisions.proposals import Draft
from slipmark.ledger.slack import channels
from tests.ledger.team import ANA, BEN, CAN, DEE, INSIDE


def listed(team, viewer):
    return sorted(each.id for each in team.read(queries.newest, viewer))


def test_fault_7_a_private_channels_decision_reaches_its_members_only(matching):
    team = matching
    secret = team.settle("Acquire Initech in June", "CSECRET", message_ts="1.0")
    team.propose("Close the Oslo office", "CSECRET")
    assert team.ask("acquire Initech", INSIDE).decision_id == secret
    for topic in ("acquire Initech", "Oslo office", "D-1", "is D-2 binding?"):
        answer = team.ask(topic)
        assert (answer.verdict, answer.candidates, answer.pending) == ("none", [], [])
        assert team.search(topic) == []
    assert listed(team, PUBLIC) == list(team.read(queries.waiting, PUBLIC, team.now)) == []
    assert team.read(queries.from_message, PUBLIC, "CSECRET", "1.0") == []
    assert not any(team.read(queries.counts, PUBLIC).values())


def test_a_guest_sees_their_own_channels_and_an_unknown_channel_is_private(team):
    for channel in ("C1", "C2", None, "CSECRET"):
        team.propose(f"Made in {channel}", channel)
    proposals.propose(
        team.ledger, ANA, Draft("New", "command", channel="C9"), audience=Viewer(frozenset({"C9"}))
    )
    assert listed(team, Viewer(frozenset({"C2"}), public=False)) == [2]
    assert listed(team, NOBODY) == []
    assert listed(team, PUBLIC) == [1, 2, 3]
    assert listed(team, INSIDE) == [1, 2, 3, 4]


def test_a_channel_that_turns_private_takes_its_decisions_with_it(matching):
    matching.settle("Invoices are sent monthly", "C2")
    assert matching.ask("invoices").binding
    matching.hide("C2")
    assert matching.ask("invoices").verdict == "none"
    assert matching.ask("invoices", INSIDE).binding


@pytest.mark.parametrize("topic", ["D-1", "billing Postgres"])
def test_a_hidden_replacement_gives_unsure_without_its_id_or_text(matching, topic):
    old = matching.settle("Use Postgres for billing")
    matching.settle("Move billing to Aurora", "C2", replaces=[old])
    matching.hide("C2")
    answer = matching.ask(topic)
    assert (answer.verdict, answer.binding) == ("unsure", False)
    assert matching.get(old, PUBLIC).superseded_by is None
    assert matching.search(topic) == [old]
    for hidden in ("D-2", "Aurora", "C2"):
        assert hidden not in answer.model_dump_json()


def test_history_does_not_name_who_acted_on_a_hidden_decision(team):
    old, new = team.settle("db: Postgres"), team.propose("db: Aurora", "C2")
    team.approve(new, ANA)
    team.hide("C2")
    team.withdraw(new, ANA)
    for viewer, actor in ((PUBLIC, None), (INSIDE, "U1")):
        events = team.read(queries.history, viewer, old)
        assert [(each.event, each.actor, each.text) for each in events[1:]] == [
            ("ratified", "U2", None),
            ("superseded", actor, None),
            ("restored", actor, None),
        ]


def test_a_hidden_challenge_is_in_neither_pending_nor_advice(team):
    team.settle("db: Postgres")
    team.propose("db: Aurora", "C2")
    team.hide("C2")
    assert (team.ask("D-1").pending, team.ask("D-1").advice) == ([], "Follow D-1.")
    assert "challenged by D-2" in team.ask("D-1", INSIDE).advice


def test_hidden_decisions_move_no_score(matching):
    matching.settle("Use Postgres for billing")
    matching.settle("Billing runs nightly", replaces=[])
    before = matching.ask("Postgres billing exports").model_dump(exclude={"ledger"})
    for number in range(5):
        matching.propose(f"Postgres exports for buyer {number}", "CSECRET")
    assert matching.ask("Postgres billing exports").model_dump(exclude={"ledger"}) == before


def test_a_proposal_is_tied_only_to_what_its_audience_sees(team):
    team.settle("db: Aurora", "CSECRET")
    draft = Draft("db: Aurora", "detector", channel="C1")
    made = proposals.propose(team.ledger, ANA, draft, audience=PUBLIC)
    stored = team.get(made.decision.id)
    assert made.new
    assert made.may_replace == stored.replaces == stored.may_replace == stored.rivals == []
    assert proposals.replaceable_by(team.ledger, PUBLIC, stored, 5) == []
    assert [each.id for each in proposals.replaceable_by(team.ledger, INSIDE, stored, 5)] == [1]


def test_a_private_proposal_neither_replaces_nor_contests_a_public_one(team):
    settled, waiting = team.settle("db: Postgres"), team.propose("mail: SendGrid")
    private = team.propose("db: Aurora", "CSECRET")
    team.propose("mail: Postmark", "CSECRET")
    assert (team.get(private).replaces, team.get(waiting).status) == ([], "proposed")
    with pytest.raises(RefusedError, match="is private"):
        team.edit(private, replaces=[settled])


def test_a_replacement_whose_channel_turned_private_cannot_be_ratified(team):
    team.settle("db: Postgres")
    replacement = team.propose("db: Aurora", "C2")
    team.hide("C2")
    with pytest.raises(RefusedError, match="is private"):
        team.approve(replacement)


def test_refusals_do_not_describe_a_hidden_original_or_its_approvers(team):
    team.settle("db: Postgres", "CSECRET")
    replacement = team.propose("db: Aurora")
    team.rule("C1", approvers=["U4"])
    team.rule("CSECRET", approvers=["U2"])
    assert team.get(replacement, PUBLIC).replaces == []
    for act, person in ((team.approve, CAN), (team.approve, DEE), (team.reject, CAN)):
        with pytest.raises(RefusedError) as refusal:
            act(replacement, person)
        assert "D-1" not in str(refusal.value)
        assert "U2" not in getattr(refusal.value, "approvers", ())


def test_a_refusal_does_not_name_a_hidden_winner(team):
    loser, winner = team.propose("db: Postgres"), team.propose("db: Aurora", "C2")
    team.hide("C2")
    team.approve(winner, BEN)
    assert team.get(loser, PUBLIC).rivals == []
    with pytest.raises(RefusedError, match="competed with another proposal"):
        team.approve(loser, CAN)


def test_a_hidden_decision_is_refused_in_the_words_used_for_a_missing_one(team):
    def refusals():
        for act in (
            lambda: approvals.approve(team.ledger, CAN, 1, 1),
            lambda: approvals.reject(team.ledger, CAN, 1, 1),
            lambda: approvals.contest(team.ledger, CAN, 1, 1, "No"),
            lambda: approvals.withdraw(team.ledger, CAN, 1),
            lambda: approvals.retire(team.ledger, CAN, 1, "Old"),
            lambda: approvals.scope(team.ledger, CAN, 1, ["a"]),
            lambda: team.read(queries.history, PUBLIC, 1),
        ):
            with pytest.raises(NotFoundError) as refusal:
                act()
            yield str(refusal.value)
        yield binding.is_binding(team.ledger, PUBLIC, "D-1").advice

    while_missing = list(refusals())
    team.settle("db: Postgres", "CSECRET")
    assert list(refusals()) == while_missing


def test_a_ledger_serves_one_workspace(team):
    for _ in range(2):
        channels.link_workspace(team.ledger, "T1")
    with pytest.raises(InputError, match="belongs to the Slack workspace T1"):
        channels.link_workspace(team.ledger, "T2")
