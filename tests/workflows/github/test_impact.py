"""The count of code that a replacement leaves, with and without GitHub's credentials."""

import pytest

from slipmark.ledger.decisions import impact
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.workflows.impact.tracking import ImpactTracker
from tests.jobs import next_job


@pytest.mark.parametrize("kind", ["app", "token", "git"])
def test_each_poll_that_sees_the_default_branch_move_leads_to_a_new_count(start, repo, kind):
    rig = start(kind)
    rows = [
        ImportRow("a test", "Use Postgres", status="superseded", key="old"),
        ImportRow("a test", "Use DynamoDB", status="settled", replaces=["old"]),
    ]
    import_decisions(rig.ledger, rows, "operator")
    tracker = ImpactTracker(rig.ledger, rig.checker)
    for text, left in (("import psycopg\n", [{"src/store.py": 1}]), ("import boto3\n", [])):
        repo.push(store=text)
        rig.poll()
        tracker.watch_replacements()
        job = rig.read(next_job, impact.SCAN)
        for _ in range(2):
            tracker.scan(job)
            assert [each.first for each in rig.read(impact.stored)] == left
        with rig.ledger.database.writing() as db:
            impact.SCAN.queue.finish(db, job)
