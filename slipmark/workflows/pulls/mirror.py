"""The server's own copy of a repository. Nothing in it is ever run."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from slipmark.engines.gate.repo.git import Repository
from slipmark.errors import RefusedError, UnavailableError
from slipmark.util.processes import end_group
from slipmark.workflows.conflicts import source_text

BASE = "refs/remotes/origin/base"

FETCH_SECONDS = 300
LOCAL_SECONDS = 120
MOST_FILES = 300_000
MOST_BYTES = 4 * 1024**3
MOST_TEXT_BYTES = 2**20

_FILES_AT_ONCE = 200
_COMMIT = re.compile(r"[0-9a-f]{40}")
_PASSWORD = re.compile(r"(?<=://)[^/@\s]+@")
_SAFE = ("core.hooksPath=" + os.devnull, "core.fsmonitor=false", "gc.autoDetach=false")


@dataclass(frozen=True)
class Remote:
    """`header` authorises the fetch. Git gets it in its environment, out of sight of `ps`."""

    url: str = field(repr=False)
    header: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Tips:
    """`merge` is GitHub's trial merge of the two, which is what a workflow checks out."""

    base: str
    head: str | None
    merge: str | None


@dataclass(frozen=True)
class Step:
    commit: str
    parents: list[str]
    subject: str


class Mirror:
    """One caller at a time: the folder is also the checkout that the gate reads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def list_remote(self, remote: Remote, pattern: str) -> dict[str, str]:
        """It touches nothing here, so any caller may at any time."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        listing = self._git("ls-remote", "--", remote.url, pattern, remote=remote)
        return {line[41:]: line[:40] for line in listing.split("\n") if line[40:41] == "\t"}

    def fetch(
        self, remote: Remote, number: int | None, base_branch: str | None, head: str | None = None
    ) -> Tips:
        """By default, the base is the remote's default branch and the head refs/pull/N/head."""
        if not (self.folder / ".git").is_dir():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._git("init", "--quiet", "--template=")
        # Left by a git that was killed; no other runs here.
        for pattern in ("*.lock", "refs/remotes/origin/*.lock", f"refs/pull/{number}/*.lock"):
            for stale in (self.folder / ".git").glob(pattern):
                stale.unlink()
        refs = [f"+refs/heads/{base_branch}:{BASE}" if base_branch else f"+HEAD:{BASE}"]
        if number:
            refs.append(f"+refs/pull/{number}/*:refs/pull/{number}/*")
        options = ("--quiet", "--prune", "--no-tags", "--no-recurse-submodules")
        self._git("fetch", *options, "--", remote.url, *refs, remote=remote)
        listing = self._git(
            "for-each-ref", "--format=%(refname) %(objectname)", BASE, f"refs/pull/{number}/"
        )
        tips = dict(line.split(" ") for line in listing.splitlines())
        listed, merge = (tips.get(f"refs/pull/{number}/{name}") for name in ("head", "merge"))
        if head and head != listed:
            self._git("fetch", *options, "--", remote.url, head, remote=remote)
        return Tips(tips[BASE], head or listed, merge)

    def leads_to(self, commit: str, tip: str) -> bool:
        """Whether a commit is `tip` or comes before it."""
        if not _COMMIT.fullmatch(commit):
            return False
        return self._run("merge-base", "--is-ancestor", commit, tip).returncode == 0

    def merged_head(self, merge: str) -> str | None:
        return self._run("rev-parse", "--verify", "--quiet", f"{merge}^2").stdout.strip() or None

    def first_parents(self, old: str, new: str, *paths: str) -> list[Step]:
        """Return the commits from `old` to `new`, newest first: all, or those of `paths`."""
        options = ("-z", "--first-parent", "--no-show-signature", "--format=%H %P%n%s")
        steps, listing = [], self._git("log", *options, f"{old}..{new}", "--", *paths)
        for each in filter(None, listing.split("\0")):
            commits, _, subject = each.partition("\n")
            commit, *parents = commits.split()
            steps.append(Step(commit, parents, subject))
        return steps

    def text_at(self, commit: str, path: str) -> str:
        """Return a file's text at a commit: empty if it is absent, and its id if it is huge."""
        listed = self._run("ls-tree", "--format=%(objectsize) %(objectname)", commit, "--", path)
        size, _, blob = listed.stdout.strip().partition(" ")
        if not size.isdecimal() or int(size) > MOST_TEXT_BYTES:
            return blob
        return self._git("cat-file", "blob", blob)

    def texts_at(
        self, commit: str, wanted: Callable[[str], object]
    ) -> Iterator[tuple[str, str | None]]:
        """Yield each ordinary file of a commit and its text, with no checkout.

        The text is empty unless the path is `wanted`, and None if it is over MOST_TEXT_BYTES.
        """
        self._check_size(commit)
        repository = Repository(self.folder, environment())
        rows = (row.partition("\t") for row in repository.names("ls-tree", "-r", "-z", commit))
        files = [(path, facts.split()[2]) for facts, _, path in rows if facts.startswith("100")]
        for start in range(0, len(files), _FILES_AT_ONCE):
            batch = files[start : start + _FILES_AT_ONCE]
            oids = {path: oid for path, oid in batch if wanted(path)}
            contents = repository.blobs(list(oids.values()), MOST_TEXT_BYTES)
            for path, oid in batch:
                content = contents.get(oid) if path in oids else b""
                yield path, None if content is None else source_text(content)

    def only_merges(self, step: Step, head: str) -> bool:
        """Whether a commit changes its branch just as merging `head` would, and at all."""
        if not step.parents:
            return False
        trees = (f"{each}^{{tree}}" for each in (step.parents[0], step.commit))
        before, after = self._git("rev-parse", *trees).split()
        merged = self._run("merge-tree", "--write-tree", step.parents[0], head)
        return merged.returncode == 0 and merged.stdout.strip() == after != before

    def fork_and_files(self, base: str, head: str, paths: Sequence[str]) -> tuple[str, str]:
        """Where the head forks from a base, and what that base has at these paths."""
        fork = self._run("merge-base", base, head).stdout
        return fork, self._run("ls-tree", base, "--", *paths).stdout

    def check_out(self, commit: str) -> None:
        if self._run("rev-parse", "--verify", "--quiet", "HEAD").stdout.strip() != commit:
            self._check_size(commit)
            # From nothing if attributes differ, or files would keep the old line endings.
            if self._run(
                "diff", "--quiet", "HEAD", commit, "--", ":(glob)**/.gitattributes"
            ).returncode:
                (self.folder / ".git/index").unlink(missing_ok=True)
        self._git("checkout", "--quiet", "--force", "--detach", commit)
        self._git("clean", "--quiet", "-ffdx")

    def _check_size(self, commit: str) -> None:
        # A few objects can describe billions of files, so the listing is read as it comes.
        command = self._command("ls-tree", "-r", "--format=%(objectsize)", commit)
        with subprocess.Popen(
            command, cwd=self.folder, env=environment(), stdout=subprocess.PIPE
        ) as listing:
            total = 0
            for files, size in enumerate(listing.stdout or (), start=1):
                total += int(size) if size.strip().isdigit() else 0
                if files > MOST_FILES or total > MOST_BYTES:
                    listing.kill()
                    raise RefusedError(
                        f"the commit has over {MOST_FILES:,} files or {MOST_BYTES // 1024**3} GB, "
                        "which is more than the server checks"
                    )

    def _git(self, *arguments: str, remote: Remote | None = None) -> str:
        done = self._run(*arguments, remote=remote)
        if done.returncode:
            cause = _PASSWORD.sub("", " ".join(done.stderr.split()))[:300]
            family = RefusedError if arguments[0] == "checkout" else UnavailableError
            raise family(f"git {arguments[0]} failed on the server ({cause})")
        return done.stdout

    def _run(
        self, *arguments: str, remote: Remote | None = None
    ) -> subprocess.CompletedProcess[str]:
        seconds = FETCH_SECONDS if remote else LOCAL_SECONDS
        try:
            git = subprocess.Popen(
                self._command(*arguments),
                cwd=self.folder,
                env=environment(remote),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            raise UnavailableError(f"the server cannot run git ({error.strerror})") from None
        with git:
            try:
                printed, complaint = git.communicate(timeout=seconds)
            except subprocess.TimeoutExpired:
                raise UnavailableError(f"git {arguments[0]} took over {seconds} seconds") from None
            finally:
                # Its helper for HTTP or SSH would outlive it, and wait on the remote for ever.
                if git.returncode is None:
                    end_group(git)
        return subprocess.CompletedProcess(arguments, git.returncode, printed, complaint)

    @staticmethod
    def _command(*arguments: str) -> list[str]:
        return ["git", *(word for setting in _SAFE for word in ("-c", setting)), *arguments]


def environment(remote: Remote | None = None) -> dict[str, str]:
    """A fetch may use the operator's credentials. A checkout uses no filter of theirs."""
    inherited = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS") if remote else ()
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(inherited)
    }
    variables["GIT_TERMINAL_PROMPT"] = "0"
    if remote is None:
        variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    elif remote.header:
        variables |= {
            "GIT_CONFIG_COUNT": "2",
            "GIT_CONFIG_KEY_0": f"http.{remote.url}.extraHeader",
            "GIT_CONFIG_VALUE_0": remote.header,
            # After a redirect, git would send the header on to the new host.
            "GIT_CONFIG_KEY_1": f"http.{remote.url}.followRedirects",
            "GIT_CONFIG_VALUE_1": "false",
        }
    return variables
