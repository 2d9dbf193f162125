import pytest

from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.parts import RuledOut
from tests.mcp_server.clients import in_process


@pytest.fixture
def agent(ledger):
    with in_process(ledger) as agent:
        yield agent


def test_an_agent_proposes_every_part(agent):
    rule = agent.ask("query_decisions", status="settled")["decisions"][0]
    made = agent.ask(
        "propose_decision",
        statement="Run the reports from cron",
        ruled_out=["Airflow", {"name": "Luigi", "why": "unmaintained"}],
        details="A long note",
        owner="Ana",
        expires_at="2990-03-01",
        review_at="2990-01-01T09:00:00+01:00",
        exception_to=rule["ref"],
    )["decision"]
    assert made["ruled_out"] == [
        {"name": "Airflow", "why": None},
        {"name": "Luigi", "why": "unmaintained"},
    ]
    assert (made["owner"], made["exception_to"]) == ("Ana", rule["id"])
    assert made["expires_at"].startswith("2990-03-01T23:59:59")
    assert made["review_at"] == "2990-01-01T08:00:00Z"
    assert "details" not in made
    assert "A long note" in str(agent.read(f"decisions://{made['id']}"))


def test_an_agent_learns_why_an_option_lost_and_where(agent, ledger):
    kafka = [RuledOut(name="Kafka", why="too much to operate")]
    row = ImportRow("row 1", "Use SQS for jobs", status="settled", ruled_out=kafka)
    import_decisions(ledger, [row], "ops")
    answer = agent.ask("is_binding", topic="why not Kafka?")
    assert "too much to operate" in answer["advice"]
    made = agent.ask("propose_decision", statement="Use Kafka for audit events")
    assert made["advice"].startswith(f"{answer['decision']['ref']} ruled out Kafka")
    assert made["ruled_out_by"][0]["why"] == "too much to operate"
