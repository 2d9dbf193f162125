"""Coverage, the policy's source and the scope, over real git."""

import json

import pytest

from tests.engines.gate.project import BASE, COVERAGE

POLICY = ".slipmark/policy.json"
CHANGED = ("--scope", "changed", *BASE)


def test_each_kind_of_change_needs_a_verdict(project):
    project.branch()
    project.write("a.md")
    project.commit()
    for path in ("café.md", "x.lock", "b.md"):
        project.write(path)
    project.attest("spec.md")
    assert project.failures(*COVERAGE, "--ignore", "*.lock", "--require", "b.md") == [
        ("unattested", "b.md"),
        ("uncovered", "a.md"),
        ("uncovered", "café.md"),
    ]


@pytest.mark.parametrize("target", ["nowhere", "..", "docs"])
def test_a_link_to_no_file_is_invalid(project, target):
    project.write("docs/x")
    project.branch()
    project.link("a.md", target)
    assert project.failures(*COVERAGE) == [("invalid", "a.md")]


@pytest.mark.parametrize("committed", [False, True])
def test_a_deletion_is_covered_by_attesting_it_and_a_rename_by_its_new_name(project, committed):
    project.branch()
    project.remove("a.md")
    (project.root / "b.md").rename("c.md")
    if committed:
        project.commit()
    assert project.failures(*COVERAGE) == [("uncovered", "a.md"), ("uncovered", "c.md")]
    assert ("uncovered", "b.md") in project.failures(*COVERAGE, "--ignore", "c.md")
    project.attest(["a.md", "c.md"])
    assert project.failures(*COVERAGE) == []
    assert project.failures(*COVERAGE, "--require", "a.md") == [("unattested", "a.md")]


def test_a_submodules_move_is_coverable_and_cannot_be_hidden(project):
    project.write(".gitmodules", '[submodule "lib"]\npath = lib\nurl = ./lib\nignore = all\n')
    project.git("init", "-q", "lib")
    move = ("-C", "lib", "commit", "-qm", "Move", "--allow-empty")
    project.git(*move)
    project.branch()
    project.git(*move)
    assert project.failures(*COVERAGE) == [("uncovered", "lib")]
    project.attest("lib")
    assert project.failures(*COVERAGE) == []
    project.git(*move)
    assert ("hash_mismatch", "lib") in project.failures(*COVERAGE)


@pytest.mark.parametrize(
    "base",
    ["origin/nope", "-x", "--output=x", "", "a b", "HEAD", "@", ":/Change", "main..x", "x@{"],
)
def test_a_base_that_is_none_is_an_error(project, base):
    project.branch()
    assert project.run("verify", "--coverage", "diff", f"--base={base}").error
    project.policy(coverage={"mode": "diff", "base": base})
    error = project.run("verify").error
    assert base != "origin/nope" or "fetch-depth: 0" in error
    assert not (project.root / "x").exists()


@pytest.mark.parametrize("kind", ["tag", "branch"])
def test_a_namesake_never_stands_in_for_the_base(project, kind):
    project.branch()
    project.write("a.md")
    project.commit()
    project.git(kind, "origin/main")
    assert "ambiguous" in project.run("verify", "--base", "origin/main").error
    full = ("--coverage", "diff", "--base", "refs/remotes/origin/main")
    assert project.failures(*full) == [("uncovered", "a.md")]
    project.git("update-ref", "-d", "refs/remotes/origin/main")
    project.git(kind, "refs/remotes/origin/main")
    assert "ambiguous" in project.run("verify", "--base", "origin/main").error
    project.patch.setenv("GITHUB_BASE_REF", "main")
    assert "not in this checkout" in project.run("verify").error


def test_a_verdict_follows_the_bytes_through_rebase_and_checkout(project):
    project.branch()
    project.attest("a.md")
    project.commit()
    for path, failures in [("b.md", []), ("a.md", [("hash_mismatch", "a.md")])]:
        project.git("checkout", "-q", "main")
        project.write(path)
        project.commit()
        project.git("rebase", "-q", "main", "feature")
        assert project.failures(*COVERAGE) == failures


def test_a_shallow_clone_is_told_to_fetch_and_a_full_one_stays_full(project):
    project.branch()
    project.write("a.md")
    project.commit()
    project.verify(*COVERAGE)
    assert project.git("rev-parse", "--is-shallow-repository") == "false"
    project.git("clone", "-q", "--depth=1", "--no-single-branch", project.root.as_uri(), "../thin")
    project.patch.chdir("../thin")
    assert "fetch" in project.run("verify", "--coverage", "diff", "--base", "origin/main").error
    assert "not looked for" in project.notes("--base", "origin/main")


def test_a_pull_request_needs_a_base_that_differs_from_it(project):
    project.branch()
    project.patch.setenv("GITHUB_EVENT_NAME", "pull_request_target")
    assert "already contains" in project.run("verify", *COVERAGE).error


def test_the_repositorys_own_git_settings_run_nothing(project):
    project.policy(context={}, rules=[{"paths": ["**"], "delta": {"maxLines": 9}}])
    project.write(".gitattributes", "* filter=a=b.c diff=d\n")
    project.branch()
    project.write("../spy", f"#!/bin/sh\necho $0 >> {project.root}/../ran\n")
    spy = project.root.parent / "spy"
    spy.chmod(0o755)
    for key in (
        *("filter.a=b.c.clean", "filter.a=b.c.process", "diff.d.textconv", "diff.d.command"),
        *("diff.external", "core.fsmonitor", "core.pager"),
    ):
        project.git("config", key, str(spy))
    project.link(".git/hooks/post-index-change", spy)
    project.write("a.md", "A.md\n")
    project.write("b.md", "b.md\n")
    project.attest("spec.md")
    project.write("spec.md")
    assert ("uncovered", "a.md") in project.failures(*COVERAGE)
    assert project.run("diff-since", "spec.md").code == 0
    assert not (project.root.parent / "ran").exists()


@pytest.mark.parametrize("loosen", [lambda p: p.policy(require=[]), lambda p: p.remove(POLICY)])
def test_a_branch_is_judged_by_its_bases_policy(project, loosen):
    project.policy(require=["b.md"])
    digest = project.digest(POLICY)
    project.branch()
    loosen(project)
    project.attest("a.md")
    assert project.verify()["ok"]
    project.patch.setenv("GITHUB_BASE_REF", "main")
    assert project.failures() == [("unattested", "b.md")]
    policy = project.verify()["policy"]
    assert (policy["source"], policy["sha256"], policy["changedOnBranch"]) == ("base", digest, True)
    assert "loosened" in project.notes("--no-policy")
    project.patch.setenv("GITHUB_BASE_REF", "nope")
    assert "fetch-depth" in project.run("verify").error
    assert project.run("verify", "--policy-from", "origin/nope").error


def test_a_branchs_first_policy_waits_and_line_endings_are_no_change(project):
    project.attest("a.md")
    project.branch()
    project.policy(require=["b.md"])
    report = project.verify(*BASE)
    assert report["ok"]
    assert report["policy"].keys() == {"source", "ref", "changedOnBranch", "notes"}
    project.commit()
    project.write(POLICY, (project.root / POLICY).read_bytes().replace(b"\n", b"\r\n"))
    assert "changedOnBranch" not in project.verify("--policy-from", "feature")["policy"]


def test_a_bases_policy_must_be_an_ordinary_file(project):
    project.link(POLICY, "../a.md")
    project.branch()
    assert "not an ordinary" in project.run("verify", *BASE).error


def test_flags_cannot_widen_what_the_bases_policy_ignores(project):
    project.policy(coverage={"mode": "diff", "base": "main", "ignore": ["a.md"]})
    project.branch()
    project.write("a.md")
    project.write("b.md")
    assert (
        project.failures() == project.failures(*COVERAGE, "--ignore=**") == [("uncovered", "b.md")]
    )
    assert "cannot add" in project.notes(*COVERAGE, "--ignore=**")
    assert len(project.failures(*COVERAGE)) == 2


@pytest.mark.parametrize(
    "keys",
    [
        {"schema": "x"},
        {"models": None},
        {"models": {}},
        {"require": "a.md"},
        {"requires": ["a.md"]},
        {"context": {"files": []}},
        {"context": {"approvers": ["robot"]}},
        {"signatures": {"require": True}},
        {"signatures": {"issuer": "http://x"}},
        {"bundle": {"require": []}},
        {"rules": [{"paths": ["a"], "quorum": {"min": True}}]},
        {"rules": [{"paths": ["src/"]}]},
        {"rules": [{"paths": ["a"], "signed": True}]},
        {"scope": "some"},
        {"decisions": {"require": "yes"}},
    ],
    ids=json.dumps,
)
def test_a_policy_that_cannot_be_honoured_stops_verify_but_not_attest(project, keys):
    project.policy(**keys)
    project.attest("a.md")
    assert POLICY in project.run("verify").error
    assert project.verify("--no-policy")["ok"]


@pytest.mark.parametrize(
    "text", ["[]", "{", '{"schema": "slipmark/policy@1", "scope": 1, "scope": "all"}']
)
def test_so_does_one_that_is_no_plain_object(project, text):
    project.write(POLICY, text)
    assert POLICY in project.run("verify").error


def test_a_subfolder_uses_its_own_policy_or_none(project):
    project.policy(require=["a.md"])
    project.write("pkg/x")
    project.write("own/x")
    project.policy("own", require=["y"])
    project.branch()
    project.patch.chdir("pkg")
    assert "top level" in project.run("verify").error
    assert "top level" in project.run("verify", "--no-policy", *COVERAGE).error
    assert project.verify("--no-policy")["checked"] == 0
    project.remove(POLICY)
    assert "top level" in project.run("verify", *BASE).error
    project.patch.chdir("../own")
    assert project.failures(*BASE) == [("unattested", "y")]
    assert "own policy" in project.verify(*BASE)["policy"]["notes"][0]


def test_only_listed_models_count(project):
    project.patch.setenv("SLIPMARK_MODEL", "m1")
    project.attest("a.md")
    project.attest("b.md", "--model", "m2")
    project.patch.delenv("SLIPMARK_MODEL")
    project.attest("spec.md", "--kind", "human")
    project.policy(models={"allow": ["m1"]})
    assert project.statuses() == ["verified", "model_not_allowed", "model_not_allowed"]
    project.policy(models={"allow": []})
    assert set(project.statuses()) == {"model_not_allowed"}


def test_a_stale_record_on_main_blocks_only_those_who_touch_its_file(project):
    project.attest("a.md")
    project.write("a.md")
    project.policy(scope="changed")
    project.branch()
    project.write("b.md")
    report = project.verify(*BASE)
    assert report["ok"]
    assert [each["subject"] for each in report["inherited"]] == ["a.md"]
    assert "! Inherited hash_mismatch" in project.run("verify", *BASE).out
    assert project.failures() == project.failures("--scope", "all", *BASE) != []
    project.write("a.md", "again")
    assert project.failures(*BASE) == [("hash_mismatch", "a.md")]


@pytest.mark.parametrize(
    ("touch", "status"),
    [
        (lambda p: p.write("spec.md"), "against_changed"),
        (lambda p: p.write("docs/real"), "hash_mismatch"),
        (lambda p: p.link("middle", "b.md"), "hash_mismatch"),
        (lambda p: p.remove(".slipmark/attestations/r--a.md.json"), "unattested"),
        (lambda p: p.write(".slipmark/attestations/x.json"), "invalid"),
    ],
)
def test_what_a_branch_causes_is_never_inherited(project, touch, status):
    project.write("docs/real", "real")
    project.link("middle", "docs/real")
    project.link("alias", "middle")
    project.attest("a.md", "--against", "spec.md")
    project.attest("alias")
    project.policy(require=["a.md"])
    project.branch()
    touch(project)
    assert project.failures(*CHANGED)[0][0] == status
