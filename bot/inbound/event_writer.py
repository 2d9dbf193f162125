"""Events from the socket: stored in order and many to a commit, then acknowledged."""

import logging
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json
from slipmark.bot.inbound import catch_up, routing
from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.workflows.jobs.worker import log_bug

log = logging.getLogger("slipmark.bot")

AT_ONCE = 200


class ReceivedEvent(NamedTuple):
    event: Json
    acknowledge: Callable[[], None]


class EventWriter(threading.Thread):
    """What it cannot store is left unacknowledged, so that Slack sends it again."""

    def __init__(self, bot: BotContext) -> None:
        super().__init__(name="events", daemon=True)
        self._bot = bot
        self._arrivals: SimpleQueue[ReceivedEvent | None] = SimpleQueue()

    def take(self, arrival: ReceivedEvent) -> None:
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

    def _store(self, batch: list[ReceivedEvent]) -> None:
        try:
            with self._bot.ledger.database.writing() as db:
                for each in batch:
                    routing.receive(self._bot, db, each.event)
                    catch_up.record_event_time(db, each.event)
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
