"""A tracked file that a sparse checkout leaves out is not a deleted file."""

import pytest

from tests.engines.gate.project import COVERAGE


@pytest.fixture
def monorepo(project):
    for path in ("app/a.py", "db/b.sql", "db/spec.md", "db/c.sql"):
        project.write(path, f"{path}\n")
    return project


def narrow(project, *folders):
    project.commit()
    project.git("sparse-checkout", "set", *(folders or ("app", ".slipmark")))
    assert not (project.root / "db").exists()


@pytest.mark.parametrize("index", ["--no-sparse-index", "--sparse-index"])
def test_verdicts_outside_the_cone_are_judged_and_never_retired(monorepo, index):
    project = monorepo
    objection = project.attest("db/b.sql", verdict="fail")
    project.attest(["app/a.py", "db/c.sql"], "--against=db/spec.md")
    before = project.verify()
    narrow(project, index, "app", ".slipmark")
    assert project.verify() == before
    assert project.run("retire", "--stale", "--json").json["retired"] == []
    assert "have not changed" in project.run("retire", objection).error
    assert "--reverse" in project.try_attest("db/b.sql").err
    project.git("sparse-checkout", "disable")
    assert project.failures() == [("verdict_not_passing", "db/b.sql")]


@pytest.mark.parametrize("attributes", ["", "*.sql text eol=crlf\n"])
def test_a_change_outside_the_cone_is_refused_shown_and_reviewed(monorepo, attributes):
    project = monorepo
    ending = "\r\n" if attributes else "\n"
    project.write(".gitattributes", attributes)
    project.write("db/b.sql", f"one{ending}")
    project.attest("db/b.sql")
    project.branch()
    project.write("db/b.sql", f"two{ending}")
    digest = project.digest("db/b.sql")
    narrow(project)
    assert project.failures(*COVERAGE)[0] == ("hash_mismatch", "db/b.sql")
    assert "-one\n+two\n" in project.run("diff-since", "db/b.sql").out
    assert project.run("hash", "db/b.sql").out.startswith(digest)
    project.follow_advice(*COVERAGE)
    project.git("sparse-checkout", "disable")
    assert project.failures(*COVERAGE) == []


def test_links_and_instructions_outside_the_cone_still_count(monorepo):
    project = monorepo
    project.policy(context={})
    project.write("db/AGENTS.md")
    project.link("app/schema", "../db/b.sql")
    project.link("db/alias", "c.sql")
    project.attest(["app/schema", "db/alias"])
    narrow(project)
    assert project.statuses() == ["verified", "verified"]


def test_a_file_deleted_inside_the_cone_is_still_gone(monorepo):
    monorepo.attest("app/a.py")
    narrow(monorepo)
    monorepo.remove("app/a.py")
    assert monorepo.failures() == [("subject_missing", "app/a.py")]


@pytest.mark.parametrize("left_out", ["policy", "record"])
def test_the_gates_own_files_must_be_checked_out(monorepo, left_out):
    project = monorepo
    project.policy() if left_out == "policy" else project.attest("db/b.sql", verdict="fail")
    narrow(project, "app")
    for ran in (project.run("verify"), project.try_attest("app/a.py")):
        assert "git sparse-checkout add .slipmark" in ran.error


def test_a_partial_clone_that_lacks_the_bytes_says_so_and_retires_nothing(monorepo):
    project = monorepo
    project.attest("db/b.sql", verdict="fail")
    project.commit()
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", "--filter=blob:none", "--sparse", project.root.as_uri(), "../thin")
    project.git("-C", "../thin", "sparse-checkout", "set", ".slipmark")
    project.patch.chdir("../thin")
    for command in (["verify"], ["retire", "--stale"]):
        assert "git sparse-checkout add db" in project.run(*command).error
