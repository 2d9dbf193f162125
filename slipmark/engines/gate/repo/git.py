"""Asking git about a repository whose configuration, hooks and attributes must run nothing."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from slipmark.errors import InputError, SlipmarkError

SECONDS = 120
LINK, SUBMODULE, FOLDER = "120000", "160000", "040000"
FETCH_HINT = "fetch it with its history (in GitHub Actions, check out with `fetch-depth: 0`)"

_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "diff.autoRefreshIndex": "true",
    "diff.relative": "false",
    "log.showSignature": "false",
    "log.follow": "false",
    "submodule.recurse": "false",
}
_VARIABLES = {
    # A partial clone would fetch a missing object, through a program of the repository's choice.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}


class GitError(SlipmarkError):
    """Git is missing, or could not answer."""


class TreeEntry(NamedTuple):
    mode: str
    oid: str


def top_level(root: Path) -> Path | None:
    """Found without git, which the plain gate does not need."""
    return next((each for each in (root, *root.parents) if os.path.lexists(each / ".git")), None)


def find_repository(root: Path, environment: Mapping[str, str]) -> "Repository | None":
    top = top_level(root.resolve())
    return Repository(top, environment) if top else None


def repo_name(repository: "Repository | None", environment: Mapping[str, str]) -> str | None:
    """Return OWNER/NAME, from GitHub Actions or from the address of `origin`."""
    name = environment.get("GITHUB_REPOSITORY", "")
    if found := re.fullmatch(r"[\w.-]{1,100}/[\w.-]{1,100}", name, re.ASCII):
        return found[0]
    address = repository and repository.ask("config", "--get", "remote.origin.url")
    hosted = r"(?:(?:https?|ssh|git)://[^/]+/|[^/:]+:)([\w.-]{1,100}/[\w.-]{1,100}?)(?:\.git)?/?"
    found = re.fullmatch(hosted, address or "", re.ASCII)
    return found[1] if found else None


class Repository:
    """Commands run at the top level, and paths are from there."""

    def __init__(self, top: Path, environment: Mapping[str, str]) -> None:
        self.top = top
        self.environment = environment

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        code, output, complaint = self._call(arguments, stdin, self._settings)
        if code:
            raise GitError(f"git {arguments[0]} failed in {self.top}: {complaint}")
        return output

    def ask(self, *arguments: str) -> str | None:
        """The answer of a command that exits with 1 when it has none."""
        code, output, complaint = self._call(arguments, b"", self._settings)
        if code not in (0, 1):
            raise GitError(f"git {arguments[0]} failed in {self.top}: {complaint}")
        return None if code else os.fsdecode(output).strip()

    def names(self, *arguments: str) -> list[str]:
        """The fields of a command that was given -z."""
        return os.fsdecode(self.run(*arguments)).split("\0")[:-1]

    @cached_property
    def head(self) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}")

    def commit(self, ref: str) -> str | None:
        """The commit that a name stands for; an error if it could stand for another."""
        if not ref or ref.startswith("-") or re.search(r"[\s\x00-\x1f:\ud800-\udfff]|\.\.", ref):
            raise InputError(f"{ref[:80]!r} is not a git ref; name a branch, like origin/main")
        name = re.split(r"[~^]|@\{", ref, maxsplit=1)[0]
        exact = self._exact_name(name)
        if exact is None:
            return None
        steps = ref[len(name) :]
        revision = ref if steps.startswith("@") else exact + steps
        return self.ask("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}")

    def entry(self, commit: str, path: str) -> TreeEntry | None:
        listed = self.names("ls-tree", "-z", commit, "--", path)
        if not listed:
            return None
        mode, _, oid = listed[0].partition("\t")[0].split()
        return TreeEntry(mode, oid)

    def blobs(self, oids: list[str], limit: int) -> dict[str, bytes]:
        """The contents of those that are here, are blobs and are within the limit."""
        if not oids:
            return {}
        listed = self.run("cat-file", "--batch-check", stdin="\n".join([*oids, ""]).encode())
        rows = [line.split() for line in listed.decode().splitlines()]
        sizes = {row[0]: int(row[2]) for row in rows if row[1] == "blob" and int(row[2]) <= limit}
        output = self.run("cat-file", "--batch", stdin="".join(f"{o}\n" for o in sizes).encode())
        found, position = {}, 0
        for oid, size in sizes.items():
            start = output.index(b"\n", position) + 1
            found[oid], position = output[start : start + size], start + size + 1
        return found

    def attributes(self, paths: Sequence[str], *names: str) -> list[tuple[str, str, str]]:
        """Return the path, name and value of each of these attributes of each path."""
        if not paths:
            return []
        listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
        printed = self.run("check-attr", "-z", "--stdin", *names, stdin=listed)
        fields = os.fsdecode(printed).split("\0")
        return list(zip(fields[0:-1:3], fields[1::3], fields[2::3], strict=True))

    @cached_property
    def tracked(self) -> dict[str, TreeEntry]:
        rows = (row.partition("\t") for row in self.names("ls-files", "-z", "--stage"))
        return {path: TreeEntry(*facts.split()[:2]) for facts, _, path in rows}

    @cached_property
    def untracked(self) -> list[str]:
        """Without what git ignores. A repository within this one is listed as one path."""
        listed = self.names("ls-files", "-z", "--others", "--exclude-standard")
        return [path.rstrip("/") for path in listed]

    def submodule_commit(self, path: str) -> str | None:
        if os.path.lexists(self.top / path / ".git"):
            return Repository(self.top / path, self.environment).head
        entry = self.tracked.get(path)
        return entry.oid if entry and entry.mode == SUBMODULE else None

    def _exact_name(self, name: str) -> str | None:
        if name in ("", "@", "HEAD") or re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", name):
            return name or "HEAD"
        if name.startswith("refs/"):
            return name if name in self._refs else None
        remote = f"refs/remotes/{name}"
        spellings = [f"refs/{kind}{name}" for kind in ("", "heads/", "tags/")]
        found = [each for each in (remote, f"{remote}/HEAD", *spellings) if each in self._refs]
        if not found:
            return name if re.fullmatch(r"[0-9a-fA-F]{4,64}|[A-Z]+_HEAD", name) else None
        # Anyone who can push can make a tag or a branch that is called origin/main.
        meant = None
        if name.startswith(("origin/", "upstream/")):
            meant = remote
        elif f"refs/heads/{name}" not in found and f"refs/remotes/origin/{name}" in self._refs:
            meant = f"refs/remotes/origin/{name}"
        elif re.fullmatch(r"[0-9a-f]{7,}", name):
            meant = f"the commit {name}"
        rivals = list(dict.fromkeys([meant, *found] if meant else found))
        if len({self._refs.get(each) for each in rivals}) > 1:
            raise InputError(
                f"{name} is ambiguous: it could be {' or '.join(rivals)}; give the full name"
            )
        return found[0]

    @cached_property
    def _refs(self) -> dict[str, str]:
        listed = os.fsdecode(self.run("for-each-ref", "--format=%(refname) %(objectname)"))
        return {name: oid for name, _, oid in (row.partition(" ") for row in listed.split("\n"))}

    @cached_property
    def _settings(self) -> dict[str, str]:
        # Comparing a file with a commit runs its clean filter, and no switch turns them all off.
        _, listed, _ = self._call(("config", "-z", "--name-only", "--list"), b"", _SETTINGS)
        keys = [key for key in os.fsdecode(listed).split("\0") if key.startswith("filter.")]
        off = {"clean": "", "smudge": "", "process": "", "required": "false"}
        return _SETTINGS | {
            f"{key.rpartition('.')[0]}.{name}": value for key in keys for name, value in off.items()
        }

    def _call(
        self, arguments: tuple[str, ...], stdin: bytes, settings: Mapping[str, str]
    ) -> tuple[int, bytes, str]:
        import subprocess

        try:
            done = subprocess.run(
                [self._program, "--no-pager", f"--work-tree={self.top}", *arguments],
                cwd=self.top,
                env=self._variables(settings),
                input=stdin,
                capture_output=True,
                timeout=SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} took over {SECONDS} seconds; try again") from None
        except (OSError, ValueError) as error:
            raise GitError(f"cannot run git {arguments[0]}: {error}") from None
        complaint = " ".join(done.stderr.decode(errors="replace").split())[:400]
        return done.returncode, done.stdout, complaint

    @cached_property
    def _program(self) -> str:
        # A relative entry in PATH would find a `git` that the repository brought along.
        for folder in map(Path, self.environment.get("PATH", os.defpath).split(os.pathsep)):
            program = folder / ("git.exe" if os.name == "nt" else "git")
            if folder.is_absolute() and os.access(program, os.X_OK) and program.is_file():
                return str(program)
        raise GitError("this needs git, which is not on PATH; install it")

    def _variables(self, settings: Mapping[str, str]) -> dict[str, str]:
        kept = {
            name: value
            for name, value in self.environment.items()
            if not name.startswith("GIT_") or name.startswith(("GIT_CONFIG_", "GIT_EXEC_PATH"))
        }
        kept.pop("GIT_CONFIG_PARAMETERS", None)
        given = kept.get("GIT_CONFIG_COUNT", "")
        first = int(given) if given.isdecimal() else 0
        for number, (key, value) in enumerate(settings.items(), first):
            kept |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        kept["GIT_CONFIG_COUNT"] = str(first + len(settings))
        return kept | _VARIABLES | {"GIT_CEILING_DIRECTORIES": str(self.top.parent)}
