import pytest

from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.store import Ledger
from tests.model_server import model_server


@pytest.fixture
def server(home, monkeypatch):
    kinds = ("Billing", "Marketing")
    rows = [ImportRow("", f"{kind} email goes out daily", status="settled") for kind in kinds]
    with Ledger(home, create=True) as ledger:
        import_decisions(ledger, rows, "operator")
    with model_server() as server:
        server.says("Choice", governing=[{"ref": "D-2", "quote": "Marketing email"}])
        server.says("Written", answer="Yes")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
        monkeypatch.setenv("SLIPMARK_LLM_SECONDS", "60")
        yield server


def doctor(run):
    return next(c for c in run("doctor", "--json").json["checks"] if c["name"] == "hosted model")


def test_a_key_alone_sends_nothing(run, server):
    assert run("binding", "email", "--json").json["verdict"] == "unsure"
    assert "no chat text is sent" in doctor(run)["detail"]
    assert server.requests == []


def test_the_model_is_asked_until_the_cap_is_reached(run, server, monkeypatch):
    monkeypatch.setenv("SLIPMARK_LLM_MODEL", "small")
    monkeypatch.setenv("SLIPMARK_LLM_DAILY_CALLS", "1")
    assert doctor(run)["state"] == "ok"
    assert [run("binding", "email", "--json").json["decision_id"] for _ in range(2)] == [2, None]
    assert [(each["model"], each["key"]) for each in server.requests] == [
        ("small", "Bearer sk-test")
    ] * 2
    assert "calls today: 1 of 1" in doctor(run)["detail"]


def test_doctor_names_what_to_fix(run, server, monkeypatch):
    monkeypatch.setenv("SLIPMARK_LLM_MODEL", "small")
    server.replies["Written"] = (401, "{}")
    assert doctor(run)["remedy"] == "Check OPENAI_API_KEY"
    monkeypatch.setenv("SLIPMARK_LLM_DAILY_CALLS", "lots")
    assert "SLIPMARK_LLM_DAILY_CALLS" in doctor(run)["detail"]


def test_the_effort_setting_is_checked_and_sent(run, server, monkeypatch):
    monkeypatch.setenv("SLIPMARK_LLM_MODEL", "test")
    monkeypatch.setenv("SLIPMARK_LLM_EFFORT", "Low")
    run("doctor")
    assert server.requests[-1]["reasoning_effort"] == "low"
    monkeypatch.setenv("SLIPMARK_LLM_EFFORT", "lots")
    assert "SLIPMARK_LLM_EFFORT" in run("doctor").out
    assert len(server.requests) == 1
