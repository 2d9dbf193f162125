"""One pull request, checked without git: the findings are given."""

from dataclasses import replace

from slipmark.ledger.pulls import merges, overrides, pull_queries, requests, runs
from slipmark.ledger.pulls.merges import NewCommit, PolicyChange
from slipmark.ledger.pulls.model import Failure, File, PullCheck, PullRef, RequiredReview
from slipmark.ledger.pulls.overrides import Authority
from slipmark.ledger.pulls.runs import Provenance
from tests.ledger.team import AGENT, BEN, CAN

PULL = PullRef("acme/api", 7)
ADMIN = Authority(True, frozenset({BEN.id}), frozenset({"ben"}), ())
NOBODY = replace(ADMIN, admin=False)


def failure(path="a.py", digit="1", **more):
    return Failure(status="hash_mismatch", path=path, bound_to=digit * 64, **more)


def need(digit="1", approvers=(), **more):
    return RequiredReview(
        rule="auth", approvers=approvers, files=[File(path="a.py", sha256=digit * 64)], **more
    )


def record(team, *failures, at_head=True, origin=None, channel="C1", **found):
    given = {"commit": "c" * 40, "base": "b" * 40, "trigger": "push", "ledger_size": team.size()}
    check = PullCheck(**PULL._asdict(), failures=failures, **given | found)
    return runs.record_run(team.ledger, check, Provenance("server", at_head, True, channel, origin))


def pull(team):
    return team.read(pull_queries.find_pull, PULL, team.now)


def override(team, by=BEN, authority=ADMIN, reason="Hotfix", seen=None, **expiry):
    fingerprint = (seen or pull(team)).fingerprint
    return overrides.grant(team.ledger, by, authority, PULL, fingerprint, reason, **expiry)


def live_a_pull_request(team, word):
    """Every kind of entry about pull requests, with `word` in all that a person wrote."""
    ledger, named = team.ledger, replace(BEN, name=word)
    merges.record_rules(ledger, {"acme/api": {"overriders": ["U2"]}}, {word: "U2"})
    record(team, failure(message=word), needs=[need()], decisions=[1], title=word, author=word)
    runs.record_thread(ledger, PULL, "C1", "5.0")
    requests.record_shown(ledger, 1, "C1", "6.0")
    requests.decide(ledger, named, ADMIN, 1, approve=True)
    requests.decide(ledger, CAN, ADMIN, 1, approve=True, how="reaction")
    requests.withdraw(ledger, CAN, 1)
    requests.decide(ledger, named, ADMIN, 1, approve=False)
    override(team, named, reason=word)
    record(team, failure(digit="2"), decisions=[1])
    requests.ask(ledger, replace(AGENT, name=word), word, need().files)
    for is_open in (False, True):
        runs.record_open(ledger, PULL, is_open=is_open)
    merges.record_landing(ledger, NewCommit(PULL.repo, "d" * 40, team.now, 7, "c" * 40, word, word))
    with ledger.writing() as tx:
        merges.record_policy(tx, PULL.repo, PolicyChange(["d" * 40], "{}", word))
