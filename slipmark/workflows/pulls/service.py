"""The threads that keep pull requests' states true while the server runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from slipmark.ledger.pulls import merges, notifications, overrides, requests, runs
from slipmark.ledger.store import Ledger
from slipmark.workflows.jobs.worker import ParallelWorker, Workers
from slipmark.workflows.pulls.checker import Checker
from slipmark.workflows.pulls.conflicts import BanWatcher

WATCH_SECONDS = 0.5
GOVERNING_SECONDS = 3  # that look reads every binding decision


@contextmanager
def rechecking(ledger: Ledger, checker: Checker) -> Iterator[None]:
    repos = checker.repos
    in_force = {
        "repos": repos.in_force(),
        "approval": ledger.rules.model_dump(mode="json", exclude_defaults=True),
    }
    merges.record_rules(ledger, {key: part for key, part in in_force.items() if part}, repos.people)

    def watch_pull_requests() -> None:
        runs.recheck_after_reversals(ledger)
        runs.recheck_after_expiries(ledger)
        overrides.expire(ledger)
        requests.expire(ledger)

    def watch_governing_decisions() -> None:
        runs.recheck_newly_governed(ledger)

    with Workers(ledger.database) as workers:
        handlers = [notifications.RECHECK.handler(checker.handle_recheck)]
        workers.start(
            ParallelWorker(ledger.database, handlers, workers.stopping, notifications.repo_lanes)
        )
        workers.repeat(watch_pull_requests, WATCH_SECONDS)
        workers.repeat(watch_governing_decisions, GOVERNING_SECONDS)
        workers.repeat(BanWatcher(ledger).recheck_outdated, GOVERNING_SECONDS)
        yield
