"""The company's repository: a real working copy, and the remote that the server fetches from."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from slipmark.errors import UnavailableError

NAME = "larkspur/shipping"

_FILES = {
    "README.md": "# Shipping\n",
    "compose.yaml": "services:\n  db:\n    image: postgres:16\n",
    "shipping/store.py": "import psycopg\n",
}
_AUTHOR = ("-c", "user.name=migration-agent", "-c", "user.email=agent@larkspur.example")
# The visitor's hooks and signing keys have no part in the story.
_PLAIN_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Project:
    def __init__(self, parent: Path, environment: Mapping[str, str]) -> None:
        self.folder, self.remote = parent / "shipping", parent / "shipping.git"
        self._environment = {**environment, **_PLAIN_GIT}
        for path, text in _FILES.items():
            self.write(path, text)
        self._git("init", "--initial-branch=main", "--template=")
        self._git("init", "--initial-branch=main", "--template=", "--bare", str(self.remote))
        self._commit_to("refs/heads/main")

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(text.encode())

    def branch(self, name: str) -> None:
        self._git("switch", "--create", name, "main")

    def push(self, pull: int) -> str:
        """Commit everything as that pull request's new head. Returns the commit."""
        return self._commit_to(f"refs/pull/{pull}/head")

    def _commit_to(self, ref: str) -> str:
        self._git("add", "--all")
        self._git(*_AUTHOR, "commit", "--message", "Work on shipping")
        self._git("push", str(self.remote), f"HEAD:{ref}")
        return self._git("rev-parse", "HEAD")

    def _git(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.folder,
                env=self._environment,
                capture_output=True,
                text=True,
            )
        except FileNotFoundError:
            raise UnavailableError("the demo needs git; install it and try again") from None
        if done.returncode:
            raise UnavailableError(f"git failed in the demo's repository: {done.stderr.strip()}")
        return done.stdout.strip()
