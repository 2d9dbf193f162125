import socket
from contextlib import closing

import pytest
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.routing import Route

from slipmark.client.remote import RemoteLedger
from slipmark.config.settings import TeamServer
from slipmark.errors import SlipmarkError
from slipmark.ledger import tokens
from slipmark.workflows.service.ledger_api import (
    BindingRequest,
    DecisionRequest,
    PageRequest,
    ProposalRequest,
    SearchRequest,
)
from slipmark.workflows.service.local_ledger import LocalLedger
from tests.web.hosting import application, hosting
from tests.workflows.sample import open_sample


@pytest.fixture
def team(tmp_path, monkeypatch):
    with open_sample(tmp_path / "server") as ledger, hosting(application(ledger)) as url:
        server = TeamServer(url, tokens.create(ledger, "ci"))
        monkeypatch.setenv("SLIPMARK_URL", url)
        monkeypatch.setenv("SLIPMARK_TOKEN", server.token)
        yield ledger, server


def outcome(ask, api):
    try:
        return ask(api).model_dump()
    except SlipmarkError as error:
        return type(error), str(error)


def test_the_server_answers_and_refuses_as_the_ledger_does(team):
    ledger, server = team
    with closing(RemoteLedger(server)) as remote:
        for ask in [
            lambda api: api.is_binding(BindingRequest(topic="Postgres")),
            lambda api: api.is_binding(BindingRequest(topic="x" * 5000)),
            lambda api: api.search(SearchRequest(query="datastore", limit=1)),
            lambda api: api.search(SearchRequest(statuses=["settled"])),
            lambda api: api.search(SearchRequest(cursor="wrong")),
            lambda api: api.waiting(PageRequest()),
            lambda api: api.detail(DecisionRequest(decision=1)),
            lambda api: api.detail(DecisionRequest(decision=3)),
            lambda api: api.propose(ProposalRequest(statement="Adopt Okta for SSO")),
            lambda api: api.verify(),
        ]:
            assert outcome(ask, remote) == outcome(ask, LocalLedger(ledger))


@pytest.mark.parametrize("ending", ["", "/", "/mcp", "/mcp/"])
def test_commands_use_the_server(team, run, home, monkeypatch, ending):
    monkeypatch.setenv("SLIPMARK_URL", team[1].url + ending)
    assert run("binding", "D-1", "--json").json["decision_id"] == 2
    assert "knows the token ci" in run("doctor").out
    assert not home.exists()


def test_the_operators_commands_do_not_pretend_to_reach_it(team, run, home):
    assert "on the server" in run("decisions", "--all-channels").error
    assert "on the server" in run("token", "create", "x").error
    assert "on the server" in run("import", "rows.jsonl").error
    assert not home.exists()


def test_a_bad_token_is_never_a_no(team, run, monkeypatch):
    tokens.revoke(team[0], "ci")
    assert "revoked" in run("binding", "D-2").error
    monkeypatch.setenv("SLIPMARK_TOKEN", tokens.create(team[0], "writer", ["propose"]))
    assert "read scope" in run("binding", "D-2").error
    monkeypatch.delenv("SLIPMARK_TOKEN")
    assert "/slipmark connect" in run("binding", "D-2").error


def test_what_is_not_our_server_is_named_and_no_redirect_is_followed(run, monkeypatch):
    followed = []
    replies = {
        "/moved/api/binding": lambda _: RedirectResponse("/elsewhere"),
        "/login/api/binding": lambda _: HTMLResponse("<h1>Sign in</h1>"),
        "/down/api/binding": lambda _: HTMLResponse("Bad gateway", 502),
        "/elsewhere": followed.append,
    }
    app = Starlette(
        routes=[Route(path, reply, methods=["POST"]) for path, reply in replies.items()]
    )
    monkeypatch.setenv("SLIPMARK_TOKEN", "slm_x")
    with hosting(app) as url:
        for base, told in (("moved", "redirects"), ("login", "did not answer as"), ("down", "502")):
            monkeypatch.setenv("SLIPMARK_URL", f"{url}/{base}")
            assert told in run("binding", "x").error
    assert not followed
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SLIPMARK_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert "cannot reach" in run("binding", "x").error
