"""Events from the socket: stored in order and many to a commit, then acknowledged."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json
from slipmark.bot.inbound import catch_up, routing
from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.ledger.log.database import LedgerFormatError
from slipmark.workflows.jobs.worker import log_bug

log = logging.getLogger("slipmark.bot")

AT_ONCE = 200
MOST_WAITING = 10_000
MOST_WAITING_CHARACTERS = 32_000_000
RETRY_SECONDS = 1
# A commit costs more than its events, so after a burst of them events wait this long to share one.
BURST_COMMITS, SHARING_SECONDS = 100, 0.05


class ReceivedEvent(NamedTuple):
    """`size` is the length of its JSON."""

    event: Json
    acknowledge: Callable[[], None]
    size: int = 0


class EventWriter(threading.Thread):
    """Keeps what it cannot store, and tries again.

    Nothing is stored ahead of an earlier event, or of the request to read what was missed. So
    the bookmark from which a restart catches up never passes a gap.
    """

    def __init__(self, bot: BotContext) -> None:
        super().__init__(name="events", daemon=True)
        self._bot = bot
        self._changed = threading.Condition()
        self._waiting: deque[ReceivedEvent] = deque()
        self._characters = 0
        self._overflow: set[str] | None = None  # the channels of the events that did not fit
        self._gaps: list[catch_up.Gap] = []
        self._stopping = threading.Event()
        self._next_commit = -math.inf

    def take(self, arrival: ReceivedEvent) -> None:
        try:
            self._bot.directory.observe(arrival.event)
        except Exception as error:
            log_bug("reading an event", error)
        with self._changed:
            characters = self._characters + arrival.size
            full = len(self._waiting) >= MOST_WAITING or characters > MOST_WAITING_CHARACTERS
            if full or self._overflow is not None:
                self._drop(arrival.event)
            else:
                self._waiting.append(arrival)
                self._characters = characters
            self._changed.notify()

    def on_connection(self, gap: catch_up.Gap) -> None:
        """Have what was missed read. Call it before taking any event of the new socket."""
        with self._changed:
            self._gaps.append(gap)
            self._changed.notify()

    @property
    def is_idle(self) -> bool:
        return not (self._waiting or self._gaps) and self._overflow is None

    def stop(self) -> None:
        self._stopping.set()
        with self._changed:
            self._changed.notify()

    def run(self) -> None:
        failing = False
        while not self._stopping.is_set():
            try:
                self._store_next()
                self._pause_in_a_flood()
                failing = False
            except SlipmarkError as error:
                if not failing:
                    log.warning("events from Slack wait until they can be stored: %s", error)
                failing = True
                self._stopping.wait(RETRY_SECONDS)
            except Exception as error:
                log_bug("storing events", error)
                self._stopping.wait(RETRY_SECONDS)

    def _pause_in_a_flood(self) -> None:
        now = time.monotonic()
        earliest = now - BURST_COMMITS * SHARING_SECONDS
        self._next_commit = min(max(self._next_commit, earliest), now) + SHARING_SECONDS
        if self._next_commit > now and len(self._waiting) < AT_ONCE:
            self._stopping.wait(self._next_commit - now)

    def _drop(self, event: Json) -> None:
        if self._overflow is None:
            log.warning("too many events from Slack are waiting; the rest will be read later")
            self._overflow = set()
        channel = event.get("channel") or (event.get("item") or {}).get("channel")
        if isinstance(channel, str):
            self._overflow.add(channel)

    def _store_next(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._stopping.is_set() or not self.is_idle)
            if self._overflow is not None and not self._waiting:
                self._gaps.append(catch_up.Gap(frozenset(self._overflow)))
                self._overflow = None
            gaps, batch = list(self._gaps), list(islice(self._waiting, AT_ONCE))
        if gaps:
            with self._bot.ledger.database.writing() as db:
                for gap in set(gaps):
                    catch_up.schedule(db, gap)
            with self._changed:
                del self._gaps[: len(gaps)]
        if batch:
            self._store(batch)
            with self._changed:
                self._characters -= sum(self._waiting.popleft().size for _ in batch)

    def _store(self, batch: list[ReceivedEvent]) -> None:
        try:
            with self._bot.ledger.database.writing() as db:
                for each in batch:
                    routing.receive(self._bot, db, each.event)
                    catch_up.record_event_time(db, each.event)
        except (UnavailableError, LedgerFormatError):
            raise
        except Exception as error:
            if len(batch) > 1:
                # One bad event must not cost the others.
                for each in batch:
                    self._store([each])
            elif isinstance(error, SlipmarkError):
                log.warning("an event from Slack was not accepted: %s", error)
            else:
                log_bug("storing an event", error)
        else:
            for each in batch:
                each.acknowledge()
