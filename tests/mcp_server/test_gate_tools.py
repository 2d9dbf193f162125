"""The gate over MCP, including cases 42 and 43 of the compatibility list."""

import json
import subprocess

import pytest

from slipmark.app.context import open_context
from slipmark.workflows.service.context import ToolContext
from slipmark.workflows.service.local_ledger import LocalLedger
from tests.cli.gate.test_conflicts import rule_out
from tests.cli.running import FORKED
from tests.engines.gate.project import RECORDS, project
from tests.ledger.team import Team
from tests.mcp_server.clients import at, over_stdio

__all__ = ["project"]

PASS = {"by": "r", "verdict": "pass", "subjects": ["a.md"]}


@pytest.fixture
def agent(project):
    with open_context(project.root, matching=True) as context, at(context) as agent:
        yield agent


def text(result):
    assert not result.is_error, result.content
    return result.content[0].text.splitlines()


def test_a_conflict_refuses_and_its_advice_is_not_to_attest(project, tmp_path):
    team = Team(tmp_path / "ledger")
    rule_out(team.ledger)
    project.policy(decisions={"conflicts": "refuse"})
    project.branch()
    project.write("events.py", "import kafka\nimport redis\n")
    with (
        team.ledger,
        at(ToolContext(lambda: LocalLedger(team.ledger), folder=project.root)) as agent,
    ):
        agent.call("slipmark_attest", **PASS)
        told = "\n".join(text(agent.call("slipmark_verify")))
    assert "REFUSED decision_conflict: events.py:1 adds Kafka" in told
    assert "Conflict warning: events.py:2 adds Redis" in told
    assert "ratify an exception" in told
    assert "attest" not in told


def test_a_verdict_goes_stale_and_a_new_one_fixes_it_with_no_ledger(project, agent):
    checks = [{"command": "touch ran", "exitCode": 0}]
    lines = text(agent.call("slipmark_attest", **PASS, against=["spec.md"], checks=checks))
    assert lines[:4] == [
        'Recorded: r gave "pass" on 1 file(s).',
        f"  {project.digest('a.md')[:12]}  a.md",
        f"  {project.digest('spec.md')[:12]}  spec.md (checked against)",
        "  agent context: 0 file(s)",
    ]
    record = project.read(f"{RECORDS}/{project.records()[0]}")
    assert (record["schema"], record["kind"]) == ("slipmark/attestation@2", "agent")
    assert not (project.root / "ran").exists()
    assert agent.ask("slipmark_verify")["ok"]
    assert not agent.ask("slipmark_verify", require=["b.md"])["ok"]

    project.write("a.md")
    lines = text(agent.call("slipmark_verify"))
    assert lines[0] == "Slipmark verify: 0 verified, 1 refused. The gate refuses."
    assert lines[1].startswith("REFUSED hash_mismatch: ")
    agent.ask("slipmark_attest", **PASS, against=["spec.md"])
    assert agent.ask("slipmark_verify")["ok"]
    assert not (project.root.parent / "home").exists()


def test_an_agent_can_neither_pose_as_a_person_nor_replace_their_record(project, agent):
    theirs = project.attest("a.md", "--kind", "human", by="ana")
    before = project.read(theirs)
    assert "kind" in agent.refusal("slipmark_attest", **PASS, kind="human")
    assert "person" in agent.refusal("slipmark_attest", **PASS | {"by": "human:ana"})
    mine = agent.ask("slipmark_attest", **PASS | {"by": "ana"})["path"]
    assert (project.read(theirs), project.read(mine)["kind"]) == (before, "agent")


def test_bad_arguments_are_tool_errors_and_write_nothing(project, agent):
    project.commit()
    for wrong in (
        {"verdict": "maybe"},
        {"subjects": []},
        {"subjects": ["../outside.md"]},
        {"by": " "},
        {"checks": [{"command": "make"}]},
        {"decisions": ["D-1"]},
    ):
        assert agent.refusal("slipmark_attest", **PASS | wrong).startswith("slipmark: ")
    for base in ("--x", "a b", "nope", "HEAD"):
        assert agent.refusal("slipmark_verify", coverageBase=base).startswith("slipmark: ")
    assert project.records() == []


def test_coverage_keeps_the_policys_ignore_list(project, agent):
    project.policy(coverage={"mode": "diff", "base": "main", "ignore": ["docs/**"]})
    project.branch()
    for path in ("a.md", "b.md", "docs/c.md"):
        project.write(path)
    agent.ask("slipmark_attest", **PASS)
    project.commit()
    results = agent.ask("slipmark_verify", coverageBase="main")["results"]
    assert [(each["status"], each["subject"]) for each in results] == [
        ("uncovered", "b.md"),
        ("verified", "a.md"),
    ]


def test_a_reversal_voids_the_verdict_and_no_model_is_loaded(project, agent, monkeypatch):
    loads = []
    monkeypatch.setattr("slipmark.app.wiring.load_matcher", loads.append)
    team = Team(project.root.parent / "home")
    with team.ledger:
        postgres = team.settle("db: Postgres")
        size = team.size()
        assert agent.ask("slipmark_attest", **PASS, decisions=["D-1"])["decisions"] == ["D-1"]
        assert (team.size(), agent.ask("slipmark_verify")["ok"]) == (size + 1, True)
        team.settle("db: Aurora", replaces=[postgres])
        (failure,) = agent.ask("slipmark_verify")["results"]
        assert (failure["status"], "D-2" in failure["message"]) == ("decision_superseded", True)
        assert "D-2" in agent.refusal("slipmark_attest", **PASS, decisions=[1])
    assert loads == []


def test_the_root_is_a_repositorys_top_level(project, monkeypatch):
    project.write("sub/c.md")
    project.commit()
    monkeypatch.chdir(project.root / "sub")
    assert "top level" in project.run("mcp", "--root", ".").error
    assert "not a folder" in project.run("mcp", "--root", "nowhere").error
    with over_stdio(project.root.parent / "home", SLIPMARK_ROOT=str(project.root)) as agent:
        assert (project.root / agent.ask("slipmark_attest", **PASS)["path"]).is_file()


def test_what_is_not_a_request_gets_an_error_and_the_server_lives_on(project):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    unanswered = ["", '{"result": 1}']
    lines = [json.dumps([ping]), "null", "5", '{"id": 7}', "{", *unanswered, json.dumps(ping), ""]
    output = subprocess.check_output([*FORKED, "mcp"], input="\n".join(lines), text=True)
    *errors, pong = map(json.loads, output.splitlines())
    assert [each["error"]["code"] for each in errors] == [-32600] * 4 + [-32700]
    assert (pong["id"], pong["result"]) == (1, {})
