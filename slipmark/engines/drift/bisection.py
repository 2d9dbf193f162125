"""Bisecting a repository in place, where its ignored files and installed links are."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from slipmark.engines.drift import process
from slipmark.engines.drift.guest.search import MOST_CANDIDATES, bisect
from slipmark.engines.drift.report import Bisected
from slipmark.engines.drift.repository import GitError, Repository
from slipmark.errors import InputError

SKIP = 125
PROBE_SECONDS = 1_800
_CANNOT_RUN = (126, 127)
_CHECKOUT = ("-c", f"core.hooksPath={os.devnull}", "checkout", "--quiet", "--no-overwrite-ignore")

Probe = Callable[[], bool | None]
Watcher = Callable[[str, bool | None], None]


class Bisection:
    """A range that was found fit to search. `watch` hears each commit's verdict."""

    def __init__(self, folder: Path, commits: str, watch: Watcher = lambda *_: None) -> None:
        if not folder.is_dir():
            raise InputError(f"there is no folder {folder}; check the path")
        if not (repository := Repository.around(folder)):
            raise InputError(f"{folder} is not in a git repository; bisect needs one")
        self.repository = repository
        # git spares the folder that it runs in, so the user's shell is not left in a deleted one.
        self._here = (
            Repository(Path.cwd()) if Repository.around(Path()) == repository else repository
        )
        self._watch = watch
        self._parents = _list_range(repository, commits)
        self._require_clean()

    def search(self, probe: Probe) -> Bisected:
        """`probe` judges the files that are checked out: pass, fail, or None to skip."""
        newest = next(reversed(self._parents))

        @cache
        def judge(commit: str) -> bool | None:
            verdict = self._probe_at(commit, probe)
            self._watch(commit, verdict)
            if verdict is None and commit == newest:
                raise InputError(
                    f"the newest commit, {commit[:10]}, cannot be judged: the probe was not found, "
                    f"timed out or exited with {SKIP}. Run it by hand, or end the range earlier"
                )
            return verdict

        with self._returning():
            found = bisect(self._parents, judge, self._parents.__getitem__)
            culprit, good = found.first_failing, found.last_passing
            # The range only claims that what came before it passed.
            outside = [
                parent
                for commit in found.suspects
                for parent in self._parents[commit]
                if parent not in self._parents
            ]
            before = judge(outside[0]) if outside else True
        evaluated = judge.cache_info().currsize
        if not found.suspects:
            return Bisected(verdict="passes", last_passing_commit=good, evaluated=evaluated)
        if before is False:
            return Bisected(verdict="predates", evaluated=evaluated)
        if outside and before:
            good = good or outside[0]
        if culprit is None or before is None:
            suspects = found.suspects if before else [outside[0], *found.suspects]
            return Bisected(
                verdict="undecided",
                last_passing_commit=good,
                evaluated=evaluated,
                suspects=suspects,
            )
        return Bisected(
            verdict="found",
            first_failing_commit=culprit,
            last_passing_commit=good,
            evaluated=evaluated,
        )

    def require_newest_checked_out(self) -> None:
        """A pack that passes in the checkout says nothing of a range that ends elsewhere."""
        newest = next(reversed(self._parents))
        if self.repository.commit("HEAD") != newest:
            raise InputError(
                f"no lock drifts in this checkout, but the range ends at {newest[:10]}; check "
                "that commit out, or end the range at HEAD"
            )

    def _require_clean(self) -> None:
        if changed := self.repository.uncommitted():
            raise InputError(
                f"the working tree has uncommitted changes ({changed[0]}), and bisect checks out "
                "other commits; commit them, or run `git stash --include-untracked`"
            )

    def _probe_at(self, commit: str, probe: Probe) -> bool | None:
        try:
            with _undisturbed():
                self._here.git(*_CHECKOUT, "--detach", commit)
        except GitError:
            return None  # it tracks a file that is ignored today, such as .env, and must not win
        # An older .gitignore may uncover files of the user's.
        theirs = set(self.repository.untracked())
        try:
            return probe()
        finally:
            self._tidy(theirs)

    def _tidy(self, theirs: set[str]) -> None:
        with _undisturbed():
            self.repository.git("reset", "--hard", "--quiet")
            for name in set(self.repository.untracked()) - theirs:
                with suppress(OSError):
                    (self.repository.root / name).unlink()

    @contextmanager
    def _returning(self) -> Iterator[None]:
        self._require_clean()
        git = self._here.git
        branch = git("branch", "--show-current").strip()
        home = [branch] if branch else ["--detach", git("rev-parse", "HEAD").strip()]
        try:
            yield
        finally:
            with _undisturbed():
                try:
                    # Only a probe can have left an ignored file where this commit tracks one.
                    git(*_CHECKOUT, "--force", *home, "--")
                except GitError as error:
                    raise GitError(f"{error}; run `git checkout {home[-1]}` to return") from None
                self._tidy(set())


def command_probe(command: str, folder: Path, seconds: float | None) -> Probe:
    def probe() -> bool | None:
        code = process.run(command, folder, seconds or PROBE_SECONDS, quiet=True).code
        return None if code in (None, SKIP, *_CANNOT_RUN) else code == 0

    return probe


def _list_range(repository: Repository, commits: str) -> dict[str, list[str]]:
    """Each commit's parents, oldest first."""
    try:
        listed = repository.git(
            *("rev-list", "--topo-order", "--parents", f"--max-count={MOST_CANDIDATES + 1}"),
            *("--end-of-options", commits, "--"),
        )
    except GitError as error:
        raise InputError(f"`{commits}` is not a range ({error}); write it as GOOD..BAD") from None
    parents = {commit: rest for commit, *rest in map(str.split, reversed(listed.splitlines()))}
    if not parents:
        raise InputError(f"the range `{commits}` is empty; write it as GOOD..BAD, older first")
    if len(parents) > MOST_CANDIDATES:
        raise InputError(f"`{commits}` has more than {MOST_CANDIDATES:,} commits; narrow it")
    if len(parents.keys() - {each for rest in parents.values() for each in rest}) > 1:
        raise InputError(f"`{commits}` has more than one newest commit; write it as GOOD..BAD")
    return parents


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Delay Ctrl-C and similar signals until the block is done."""
    held: list[int] = []
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    handlers = {
        each: signal.signal(each, lambda number, _: held.append(number)) for each in numbers
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
