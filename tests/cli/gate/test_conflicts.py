"""`verify` under the policy key `decisions.conflicts`."""

import json

import pytest

from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.ledger.store import Ledger
from slipmark.workflows.conflicts import LARGEST_FILE

POLICY = ".slipmark/policy.json"
BOTH = "import kafka\nimport redis\n"
DECISION_TEXT = ("Kafka", "SQS", "brokers", "Redis", "wombat")


def policy_with(mode):
    return {"schema": "slipmark/policy@1", "decisions": {"conflicts": mode}}


def rule_out(ledger, **scope):
    """D-1 has the ratified name Kafka, and Redis is inferred from D-2."""
    kafka = {"ruled_out": [RuledOut(name="Kafka")], "reason": "Nobody can run brokers"}
    rows = [
        ImportRow("1", "Use SQS for events", key="events", status="settled", **kafka, **scope),
        ImportRow("2", "No Redis in the wombat service", status="settled"),
    ]
    import_decisions(ledger, rows, "tester")


@pytest.fixture
def branch(project, home):
    """Puts a mode in main's policy, and starts a branch that adds both names."""

    def branch(mode, *, ledger=True, **scope):
        if ledger:
            with Ledger(home, create=True) as opened:
                rule_out(opened, **scope)
        project.write(POLICY, json.dumps(policy_with(mode)))
        project.write("old.py", "import kafka\n")
        project.attest("app.py")
        project.commit()
        project.git("switch", "--quiet", "--create", "feature")
        project.write("events.py", BOTH)
        project.commit()

    return branch


def verdict(project, *flags):
    ran = project.run("verify", "--json", *flags)
    return ran.code, [(c["path"], c["line"], c["refuses"]) for c in ran.json.get("conflicts", ())]


@pytest.mark.parametrize("flags", [(), ("--base", "main")])
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("off", (0, [])),
        ("warn", (0, [("events.py", 1, False), ("events.py", 2, False)])),
        ("refuse", (1, [("events.py", 1, True), ("events.py", 2, False)])),
    ],
)
def test_only_a_ratified_name_under_refuse_fails(project, branch, mode, expected, flags):
    branch(mode)
    assert verdict(project, *flags) == expected


def test_neither_a_verdict_nor_the_branchs_own_policy_clears_a_conflict(project, branch):
    branch("refuse")
    project.attest("events.py", "--decision", "D-1", "--kind", "human")
    project.write(POLICY, json.dumps(policy_with("off")))
    ran = project.run("verify", "--base", "main", "--scope", "changed")
    assert ran.code == 1
    for words in ("events.py:1 adds Kafka", "brokers", "exception", "override", "branch changes"):
        assert words in ran.out
    assert "attest" not in ran.out


@pytest.mark.parametrize("settings", [{}, {"SLIPMARK_URL": "not an address"}])
@pytest.mark.parametrize(("mode", "code"), [("warn", 0), ("refuse", 2)])
def test_with_no_ledger_warn_notes_it_and_refuse_fails(
    project, branch, monkeypatch, mode, code, settings
):
    branch(mode, ledger=False)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    ran = project.run("verify")
    assert ran.code == code
    assert "SLIPMARK_URL" in (ran.err if code else ran.out)


@pytest.mark.parametrize(("mode", "code"), [("warn", 0), ("refuse", 2)])
def test_a_base_that_shares_no_commit_is_never_a_silent_pass(project, branch, mode, code):
    branch(mode)
    project.git("checkout", "--quiet", "--orphan", "alone")
    project.commit("Alone")
    ran = project.run("verify", "--base", "main")
    assert ran.code == code
    assert "share no commit" in (ran.err if code else ran.out)


def test_a_file_too_large_to_read_refuses_only_where_a_ratified_name_applies(project, branch):
    branch("refuse", paths=["src/"])
    for path in ("src/big.py", "tools/big.py", "src/big.csv"):
        project.write(path, "#\n" * LARGEST_FILE)
    report = project.run("verify", "--json", "--base", "main").json
    failures = [(each["status"], each["subject"]) for each in report["failures"]]
    assert failures == [("too_large_to_check", "src/big.py")]
    assert "tools/big.py" in "".join(report["notes"])


def test_a_file_in_utf_16_is_read(project, branch):
    branch("refuse")
    (project.root / "requirements.txt").write_bytes("six\r\nkafka-python\r\n".encode("utf-16"))
    assert ("requirements.txt", 2, True) in verdict(project)[1]


def test_github_actions_gets_an_annotation_for_each_line(project, branch, monkeypatch):
    branch("refuse")
    project.write("a,b.py", "\n\nimport kafka\n")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    lines = project.run("verify", "--base", "main").out.splitlines()
    assert [each for each in lines if each.startswith("::")] == [
        f"::{level} file={place},title=Slipmark::This adds something that {decision} rules out."
        for level, place, decision in [
            ("error", "a%2Cb.py,line=3", "D-1"),
            ("error", "events.py,line=1", "D-1"),
            ("warning", "events.py,line=2", "D-2"),
        ]
    ]
    assert verdict(project)[0] == 1
