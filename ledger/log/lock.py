"""The lock that every writer of one ledger holds, across threads and processes."""

import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from slipmark.errors import UnavailableError

LOCK_SECONDS = 30

_POLL_SECONDS = 0.002

Release = Callable[[], None]

if sys.platform == "win32":
    from filelock import FileLock

    def _take(path: str, deadline: float) -> Release:
        lock = FileLock(path, poll_interval=_POLL_SECONDS)
        lock.acquire(max(0, deadline - time.monotonic()))
        return lock.release

else:
    import fcntl

    # filelock would do, but each use of it costs as much as a synced commit.
    def _take(path: str, deadline: float) -> Release:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
        try:
            while True:
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return partial(os.close, descriptor)
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise TimeoutError from None
                    time.sleep(_POLL_SECONDS)
        except BaseException:
            os.close(descriptor)
            raise


class WriteLock:
    """The thread that holds it may take it again. A process that dies lets go of it."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._threads = threading.RLock()
        self._releases: list[Release | None] = []

    def __enter__(self) -> None:
        self._threads.acquire()
        try:
            self._releases.append(None if self._releases else self._take_in_turn())
        except BaseException:
            self._threads.release()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            if release := self._releases.pop():
                release()
        finally:
            self._threads.release()

    def _take_in_turn(self) -> Release:
        deadline = time.monotonic() + LOCK_SECONDS
        try:
            # Whoever waits holds the turn, so a busy writer cannot take the lock back for ever.
            leave = _take(f"{self._database}.turn", deadline)
            try:
                return _take(f"{self._database}.lock", deadline)
            finally:
                leave()
        except TimeoutError:
            raise UnavailableError(
                f"another process has been writing to {self._database} for {LOCK_SECONDS} "
                "seconds; try again when it has finished"
            ) from None
        except OSError as error:
            raise UnavailableError(
                f"cannot lock {self._database} ({error.strerror}); make the data folder "
                "writable for this user"
            ) from error
