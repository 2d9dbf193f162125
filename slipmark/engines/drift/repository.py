"""Asking git."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from slipmark.errors import InputError


class GitError(InputError):
    pass


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> Self | None:
        try:
            return cls(Path(cls(folder).git("rev-parse", "--show-toplevel").rstrip("\n")).resolve())
        except GitError:
            return None

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        try:
            # In a session of its own, Ctrl-C cannot stop it halfway through a checkout.
            ran = subprocess.run(
                ["git", "--literal-pathspecs", *arguments],
                cwd=self.root,
                input=stdin,
                capture_output=True,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise GitError(f"git could not be run in {self.root} ({error})") from None
        if ran.returncode:
            said = " ".join(ran.stderr.decode(errors="replace").split())[:300]
            raise GitError(f"git said: {said}")
        return ran.stdout.decode(errors="surrogateescape")

    def names(self, *arguments: str) -> list[str]:
        return self.git(*arguments, "-z").split("\0")[:-1]

    def commit(self, ref: str) -> str | None:
        try:
            found = self.git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            return None
        return found.strip()

    def untracked(self) -> list[str]:
        return self.names("ls-files", "--others", "--exclude-standard")

    def uncommitted(self, *, untracked: bool = True) -> list[str]:
        which = f"--untracked-files={'normal' if untracked else 'no'}"
        listed = self.names("status", "--porcelain", "--no-renames", which)
        return [each[3:] for each in listed]

    def has_committed(self, path: Path, content: bytes) -> bool:
        """Whether HEAD has exactly this at the path, line-ending conversion aside."""
        name = path.relative_to(self.root).as_posix()
        try:
            held = self.git("rev-parse", "--verify", f"HEAD:{name}")
        except GitError:
            return False
        hashed = (
            self.git("hash-object", "--stdin", how, stdin=content)
            for how in ("--no-filters", f"--path={name}")
        )
        return held in hashed
