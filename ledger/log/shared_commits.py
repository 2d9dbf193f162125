"""Small writes from many threads, made durable together."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from sqlite3 import Connection

from engines.errors import UnavailableError
from ledger.log.database import Database

Write = Callable[[Connection], None]


class SharedCommits:
    """Whatever arrives during one commit goes into the next, so a flood costs few of them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._changed = threading.Condition()
        self._waiting: list[tuple[Write, Future[None]]] = []
        self._committing = False

    def write(self, write: Write) -> None:
        """Returns once it is stored. If it raises, it alone is undone."""
        stored: Future[None] = Future()
        with self._changed:
            self._waiting.append((write, stored))
            self._changed.wait_for(lambda: stored.done() or not self._committing)
            if stored.done():
                return stored.result()
            batch, self._waiting, self._committing = self._waiting, [], True
        try:
            self._commit(batch)
        finally:
            with self._changed:
                self._committing = False
                self._changed.notify_all()
        return stored.result()

    def _commit(self, batch: list[tuple[Write, Future[None]]]) -> None:
        try:
            with self._database.writing() as db:
                for write, _ in batch:
                    write(db)
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, UnavailableError):
                for each in batch:
                    self._commit([each])
                return
            for _, stored in batch:
                stored.set_exception(error)
        else:
            for _, stored in batch:
                stored.set_result(None)
