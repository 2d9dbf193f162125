"""The threads that keep pull requests' states true while the server runs."""

import threading

from ledger.log.queues import INBOX
from ledger.pulls import landings, news, overrides, requests, runs
from ledger.store import Ledger
from workflows.pulls.checker import Checker
from workflows.worker import Chore, Worker

WATCH_SECONDS = 0.5
GOVERNING_SECONDS = 3  # that look reads every binding decision


def pull_threads(
    ledger: Ledger, checker: Checker, stopping: threading.Event
) -> list[threading.Thread]:
    """Enters the rules in force, and returns the threads for the caller to start."""
    repos = checker.repos
    in_force = {
        "repos": repos.in_force(),
        "approval": ledger.rules.model_dump(mode="json", exclude_defaults=True),
    }
    landings.record_rules(
        ledger, {key: part for key, part in in_force.items() if part}, repos.people
    )

    def watch_pull_requests() -> None:
        runs.recheck_after_reversals(ledger)
        overrides.expire(ledger)
        requests.expire(ledger)

    def watch_governing_decisions() -> None:
        runs.recheck_newly_governed(ledger)

    return [
        Worker(ledger.database, INBOX, {news.RECHECK: checker.handle_recheck}, stopping),
        Chore(watch_pull_requests, WATCH_SECONDS, stopping),
        Chore(watch_governing_decisions, GOVERNING_SECONDS, stopping),
    ]
