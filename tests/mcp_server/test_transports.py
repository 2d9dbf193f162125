import json

import pytest
from mcp import MCPError

from slipmark.ledger import tokens
from slipmark.ledger.slack.cards import CARD
from tests.jobs import next_job
from tests.mcp_server.clients import MODES, over_http, over_stdio
from tests.web.hosting import application, hosting
from tests.workflows.sample import open_sample


@pytest.fixture
def url(ledger):
    with hosting(application(ledger)) as url:
        yield url


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("transport", ["stdio", "http", "stdio to the team's server"])
def test_an_agent_learns_of_the_reversal_and_proposes(ledger, url, tmp_path, transport, mode):
    secret = tokens.create(ledger, "ci")
    if transport == "stdio":
        connection = over_stdio(ledger.home, mode)
    elif transport == "http":
        connection = over_http(url, secret, mode)
    else:
        connection = over_stdio(tmp_path / "none", mode, SLIPMARK_URL=url, SLIPMARK_TOKEN=secret)
    with connection as agent:
        assert "is_binding" in agent.client.instructions
        writers = [tool.name for tool in agent.tools() if not tool.annotations.read_only_hint]
        on_files = ["slipmark_attest", "open_document", "propose_patch", "revert", "run_drift_pack"]
        asking = ["propose_decision", "request_approval"]
        assert writers == asking + ([] if transport == "http" else on_files)
        answer = agent.ask("is_binding", topic="Postgres datastore")
        assert (answer["decision"]["ref"], answer["replaced"][0]["ref"]) == ("D-2", "D-1")
        made = agent.ask("propose_decision", statement="Deploy on Tuesdays", paths=["ci/**"])
        assert made["decision"]["author"] == ("local agent" if transport == "stdio" else "ci")
        assert agent.ask("is_binding", topic=made["decision"]["ref"])["verdict"] == "open"
        assert [each["id"] for each in agent.read("decisions://awaiting")] == [4, 6]
        assert "Initech" not in json.dumps(agent.read("decisions://all"))
        assert agent.ask("verify_audit_log")["ok"]
        assert "empty" in agent.refusal("propose_decision", statement=" ")
    with ledger.reading() as db:
        assert next_job(db, CARD).key == "card:6"
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize("mode", MODES)
def test_revoking_a_token_ends_an_open_session(ledger, url, mode):
    with over_http(url, tokens.create(ledger, "ci"), mode) as agent:
        assert agent.ask("is_binding", topic="D-2")["binding"]
        tokens.revoke(ledger, "ci")
        with pytest.raises(MCPError):
            agent.call("is_binding", topic="D-2")


def test_a_missing_scope_is_a_tool_error(ledger, url):
    with over_http(url, tokens.create(ledger, "ci", ["read"])) as agent:
        assert "--scope propose" in agent.refusal("propose_decision", statement="Use Redis")


def test_without_a_ledger_it_starts_says_so_and_notices_one_later(tmp_path):
    home = tmp_path / "home"
    with over_stdio(home) as agent:
        assert "no ledger" in agent.refusal("is_binding", topic="Aurora")
        assert "no ledger" in agent.refusal("propose_decision", statement="Use Redis")
        with pytest.raises(MCPError, match="no ledger"):
            agent.read("decisions://all")
        assert not home.exists()
        open_sample(home).close()
        assert agent.ask("is_binding", topic="D-2")["binding"]
