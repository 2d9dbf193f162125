"""A review stops counting when the decision behind it does, from a local ledger or a server."""

import json
import shlex

import pytest

from slipmark.ledger import tokens
from tests.client.test_team_server import application, hosting
from tests.engines.gate.project import BASE
from tests.ledger.team import Team

CITE = ("--decision", "D-1")


@pytest.fixture(params=["local", "server"])
def team(project, tmp_path, request):
    team = Team(tmp_path / ("home" if request.param == "local" else "server"))
    team.settle("db: Postgres", paths=["db/**", "!db/notes.md"])
    with team.ledger:
        if request.param == "local":
            yield team
            return
        with hosting(application(team.ledger)) as url:
            project.patch.setenv("SLIPMARK_URL", url)
            project.patch.setenv(
                "SLIPMARK_TOKEN", tokens.create(team.ledger, "ci", ["read", "attest"])
            )
            yield team


def test_a_reversal_refuses_the_review_although_no_byte_changed(project, team):
    project.attest("a.md", *CITE)
    assert [each["state"] for each in project.verify()["decisions"]] == ["binds"]
    team.settle("db: Aurora", replaces=[1])
    team.settle("db: Spanner", replaces=[2])
    report = project.verify()
    [failure] = report["failures"]
    assert (failure["status"], failure["replacement"]) == ("decision_superseded", "D-3")
    assert all(word in failure["message"] for word in ("D-1", "D-2", "Spanner"))
    assert "superseded" in project.try_attest("a.md", *CITE).error
    assert project.run(*report["fixes"][0].split()[1:]).code == 0
    assert project.statuses() == ["verified"]


@pytest.mark.parametrize(
    ("end", "status"),
    [
        (lambda team: team.retire(1), "decision_superseded"),
        (lambda team: team.withdraw(1), "decision_superseded"),
        (lambda team: team.hide("C1"), "decision_unknown"),
    ],
)
def test_a_decision_that_no_longer_binds_or_shows_never_passes(project, team, end, status):
    project.attest("a.md", *CITE)
    end(team)
    assert project.statuses() == [status]
    assert "Postgres" not in json.dumps(project.verify())
    assert "cite only" in project.try_attest("a.md", *CITE).error


def test_a_hidden_replacement_is_not_named(project, team):
    project.attest("a.md", *CITE)
    team.settle("db: Aurora", "C2", replaces=[1])
    team.hide("C2")
    assert project.statuses() == ["decision_superseded"]
    assert not any(word in json.dumps(project.verify()) for word in ("D-2", "Aurora"))


def test_another_ledgers_decision_cannot_stand_in_and_no_ledger_is_no_pass(project, team, tmp_path):
    project.attest("a.md", *CITE)
    project.patch.delenv("SLIPMARK_URL", raising=False)
    project.patch.setenv("SLIPMARK_HOME", str(tmp_path / "other"))
    assert project.run("verify").error.startswith("slipmark: cannot check decisions:")
    assert not (tmp_path / "other").exists()
    other = Team(tmp_path / "other")
    with other.ledger:
        other.settle("db: Postgres", paths=["db/**", "!db/notes.md"])
    assert project.statuses() == ["decision_unknown"]


def test_a_governed_change_needs_a_pass_that_cites_the_decision(project, team):
    team.settle("api: REST", paths=["db/"], repo="acme/other")
    team.propose("cache: Redis", paths=["**"])
    project.policy(decisions={"require": True})
    project.write("db/old.sql")
    project.write("db/gone.sql", "gone")
    project.branch()
    project.git("remote", "add", "origin", "git@github.com:acme/api.git")
    project.write("db/new.sql")
    project.write("db/notes.md")
    project.remove("db/gone.sql")
    both = ["db/gone.sql", "db/new.sql"]
    project.attest(both)
    assert project.failures(*BASE) == [("decision_unreviewed", path) for path in both]
    project.attest(both, *CITE)
    assert project.failures(*BASE) == []
    assert len(project.failures(*BASE, "--repo", "Acme/Other")) == 3


def test_the_printed_fix_fixes_an_objection_whose_decision_has_ended(project, team):
    project.attest("a.md", *CITE, verdict="fail")
    team.retire(1)
    (fix,) = project.verify()["fixes"]
    assert project.run(*shlex.split(fix)[1:]).code == 0
    assert project.statuses() == ["verified"]


def test_in_a_subfolder_a_decisions_paths_are_still_from_the_top(project, team):
    team.settle("ledger: append only", paths=["shop/ledger/**"])
    team.settle("mail: Postmark")
    project.policy("shop", decisions={"require": True})
    project.branch()
    for path in ("shop/ledger/a.py", "shop/db/a.sql"):
        project.write(path)
    project.patch.chdir(project.root / "shop")
    assert project.failures(*BASE) == [("decision_unreviewed", "ledger/a.py")]
    project.attest("ledger/a.py", "--decision", "D-3, D-2")
    assert project.failures(*BASE) == []


def test_an_attestation_is_entered_in_the_ledger(project, team):
    name = project.attest("a.md", *CITE, "--note", "n" * 3_000)
    with team.ledger.reading() as db:
        [(body,)] = db.execute("SELECT body FROM entries JOIN activity USING (seq)").fetchall()
    facts = json.loads(body)["facts"]
    assert (facts["outcome"], facts["decisions"], facts["digest"]) == (
        "pass",
        [1],
        project.digest(name),
    )
