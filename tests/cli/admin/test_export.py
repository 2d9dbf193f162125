import csv
import json

import pytest

from slipmark.ledger import tokens
from slipmark.ledger.access import Viewer
from slipmark.workflows.service.ledger_api import every_decision
from slipmark.workflows.service.local_ledger import LocalLedger
from tests.web.hosting import application, hosting
from tests.workflows.sample import open_sample

ROWS = [
    {"key": "a", "statement": "Use *Postgres* <b>&amp; `x` [1](2) #", "status": "settled"},
    {"key": "b", "statement": '=HYPERLINK("x"); 数据库', "status": "settled", "replaces": "a"},
    {"key": "c", "statement": "1. Supersedes ADR-1", "replaces": "b", "paths": ["{a,b}/**", "@c"]},
    {"key": "d", "statement": "'-quoted", "status": "retired", "ratified_by": ["U01", "U02"]},
    {"key": "e", "statement": "TBD", "status": "rejected", "quote": "one\n---\ntwo", "by": "Zoë"},
    {"key": "f", "statement": "Use Go", "status": "contested", "channel": "C1", "reason": "+1"},
    {"key": "g", "statement": "Sell the office", "status": "settled", "channel": "G1"},
]
KEPT = "id statement status replaces superseded_by paths quote reason author ratified_by channel"
TARGETS = ["records", "out.csv", "out.jsonl"]


@pytest.fixture(autouse=True)
def imported(run, home, tmp_path):
    (tmp_path / "rows").write_text("\n".join(map(json.dumps, ROWS)))
    assert run("import", "rows", "--public", "C1").code == 0


def listed(run, *flags):
    found = run("decisions", "--json", *flags).json
    return sorted([each[name] for name in (*KEPT.split(), "settled_at")] for each in found)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("flags", [(), ("--all-channels",)])
def test_an_export_imports_again(run, tmp_path, monkeypatch, target, flags):
    public, exported = listed(run), listed(run, *flags)
    assert run("export", target, "--json", *flags).json["exported"] == 6 + len(flags)
    assert run("import", target, "--json").json["added"] == 0
    monkeypatch.setenv("SLIPMARK_HOME", str(tmp_path / "another"))
    assert run("import", target, "--json").json["notes"] == []
    assert (listed(run), listed(run, "--all-channels")) == (public, exported)


def test_no_cell_is_a_formula(run):
    rows = csv.reader(run("export", "--format", "csv").out.splitlines())
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]


@pytest.mark.parametrize("target", TARGETS)
def test_only_its_own_untouched_files_are_replaced(run, tmp_path, target):
    assert [run("export", target).code for _ in range(2)] == [0, 0]
    file = min(tmp_path.glob("records/*.md"), default=tmp_path / target)
    file.write_text("mine")
    assert "Nothing was written" in run("export", target).error
    assert file.read_text() == "mine"


def test_a_record_that_is_no_longer_exported_is_removed(run, tmp_path):
    run("export", "records", "--all-channels")
    (tmp_path / "records" / "notes.md").write_text("mine")
    assert "Removed 0007-sell-the-office.md" in run("export", "records").out
    assert len(list(tmp_path.glob("records/*.md"))) == 7
    assert "status: superseded by [ADR-0002]" in min(tmp_path.glob("records/*.md")).read_text()


@pytest.mark.parametrize("target", TARGETS)
def test_an_old_export_does_not_bring_erased_text_back(run, target):
    run("export", target)
    assert run("ledger", "redact", "D-1", "--reason", "confidential").code == 0
    assert run("import", target, "--json").json["added"] == 0
    assert "Left out 1 erased decision" in run("export", target).out


def test_a_teams_server_exports_public_decisions_only(run, tmp_path, monkeypatch):
    with open_sample(tmp_path / "server") as ledger, hosting(application(ledger)) as url:
        monkeypatch.setenv("SLIPMARK_URL", url)
        monkeypatch.setenv("SLIPMARK_TOKEN", tokens.create(ledger, "ci"))
        exported = {json.loads(line)["key"] for line in run("export").out.splitlines()}
        insider = LocalLedger(ledger, Viewer(frozenset({"G1"})))
        assert exported == {each.ref for each in every_decision(insider, public_only=True)}
        assert set() < exported < {each.ref for each in every_decision(insider)}


@pytest.mark.parametrize("target", TARGETS)
def test_an_export_keeps_every_part_of_a_decision(run, tmp_path, monkeypatch, target):
    parts = {
        "ruled_out": [
            {"name": "Kafka, 3", "why": 'too "much"; ops'},
            {"name": "NATS", "why": None, "inferred": True},
        ],
        "details": "=1+1\n\n---\n| a | b |",
        "owner": "@Zoë",
        "expires_at": "2990-01-01T10:00:00Z",
        "review_at": "2980-01-01T09:00:00Z",
    }
    rows = [
        {"key": "rule", "statement": "Deploy daily", "status": "settled"},
        {"statement": "Freeze", "status": "settled", "exception_to": "rule", **parts},
        {"statement": "Pause", "status": "settled", "at": "2020-01-01", "expires_at": "2020-02-01"},
    ]
    (tmp_path / "rows").write_text("\n".join(map(json.dumps, rows)))
    monkeypatch.setenv("SLIPMARK_HOME", str(tmp_path / "first"))
    assert [run(*words).code for words in (("import", "rows"), ("export", target))] == [0, 0]
    again = run("import", target, "--json").json
    assert (again["added"], again["notes"]) == (0, [])
    monkeypatch.setenv("SLIPMARK_HOME", str(tmp_path / "second"))
    assert run("import", target).code == 0
    found = run("history", "D-2", "--json").json["decision"]
    assert {name: found[name] for name in [*parts, "exception_to"]} == parts | {"exception_to": 1}
    assert run("history", "D-3", "--json").json["decision"]["status"] == "retired"
