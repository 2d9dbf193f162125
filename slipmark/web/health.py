"""Whether the server can do its job. Anyone may ask, so the answer reveals no ledger content."""

import asyncio
import math
import os
import tempfile
import threading
import time
from collections.abc import Callable
from sqlite3 import DatabaseError
from typing import Literal

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from slipmark.errors import SlipmarkError
from slipmark.ledger.log import entries
from slipmark.ledger.log.database import rewrite_header
from slipmark.ledger.store import Ledger

ANSWER_SECONDS = 0.5
REUSE_SECONDS = 1.0
LOCKED_SECONDS = 10.0
# A nearly full disk can accept the probe and still refuse a larger write.
FAILED_WRITE_SECONDS = 3.0

_PROBE_BYTES = 256 * 2**10

LedgerState = Literal["ok", "unwritable", "unusable"]


def route(ledger: Ledger, slack_connected: Callable[[], bool] | None) -> Route:
    monitor = _LedgerMonitor(ledger)

    # Not in the shared thread pool, which calls that wait for the ledger or Slack can fill.
    async def healthz(request: Request) -> JSONResponse:
        ledger_state = await monitor.state()
        slack = "off"
        if slack_connected:
            slack = "connected" if slack_connected() else "disconnected"
        ok = ledger_state == "ok" and slack != "disconnected"
        state = {"ok": ok, "ledger": ledger_state, "slack": slack}
        return JSONResponse(state, 200 if ok else 503, {"Cache-Control": "no-store"})

    return Route("/healthz", healthz)


class _LedgerMonitor:
    """Probes the ledger on demand, one probe at a time, and never waits long for the result."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._result: LedgerState = "ok"
        self._probe = threading.Thread()
        self._started = self._finished = -math.inf

    async def state(self) -> LedgerState:
        database = self._ledger.database
        # An open connection goes on using a file that was deleted under it.
        if not os.path.isfile(database.path):  # noqa: PTH113 - Path.is_file can raise
            return "unusable"
        if not self._probe.is_alive() and time.monotonic() - self._finished >= REUSE_SECONDS:
            self._started = time.monotonic()
            self._probe = threading.Thread(target=self._run_probe, name="health", daemon=True)
            self._probe.start()
        while self._probe.is_alive() and time.monotonic() - self._started < ANSWER_SECONDS:
            await asyncio.sleep(0.005)
        locked = self._probe.is_alive() and time.monotonic() - self._started > LOCKED_SECONDS
        failing = database.write_failed_at > self._finished - FAILED_WRITE_SECONDS
        return "unwritable" if self._result == "ok" and (locked or failing) else self._result

    def _run_probe(self) -> None:
        if not _is_readable(self._ledger):
            self._result = "unusable"
        else:
            self._result = "ok" if _is_writable(self._ledger) else "unwritable"
        self._finished = time.monotonic()


def _is_readable(ledger: Ledger) -> bool:
    try:
        with ledger.reading() as db:
            return entries.head(db).size > 0
    except (SlipmarkError, DatabaseError, OSError):
        return False


def _is_writable(ledger: Ledger) -> bool:
    """Try what recording and signing an entry require, without changing any data."""
    try:
        with tempfile.TemporaryFile(dir=ledger.home) as file:
            file.write(bytes(_PROBE_BYTES))
        with ledger.database.writing() as db:
            ledger.notary.guard(db)
            rewrite_header(db)
    except (SlipmarkError, DatabaseError, OSError):
        return False
    return True
