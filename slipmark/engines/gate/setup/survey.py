"""`check`: how much of a repository's recent work was an agent's, and how much has a verdict."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.repo.git import Repository, find_repository
from slipmark.engines.gate.repo.paths import OURS
from slipmark.engines.gate.repo.sparse import SkippedFiles
from slipmark.engines.gate.setup.authors import agent_behind
from slipmark.engines.gate.verify.run import verify
from slipmark.errors import InputError, SlipmarkError


class Survey(NamedTuple):
    since: str
    commits: int
    by_agent: list[tuple[str, int]]
    files: list[str]
    covered: list[str]
    coverage_error: str | None = None
    warnings: Sequence[str] = ()

    @property
    def agent_commits(self) -> int:
        return sum(commits for _, commits in self.by_agent)

    def as_json(self) -> dict[str, Any]:
        return {
            "since": self.since,
            "commits": self.commits,
            "agentCommits": self.agent_commits,
            "byAgent": [{"agent": agent, "commits": commits} for agent, commits in self.by_agent],
            "agentFiles": self.files,
            "covered": self.covered,
            **({"coverageError": self.coverage_error} if self.coverage_error else {}),
        }


def survey(root: Path, since: str, directory: str, environment: Mapping[str, str]) -> Survey:
    repository = find_repository(root, environment)
    if repository is None or repository.head is None:
        raise InputError("check reads history; run it in a git repository that has a commit")
    commits = _commits(repository, since)
    agents = {commit: agent for commit, agent in commits.items() if agent}
    by_agent = sorted(Counter(agents.values()).items(), key=lambda row: (-row[1], row[0]))
    files = _files(repository, list(agents))
    found = Survey(since, len(commits), by_agent, files, [], warnings=[*_doubts(repository, since)])
    options = Options(directory, no_policy=True, check_signatures=False, check_decisions=False)
    try:
        covered = verify(repository.top, options, environment).covered
    except SlipmarkError as error:
        return found._replace(coverage_error=str(error))
    return found._replace(covered=[path for path in files if path in covered])


def _doubts(repository: Repository, since: str) -> Iterator[str]:
    if repository.ask("rev-parse", "--is-shallow-repository") == "true":
        yield "this clone is shallow, so commits may be missing; run `git fetch --unshallow`"
    # Git takes a date that it cannot read for the present moment.
    now = int(time.time())
    cutoff = (repository.ask("rev-parse", f"--since={since}") or "").partition("=")[2]
    if cutoff.isdecimal() and int(cutoff) >= now:
        yield f'git does not read "{since}" as a past date; try "30 days ago" or 2026-01-31'


def _commits(repository: Repository, since: str) -> dict[str, str | None]:
    """Each commit, with the agent behind it."""
    layout = "--format=%H%n%an <%ae>%n%cn <%ce>%n%B"
    listed = repository.names(
        "log", "-z", "--no-merges", "--encoding=UTF-8", f"--since={since}", layout, "HEAD", "--"
    )
    rows = (row.split("\n", 3) for row in listed)
    return {commit: agent_behind(*rest) for commit, *rest in rows}


def _files(repository: Repository, commits: list[str]) -> list[str]:
    listed = repository.run(
        *("diff-tree", "--stdin", "-z", "-r", "--root", "--name-only", "--no-commit-id"),
        stdin="".join(f"{commit}\n" for commit in commits).encode(),
    )
    touched = set(os.fsdecode(listed).split("\0")[:-1])
    skipped = SkippedFiles(repository).entries
    return sorted(
        path
        for path in touched & repository.tracked.keys()
        if not path.startswith(OURS) and (path in skipped or os.path.lexists(repository.top / path))
    )
