"""Conflicts on the check, in the merge queue, and as the bans change."""

import json
from datetime import timedelta

import pytest

from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.workflows.pulls.conflicts import BanWatcher
from tests.cli.gate.test_conflicts import BOTH, DECISION_TEXT, rule_out
from tests.workflows.pulls.server import REPO, Project


@pytest.fixture
def repo(hub, tmp_path):
    return hub.host(REPO, Project(tmp_path / "api", {"decisions": {"conflicts": "refuse"}}))


def annotated(repo):
    notes = repo.check_runs[-1]["output"].get("annotations", ())
    return [(each["annotation_level"], each["path"], each["start_line"]) for each in notes]


def test_the_check_annotates_each_line_and_quotes_no_decision(start, repo):
    rig = start()
    rule_out(rig.ledger)
    head = repo.propose(1, events=BOTH)
    rig.poll()
    assert repo.check(head)[:2] == ("failure", "Refused: 1 failure, with 1 conflict warning")
    assert annotated(repo) == [("failure", "src/events.py", 1), ("warning", "src/events.py", 2)]
    published = json.dumps(repo.check_runs).lower()
    assert [w for w in (*DECISION_TEXT, "attest", "review the") if w.lower() in published] == []

    rig.override(1)
    rig.poll()
    assert (repo.check(head)[0], annotated(repo)[0][0]) == ("success", "notice")
    queued = repo.enqueue(1)
    rig.poll()
    assert repo.check(queued)[0] == "success"

    repo.propose(2, **{f"file{n}": BOTH for n in range(30)})
    rig.poll()
    assert [level for level, *_ in annotated(repo)] == ["failure"] * 30 + ["warning"] * 20


def test_only_a_change_in_this_repositorys_bans_rechecks(start, repo):
    rig = start()
    rule_out(rig.ledger)
    repo.propose(1, events="import kafka\n")
    watcher = BanWatcher(rig.ledger)

    def after(statement=None, **parts):
        if statement:
            row = ImportRow(statement, statement, status="settled", **parts)
            import_decisions(rig.ledger, [row], "tester")
        watcher.recheck_outdated()
        rig.poll()
        return rig.pull(1).run.id, rig.pull(1).state

    assert after() == (1, "refused")
    assert after("Deploy on Tuesdays") == (1, "refused")
    assert after("No MongoDB", repo="acme/web") == (1, "refused")
    until = rig.ledger.clock() + timedelta(days=1)
    assert after("Kafka may stay", exception_to="events", expires_at=until) == (2, "passed")
    rig.wait(days=2)
    assert after() == (3, "refused")
    assert after() == (3, "refused")
