"""Files in Git LFS, with the real git-lfs."""

import os

import pytest

from tests.engines.gate.project import COVERAGE
from tests.needs import program


@pytest.fixture
def lfs(project):
    program("git-lfs")
    project.commit()
    project.git("lfs", "install", "--local", "--skip-repo")
    project.write(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")
    project.write("old.bin", b"\0old")
    project.branch()
    return project


def pointer(project, path):
    return project.git("lfs", "pointer", f"--file={path}") + "\n"


def only_pointers(project):
    """As in a clone without LFS."""
    project.commit()
    for path in project.root.glob("*.bin"):
        path.write_text(project.git("show", f"HEAD:{path.name}") + "\n")


def test_a_pointer_stands_for_the_bytes_that_it_names(lfs):
    lfs.write("model.bin", b"\0weights")
    lfs.write("../other", b"\0other weights")
    digest = lfs.digest("model.bin")
    lfs.attest("model.bin", "--against=old.bin")
    only_pointers(lfs)
    assert lfs.failures(*COVERAGE) == []
    assert lfs.run("hash", "model.bin").out.startswith(digest)
    assert lfs.run("retire", "--stale", "--json").json["retired"] == []
    assert lfs.read(lfs.attest("model.bin", by="s"))["subjects"][0]["sha256"] == digest
    lfs.write("model.bin", pointer(lfs, "../other"))
    assert ("hash_mismatch", "model.bin") in lfs.failures(*COVERAGE)
    assert "git lfs pull" in lfs.run("diff-since", "model.bin").error


def test_a_fail_stands_where_only_the_pointer_is_here(lfs):
    lfs.attest("old.bin", verdict="fail")
    only_pointers(lfs)
    lfs.run("retire", "--stale")
    assert lfs.failures() == [("verdict_not_passing", "old.bin")]


def test_outside_lfs_a_pointer_is_only_text(lfs):
    lfs.attest("a.md")
    lfs.write("a.md", pointer(lfs, "a.md"))
    assert lfs.failures() == [("hash_mismatch", "a.md")]


def test_a_record_of_the_pointers_own_hash_still_verifies(lfs):
    only_pointers(lfs)
    subject = {"path": "old.bin", "sha256": lfs.digest("old.bin")}
    lfs.amend(lfs.attest("old.bin"), subjects=[subject])
    assert lfs.statuses() == ["verified"]


def test_an_untouched_file_needs_no_verdict_whatever_its_time_and_a_changed_one_does(lfs):
    lfs.write("a.md")
    lfs.attest("a.md")
    os.utime("old.bin", (1, 1))
    assert lfs.failures(*COVERAGE) == []
    lfs.write("old.bin", b"\0new")
    assert lfs.failures(*COVERAGE) == [("uncovered", "old.bin")]


def test_a_rename_counts_as_its_new_name_whatever_its_time(lfs):
    lfs.git("mv", "old.bin", "new.bin")
    lfs.commit()
    os.utime("new.bin", (1, 1))
    assert lfs.failures(*COVERAGE) == [("uncovered", "new.bin")]
