"""A fictional team's changes, entered through the ledger's own rules."""

from dataclasses import replace
from hashlib import sha1

from slipmark.ledger.pulls import merges, overrides, requests, runs
from slipmark.ledger.pulls.merges import NewCommit
from slipmark.ledger.pulls.model import PullCheck, PullRef, Review
from slipmark.ledger.pulls.runs import Provenance
from slipmark.ledger.store import next_number
from tests.ledger.pulls.sample import ADMIN, failure, need
from tests.ledger.team import BEN

NAMES = [
    "王小明",
    "山田さくら",
    "김민준",
    "محمد عبد الله",
    "שרה כהן",
    "श्रीकृष्ण द्विवेदी",
    "สมชาย น้ำใจดี",
    "Дмитрий Орлов",
    "İpek Işıldağ",
]
CLAIMED = Review(
    by="code-reviewer",
    verdict="pass",
    kind="agent",
    proof="claimed",
    paths=["a.py"],
    hashes={"a.py": "1" * 64},
)


def commit(*words):
    return sha1(repr(words).encode()).hexdigest()


def run(team, ref, *failures, **found):
    given = {"commit": commit(ref), "base": None, "trigger": "push", "ledger_size": team.size()}
    check = PullCheck(**ref._asdict(), failures=failures, author="octocat", **given | found)
    return runs.record_run(team.ledger, check, Provenance("server", True, True, "C1"))


def override(team, ref, name, reason):
    seen = run(team, ref, failure("src/auth/session.py", rule="authentication")).fingerprint
    return overrides.grant(team.ledger, replace(BEN, name=name), ADMIN, ref, seen, reason)


def merge(team, number, state="passed", name="Ben", repo="acme/api", title="A change", **found):
    ref = PullRef(repo, number)
    if state == "overridden":
        override(team, ref, name, found.get("reason", "The site is down"))
    elif state == "refused":
        run(team, ref, failure())
    elif state == "approved":
        request = team.read(next_number, "requests")
        run(team, ref, failure(), needs=[need()])
        requests.decide(team.ledger, replace(BEN, name=name), ADMIN, request, approve=True)
        approval = Review(
            by=BEN.id, verdict="pass", kind="human", proof="slack", request=request, paths=["a.py"]
        )
        run(team, ref, needs=[need()], reviews=[approval, CLAIMED], **found)
    elif state == "passed":
        run(team, ref, **{"reviews": [CLAIMED]} | found)
    arrival = NewCommit(repo, commit("merge", ref), team.now, number, commit(ref), "hubot", title)
    merges.record_landing(team.ledger, arrival)


def push(team, title="Bump the version"):
    arrival = NewCommit("acme/api", commit(team.size()), team.now, by="hubot", title=title)
    merges.record_landing(team.ledger, arrival)


def rules(team, *overriders):
    rule = {"name": "authentication", "paths": ["src/auth/**"], "human": True}
    repos = {"acme/api": {"overriders": list(overriders), "rules": [rule]}, "acme/web": {}}
    merges.record_rules(team.ledger, {"repos": repos}, {"ben": BEN.id})
