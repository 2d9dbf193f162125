"""The past, erasure and the quick check, as operators and agents meet them."""

import pytest

from slipmark.ledger.audit import verify
from slipmark.ledger.store import Ledger
from tests.cli.running import write_rows
from tests.mcp_server.clients import in_process

ROWS = [
    {"key": "a", "statement": "Postgres for billing", "status": "superseded", "at": "2024-01-10"},
    {
        "statement": "Aurora for billing",
        "status": "settled",
        "replaces": "a",
        "at": "2024-06-10",
        "by": "Ursula",
    },
]


@pytest.fixture
def agent(run, home, tmp_path):
    assert run("import", write_rows(tmp_path / "rows.jsonl", ROWS)).code == 0
    with Ledger(home) as ledger, in_process(ledger) as agent:
        yield agent


def test_the_command_and_the_tool_answer_for_the_past_and_not_the_future(run, agent):
    for day, binding in (("2024-03-01", [1]), ("2024-06-10", [2]), ("2023-01-01", [])):
        answer = run("binding", "billing", "--as-of", day, "--json").json
        assert answer.items() <= agent.ask("is_binding", topic="billing", as_of=day).items()
        assert [each["id"] for each in answer["candidates"]] == binding
        listed = run("decisions", "--status", "settled", "--as-of", day, "--json").json
        assert [each["id"] for each in listed] == binding
    assert "not come yet" in run("decisions", "--as-of", "2999-01-01").error
    assert "not come yet" in agent.refusal("is_binding", topic="billing", as_of="2999-01-01")


def test_an_agent_is_told_how_far_a_large_ledger_was_checked(agent, monkeypatch):
    monkeypatch.setattr(verify, "QUICK_ENTRIES", 2)
    found = agent.ask("verify_audit_log")
    assert (found["ok"], found["complete"]) == (True, False)
    assert "newest 2 of 3" in found["checked"]


def test_a_misspelt_name_does_not_pass_for_an_erasure(run, agent):
    said = {
        person: run("ledger", "redact", "--person", person, "--reason", "Asked for").out
        for person in ("Ursla", "Ursula", "U0123ABCD")
    }
    assert [each for each in said if "spelling" in said[each]] == ["Ursla", "U0123ABCD"]
    assert [each for each in said if "member id" in said[each]] == ["Ursla", "Ursula"]
