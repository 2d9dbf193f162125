"""`slipmark conflicts`, in a real repository and on a real ledger."""

import json
from datetime import UTC, datetime

import pytest

from slipmark.ledger import tokens
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.ledger.store import Ledger
from slipmark.workflows.conflicts import LARGEST_FILE
from tests.cli.gate.conftest import project
from tests.web.hosting import application, hosting

__all__ = ["project"]

PAST = datetime(2025, 1, 1, tzinfo=UTC)
KAFKA = {"ruled_out": [RuledOut(name="Kafka", why="too much to operate")]}


@pytest.fixture
def decide(home):
    def decide(*rows):
        with Ledger(home, create=True) as ledger:
            import_decisions(ledger, rows, "tester")

    return decide


def settled(key, statement, **more):
    return ImportRow(key, statement, key=key, **{"status": "settled"} | more)


def found(project, *flags):
    ran = project.run("conflicts", "--json", *flags)
    rows = ran.json["conflicts"]
    assert ran.code == bool(rows)
    return [(each["path"], each["decision"], each["name"]) for each in rows]


def test_a_finding_has_the_file_line_decision_reason_and_link(project, decide):
    decide(settled("a", "Use SQS for events", permalink="https://acme.example/1", **KAFKA))
    project.write("app.py", "print(1)\nimport kafka\n")
    [conflict] = project.run("conflicts", "--json").json["conflicts"]
    expected = {"decision": "D-1", "name": "Kafka", "why": "too much to operate", "ratified": True}
    assert conflict.items() >= (expected | {"path": "app.py", "line": 2}).items()
    ran = project.run("conflicts")
    assert ran.code == 1
    for words in ("app.py:2: adds Kafka", "D-1", "too much to operate", "https://acme.example/1"):
        assert words in ran.out


def test_names_are_inferred_from_a_statement_and_from_all_that_it_replaced(project, decide):
    decide(
        settled("a", "Use MySQL for billing", status="superseded"),
        settled("b", "Use MongoDB for billing", status="superseded", replaces=["a"]),
        settled("c", "Use DynamoDB for billing, no Redis", replaces=["b"]),
    )
    project.write("requirements.txt", "pymysql\npymongo\nredis\npynamodb\n")
    rows = project.run("conflicts", "--json").json["conflicts"]
    assert [(each["name"], each["ratified"]) for each in rows] == [
        (name, False) for name in ("MySQL", "MongoDB", "Redis")
    ]
    decide(settled("d", "Use MySQL for the blog"))
    assert [name for _, _, name in found(project)] == ["MongoDB", "Redis"]


def test_only_what_binds_counts(project, decide):
    decide(
        settled("a", "Use SQS", status="proposed", **KAFKA),
        settled("b", "Use NATS", status="retired", **KAFKA),
        settled("c", "Use SNS", expires_at=PAST, **KAFKA),
    )
    project.write("app.py", "import kafka\n")
    assert found(project) == []
    assert "1 changed file checked for 0 ruled-out names" in project.run("conflicts").out


def test_paths_the_repository_and_exceptions_apply(project, decide):
    decide(
        settled("a", "Use SQS", paths=["services/"], repo="acme/api", **KAFKA),
        settled("b", "Audit may use Kafka", paths=["services/audit/"], exception_to="a"),
        settled("c", "Mail may use Kafka", paths=["**/mail/"], exception_to="a", expires_at=PAST),
    )
    for folder in ("services/audit", "services/mail", "tools"):
        project.write(f"{folder}/app.py", "import kafka\n")
    assert found(project, "--repo", "acme/api") == [("services/mail/app.py", "D-1", "Kafka")]
    assert found(project, "--repo", "acme/web") == []


def test_the_change_is_the_whole_branch_and_a_rename_adds_nothing(project, decide, monkeypatch):
    decide(settled("a", "Use SQS", **KAFKA))
    project.write("old.py", "import kafka\n" + "print(1)\n" * 9)
    project.commit()
    project.git("switch", "--quiet", "--create", "work")
    project.git("mv", "old.py", "moved.py")
    project.write("a/new.py", "import kafka\n")
    project.commit()
    project.write("b/new.py", "import kafka\n")
    assert [path for path, _, _ in found(project)] == ["a/new.py", "b/new.py"]
    assert found(project, "--base", "main") == found(project)
    assert [path for path, _, _ in found(project, "--base", "HEAD")] == ["b/new.py"]
    assert found(project, "moved.py") == []
    monkeypatch.chdir("a")
    assert [path for path, _, _ in found(project, ".")] == ["a/new.py"]


def test_it_asks_a_teams_server(project, decide, home, monkeypatch):
    decide(settled("a", "Use SQS", paths=["*.py"], **KAFKA))
    project.write("app.py", "import kafka\n")
    locally = project.run("conflicts", "--json").out
    with Ledger(home) as ledger, hosting(application(ledger)) as url:
        monkeypatch.setenv("SLIPMARK_TOKEN", tokens.create(ledger, "ci"))
        monkeypatch.setenv("SLIPMARK_URL", url)
        monkeypatch.setenv("SLIPMARK_HOME", str(home / "none"))
        assert project.run("conflicts", "--json").out == locally
    assert json.loads(locally)["conflicts"]


def test_what_cannot_be_checked_is_said(project, decide, monkeypatch, tmp_path):
    assert "no ledger" in project.run("conflicts").error.lower()
    decide(settled("a", "Use SQS", **KAFKA))
    assert "nope.py does not exist" in project.run("conflicts", "nope.py").error
    assert "not in this checkout" in project.run("conflicts", "--base", "origin/nope").error
    project.write("big.py", "import kafka\n" + "#" * LARGEST_FILE)
    assert "big.py was not read" in project.run("conflicts").err
    monkeypatch.chdir(tmp_path)
    assert "not in a git repository" in project.run("conflicts").error
