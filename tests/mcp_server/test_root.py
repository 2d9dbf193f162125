from tests.engines.gate.project import project
from tests.mcp_server.clients import over_stdio

__all__ = ["project"]


def test_an_agent_that_starts_in_a_subfolder_works_on_the_whole_repository(project, monkeypatch):
    project.write("sub/c.md")
    project.commit()
    monkeypatch.chdir(project.root / "sub")
    with over_stdio(project.root.parent / "home") as agent:
        attested = agent.ask("slipmark_attest", by="r", verdict="pass", subjects=["a.md"])
    assert (project.root / attested["path"]).is_file()
