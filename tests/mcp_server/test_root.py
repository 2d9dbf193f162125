import pytest

from tests.cli.running import COMMAND
from tests.engines.gate.project import project
from tests.mcp_server.clients import MODES, over_stdio

__all__ = ["project"]


def test_an_agent_that_starts_in_a_subfolder_works_on_the_whole_repository(project, monkeypatch):
    project.write("sub/c.md")
    project.commit()
    monkeypatch.chdir(project.root / "sub")
    with over_stdio(project.root.parent / "home") as agent:
        attested = agent.ask("slipmark_attest", by="r", verdict="pass", subjects=["a.md"])
    assert (project.root / attested["path"]).is_file()


@pytest.fixture
def outside(project, tmp_path_factory, monkeypatch):
    """A folder that is in no repository, where the server starts."""
    project.write("sub/c.md")
    project.commit()
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    monkeypatch.chdir(folder := tmp_path_factory.mktemp("outside"))
    return folder


def states(agent):
    answer = agent.ask("preflight", action="edit", paths=["a.md"])
    return answer["reviews"] and [each["state"] for each in answer["reviews"]], answer["notes"]


def test_claude_code_names_the_project_in_a_variable(project, outside):
    with over_stdio(outside, CLAUDE_PROJECT_DIR=str(project.root / "sub")) as agent:
        assert states(agent)[0] == ["unreviewed"]


@pytest.mark.parametrize("mode", MODES)
def test_a_client_that_starts_elsewhere_is_asked_for_its_roots(project, outside, mode):
    roots = [project.root / "sub", outside / "deleted"]
    with over_stdio(outside, mode, roots=roots, program=COMMAND, HOME=str(outside)) as agent:
        found, notes = states(agent)
        assert found == ["unreviewed"]
        assert "--root" not in " ".join(notes)
        attested = agent.ask("slipmark_attest", by="r", verdict="pass", subjects=["a.md"])
    assert (project.root / attested["path"]).is_file()


def test_without_one_project_no_file_is_called_absent(project, outside):
    (outside / "plan.md").write_text("# Plan\n")
    with over_stdio(outside, roots=[project.root, outside]) as agent:
        found, notes = states(agent)
        assert found is None
        assert "--root" in " ".join(notes)
        assert agent.ask("read_section", path="plan.md", heading="Plan")


def test_the_home_folder_is_not_taken_for_a_project(outside):
    (outside / "diary.md").write_text("# Diary\n")
    with over_stdio(outside, HOME=str(outside)) as agent:
        assert "--root" in agent.refusal("open_document", path="diary.md")
        found, notes = states(agent)
        assert found is None
        assert "--root" in " ".join(notes)
