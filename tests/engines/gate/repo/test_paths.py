"""A repository's names and links never lead the gate outside it."""

import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.engines.gate.model.records import RECORD_BYTES
from slipmark.engines.gate.repo.globs import matches
from tests.engines.gate.project import RECORDS


@pytest.fixture
def outside(project):
    project.write("../outside/secret", "a.md\n")
    return project.root.parent / "outside"


@pytest.mark.parametrize(
    "path", ["../outside/secret", "{root}/a.md", ".", "", "out", "far/secret", "C:\\x", "a\0b"]
)
def test_a_path_that_leaves_the_root_is_never_read(project, outside, path):
    project.link("out", outside / "secret")
    project.link("far", outside)
    path = path.format(root=project.root)
    assert project.try_attest(path).error
    name = project.attest("a.md", "--kind", "agent")
    entry = [{"path": path, "sha256": project.digest("a.md")}]
    project.amend(name, against=entry)
    assert project.statuses() == ["invalid"]
    project.amend(name, against=[], subjects=entry)
    assert project.statuses() == ["invalid"]


def test_a_link_inside_is_hashed_through_under_its_own_name(project):
    project.link("alias", "a.md")
    project.attest("alias")
    project.write("a.md")
    assert project.failures() == [("hash_mismatch", "alias")]


def test_pipes_loops_and_huge_records_are_refused_at_once(project, outside):
    project.write("loop")
    project.attest(["a.md", "loop"])
    project.remove("a.md")
    os.mkfifo("a.md")
    project.link("loop", "loop")
    os.mkfifo(f"{RECORDS}/s.json")
    (project.root / RECORDS / "t.json").mkdir()
    project.link(f"{RECORDS}/u.json", outside / "secret")
    project.write(f"{RECORDS}/v.json")
    os.truncate(f"{RECORDS}/v.json", RECORD_BYTES + 9)
    assert project.statuses() == ["subject_missing"] * 2 + ["invalid"] * 4


@pytest.mark.parametrize("name", ["-x", "a b\n\x1b[2J", os.fsdecode(b"caf\xe9"), "$(x)", "*"])
def test_odd_names_are_attested_and_shown_as_text(project, name):
    project.branch()
    project.write(name)
    assert project.failures("--coverage", "diff", "--base", "main") == [("uncovered", name)]
    project.attest(name)
    assert project.statuses("--coverage", "diff", "--base", "main") == ["verified"]
    assert "\x1b" not in project.run("verify").out


@pytest.mark.parametrize("link", [".slipmark", RECORDS, f"{RECORDS}/r--a.md.json"])
def test_nothing_is_written_through_a_link(project, outside, link):
    project.link(link, outside / "secret" if link.endswith(".json") else outside)
    assert "is a link" in project.try_attest("a.md").error
    assert [(each.name, each.read_text()) for each in outside.iterdir()] == [("secret", "a.md\n")]


def test_nor_through_a_link_in_a_chosen_folder_from_a_subfolder(project, outside):
    project.write("pkg/a.md")
    project.link("far", outside)
    project.commit()
    project.patch.chdir("pkg")
    assert "is a link" in project.try_attest("a.md", "--dir", "../far/new/deep").error
    assert not (outside / "new").exists()
    assert project.attest("a.md", "--dir", "../near") == "../near/r--a.md.json"


@pytest.mark.parametrize(
    "flag", ["--out=package.json", "--out=a.md", "--out=../x.json", "--dir=..", "--dir=.git/x"]
)
def test_only_a_record_inside_is_ever_replaced(project, flag):
    project.write("package.json", "{}")
    before = sorted(project.root.parent.rglob("*"))
    assert project.try_attest("a.md", flag).error
    assert sorted(project.root.parent.rglob("*")) == before
    assert project.read("package.json") == {}


def test_out_can_be_written_twice_but_not_over_another_review(project):
    for _ in range(2):
        assert project.attest("a.md", "--out", "review.json") == "review.json"
    assert "other files" in project.try_attest("b.md", "--out", "review.json").error
    assert not list(project.root.glob(".*"))


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("**/*.md", "README.md", True),
        ("**/*.md", "a/b/c.md", True),
        ("src/*.ts", "src/a/b.ts", False),
        ("*.lock", "a.lockfile", False),
        ("a.b", "axb", False),
        ("[a]/{b}", "[a]/{b}", True),
        ("src/**", "src/a\nb", True),
        ("**a" * 30 + "b", "a" * 300, False),
    ],
)
def test_globs(glob, path, expected):
    assert matches(path, [glob]) is expected


@settings(max_examples=300, derandomize=True, database=None)
@given(st.text("ab/**?", max_size=9), st.text("ab/", max_size=7))
def test_globs_with_many_stars_mean_the_same(glob, path):
    wild = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pattern = re.sub(r"\*\*/|\*\*|\*|\?", lambda found: wild[found[0]], glob)
    assert matches(path, [glob]) == bool(re.fullmatch(pattern, path))
