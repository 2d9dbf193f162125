"""Finding which changed file breaks a lock, by trying the changes in a scratch clone.

Names and keywords cannot tell a harmless edit from a harmful one in the same place; a trial can.
"""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from slipmark.engines.drift.changes import GitContext
from slipmark.engines.drift.guest.search import bisect
from slipmark.engines.drift.loading import Loaded, PackFile
from slipmark.engines.drift.pack import Lock
from slipmark.engines.drift.report import Tried
from slipmark.engines.drift.repository import GitError, Repository
from slipmark.engines.drift.running import Pace, verdict

# No other ignored file is lent: a build in the clone would write through to the user's own.
_LENT = ("node_modules", ".venv", "venv", ".env", ".env.local")


class Trials:
    """The changes of a context that we built, up to the commit `until` or to the files now."""

    def __init__(self, loaded: Loaded, context: GitContext, until: str | None) -> None:
        self._loaded = loaded
        self._base = context.last_passing_commit or ""
        self._until = until
        self._paths = [f.path for f in context.changed_files if f.edit and not f.edit.cosmetic]

    def isolate(self, lock: Lock, pace: Pace) -> Tried | None:
        """A file is blamed only if its change was seen to turn a pass into a drift."""
        if not self._paths:
            return None
        with (
            suppress(GitError, OSError),
            tempfile.TemporaryDirectory(prefix="slipmark-", ignore_cleanup_errors=True) as folder,
        ):
            return self._search(self._clone(Path(folder).resolve()), lock, pace)
        return Tried(verdict="undecided")

    def _search(self, clone: Repository, lock: Lock, pace: Pace) -> Tried:
        everything, moved = len(self._paths), _moved(self._loaded.file, clone.root)
        # Half-applied changes may crash, and each try may cost a model call.
        tries_left = 2 * everything.bit_length() + 2

        def passes(applied: int) -> bool | None:
            nonlocal tries_left
            if not tries_left:
                return None
            self._arrange(clone, self._paths[:applied])
            held = verdict(replace(self._loaded, file=moved), lock, pace)
            tries_left = 0 if applied == everything and held is None else tries_left - 1
            return held

        first = bisect(range(everything + 1), passes).first_failing
        if first:
            return Tried(verdict="found", file=self._paths[first - 1])
        return Tried(verdict="undecided" if first is None else "drifts_anyway")

    def _clone(self, folder: Path) -> Repository:
        root = self._loaded.file.root
        clone = Repository(folder / (root.name or "clone"))
        Repository(root).git(
            *("clone", "--quiet", "--shared", "--no-checkout"),
            *("--config", f"core.hooksPath={os.devnull}", "--", str(root), str(clone.root)),
        )
        return clone

    def _arrange(self, clone: Repository, paths: list[str]) -> None:
        file = self._loaded.file
        clone.git("checkout", "--quiet", "--force", "--detach", self._base)
        clone.git("clean", "--quiet", "--force", "-dx")
        if not self._until:
            for path in paths:
                _copy(file.root / path, clone.root / path, clone.root)
        elif paths:
            listed = os.fsencode("\0".join(paths))
            reading = ("--pathspec-from-file=-", "--pathspec-file-nul")
            clone.git("restore", f"--source={self._until}", *reading, stdin=listed)
        for folder in file.path.relative_to(file.root).parents:
            for name in _LENT:
                original, link = file.root / folder / name, clone.root / folder / name
                if original.exists() and not os.path.lexists(link):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(original)


def _moved(file: PackFile, clone: Path) -> PackFile:
    """The pack in the clone, whose Python code must win over an editable install of the user's."""
    inside = file.path.relative_to(file.root)
    sources = [
        str(clone / folder / ("src" if (file.root / folder / "src").is_dir() else ""))
        for folder in inside.parents
        if any((file.root / folder / name).exists() for name in ("pyproject.toml", "setup.py"))
    ]
    search = os.pathsep.join(filter(None, [*sources, os.environ.get("PYTHONPATH")]))
    return replace(file, root=clone, path=clone / inside, environment={"PYTHONPATH": search})


def _copy(source: Path, destination: Path, within: Path) -> None:
    if not destination.parent.resolve().is_relative_to(within):
        raise OSError(f"{destination} is behind a link")
    destination.unlink(missing_ok=True)
    if os.path.lexists(source):
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, destination, follow_symlinks=False)
