"""The threads that watch repositories and publish checks."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from slipmark.errors import SlipmarkError
from slipmark.ledger.log.queues import Job
from slipmark.ledger.pulls import notifications, pull_queries
from slipmark.ledger.store import Ledger
from slipmark.workflows.github.client import GitHub
from slipmark.workflows.github.polling import Poller
from slipmark.workflows.github.publishing import Publisher
from slipmark.workflows.jobs.worker import Workers, log_bug
from slipmark.workflows.pulls.checker import Checker

log = logging.getLogger("slipmark.github")

BETWEEN_POLLS = 0.5  # of any two repositories, which leaves calls over for the checks
LONGEST_PAUSE = 300


@contextmanager
def watching(
    ledger: Ledger, checker: Checker, github: GitHub | None, server_url: str, seconds: float
) -> Iterator[None]:
    """Without GitHub, git is watched and checks go nowhere."""
    publisher = github and Publisher(ledger, checker.repos, github, server_url)

    def publish(job: Job[notifications.PullPayload]) -> None:
        if publisher:
            publisher.publish(job)

    with Workers(ledger.database) as workers:
        workers.start(Watcher(ledger, checker, github, server_url, seconds, workers.stopping))
        workers.consume(notifications.GITHUB_CHECK.handler(publish))
        yield


@dataclass
class _Watch:
    name: str
    look: Callable[[], None]
    due: float = 0
    failures: int = 0
    fault: str | None = None
    thread: threading.Thread | None = None


class Watcher(threading.Thread):
    """Each look has a thread of its own, so that a slow remote delays no other."""

    def __init__(
        self,
        ledger: Ledger,
        checker: Checker,
        github: GitHub | None,
        server_url: str,
        seconds: float,
        stopping: threading.Event,
    ) -> None:
        super().__init__(name="watcher", daemon=True)
        self._ledger, self._checker, self._github = ledger, checker, github
        self._server_url, self._seconds, self._stopping = server_url, seconds, stopping
        self._watches: dict[str, _Watch] = {}
        self._found: dict[str, list[str]] = {}
        self._searches: list[_Watch] = []
        for key in checker.repos.configured:
            # With neither the API nor a `url`, nothing is fetched before a first upload.
            if not key.endswith("/*") and (github or checker.repos.require(key).url):
                self._found[key] = [key]
            else:
                self._searches.append(_Watch(key, partial(self._search, key)))

    def run(self) -> None:
        while self._checker.repos.configured and not self._stopping.is_set():
            self._update_watches()
            everything = [*self._searches, *self._watches.values()]
            idle = [each for each in everything if not (each.thread and each.thread.is_alive())]
            watch = min(idle, key=lambda each: each.due, default=None)
            if watch and watch.due <= time.monotonic():
                watch.thread = threading.Thread(target=self._look, args=(watch,), daemon=True)
                watch.thread.start()
            self._stopping.wait(min(BETWEEN_POLLS, self._seconds))
        for watch in (*self._searches, *self._watches.values()):
            if watch.thread:
                watch.thread.join()

    def _update_watches(self) -> None:
        names = [name for found in list(self._found.values()) for name in found]
        self._watches = {name: self._watches.get(name) or self._watch(name) for name in names}

    def _watch(self, name: str) -> _Watch:
        poller = Poller(self._ledger, self._checker, self._github, name, self._server_url)
        return _Watch(name, poller.poll)

    def _search(self, key: str) -> None:
        """The repositories of a table: those that have had a run, and those that GitHub lists."""
        with self._ledger.reading() as db:
            names = pull_queries.repos_with_runs(db, key)
        self._found[key] = [*dict.fromkeys([*self._found.get(key, ()), *names])]
        if self._github:
            listed = self._github.repositories(key.removesuffix("/*"))
            self._found[key] = [*listed, *names]

    def _look(self, watch: _Watch) -> None:
        pause = None
        try:
            watch.look()
        except SlipmarkError as error:
            if str(error) != watch.fault:
                log.warning("%s could not be polled: %s", watch.name, error)
            watch.failures, watch.fault = watch.failures + 1, str(error)
            pause = getattr(error, "retry_after", None)
        except Exception as error:
            log_bug(f"polling {watch.name}", error)
            watch.failures += 1
        else:
            if watch.fault:
                log.info("%s is polled again", watch.name)
            watch.failures, watch.fault = 0, None
        backoff = min(self._seconds * 2 ** min(watch.failures, 3), LONGEST_PAUSE)
        watch.due = time.monotonic() + max(pause or backoff, self._seconds)
