"""What reached the default branch, from GitHub's API and from git alone."""

from datetime import timedelta

import pytest

from slipmark.errors import UnavailableError
from slipmark.workflows.pulls.checker import Upload
from tests.workflows.pulls.server import REPO


def landed(rig):
    return [(each.commit, each.number, each.state) for each in rig.landed()]


def test_after_an_outage_each_arrival_has_the_state_of_its_time(start, hub, repo):
    rig, hub.page_size = start(), 2
    for number, files in enumerate([{"one": "1"}, {"app": "2"}, {"app": "2", "b": ""}], start=1):
        repo.propose(number, **files)
    rig.poll()
    rig.override(2, expires_at=rig.ledger.clock() + timedelta(hours=5))
    hub.down = True
    repo.propose(4, four="1")
    expected = []
    for number, state in enumerate(["passed", "overridden", "refused", "unchecked"], start=1):
        rig.wait(hours=1)
        expected.append((repo.merge(number, squash=number == 1), number, state))
    rig.wait(hours=1)
    expected.append((repo.push(direct="1"), None, "unchecked"))
    rig.wait(days=3)
    with pytest.raises(UnavailableError):
        rig.poll()
    hub.down = False
    for _ in range(2):
        rig.restart()
        rig.poll()
        assert landed(rig) == expected
    assert [each.by for each in rig.landed()] == ["merger"] * 4 + ["pusher"]
    assert not any(rig.pull(number).open for number in (1, 2, 3))


def test_a_push_that_was_forced_away_between_polls_is_still_entered(start, repo):
    rig, kept = start("token"), repo.push(kept="1")
    rig.wait(minutes=1)
    hidden = repo.push(hidden="1")
    for commit, kind in ((kept, "force_push"), (hidden, "push")):
        rig.wait(minutes=1)
        repo.reset(commit, kind)
    rig.poll()
    rig.poll()
    assert [(each.commit, each.title) for each in rig.landed()] == [
        (kept, "Change"),
        (hidden, "Change"),
        (kept, "Force push: Change"),
        (hidden, "Change"),
    ]


def test_a_checked_head_that_is_pushed_counts_as_its_merge(start, repo):
    rig, head = start(), repo.propose(1, one="1")
    rig.poll()
    repo.reset(head, "push")
    rig.poll()
    assert landed(rig) == [(head, 1, "passed")]


def test_git_alone_finds_merges_squashes_and_pushes(start, repo):
    rig = start("git")
    for number, files in enumerate([{"one": "1"}, {"app": "2"}, {"three": "3"}], start=1):
        rig.checker.check_upload(Upload(REPO, number, repo.propose(number, **files), "ci"))
    repo.propose(4, four="4")
    expected = [
        (repo.merge(1), 1, "passed"),
        (repo.merge(2, squash=True), 2, "refused"),
        (repo.merge(4), 4, "unchecked"),
        (repo.push(direct="1"), None, "unchecked"),
    ]
    # A merge of a passed head that slips in a change of its own.
    tip, head = expected[-1][0], repo.pulls[3]["head"]["sha"]
    tree = repo.propose(5, slipped="5") + "^{tree}"
    expected.append(
        (repo.git("commit-tree", tree, "-p", tip, "-p", head, "-m", "M"), 3, "unchecked")
    )
    repo.reset(expected[-1][0])
    rig.poll()
    rig.restart()
    rig.poll()
    assert landed(rig) == expected
    repo.reset(tip)
    rig.poll()
    assert (rig.landed()[-1].commit, rig.landed()[-1].title) == (tip, "Force push")


def test_git_alone_enters_a_fast_forward_once(start, repo):
    rig = start("git")
    repo.propose(1, one="1")
    head = repo.propose(1, one="2")
    rig.checker.check_upload(Upload(REPO, 1, head, "ci"))
    repo.reset(head)
    rig.poll()
    assert landed(rig) == [(head, 1, "passed")]
