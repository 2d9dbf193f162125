import pytest

from slipmark.engines.gate.setup.authors import agent_behind

ANA = "Ana <ana@acme.example>"
CLAUDE = "Add\n\nCo-Authored-By: Claude <noreply@anthropic.com>"


@pytest.mark.parametrize(
    ("author", "message", "agent"),
    [
        (ANA, CLAUDE, "Claude Code"),
        (ANA, "Generated with [Claude Code](https://example.com)", "Claude Code"),
        ("Claude <claude@acme.example>", "Fix", None),
        (ANA, "We dropped Co-authored-by: Claude <noreply@anthropic.com>", None),
        ("x <not-noreply@anthropic.com>", "", None),
        ("Copilot <198+Copilot@users.noreply.github.com>", "", "GitHub Copilot"),
        ("x <1+cursor[bot]@users.noreply.github.com>", "", "Cursor"),
        ("Codex <codex@openai.com>", CLAUDE, "Claude Code"),
        ("chatgpt-codex-connector[bot] <a@b>", "", "OpenAI Codex"),
        ("devin-ai-integration[bot] <a@b>", "", "Devin"),
        ("google-labs-jules[bot] <a@b>", "", "Jules"),
        ("gemini-code-assist[bot] <a@b>", "", "Gemini"),
        ("amazon-q-developer[bot] <a@b>", "", "Amazon Q"),
        (ANA, "Fix\r\nco-authored-by: oh <openhands@all-hands.dev>\r\n", "OpenHands"),
        ("Ana (aider) <ana@acme.example>", "", "Aider"),
    ],
)
def test_an_agent_is_known_by_its_marks(author, message, agent):
    assert agent_behind(author, ANA, message) == agent_behind(ANA, author, message) == agent


def test_agents_files_are_counted_from_any_folder(project, run, monkeypatch):
    for path in ("src/my café.py", "src/b.py", "gone.py"):
        project.write(path, "1\n")
    project.attest("src/b.py")
    project.commit(CLAUDE)
    project.write("app.py", "2\n")
    project.commit("Edit", "--author", "Cursor <cursoragent@cursor.com>")
    (project.root / "gone.py").unlink()
    project.commit()
    found = run("check", "--json").json
    assert found == {
        "since": "90 days ago",
        "commits": 4,
        "agentCommits": 2,
        "byAgent": [{"agent": "Claude Code", "commits": 1}, {"agent": "Cursor", "commits": 1}],
        "agentFiles": ["app.py", "src/b.py", "src/my café.py"],
        "covered": ["src/b.py"],
    }
    monkeypatch.chdir("src")
    assert run("check", "--json").json == found
    text = run("check")
    assert (text.code, "2 of 4 commits" in text.out, "Without: 2" in text.out) == (0, True, True)
    assert run("check", "--since", "2099-01-01", "--json").json["commits"] == 0
    assert (text.err, "past date" in run("check", "--since", "whenever").err) == ("", True)
    assert "coverageError" in run("check", "--dir", "app.py", "--json").json


def test_without_a_commit_there_is_nothing_to_check(project, run, tmp_path, monkeypatch):
    project.git("checkout", "--quiet", "--orphan", "empty")
    assert "has a commit" in run("check").error
    monkeypatch.chdir(tmp_path)
    assert "git repository" in run("check").error
