"""A folder or repository with a pack in it."""

import json
import subprocess
import sys

from slipmark.engines.drift.checking import CheckRequest, check
from slipmark.engines.drift.loading import load_pack, read_pack
from slipmark.engines.drift.running import Pace

GOOD = {"name": "is_good", "type": "contains", "value": "good"}


def lock(key="a", command=None, **more):
    target = {"target": {"command": command}} if command else {"fixture": "bad"}
    return {"key": key, "assertions": [GOOD], **target, **more}


class Project:
    def __init__(self, root):
        self.root = root
        root.mkdir(exist_ok=True)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if isinstance(text, str) else json.dumps(text))
        return path

    def pack(self, *locks, **more):
        return self.write("pack.json", {"id": "p", "locks": locks, **more})

    def git(self, *arguments):
        author = ["-c", "user.name=T", "-c", "user.email=t@example.invalid"]
        command = ["git", *author, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.root, text=True).strip()

    def commit(self, files=None):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        for name, text in (files or {}).items():
            self.write(name, text)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    @property
    def state(self):
        return self.git("status", "--porcelain=v2", "--branch")


def run(path, python=sys.executable, seconds=None, **inquiry):
    loaded = load_pack(path, read_pack(path), python=python)
    return check(loaded, CheckRequest(pace=Pace(seconds=seconds), **inquiry), None)


def outcome(path, **inquiry):
    [only] = run(path, **inquiry).outcomes
    return only
