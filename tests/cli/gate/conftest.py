import os
import subprocess

import pytest


class Project:
    """A git repository that is the working directory."""

    def __init__(self, root, run):
        self.root = root
        self.run = run

    def git(self, *arguments):
        return subprocess.check_output(["git", *map(str, arguments)], text=True).strip()

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text.encode())

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def commit(self, message="Change", *flags):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message, *flags)

    def attest(self, path, *flags, by="reviewer", verdict="pass"):
        ran = self.run("attest", "--by", by, "--verdict", verdict, "--subject", path, *flags)
        assert ran.code == 0, ran.err


@pytest.fixture
def project(tmp_path, home, monkeypatch, run):
    for name in [name for name in os.environ if name.startswith(("GIT_", "GITHUB_", "ACTIONS_"))]:
        monkeypatch.delenv(name)
    settings = tmp_path / "gitconfig"
    settings.write_text("[user]\nname = Ana\nemail = ana@acme.example\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    project = Project(tmp_path / "project", run)
    project.write("app.py", "print(1)\n")
    monkeypatch.chdir(project.root)
    project.git("init", "--quiet", "--initial-branch=main")
    project.commit("Start")
    return project
