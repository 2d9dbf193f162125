"""Records from two branches, through real git merges."""

import subprocess

import pytest

from slipmark.engines.gate.attest.record import Review, attest
from tests.engines.gate.project import RECORDS

LINES = [f"line {number}\n" for number in range(20)]
UNIQUE = {"names": "unique"}


def edit(project, branch, path, line, *flags, **who):
    project.git("checkout", "-qb", branch, "main")
    project.write(path, "".join([*LINES[:line], f"{branch}\n", *LINES[line + 1 :]]))
    if flags == ("advice",):
        project.follow_advice()
    else:
        project.attest(path, *flags, **who)
    project.commit()


def merge(project, *words):
    return subprocess.run(["git", *words], cwd=project.root, capture_output=True).returncode


@pytest.fixture
def reviewed(project):
    for path in ("a.md", "b.md"):
        project.write(path, "".join(LINES))
    project.write("other-spec.md")
    return project


@pytest.mark.parametrize("reviewed_on_main", [False, True])
@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_edits_to_opposite_ends_of_a_file_merge_and_take_one_review(
    reviewed, how, reviewed_on_main
):
    project = reviewed
    project.policy(records=UNIQUE)
    if reviewed_on_main:
        project.attest("a.md", "--against=spec.md")
    project.commit()
    edit(project, "top", "a.md", 0, "--against=spec.md")
    edit(project, "bottom", "a.md", 19, "--against=other-spec.md")
    assert merge(project, how, "top") == 0
    assert project.failures() == [("hash_mismatch", "a.md")]
    unseen = project.run("diff-since", "a.md").out
    assert ("+top" in unseen, "bottom" in unseen) == (True, False)
    assert len(project.follow_advice()) == 1
    (name,) = project.records()
    specs = {each["path"] for each in project.read(f"{RECORDS}/{name}")["against"]}
    assert specs == {"spec.md", "other-spec.md"}


@pytest.mark.parametrize("settings", [{}, {"records": UNIQUE}])
def test_branches_that_renew_one_record_for_different_files_need_no_review(reviewed, settings):
    project = reviewed
    project.policy(**settings)
    project.attest(["spec.md", "a.md", "b.md"], "--model=m")
    project.commit()
    edit(project, "one", "a.md", 0, "advice")
    edit(project, "two", "b.md", 0, "advice")
    assert merge(project, "merge", "one") == 0
    assert project.statuses() == ["verified"] * 3


def test_with_unique_names_drafts_leave_nothing_behind_and_a_fail_stays(project):
    project.policy(records=UNIQUE)
    project.commit()
    for text in "123":
        project.write("a.md", text)
        project.attest("a.md")
    assert len(list((project.root / RECORDS).rglob("*.json"))) == 1
    project.attest("a.md", verdict="fail")
    project.attest("a.md")
    assert project.failures() == [("verdict_not_passing", "a.md")]


def test_a_delta_review_answers_a_merge(reviewed):
    project = reviewed
    project.policy(records=UNIQUE)
    project.commit()
    edit(project, "top", "a.md", 0)
    edit(project, "bottom", "a.md", 19)
    assert merge(project, "merge", "top") == 0
    assert project.read(project.attest("a.md", "--delta"))["review"]["diffLines"] == 2
    assert (project.statuses(), len(project.records())) == (["verified"], 1)


def test_diff_since_uses_the_older_review_when_the_newer_ones_bytes_are_in_no_commit(reviewed):
    project = reviewed
    project.policy(records=UNIQUE)
    project.commit()
    edit(project, "top", "a.md", 0)
    edit(project, "bottom", "a.md", 19)
    project.git("checkout", "-q", "top")
    project.git("merge", "--squash", "bottom")
    project.commit()
    project.remove(".git/slipmark-reviewed")
    assert "+bottom" in project.run("diff-since", "a.md").out


@pytest.fixture(params=["merge", "diff3"])
def conflicted(reviewed, request):
    project = reviewed
    name = project.attest("a.md")
    project.commit()
    edit(project, "top", "a.md", 0, "--against=spec.md")
    edit(project, "bottom", "a.md", 19, "--model=m")
    assert merge(project, "-c", f"merge.conflictStyle={request.param}", "merge", "top") == 1
    return name


def has_markers(project):
    return any(b"<<<<<<<" in each.read_bytes() for each in (project.root / RECORDS).rglob("*.json"))


def test_conflict_markers_are_named_and_the_fix_keeps_both_sides_terms(project, conflicted):
    [failure] = project.verify()["failures"]
    assert (failure["status"], "conflict markers" in failure["message"]) == ("invalid", True)
    assert len(project.follow_advice()) == 1
    record = project.read(conflicted)
    assert (record["against"][0]["path"], record["agent"]) == ("spec.md", {"model": "m"})
    assert not has_markers(project)


@pytest.mark.parametrize("way", ["attest", "retire", "tool"])
def test_no_other_way_out_commits_conflict_markers(project, conflicted, way):
    if way == "tool":
        attest(project.root, Review("r", "pass", ["a.md"], mcp=True, renew=conflicted), {})
    else:
        assert way == "attest" or project.run("retire", conflicted).code == 0
        project.attest("a.md")
    assert (project.statuses(), has_markers(project)) == (["verified"], False)


def test_a_fail_on_one_side_of_a_conflict_is_not_lost(project):
    name = project.attest("a.md", verdict="fail")
    failing = (project.root / name).read_text()
    passing = failing.replace('"fail"', '"pass"')
    project.write(name, f"<<<<<<< HEAD\n{failing}=======\n{passing}>>>>>>> other\n")
    assert "have not changed" in project.run("retire", name).error
    project.attest("a.md")
    assert not project.verify()["ok"]
    assert "--reverse WHY" in project.follow_advice()[0]


def test_markers_that_cannot_be_taken_apart_are_left_to_git(project):
    project.write(f"{RECORDS}/x.json", "<<<<<<< HEAD\n{\n=======\n")
    assert "fixes" not in project.verify()
    assert "conflict markers; restore" in project.run("retire", "x.json").error
