"""From a pull request on GitHub to the check on its head."""

import json
from datetime import timedelta

import pytest

from slipmark.errors import RefusedError, UnavailableError
from slipmark.ledger.pulls import overrides
from slipmark.workflows.pulls.checker import Upload
from tests.workflows.github.conftest import ADA, ADMIN
from tests.workflows.github.hub import RefusalError, running_hub
from tests.workflows.pulls.server import PUBLIC_URL, REPO

BAD = {"app": "print(2)"}


def lax_branch(repo):
    """A base on which the change to app.py is only inherited."""
    commit = repo.propose(1, **BAD)
    repo.git("update-ref", "refs/heads/lax", commit)
    return repo.propose(1, base="lax", other="1")


@pytest.mark.parametrize("kind", ["app", "token"])
def test_an_override_is_green_until_it_is_revoked_expires_or_lapses(start, repo, kind):
    rig, head = start(kind), repo.propose(1, **BAD)
    rig.poll()
    assert repo.check(head) == ("failure", "Refused: 1 failure", PUBLIC_URL + rig.pull(1).run.page)
    assert (bool(repo.check_runs), bool(repo.statuses)) == (kind == "app", kind == "token")

    def shown():
        rig.poll()
        return repo.check(repo.pulls[1]["head"]["sha"])[0]

    rig.override(1)
    assert shown() == "success"
    overrides.revoke(rig.ledger, ADA, ADMIN, rig.pull(1).ref)
    assert shown() == "failure"
    rig.override(1, expires_at=rig.ledger.clock() + timedelta(minutes=5))
    assert shown() == "success"
    rig.wait(minutes=6)
    overrides.expire(rig.ledger)
    assert shown() == "failure"
    rig.override(1)
    assert shown() == "success"
    repo.propose(1, other="1")
    assert shown() == "success"
    repo.propose(1, app="print(3)")
    assert (shown(), repo.check(head)[0]) == ("failure", "failure")


@pytest.mark.parametrize("kind", ["app", "token"])
def test_a_shared_head_is_green_only_if_every_pull_request_is(start, repo, kind):
    rig, head = start(kind), repo.propose(1, **BAD)
    rig.poll()
    rig.override(1)
    rig.poll()
    repo.propose(2, head)
    rig.poller.poll()
    rig.publish()
    assert repo.check(head)[:2] == ("pending", "Waiting for #2 to be checked")
    rig.poll()
    assert repo.check(head)[:2] == ("failure", "Refused: 1 failure in #2")
    repo.close(2)
    rig.poll()
    assert (repo.check(head)[0], rig.pull(2).open) == ("success", False)
    repo.propose(2, head)
    rig.poll()
    assert (repo.check(head)[0], rig.pull(2).open) == ("failure", True)


def test_the_base_is_githubs_and_a_new_one_is_checked_again(start, repo):
    rig, head = start(scope="changed"), lax_branch(repo)
    rig.poll()
    assert repo.check(head)[0] == "success"
    repo.propose(1, head, base="main")
    rig.restart()
    rig.poll()
    assert repo.check(head)[0] == "failure"


def test_a_pass_against_another_base_is_no_check_of_a_merge(start, repo):
    rig, head = start(scope="changed"), lax_branch(repo)
    rig.poll()
    repo.propose(1, head, base="main")
    repo.merge(1)
    rig.poll()
    assert [each.state for each in rig.landed()] == ["unchecked"]


def test_a_base_that_moves_is_checked_again_only_for_a_new_policy(start, repo):
    rig, head = start(), repo.propose(1, other="1")
    rig.poll()
    repo.push(unrelated="1")
    rig.poll()
    assert (rig.pull(1).run.id, repo.check(head)[0]) == (1, "success")
    policy = {"schema": "slipmark/policy@1", "require": ["src/other.py"]}
    repo.project.write(".slipmark/policy.json", json.dumps(policy))
    repo.push()
    rig.poll()
    assert repo.check(head)[0] == "failure"


def test_the_head_and_author_are_the_apis(start, repo):
    rig, first = start(), repo.propose(1, other="1")
    head = repo.propose(1, author="Ada", **BAD)
    repo.git("update-ref", "refs/pull/1/head", first)
    rig.poll()
    rig.checker.check_upload(Upload(REPO, 1, first, "ci"))
    assert (rig.pull(1).run.commit, rig.pull(1).state) == (head, "refused")
    with pytest.raises(RefusedError, match="You are the author"):
        rig.override(1)


def test_every_page_is_read_and_a_quiet_poll_or_a_restart_costs_nothing(start, hub, repo):
    hub.page_size = 2
    heads = [repo.propose(number, other=str(number)) for number in range(1, 6)]
    rig = start("token")
    assert [repo.check(head)[0] for head in heads] == ["success"] * 5
    rig.poll()
    hub.calls.clear()
    rig.poll()
    assert {status for _, _, status in hub.calls} == {304}
    rig.restart()
    rig.poll()
    assert len(repo.statuses) == 5


def test_a_check_that_could_not_be_published_is_kept(start, hub, repo):
    rig, head = start(), repo.propose(1, **BAD)
    rig.poll()
    rig.override(1)
    hub.faults.append(RefusalError(502, "Bad Gateway"))
    with pytest.raises(UnavailableError):
        rig.publish()
    hub.issued.clear()
    rig.publish()
    assert repo.check(head)[0] == "success"


@pytest.mark.parametrize(
    ("on_github", "table", "told", "secret"),
    [(False, True, False, True), (False, False, True, False), (True, False, True, True)],
)
def test_a_public_check_tells_nothing_private(start, repo, on_github, table, told, secret):
    repo.private = on_github
    rig = start(private=table)
    repo.propose(1, **BAD)
    rig.poll()
    rig.override(1, "`[x](https://example.com)")
    rig.poll()
    run, published = rig.pull(1).run, json.dumps(repo.check_runs)
    assert (run.page in published, "Ada" in published, bool(run.secret)) == (told, told, secret)
    assert ("`` `[x](https://example.com) ``" in published) == told


def test_the_credential_reaches_no_other_host(start, hub, repo):
    with running_hub() as other:
        rig = start(url=f"{other.site}/{REPO}.git")
        assert rig.github.remote(REPO, rig.checker.repos.require(REPO)).header is None
        rig = start()
        repo.propose(1, **BAD)
        hub.git_moved_to = other.site
        with pytest.raises(UnavailableError, match="301"):
            rig.poll()
        hub.faults.append(RefusalError(301, "Moved", Location=f"{other.url}/repos/{REPO}"))
        with pytest.raises(UnavailableError, match="another host"):
            rig.poll()
        assert other.calls == []


def test_a_strangers_repository_of_the_same_name_is_not_believed(start, hub, repo):
    hub.may_push = False
    repo.propose(1, **BAD)
    assert start("token", url=str(repo.project.remote)).pull(1) is None
