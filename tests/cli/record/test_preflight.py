import json
from datetime import timedelta

import pytest

from slipmark.ledger import tokens
from tests.engines.gate.project import project
from tests.ledger.team import ANA, Team
from tests.mcp_server.clients import over_http
from tests.web.hosting import application, hosting

__all__ = ["project"]

POSTGRES, AURORA = "Use Postgres for the primary datastore", "Move the primary datastore to Aurora"


@pytest.fixture
def team(project, tmp_path):
    """D-1 governs db/, D-2 no files, and the private D-3 governs db/ too."""
    project.write("db/1.sql")
    project.commit()
    team = Team(tmp_path / "home")
    with team.ledger:
        team.settle(POSTGRES, paths=["db/**"])
        team.settle("Transactional email goes out through Postmark")
        team.settle("Acquire Initech in March", "CSECRET", paths=["db/**"])
        yield team


@pytest.fixture(params=["local", "server"])
def anywhere(request, team, monkeypatch, tmp_path):
    if request.param == "local":
        yield team
        return
    with hosting(application(team.ledger)) as url:
        monkeypatch.setenv("SLIPMARK_HOME", str(tmp_path / "none"))
        monkeypatch.setenv("SLIPMARK_URL", url)
        monkeypatch.setenv("SLIPMARK_TOKEN", tokens.create(team.ledger, "ci", tokens.SCOPES))
        yield team


def ask(project, *arguments):
    ran = project.run("preflight", *arguments, "--json")
    assert ran.code == 0, ran.err
    return ran.json


def matched(answer):
    return {each["ref"]: each["matched"] for each in answer["decisions"]}


def check(project, receipt, *flags):
    project.write("../receipt.json", json.dumps(receipt))
    return project.run("preflight", "--check", project.root.parent / "receipt.json", *flags)


def test_it_finds_by_meaning_and_by_path_and_shows_nothing_hidden(project, anywhere):
    size = anywhere.size()
    answer = ask(project, "db/2.sql", "a.md", "--action", "send transactional email by Postmark")
    assert matched(answer) == {"D-2": ["meaning"], "D-1": ["path"]}
    assert {each["path"]: each["state"] for each in answer["reviews"]} == {
        "a.md": "unreviewed",
        "db/2.sql": "absent",
    }
    for action in ("acquire Initech", "D-3"):
        hidden = ask(project, "db", "--action", action)
        assert matched(hidden) == {"D-1": ["path"]}
        assert "March" not in json.dumps(hidden)
    assert "not permission" in ask(project, "a.md")["advice"]
    assert (anywhere.size(), project.git("status", "--porcelain")) == (size, "")


def test_a_reversal_stales_the_review_and_the_receipt_shows_what_bound_before(project, anywhere):
    project.attest("db/1.sql", "--decision", "D-1")
    before = ask(project, "db")
    assert before["reviews"][0]["state"] == "reviewed"
    assert "None of that has changed" in check(project, before).out

    aurora = anywhere.propose(AURORA)
    anywhere.edit(aurora, replaces=[1], paths=["db/**"])
    anywhere.approve(aurora)
    after = project.run("preflight", "db").out
    assert "Follow D-4, which replaced D-1" in after
    assert "stale      db/1.sql" in after
    found = check(project, before["receipt"], "--json").json
    assert [each["statement"] for each in found["binding_then"]] == [POSTGRES]
    assert [each["ref"] for each in found["changes"]] == ["D-1", "D-4"]
    assert found["unseen"] == []


def test_a_decision_with_no_paths_is_found_through_the_review_that_cited_it(project, anywhere):
    project.attest("a.md", "--decision", "D-2")
    assert matched(ask(project, "a.md")) == {"D-2": ["review"]}
    assert matched(ask(project, "b.md")) == {}
    anywhere.settle("Send email through SES", replaces=[2])
    after = ask(project, "a.md")
    assert matched(after) == {"D-4": ["review"]}
    assert "citing D-4" in after["advice"]
    assert check(project, after).code == 0
    anywhere.retire(4)
    assert matched(ask(project, "a.md")) == {}


@pytest.mark.parametrize("anywhere", ["server"], indirect=True)
def test_a_review_stops_counting_when_the_decision_that_it_cited_expires(project, anywhere):
    anywhere.settle("Deploys are frozen", expires_at=anywhere.now + timedelta(days=1))
    project.attest("a.md", "--decision", "D-4")
    assert ask(project, "a.md")["reviews"][0]["state"] == "reviewed"
    anywhere.wait(days=1)
    assert ask(project, "a.md")["reviews"][0]["state"] == "stale"


def test_the_operator_learns_what_was_hidden_from_the_agent(project, team):
    assert "D-3 also governed" in check(project, ask(project, "db"), "--all-channels").out


def test_a_changed_or_foreign_receipt_does_not_hold(project, team, monkeypatch, tmp_path):
    receipt = ask(project, "db")["receipt"]
    for change in (
        {"decisions": []},
        {"paths": ["api/"]},
        {"action": "drop it"},
        {"at": "2020-01-01T00:00:00.000Z"},
        {"size": receipt["size"] - 1},
        {"seal": receipt["seal"][:-9]},
        {"approved": True},
    ):
        assert check(project, receipt | change).code == 1, change
    assert "one receipt" in check(project, {}).error
    Team(tmp_path / "other").ledger.close()
    monkeypatch.setenv("SLIPMARK_HOME", str(tmp_path / "other"))
    assert "another ledger" in check(project, receipt).out


def test_paths_are_from_here_and_a_pattern_reaches_a_folder_that_holds_a_match(
    project, team, monkeypatch
):
    team.settle("Every migration can be undone", paths=["*.sql"])
    assert list(matched(ask(project, "db"))) == ["D-1", "D-4"]
    answer = ask(project, "docs/")
    assert (answer["decisions"], answer["candidates"][0]["ref"]) == ([], "D-4")
    monkeypatch.chdir(project.root / "db")
    assert ask(project, "1.sql")["decisions"][0]["governs"] == ["db/1.sql"]
    assert "outside" in project.run("preflight", "../..").error


def test_with_no_ledger_the_files_are_shown_and_the_decisions_are_unknown(project):
    project.attest("a.md")
    ran = project.run("preflight", "a.md", "--json")
    assert (ran.code, ran.json["decisions"]) == (2, None)
    assert ran.json["reviews"][0]["state"] == "reviewed"
    assert "unknown" in ran.json["advice"]
    assert "SLIPMARK_URL" not in project.run("preflight", "a.md").out


def test_over_http_it_answers_without_the_files(project, team):
    secret = tokens.create(team.ledger, "ci")
    with hosting(application(team.ledger)) as url, over_http(url, secret) as agent:
        assert not {"slipmark_attest", "slipmark_verify"} & {each.name for each in agent.tools()}
        answer = agent.ask("preflight", action="acquire Initech", paths=["./db/1.sql"])
        assert "action" in agent.refusal("preflight", action=" ")
        assert agent.refusal("preflight", action="x", paths=["../x"])
    assert (matched(answer), answer["reviews"]) == ({"D-1": ["path"]}, None)
    assert "March" not in json.dumps(answer)
    assert check(project, answer).code == 0


def test_a_personal_token_enters_its_verdict_and_is_warned_of_a_private_citation(
    project, team, monkeypatch
):
    secret = tokens.create_personal(team.ledger, ANA)
    size = team.size()
    with hosting(application(team.ledger, find_person=lambda _: ANA)) as url:
        monkeypatch.setenv("SLIPMARK_URL", url)
        monkeypatch.setenv("SLIPMARK_TOKEN", secret)
        assert project.try_attest("a.md", "--decision", "D-1").err == ""
        assert "D-3 is private" in project.try_attest("b.md", "--decision", "D-3").err
    assert team.size() == size + 2
