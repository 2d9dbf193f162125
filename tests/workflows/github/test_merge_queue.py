"""The check on a merge queue's commits."""

import pytest

from slipmark.ledger.pulls import overrides, requests
from slipmark.workflows.evidence import proof
from tests.workflows.github.conftest import ADA, ADMIN
from tests.workflows.pulls.server import REPO

AUTH = {"paths": ["src/auth.py"], "human": True}


def states(rig, repo, *commits):
    rig.poll()
    return [repo.check(each)[0] for each in commits]


@pytest.mark.parametrize("kind", ["app", "token"])
def test_overrides_and_approvals_count_in_the_queue_until_they_end(start, repo, kind):
    rig = start(kind, rules=[AUTH])
    repo.propose(1, app="print(2)")
    repo.propose(2, auth="1")
    rig.poll()
    rig.override(1)
    requests.decide(rig.ledger, ADA, ADMIN, rig.pull(2).requests[0].id, approve=True)
    rig.poll()
    first = repo.enqueue(1)
    second = repo.enqueue(2, behind=first)
    assert states(rig, repo, first, second) == ["success", "success"]

    *_, number, secret = repo.check(second)[2].split("/")
    page = proof.find(rig.ledger, rig.checker.repos, REPO, int(number), secret)
    assert (page.state, page.run.commit, page.verdicts[0].name) == ("overridden", second, "Ada")
    assert rig.pull(2).run.commit == repo.pulls[2]["head"]["sha"]
    written = len(repo.check_runs + repo.statuses)
    rig.restart()
    rig.poll()
    assert len(repo.check_runs + repo.statuses) == written

    requests.decide(rig.ledger, ADA, ADMIN, rig.pull(2).requests[0].id, approve=False)
    assert states(rig, repo, first, second) == ["success", "failure"]
    overrides.revoke(rig.ledger, ADA, ADMIN, rig.pull(1).ref)
    assert states(rig, repo, first) == ["failure"]


def test_bytes_that_only_the_queue_made_are_not_covered(start, repo):
    lines = ["a", *"......", "z"]
    repo.project.main = repo.push(auth="\n".join(lines))
    rig = start(rules=[AUTH])
    repo.propose(1, auth="\n".join(["A", *lines[1:]]))
    repo.propose(2, auth="\n".join([*lines[:-1], "Z"]))
    rig.poll()
    rig.override(1)
    requests.decide(rig.ledger, ADA, ADMIN, rig.pull(2).requests[0].id, approve=True)
    first = repo.enqueue(1)
    assert states(rig, repo, first, repo.enqueue(2, behind=first)) == ["success", "failure"]
    assert any("Merge the base branch" in each["output"]["summary"] for each in repo.check_runs)


def test_an_override_of_a_broken_policy_counts_in_the_queue(start, repo):
    repo.project.write(".slipmark/policy.json", "{")
    repo.project.main = repo.push()
    rig = start()
    repo.propose(1, other="1")
    rig.poll()
    rig.override(1)
    assert states(rig, repo, repo.enqueue(1)) == ["success"]


def test_a_branch_that_is_only_named_like_an_entry_gets_no_check(start, repo):
    rig, head = start(), repo.propose(1, app="print(2)")
    other = repo.propose(2, head)
    rig.poll()
    rig.override(1)
    queued = repo.enqueue(2)
    repo.git("update-ref", "-d", f"refs/heads/gh-readonly-queue/main/pr-2-{repo.project.main}")
    repo.git("update-ref", f"refs/heads/gh-readonly-queue/main/pr-1-{other}", other)
    repo.git("update-ref", f"refs/heads/gh-readonly-queue/lax/pr-1-{other}", queued)
    assert states(rig, repo, other, queued) == ["failure", None]
