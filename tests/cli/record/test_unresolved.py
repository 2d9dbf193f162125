"""An unresolved pair, as the commands show it."""

import json

import pytest

from slipmark.ledger.access import EVERYTHING, Actor
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from tests.cli.record.test_preflight import ask, check
from tests.engines.gate.project import project
from tests.ledger.decisions.test_reversals import answer
from tests.ledger.team import AGENT, Team

__all__ = ["project"]


@pytest.fixture
def team(project, tmp_path):
    project.write("db/1.sql")
    project.commit()
    team = Team(tmp_path / "home")
    with team.ledger:
        team.settle("db: Postgres", paths=["db/**"])
        yield team


def test_preflight_gives_both_as_candidates_by_path_and_by_meaning(project, team):
    before = ask(project, "db/1.sql")["receipt"]
    team.settle("db? Aurora")
    for arguments in (["db/1.sql"], ["--action", "Postgres"]):
        found = ask(project, *arguments)
        assert found["decisions"] == []
        assert [each["ref"] for each in found["candidates"]] == ["D-2", "D-1"]
        assert "D-2 may have reversed it" in found["advice"]
    assert "may have been reversed" in check(project, before).out
    assert check(project, ask(project, "db/1.sql")["receipt"], "--json").json["unseen"] == []


def test_the_gate_warns_until_the_replacement_is_recorded_and_then_refuses(project, team):
    def attest():
        return project.run(
            "attest",
            "--subject",
            "db/1.sql",
            "--by",
            "ana",
            "--verdict",
            "pass",
            "--decision",
            "D-1",
        )

    assert attest().code == 0
    new = team.settle("db? Aurora")
    verified = project.run("verify")
    assert verified.code == 0
    assert "D-1 may have been reversed: it is unresolved with D-2" in verified.out + verified.err
    assert "may have been reversed" in attest().err
    answer(team, new, replaces=[1])
    assert project.run("verify").code == 1


def test_lists_exports_and_history_name_the_partner(project, team):
    team.approve(team.propose("db? Aurora", by=AGENT))
    assert project.run("binding", "Postgres").code == 1
    assert "Postgres [unresolved with D-2]" in project.run("decisions").out
    project.run("export", project.root / "out.jsonl")
    rows = map(json.loads, (project.root / "out.jsonl").read_text().splitlines())
    assert [row.get("may_reverse") for row in rows] == [None, ["D-1"]]
    history = project.run("history", "D-2").out
    assert "proposed by an agent" in history
    assert "Unresolved with D-1" in history


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "records"])
def test_a_pair_is_still_unresolved_after_an_export_and_an_import(project, tmp_path, name):
    team, approver = Team(tmp_path / "home"), Actor("U012AB3CD", "member")
    with team.ledger:
        team.approve(team.propose("db: Postgres"), approver)
        proposed_first = team.propose("db? Aurora")
        team.approve(team.propose("db? Spanner"), approver)
        team.approve(proposed_first, approver)
    exported, copy = project.root / name, Team(tmp_path / "copy")
    assert project.run("export", exported).code == 0
    with copy.ledger:
        project.patch.setenv("SLIPMARK_HOME", str(tmp_path / "copy"))
        done = project.run("import", exported)
        assert done.code == 0, done
        assert "may_reverse" not in done.out + done.err
        found = is_binding(copy.ledger, EVERYTHING, "D-1")
        assert found.verdict == "unsure"
        assert [each.statement for each in found.candidates] == [
            "db? Aurora",
            "db? Spanner",
            "db: Postgres",
        ]
        assert verify(copy.ledger).ok


@pytest.mark.parametrize("later", [{"status": "settled", "channel": "CHIDDEN"}, {}])
def test_a_private_or_open_row_unsettles_nothing(team, later):
    rows = [
        ImportRow("line 1", "queue: SQS", key="a", status="settled"),
        ImportRow("line 2", "queue: NATS", may_reverse=["a"], **later),
    ]
    import_decisions(team.ledger, rows, "operator")
    assert is_binding(team.ledger, EVERYTHING, "D-2").verdict == "binding"
