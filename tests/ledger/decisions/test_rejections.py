from slipmark.engines.language.matching import Matcher
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import rejections
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.ledger.preflight.applicable import PlannedAction, find_applicable
from slipmark.ledger.store import Ledger
from slipmark.workflows.importing.formats import read_source
from slipmark.workflows.importing.run import enter
from slipmark.workflows.importing.source import Options
from tests.model import embedder
from tests.needs import shared

KAFKA = [RuledOut(name="Kafka", why="too much to operate")]


def test_why_and_why_not_get_the_reason(team):
    decision = team.settle("Use SQS for jobs", reason="It is managed", ruled_out=KAFKA)
    assert "Why: It is managed." in team.ask("why do we use SQS for jobs?").advice
    answer = team.ask("why not Kafka?")
    assert answer.decision_id == decision
    assert "It ruled out Kafka: too much to operate." in answer.advice


def test_what_a_private_decision_ruled_out_is_not_told(team):
    team.settle("Use SQS for jobs", "CSECRET", ruled_out=KAFKA)
    assert team.ask("why not Kafka?").verdict == "none"
    assert team.read(rejections.against, PUBLIC, team.get(team.propose("Run Kafka here"))) == []


def test_a_proposal_is_told_of_a_ruling_only_if_it_brings_the_option_in(team):
    team.settle("Use SQS for jobs", ruled_out=KAFKA)
    told = [
        [each.sentence for each in team.read(rejections.against, PUBLIC, team.get(proposal))]
        for proposal in map(team.propose, ["Use Kafka for events", "Remove Kafka from staging"])
    ]
    assert told == [["D-1 ruled out Kafka (too much to operate)."], []]


def test_answers_list_the_rejected_proposals_on_their_subject(team):
    dropped, other = team.propose("Rewrite billing in Rust"), team.propose("Lunch is at noon")
    team.contest(dropped, reason="Nobody here knows it")
    team.reject(dropped)
    team.reject(other)
    action = PlannedAction("rewrite billing in Rust", [], None, [])
    for answer in (team.ask(action.action), find_applicable(team.ledger, PUBLIC, action)):
        (rejected,) = answer.rejected
        assert (rejected.id, rejected.objections[0].reason) == (dropped, "Nobody here knows it")
    assert team.ask("office plants").rejected == []


def test_an_answer_about_a_retired_decision_gives_its_wording_reason_and_link(team):
    decision = team.settle("Standups are at ten", permalink="https://example.test/1")
    team.retire(decision, reason="We went async")
    retired = team.ask("when are standups?").retired
    assert (retired.statement, retired.retired_because, retired.permalink) == (
        "Standups are at ten",
        "We went async",
        "https://example.test/1",
    )


def test_a_lone_rejected_record_is_not_listed_for_other_subjects(tmp_path):
    records = read_source(shared("data/records/james"), Options(status="settled"))
    with Ledger(tmp_path, create=True, matcher=Matcher(embedder())) as ledger:
        enter(ledger, records, "operator")
        ledger.index.refresh()
        assert is_binding(ledger, PUBLIC, "Persist blob ids to avoid storing a blob twice").rejected
        assert not is_binding(ledger, PUBLIC, "Use mutual TLS between Cassandra nodes").rejected
