"""Threads that work through a queue, or repeat a task, until they are stopped."""

import logging
import math
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from operator import attrgetter
from typing import Any, Self

from slipmark.errors import InputError, RefusedError, SlipmarkError, UnavailableError
from slipmark.ledger.log.database import Database
from slipmark.ledger.log.queues import OUTBOX, Handler, Job, Topic

log = logging.getLogger("slipmark.worker")

POLL_SECONDS = 0.25  # how soon another process's job, or a postponed one, is noticed
HANG_BACK = 0.001
LONGEST_PAUSE = 60
PAUSE_AFTER_A_FAULT = 5
GIVE_UP_AFTER = 7 * 24 * 3600
PAUSE_AFTER_A_BUG = 3600
BULK_JOBS, BULK_SECONDS = 50, 0.5
MOST_IN_PARALLEL = 8
STOP_SECONDS = 2
QUIET_SHARE = 0.25  # of one core


class Workers:
    """Threads that stop together. Whatever is unfinished stays in its queue for the next start."""

    def __init__(self, database: Database) -> None:
        self.stopping = threading.Event()
        self._database = database
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def consume(self, *handlers: Handler, in_bulk: Topic[Any] | None = None) -> None:
        """Start one thread for these handlers, whose topics must share a queue."""
        self.start(Worker(self._database, handlers, self.stopping, in_bulk))

    def consume_in_parallel(self, *handlers: Handler, most: int = MOST_IN_PARALLEL) -> None:
        """Like `consume`, but `most` lanes run at once, so a slow job blocks only its own."""
        self.start(
            ParallelWorker(self._database, handlers, self.stopping, attrgetter("lane"), most)
        )

    def repeat(self, task: Callable[[], object], seconds: float, *, at_once: bool = False) -> None:
        def repeating() -> None:
            if at_once:
                _run_task(task)
            while not self.stopping.wait(seconds):
                _run_task(task)

        self.start(threading.Thread(target=repeating, name=task.__name__, daemon=True))

    def once(self, task: Callable[[], object]) -> None:
        self.start(threading.Thread(target=_run_task, args=(task,), daemon=True))

    def start(self, thread: threading.Thread) -> None:
        """It must end once `stopping` is set."""
        thread.start()
        self._threads.append(thread)

    def wait_until_quiet(self, seconds: float, longest: float) -> bool:
        """Wait until the process has been nearly idle for `seconds`, or at most for `longest`.

        Return whether the workers are stopping.
        """
        for _ in range(math.ceil(longest / seconds)):
            used = time.process_time()
            if self.stopping.wait(seconds) or time.process_time() - used < QUIET_SHARE * seconds:
                break
        return self.stopping.is_set()

    def stop(self, seconds: float = STOP_SECONDS) -> None:
        self.stopping.set()
        self._database.wake()
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))


@dataclass(frozen=True)
class _Retry:
    seconds: float
    aside: bool


class Worker(threading.Thread):
    """Runs each job at least once, so a handler must be safe to repeat.

    UnavailableError postpones the job. Any other SlipmarkError drops it. After a bug the job
    leaves its lane and is kept, so that it blocks nothing and a fixed release can still run it.
    Jobs of the topic `in_bulk` are marked as done many at a time, so a crash repeats several.
    """

    def __init__(
        self,
        database: Database,
        handlers: Sequence[Handler],
        stopping: threading.Event,
        in_bulk: Topic[Any] | None = None,
    ) -> None:
        (self._queue,) = {each.topic.queue for each in handlers}
        self._handlers = {each.topic.name: each.run for each in handlers}
        super().__init__(name=f"{self._queue.table}:{'+'.join(self._handlers)}", daemon=True)
        self._database = database
        self._in_bulk = in_bulk.name if in_bulk and in_bulk.name in self._handlers else None
        self._stopping = stopping

    def run(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            commits = self._database.commits
            with self._pausing_after_a_fault():
                if self._run_next():
                    pause = 0
                else:
                    # Every commit wakes every worker, so one that keeps finding nothing hangs back.
                    self._database.wait_for_commit(commits, POLL_SECONDS)
                    woken = self._database.commits > commits
                    pause = min(pause + HANG_BACK, POLL_SECONDS / 2) if woken else 0

    @contextmanager
    def _pausing_after_a_fault(self) -> Iterator[None]:
        try:
            yield
        except SlipmarkError as error:
            log.error("%s is paused: %s", self.name, error)
            self._stopping.wait(PAUSE_AFTER_A_FAULT)
        except Exception as error:
            log_bug(self.name, error)
            self._stopping.wait(PAUSE_AFTER_A_FAULT)

    def _run_next(self) -> bool:
        with self._database.reading() as db:
            jobs = self._queue.due(db, self._handlers, BULK_JOBS if self._in_bulk else 1)
        if jobs:
            self._run_all(list(takewhile(lambda job: job.topic == self._in_bulk, jobs)) or jobs[:1])
        return bool(jobs)

    def _run_all(self, jobs: list[Job[Any]]) -> None:
        until = time.monotonic() + BULK_SECONDS
        outcomes = []
        for job in jobs:
            outcomes.append((job, retry := self._run(job)))
            if retry or time.monotonic() > until:
                break
        with self._database.writing() as db:
            for job, retry in outcomes:
                if retry:
                    self._queue.postpone(db, job, retry.seconds, aside=retry.aside)
                else:
                    self._queue.finish(db, job)

    def _run(self, job: Job[Any]) -> _Retry | None:
        if self._queue is OUTBOX:
            # Counted first, so that after a crash the sender knows it may already have sent.
            with self._database.writing() as db:
                self._queue.count_attempt(db, job)
        retry = self._attempt(job)
        if retry and time.time() - job.queued_at > GIVE_UP_AFTER:
            log.error("%s was given up after a week", job.key)
            return None
        return retry

    def _attempt(self, job: Job[Any]) -> _Retry | None:
        backoff = 0.5 * 2 ** min(job.attempts, 20)
        try:
            self._handlers[job.topic](job)
        except UnavailableError as error:
            log.warning("%s will be tried again: %s", job.key, error)
            return _Retry(error.retry_after or min(backoff, LONGEST_PAUSE), aside=False)
        except SlipmarkError as error:
            # A refusal may quote what the user wrote.
            quotes = isinstance(error, InputError | RefusedError)
            log.warning("%s was dropped: %s", job.key, type(error).__name__ if quotes else error)
        except Exception as error:
            log_bug(job.key, error)
            return _Retry(min(backoff, PAUSE_AFTER_A_BUG), aside=True)
        return None


class ParallelWorker(Worker):
    """Runs one job at a time of each group, so that a slow group blocks no other.

    `group_of` gives the prefix that the lanes of a job's group share.
    """

    def __init__(
        self,
        database: Database,
        handlers: Sequence[Handler],
        stopping: threading.Event,
        group_of: Callable[[Job[Any]], str],
        most: int = MOST_IN_PARALLEL,
    ) -> None:
        super().__init__(database, handlers, stopping)
        self._group_of = group_of
        self._most = most
        self._running: dict[str, threading.Thread] = {}

    def run(self) -> None:
        super().run()
        for thread in list(self._running.values()):
            thread.join()

    def _run_next(self) -> bool:
        # Listed before the queue is read, so that a job that is just ending is not run twice.
        busy = list(self._running)
        if len(busy) >= self._most:
            return False
        with self._database.reading() as db:
            jobs = self._queue.due(db, self._handlers, 1, except_lanes=busy)
        for job in jobs:
            thread = threading.Thread(target=self._run_aside, args=(job,), daemon=True)
            self._running[self._group_of(job)] = thread
            thread.start()
        return bool(jobs)

    def _run_aside(self, job: Job[Any]) -> None:
        with self._pausing_after_a_fault():
            self._run_all([job])
        del self._running[self._group_of(job)]
        self._database.wake()


def _run_task(task: Callable[[], object]) -> None:
    try:
        task()
    except SlipmarkError as error:
        log.warning("%s failed: %s", task.__name__, error)
    except Exception as error:
        log_bug(task.__name__, error)


def log_bug(during: str, error: BaseException) -> None:
    """Log where it happened and its type. An exception's own message may quote users' text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("unexpected %s in %s\n%s", type(error).__name__, during, frames)
