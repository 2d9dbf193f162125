"""Per-path rules, format-tolerant hashes and delta reviews."""

import os
import shutil
from hashlib import sha256

import pytest

from slipmark.engines.gate.model.options import Approval, Options
from slipmark.engines.gate.model.policy import Rule
from slipmark.engines.gate.repo.digests import loose_digest
from slipmark.engines.gate.verify.run import verify
from tests.engines.gate.project import BASE, RECORDS

AUTH = "auth/login.py"


def rule(project, **keys):
    project.write(AUTH, "x = 1\n")
    project.policy(rules=[{"paths": ["auth/**"], **keys}, {"paths": ["auth/**"], "role": "later"}])


@pytest.mark.parametrize("change", ["edit", "delete", "rename"])
def test_a_guarded_file_needs_its_roles_pass_however_it_changes(project, change):
    rule(project, role="security", name="Sign-in")
    project.branch()
    project.attest("a.md")
    assert project.failures(*BASE) == []
    {
        "edit": lambda: project.write(AUTH),
        "delete": lambda: project.remove(AUTH),
        "rename": lambda: project.git("mv", AUTH, "open.py"),
    }[change]()
    assert project.failures() == [("role_required", AUTH)]
    project.commit()
    project.attest(AUTH)
    report = project.verify(*BASE)
    assert [(f["rule"], f["role"]) for f in report["failures"]] == [("Sign-in", "security")]
    assert project.run(*report["fixes"][0].split()[1:]).code == 0
    assert project.failures(*BASE) == []


@pytest.mark.parametrize(
    ("distinct", "same", "other"),
    [
        ("by", ("R", "--model=m2"), ("s",)),
        ("model", ("s",), ("t", "--model=m2")),
        ("kind", ("s", "--model=m2"), ("t", "--kind=tool")),
    ],
)
def test_a_quorum_counts_distinct_reviewers(project, distinct, same, other):
    rule(project, quorum={"min": 2, "distinct": distinct})
    project.attest(AUTH)
    project.attest(AUTH, *same[1:], by=same[0])
    assert project.failures() == [("quorum_not_met", AUTH)]
    project.attest(AUTH, *other[1:], by=other[0])
    assert project.failures() == []


def test_two_models_under_one_name_are_both_kept(project):
    rule(project, quorum={"min": 2, "distinct": "model"})
    for model in ("m1", "m2"):
        project.attest(AUTH, "--model", model)
    assert project.statuses() == ["verified", "verified"]


def test_a_claimed_check_is_not_a_witnessed_one(project):
    rule(project, requireWitnessedChecks=True)
    project.attest(AUTH, "--check", "true=0")
    assert project.failures() == [("checks_required", AUTH)]
    project.attest(AUTH, "--run", "true")
    assert project.failures() == []


@pytest.mark.parametrize(
    ("allowed", "passes"), [(True, True), (["trivial"], True), (["other"], False), (False, False)]
)
def test_a_person_overrides_only_for_an_allowed_reason(project, allowed, passes):
    rule(project, role="security", allowHuman=allowed)
    project.attest(AUTH, by="security")
    project.write(AUTH, "x = 1  # typo\n")
    project.attest(AUTH, "--kind=human", "--reason=trivial", by="human:ana")
    assert project.verify()["ok"] is passes
    assert (("human_not_allowed", AUTH) in project.failures()) is not passes
    assert not verify(project.root, Options(claims_are_not_people=True), os.environ).ok


def test_an_override_needs_a_person_and_never_clears_a_fail(project):
    rule(project, allowHuman=True)
    assert "--kind human" in project.try_attest(AUTH, "--reason=trivial").error
    assert "--note" in project.try_attest(AUTH, "--kind=human", "--reason=other").error
    project.attest(AUTH, verdict="fail")
    project.attest(AUTH, "--kind=human", "--reason=trivial", by="human:ana")
    assert project.failures() == [("verdict_not_passing", AUTH)]


def test_a_servers_rule_applies_to_changes_and_can_want_a_person(project):
    project.attest("b.md")
    project.branch()
    project.write("a.md")
    project.attest("a.md", "--kind=human", by="dba")
    rules = [Rule(("*.md",), "Docs", role="dba", human=True)]
    options = Options(base="main", rules=rules, claims_are_not_people=True)
    [failure] = verify(project.root, options, os.environ).failures
    assert (failure.status, failure.rule, failure.role) == ("human_required", "Docs", "dba")
    for roles in ((), ("dba",)):
        approvals = [Approval("a.md", failure.sha256, "U1", roles)]
        assert verify(project.root, options._replace(approvals=approvals), os.environ).ok == bool(
            roles
        )


@pytest.mark.parametrize(
    ("key", "one", "other", "same"),
    [
        ("normalised@1", b"\xef\xbb\xbfa \t\r\nb\r\r\n", b"a\nb", True),
        ("normalised@1", b" a\n", b"a\n", False),
        ("ast:json@1", b'{"b": 1.0, "a": ["\\u0041"]}', b'{"a":["A"],"b":1}', True),
        ("ast:json@1", b"[1, 2]", b"[2, 1]", False),
        ("ast:python@1", b"f( 'a',(1),\n) #why\n", b'f("a", 1)  # why\n', True),
        ("ast:python@1", b"x = 1\n", b"x = 1.0\n", False),
        ("ast:python@1", b"x = 0\n", b"x = False\n", False),
        ("ast:python@1", b"x = y[1:]\n", b"x = y[:1]\n", False),
        ("ast:python@1", b"x = 1\n", b"x = 1  # nosec\n", False),
        ("ast:python@1", b"a  # nosec\nb\n", b"a\nb  # nosec\n", False),
        ("ast:python@1", b"if a:\n  b\n  c\n", b"if a:\n  b\nc\n", False),
    ],
)
def test_which_changes_are_only_formatting(key, one, other, same):
    assert None not in (digests := {loose_digest(key, one), loose_digest(key, other)})
    assert (len(digests) == 1) is same


@pytest.mark.parametrize(
    ("key", "content"),
    [
        ("normalised@1", b"a\0"),
        ("ast:json@1", b'{"a": 1, "a": 2}'),
        ("ast:json@1", b"9007199254740993"),
        ("ast:json@1", b"0.10000000000000000001"),
        ("ast:json@1", b"1e999"),
        ("ast:python@1", b"def"),
        ("ast:python@1", b"-" * 9_000 + b"1"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_in_doubt_there_is_no_digest(key, content):
    assert loose_digest(key, content) is None


def test_the_policy_picks_the_hash(project):
    rule(project, hash="ast")
    project.attest(AUTH)
    project.write(AUTH, "x=(1)\n")
    assert project.statuses() == ["verified"]
    [failure] = project.verify("--hash", "byte")["failures"]
    assert "formatting only" in failure["message"]
    assert project.statuses("--no-policy") == ["hash_mismatch"]
    project.write(AUTH, "x = 2\n")
    assert project.statuses() == ["hash_mismatch"]


def test_a_record_without_digests_falls_back_to_bytes(project):
    project.write(AUTH, "x=1\n")
    project.commit()
    project.attest(AUTH)
    rule(project, hash="ast")
    assert "formatting only" in project.verify()["failures"][0]["message"]


def test_hash_prints_each_mode(project):
    assert project.run("hash", "a.md").out == f"{project.digest('a.md')}  a.md\n"
    expected = sha256(b"slipmark/normalised@1\na.md\n").hexdigest()
    assert project.run("hash", "a.md", "--mode", "normalised", "--json").json["sha256"] == expected
    assert "no ast hash" in project.run("hash", "a.md", "--mode", "ast").error


def test_diff_since_finds_the_reviewed_bytes_in_this_clone_or_in_history(project):
    project.commit()
    assert "verdict" in project.run("diff-since", "a.md").error
    project.write("a.md", "one\n")
    project.attest("a.md")
    assert "has not changed" in project.run("diff-since", "a.md").out
    project.write("a.md", "one\n\ttwo\n")
    expected = "--- a/a.md\n+++ b/a.md\n@@ -1 +1,2 @@\n one\n+\ttwo\n"
    assert project.run("diff-since", "a.md").out == expected
    project.remove(".git/slipmark-reviewed")
    assert "not in this clone" in project.run("diff-since", "a.md").error
    project.write("a.md", "one\n")
    project.commit()
    project.write("a.md", "one\n\ttwo\n")
    assert project.run("diff-since", "a.md", "--json").json["diff"] == expected


def test_deltas_chain_up_to_their_limits(project):
    rule(project, delta={"maxChain": 2, "maxLines": 3})
    project.commit()

    def step(text, *flags):
        project.write(AUTH, text)
        return project.attest(AUTH, *flags)

    first = project.digest(step("1\n"))
    review = project.read(step("2\n", "--delta"))["review"]
    assert (review["supersedes"], review["diffLines"], review["chain"]) == (first, 2, 1)
    step("3\n", "--delta")
    assert project.statuses() == ["verified"]
    step("4\n", "--delta")
    assert project.statuses() == ["delta_limit"]
    step("5\n")
    name = step("6\n7\n8\n", "--delta")
    project.amend(name, review=project.read(name)["review"] | {"diffLines": 1})
    assert project.statuses() == ["delta_limit"]
    shutil.rmtree(f"{RECORDS}/superseded")
    assert project.statuses() == ["invalid"]


def test_a_delta_builds_only_on_ones_own_pass(project):
    project.commit()
    project.attest("a.md", verdict="fail")
    project.write("a.md")
    assert "is not a pass" in project.try_attest("a.md", "--delta").error
    assert "no verdict" in project.try_attest("a.md", "--delta", by="s").error
