"""A change to a repository's policy, as an auditor finds it."""

import json

import pytest

from slipmark.ledger import keys
from slipmark.workflows.evidence import pack, sheet
from slipmark.workflows.evidence.period import Period

POLICY = ".slipmark/policy.json"


@pytest.mark.parametrize("kind", ["app", "git"])
def test_each_change_of_the_policy_is_among_the_changes_of_rules(start, repo, kind):
    rig, commits = start(kind), []
    for role in ("security", "anyone"):
        rules = [{"paths": ["src/auth/**"], "role": role}]
        repo.project.write(POLICY, json.dumps({"schema": "slipmark/policy@1", "rules": rules}))
        commits.append(repo.push())
    repo.push(other="1")
    rig.poll()
    repo.reset(repo.project.main)
    rig.poll()
    rig.restart()
    rig.poll()

    made = pack.make(rig.ledger, Period.parse("yesterday", "today", "UTC", rig.ledger.clock()))
    pack.check(made, rig.read(keys.every))
    changes, role = made.findings.rule_changes, "acme/api › policy.json › rules 1 › role"
    assert [each.commit for each in changes] == [*commits, repo.project.main]
    assert [(d.before, d.after) for c in changes for d in c.differences if d.setting == role] == [
        (None, "security"),
        ("security", "anyone"),
        ("anyone", None),
    ]
    landed = {each.entry: each.commit for each in made.findings.changes}
    assert [landed[each.landing] for each in changes] == [each.commit for each in changes]
    assert "anyone (was security)" in sheet.as_csv(made)
