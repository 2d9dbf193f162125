"""Checks the commits of GitHub's merge queue, and publishes the check on each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.model import Pull, PullRef
from slipmark.ledger.store import Ledger
from slipmark.workflows.github.client import GitHub
from slipmark.workflows.github.outcome import queued_outcome
from slipmark.workflows.github.publishing import check_on
from slipmark.workflows.github.shapes import NamedReference, PullRequest, Repository
from slipmark.workflows.pulls.checker import Checker

_ENTRY = re.compile(r"refs/heads/gh-readonly-queue/(.+)/pr-([1-9][0-9]{0,8})-[0-9a-f]{40}")


@dataclass(frozen=True)
class _Entry:
    """`commit` has the base `branch`, the pull requests ahead in the queue, and this one."""

    branch: str
    number: int
    commit: str


class MergeQueue:
    def __init__(
        self, ledger: Ledger, checker: Checker, github: GitHub, name: str, server_url: str
    ) -> None:
        self._ledger, self._checker, self._github = ledger, checker, github
        self._name, self._server_url = name, server_url
        self._members: dict[_Entry, list[int]] = {}

    def follow(self, repository: Repository, open_pulls: Sequence[PullRequest]) -> None:
        """Check each entry that is new, or whose pull requests' state has changed."""
        entries = self._entries(open_pulls) if open_pulls else []
        self._members = {e: self._members.get(e) or self._contained(e, entries) for e in entries}
        for entry, numbers in self._members.items():
            ref, members = PullRef(self._name, entry.number), self._pulls(numbers)
            run = self._checker.check_queued(ref, entry.commit, members)
            with self._ledger.reading() as db:
                counted = [pull_queries.override(db, each) for each in run.overrides]
            outcome = queued_outcome(run, counted, self._server_url, public=not repository.private)
            check_on(self._github, self._name, entry.commit).show(outcome)

    def _entries(self, open_pulls: Sequence[PullRequest]) -> list[_Entry]:
        # Anyone who can push can name a branch so. It must not turn a pull request's head green,
        # or choose a base with a laxer policy.
        heads = {each.head.sha for each in open_pulls}
        bases = {each.number: each.base.ref for each in open_pulls}
        path = "/git/matching-refs/heads/gh-readonly-queue/"
        entries = [
            _Entry(found[1], int(found[2]), each.object.sha)
            for each in self._github.each(self._name, path, NamedReference)
            if (found := _ENTRY.fullmatch(each.ref))
        ]
        return [e for e in entries if bases.get(e.number) == e.branch and e.commit not in heads]

    def _contained(self, entry: _Entry, entries: Sequence[_Entry]) -> list[int]:
        """Return the pull requests whose changes an entry's commit has, its own included."""
        with self._checker.base_of(self._name, entry.branch, entry.commit) as (mirror, tip):
            commits = {each.commit for each in mirror.first_parents(tip, entry.commit)}
        ahead = (e.number for e in entries if e.branch == entry.branch and e.commit in commits)
        return sorted({entry.number, *ahead})

    def _pulls(self, numbers: Sequence[int]) -> list[Pull]:
        refs, now = (PullRef(self._name, number) for number in numbers), self._ledger.clock()
        with self._ledger.reading() as db:
            found = [pull_queries.find_pull(db, ref, now) for ref in refs]
        return [each for each in found if each and (each.open or each.merged)]
