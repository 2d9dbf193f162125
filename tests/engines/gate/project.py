"""A repository, and the gate's commands run in it as a user would run them."""

import io
import json
import os
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from hashlib import sha256

import pytest

from slipmark.cli import main
from slipmark.config.variables import SETTINGS
from tests.cli.conftest import Ran

RECORDS = ".slipmark/attestations"
BASE = ("--base", "main")
COVERAGE = ("--coverage", "diff", *BASE)


class Project:
    def __init__(self, root, monkeypatch):
        self.root = root
        self.patch = monkeypatch
        root.mkdir()
        monkeypatch.chdir(root)
        for name in list(os.environ):
            if name in SETTINGS or name.startswith(("GIT_", "GITHUB_", "SLIPMARK_")):
                monkeypatch.delenv(name)
        monkeypatch.setenv("SLIPMARK_HOME", str(root.parent / "home"))
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        for who in ("AUTHOR", "COMMITTER"):
            monkeypatch.setenv(f"GIT_{who}_NAME", "Ana")
            monkeypatch.setenv(f"GIT_{who}_EMAIL", "ana@acme.example")

    def write(self, path, content="new\n"):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())

    def remove(self, path):
        (self.root / path).unlink()

    def link(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).unlink(missing_ok=True)
        (self.root / path).symlink_to(target)

    def digest(self, path):
        return sha256((self.root / path).read_bytes()).hexdigest()

    def policy(self, folder=".", **keys):
        document = {"schema": "slipmark/policy@1", **keys}
        self.write(f"{folder}/.slipmark/policy.json", json.dumps(document, indent=2) + "\n")

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main", "--template=")
        self.git("add", "-A")
        self.git("commit", "-qm", "Change", "--allow-empty")

    def branch(self):
        """Commit all there is to main, as also seen at origin, and start a branch."""
        self.commit()
        self.git("update-ref", "refs/remotes/origin/main", "HEAD")
        self.git("checkout", "-qb", "feature")

    def run(self, *arguments):
        self.patch.setattr(sys, "argv", ["slipmark", *map(str, arguments)])
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop:
            main()
        assert "Traceback" not in err.getvalue(), err.getvalue()
        return Ran(stop.value.code, out.getvalue(), err.getvalue())

    def try_attest(self, subjects, *flags, by="r", verdict="pass"):
        subjects = [subjects] if isinstance(subjects, str) else subjects
        named = [word for path in subjects for word in ("--subject", path)]
        return self.run("attest", "--by", by, "--verdict", verdict, *named, *flags)

    def attest(self, subjects, *flags, **who):
        """Returns where the record was written."""
        ran = self.try_attest(subjects, "--json", *flags, **who)
        assert ran.code == 0, ran.err
        return ran.json["file"]

    def read(self, name):
        return json.loads((self.root / name).read_bytes())

    def amend(self, name, **keys):
        self.write(name, json.dumps(self.read(name) | keys))

    def records(self):
        return sorted(each.name for each in (self.root / RECORDS).glob("*.json"))

    def verify(self, *flags):
        ran = self.run("verify", "--json", *flags)
        assert ran.code == (0 if ran.out and ran.json["ok"] else 1), ran.err
        return ran.json

    def follow_advice(self, *flags):
        """Run each printed command once, require the gate to pass, and return the commands."""
        fixes = self.verify(*flags).get("fixes", [])
        for fix in fixes:
            ran = self.run(*shlex.split(fix.replace("--run COMMAND", "--run true"))[1:])
            assert ran.code == 0, (fix, ran.err)
        assert self.verify(*flags)["failures"] == [], fixes
        return fixes

    def statuses(self, *flags):
        return [each["status"] for each in self.verify(*flags)["results"]]

    def failures(self, *flags):
        return [(each["status"], each.get("subject")) for each in self.verify(*flags)["failures"]]

    def notes(self, *flags):
        return " ".join(self.verify(*flags).get("notes", []))


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path / "repo", monkeypatch)
    for name in ("a.md", "b.md", "spec.md"):
        project.write(name, f"{name}\n")
    return project
