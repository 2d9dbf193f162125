"""A planned action is checked against what binding decisions ruled out."""

import pytest

from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.ledger.preflight.applicable import PlannedAction, find_applicable
from tests.ledger.decisions.test_hosted_model import server
from tests.model_server import completion

__all__ = ["server"]


@pytest.fixture
def sqs(team):
    kafka = RuledOut(name="Kafka", why="too much to operate")
    return team.settle("shipment events queue: use SQS", ruled_out=[kafka], paths=["events/**"])


def preflight(team, action, *paths):
    found = find_applicable(team.ledger, PUBLIC, PlannedAction(action, paths, None, ()))
    return [each.name for each in found.conflicts]


def test_the_advice_leads_with_the_conflict(team, sqs):
    answer = team.ask("Use Kafka for the shipment events queue")
    [conflict] = answer.conflicts
    assert (conflict.decision, conflict.name, conflict.ratified) == ("D-1", "Kafka", True)
    assert answer.advice.startswith(
        "This conflicts with D-1: Kafka was ruled out on 2 March 2026. Why: too much to operate."
    )


@pytest.mark.parametrize(
    "topic", ["Remove Kafka from the shipment events queue", "why not Kafka for shipment events?"]
)
def test_removing_it_or_asking_about_it_is_no_conflict(team, sqs, topic):
    assert team.ask(topic).conflicts == []


def test_without_a_conflict_the_agent_is_told_to_compare(team, sqs):
    advice = team.ask("use the shipment events queue").advice
    assert "Compare your plan with D-1 yourself" in advice
    assert "It rules out Kafka" in advice


def test_the_choice_of_a_replaced_decision_is_a_conflict(team):
    old = team.settle("billing database: use Postgres")
    new = team.propose("billing database: use Aurora", reason="slow failover")
    team.approve(new)
    assert team.get(old).superseded_by == new
    [conflict] = team.ask("add a PostgreSQL billing database").conflicts
    assert (conflict.name, conflict.why, conflict.ratified) == ("Postgres", "slow failover", True)
    assert 'Postgres was replaced by "billing database: use Aurora"' in conflict.advice


def test_a_private_decision_is_in_no_public_answer(team):
    team.settle("events queue: use SQS", "CSECRET", ruled_out=[RuledOut(name="Kafka")])
    assert team.ask("Use Kafka for the events queue").conflicts == []


def test_preflight_applies_a_decisions_paths(team, sqs):
    assert preflight(team, "add a Kafka producer", "events/send.py") == ["Kafka"]
    assert preflight(team, "add a Kafka producer", "events/") == ["Kafka"]
    assert preflight(team, "use Kafka for the shipment events queue", "web/a.py") == []


@pytest.mark.parametrize(("quote", "found"), [("use SQS", [True]), ("never Redis", [])])
def test_a_models_conflict_is_marked_and_must_quote_the_decision(team, sqs, server, quote, found):
    reply = {"conflicts": [{"ref": "D-1", "name": "Redis", "quote": quote}]}
    server.replies["Violations"] = completion(reply)
    answer = team.ask("use Redis as the shipment events queue")
    assert [each.by_model for each in answer.conflicts] == found
    assert answer.advice.startswith("A model thinks") == bool(found)
