"""One look at a repository: queue a check of whatever differs from the record."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from slipmark.engines.gate.model.policy import POLICY_PATH
from slipmark.errors import NotFoundError
from slipmark.ledger.decisions.impact import note_tip
from slipmark.ledger.pulls import notifications, pull_queries, runs
from slipmark.ledger.pulls.model import PullRef, Run, Trigger
from slipmark.ledger.store import Ledger
from slipmark.workflows.github.client import GitHub
from slipmark.workflows.github.merge_queue import MergeQueue
from slipmark.workflows.github.merges import MergeReader, start_watching
from slipmark.workflows.github.plain_git import follow_default_branch
from slipmark.workflows.github.policy_changes import follow_policy
from slipmark.workflows.github.shapes import PullRequest
from slipmark.workflows.pulls.checker import Checker


class Poller:
    """What it remembers only saves work: after a restart it compares everything again."""

    def __init__(
        self, ledger: Ledger, checker: Checker, github: GitHub | None, name: str, server_url: str
    ) -> None:
        self._ledger, self._checker, self._github, self._name = ledger, checker, github, name
        self._repo = checker.repos.require(name)
        self._queue = github and MergeQueue(ledger, checker, github, name, server_url)
        self._published = False
        self._unaffected: dict[int, tuple[int, str]] = {}

    def poll(self) -> None:
        start_watching(self._ledger, self._name)
        repository = self._github and self._github.repository(self._name, self._repo)
        if not (self._github and self._queue and repository):
            if tip := follow_default_branch(self._ledger, self._checker, self._name):
                note_tip(self._ledger, self._name, tip)
                follow_policy(self._ledger, self._checker, self._name, None, tip)
                self._follow_base(None, tip, self._recorded())
            return
        # Read first, so that a pull request recorded meanwhile is not taken for closed.
        recorded = self._recorded()
        listed = self._github.open_pulls(self._name)
        current = self._follow_heads(listed, recorded)
        default = repository.default_branch
        arrivals = MergeReader(self._ledger, self._github, self._name, default)
        try:
            tip = self._tip(self._github, default)
            arrivals.catch_up()
            if tip:
                note_tip(self._ledger, self._name, tip)
                follow_policy(self._ledger, self._checker, self._name, default, tip)
        finally:
            for number in recorded.keys() - {each.number for each in listed}:
                self._follow_closing(self._github, arrivals, PullRef(self._name, number))
            for branch, based_on_it in current.items():
                with suppress(NotFoundError):  # deleted, which retargets or closes them
                    self._follow_base(branch, self._github.tip(self._name, branch), based_on_it)
            self._queue.follow(repository, listed)

    def _tip(self, github: GitHub, branch: str) -> str | None:
        with suppress(NotFoundError):  # the repository is empty
            return github.tip(self._name, branch)
        return None

    def _recorded(self) -> dict[int, Run]:
        with self._ledger.reading() as db:
            return {run.number or 0: run for run in pull_queries.latest_runs(db, self._name)}

    def _follow_heads(
        self, listed: Sequence[PullRequest], recorded: Mapping[int, Run]
    ) -> dict[str, dict[int, Run]]:
        """Returns the runs that are still of the head, by base branch."""
        current: dict[str, dict[int, Run]] = defaultdict(dict)
        outdated = []
        for pull in listed:
            run = recorded.get(pull.number)
            if run and (run.commit, run.branch) == (pull.head.sha, pull.base.ref):
                current[pull.base.ref][pull.number] = run
            else:
                outdated.append(pull.number)
        self._recheck(outdated, "push")
        for number in set(outdated) - recorded.keys():
            runs.record_open(self._ledger, PullRef(self._name, number), is_open=True)
        if not self._published:
            # They may have been checked before GitHub was configured.
            with self._ledger.writing() as tx:
                for number in recorded:
                    notifications.republish(tx, PullRef(self._name, number))
            self._published = True
        return current

    def _follow_closing(self, github: GitHub, arrivals: MergeReader, ref: PullRef) -> None:
        with suppress(NotFoundError):
            pull = github.pull(ref)
            if pull.state == "open":
                return
            arrivals.enter_merge(pull)
        runs.record_open(self._ledger, ref, is_open=False)

    def _follow_base(self, branch: str | None, tip: str, latest: Mapping[int, Run]) -> None:
        """A base that has moved matters only if its policy has, or where the head forks from it."""
        behind = {
            number: run
            for number, run in latest.items()
            if run.base != tip and self._unaffected.get(number) != (run.id, tip)
        }
        if not behind:
            return
        with self._checker.base_of(self._name, branch) as (mirror, fetched):
            affected = [
                number
                for number, run in behind.items()
                if mirror.fork_and_files(fetched, run.commit, [POLICY_PATH])
                != mirror.fork_and_files(str(run.base), run.commit, [POLICY_PATH])
            ]
        self._recheck(affected, "merge")
        self._unaffected |= {n: (run.id, fetched) for n, run in behind.items() if n not in affected}

    def _recheck(self, numbers: Sequence[int], trigger: Trigger) -> None:
        """One that is already queued is left alone: a slow check would otherwise never be done."""
        refs = [PullRef(self._name, number) for number in numbers]
        with self._ledger.reading() as db:
            wanted = [ref for ref in refs if not notifications.awaits_recheck(db, ref)]
        if wanted:
            with self._ledger.writing() as tx:
                for ref in wanted:
                    notifications.recheck(tx, ref, trigger)
                    # Its new head may be green already, from another pull request.
                    notifications.republish(tx, ref)
