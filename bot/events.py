"""Events from the socket: stored in order and many to a commit, then acknowledged."""

import logging
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple

from bot import catch_up, intake
from bot.slack import Json
from bot.workspace import Workspace
from engines.errors import SlipmarkError, UnavailableError
from workflows.worker import log_bug

log = logging.getLogger("slipmark.bot")

AT_ONCE = 200


class Arrival(NamedTuple):
    event: Json
    acknowledge: Callable[[], None]


class EventWriter(threading.Thread):
    """What it cannot store is left unacknowledged, so that Slack sends it again."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(name="events", daemon=True)
        self._workspace = workspace
        self._arrivals: SimpleQueue[Arrival | None] = SimpleQueue()

    def take(self, arrival: Arrival) -> None:
        self._arrivals.put(arrival)

    def stop(self) -> None:
        self._arrivals.put(None)

    def run(self) -> None:
        while True:
            waiting = min(max(self._arrivals.qsize(), 1), AT_ONCE)
            batch = [self._arrivals.get() for _ in range(waiting)]
            if None in batch:
                return
            self._store(list(filter(None, batch)))

    def _store(self, batch: list[Arrival]) -> None:
        try:
            with self._workspace.ledger.database.writing() as db:
                for each in batch:
                    intake.receive(self._workspace, db, each.event)
                    catch_up.note_heard(db, each.event)
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, UnavailableError):
                # One bad event must not cost the others.
                for each in batch:
                    self._store([each])
            elif isinstance(error, SlipmarkError):
                log.warning("an event from Slack was not taken: %s", error)
            else:
                log_bug("storing an event", error)
        else:
            for each in batch:
                each.acknowledge()
