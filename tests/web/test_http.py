from datetime import UTC, datetime, timedelta

import httpx2
import pytest

from slipmark.errors import UnavailableError
from slipmark.ledger import tokens
from slipmark.ledger.access import Actor, Viewer
from slipmark.web.wire import BODY_BYTES
from slipmark.workflows.service.quotas import PER_MINUTE
from tests.web.hosting import application, bearer, hosting

ANA = Actor("U1", "member", Viewer(frozenset({"G1"})))
CLIENT = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}
HELLO = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": CLIENT}


@pytest.fixture
def http(ledger):
    headers = bearer(tokens.create(ledger, "ci")) | {
        "Accept": "application/json, text/event-stream"
    }
    with (
        hosting(application(ledger, hosts=["bot.example"])) as url,
        httpx2.Client(base_url=url, headers=headers, trust_env=False) as client,
    ):
        yield client


def ask(url, secret, topic):
    return httpx2.post(
        f"{url}/api/binding", json={"topic": topic}, headers=bearer(secret), trust_env=False
    )


def test_fault_8_a_request_without_a_live_token_gets_401(ledger, http):
    expired = tokens.create(ledger, "old", expires_at=datetime.now(UTC) + timedelta(hours=1))
    ledger.clock = lambda: datetime.now(UTC) + timedelta(hours=2)
    del http.headers["Authorization"]
    for path in ("/mcp", "/mcp/", "/api/binding", "/api/decisions/2", "/api/unknown"):
        for headers in ({}, bearer("slm_wrong"), bearer(expired), {"Authorization": "Basic eDp5"}):
            response = http.post(path, json=HELLO, headers=headers)
            assert response.status_code == 401
            assert response.headers["WWW-Authenticate"].startswith("Bearer")
            assert "/slipmark connect" in response.json()["message"]


def test_case_14_the_configured_host_is_served_on_any_port(http):
    def status(**headers):
        return http.post("/mcp", json=HELLO, headers=headers).status_code

    for host in ("bot.example", "BOT.example:8443", "localhost:1", "[::1]:8787"):
        assert status(Host=host) == 200
    for host in ("other.example", "bot.example.other.example", "["):
        assert status(Host=host) == 421
    assert status(Origin="https://bot.example") == 200
    assert status(Origin="https://other.example") == status(Origin="null") == 403
    refused = http.get("/api/token", headers={"Host": "other.example"})
    assert "SLIPMARK_ALLOWED_HOSTS" in refused.json()["message"]
    assert http.get("/healthz", headers={"Host": "other.example"}).status_code == 200


def test_scopes_are_enforced(ledger, http):
    reader = bearer(tokens.create(ledger, "reader", ["read"]))
    writer = bearer(tokens.create(ledger, "writer", ["propose"]))
    proposal = {"statement": "Move the primary datastore to Spanner"}
    assert http.post("/api/proposals", json=proposal, headers=reader).status_code == 403
    assert http.post("/api/proposals", json=proposal, headers=writer).json()["may_replace"] == []
    assert http.post("/api/binding", json={"topic": "x"}, headers=writer).status_code == 403
    assert http.get("/api/decisions/2", headers=writer).status_code == 403
    for path in ("search", "waiting", "verify"):
        assert http.post(f"/api/{path}", headers=writer).status_code == 403
        assert http.post(f"/api/{path}", headers=reader).status_code == 200


@pytest.mark.parametrize(
    ("body", "status", "told"),
    [
        (b"{", 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (b"[]", 400, "one JSON object"),
        (b'{"topic": 3}', 400, "`topic`"),
        (b'{"topic": "\\ud800"}', 400, "nicode"),
        (b'{"topic": "x", "since": "2026-01-01"}', 400, "`since` is not known"),
        (b" " * (BODY_BYTES + 1), 413, "256 KB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_with_its_cause(http, body, status, told):
    response = http.post("/api/binding", content=body)
    assert response.status_code == status
    assert told in response.json()["message"]


def test_a_filter_in_the_address_is_not_ignored(http):
    assert http.post("/api/search?status=settled").status_code == 400


def test_one_token_cannot_flood_the_review_channel(ledger, http, monkeypatch):
    monkeypatch.setitem(PER_MINUTE, "proposals", 2)
    replies = [http.post("/api/proposals", json={"statement": f"Rule {n}"}) for n in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 60
    other = bearer(tokens.create(ledger, "other"))
    assert http.post("/api/proposals", json={"statement": "Rule"}, headers=other).status_code == 200


def test_a_personal_token_follows_its_owner(ledger):
    secret, people = tokens.create_personal(ledger, ANA), [ANA]

    def find_person(user):
        if not people:
            raise UnavailableError("Slack did not answer")
        return people[0]

    with hosting(application(ledger, find_person=find_person)) as url:
        assert ask(url, secret, "D-3").json()["binding"]
        assert not ask(url, tokens.create(ledger, "ci"), "D-3").json()["binding"]
        people[0] = Actor("U1", "member")
        assert not ask(url, secret, "D-3").json()["binding"]
        people[0] = Actor("U1", "guest", ANA.viewer)
        assert ask(url, secret, "D-3").status_code == 401
        people.clear()
        assert ask(url, secret, "D-3").status_code == 503


def test_a_personal_token_is_refused_without_slack(ledger, http):
    response = http.get("/api/token", headers=bearer(tokens.create_personal(ledger, ANA)))
    assert response.status_code == 401
    assert "without Slack" in response.json()["message"]


def test_our_own_bug_shows_nobody_its_message(ledger, http, monkeypatch, caplog):
    def fail(ledger, viewer, topic, as_of, asked):
        raise ValueError(topic)

    monkeypatch.setattr("slipmark.ledger.decisions.binding.is_binding", fail)
    response = http.post("/api/binding", json={"topic": "Initech"})
    assert response.status_code == 500
    assert "ValueError" in caplog.text
    assert "Initech" not in response.text + caplog.text


def test_health_fails_when_slack_or_the_ledger_does(ledger):
    slack = {"connected": True}
    with hosting(application(ledger, connected=lambda: slack["connected"])) as url:

        def health():
            response = httpx2.get(f"{url}/healthz", trust_env=False)
            return response.status_code, response.json()

        assert health() == (200, {"ok": True, "ledger": "ok", "slack": "connected"})
        slack["connected"] = False
        assert health() == (503, {"ok": False, "ledger": "ok", "slack": "disconnected"})
        slack["connected"] = True
        ledger.database.path.unlink()
        assert health() == (503, {"ok": False, "ledger": "unusable", "slack": "connected"})


def test_an_unknown_path_or_method_is_not_a_fault_of_the_server(http, ledger):
    headers = bearer(tokens.create(ledger, "lost"))
    assert http.get("/api/nothing", headers=headers).status_code == 404
    assert http.delete("/api/token", headers=headers).status_code == 405
