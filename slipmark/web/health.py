"""Whether the server can do its job. Anyone may ask, so the answer holds nothing of the record."""

from collections.abc import Callable
from sqlite3 import DatabaseError

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from slipmark.errors import SlipmarkError
from slipmark.ledger.log import entries
from slipmark.ledger.store import Ledger


def route(ledger: Ledger, slack_connected: Callable[[], bool] | None) -> Route:
    def healthz(request: Request) -> JSONResponse:
        usable = _is_usable(ledger)
        slack = "off"
        if slack_connected:
            slack = "connected" if slack_connected() else "disconnected"
        ok = usable and slack != "disconnected"
        state = {"ok": ok, "ledger": "ok" if usable else "unusable", "slack": slack}
        return JSONResponse(state, 200 if ok else 503, {"Cache-Control": "no-store"})

    return Route("/healthz", healthz)


def _is_usable(ledger: Ledger) -> bool:
    try:
        # An open connection goes on reading a file that was deleted under it.
        if not ledger.database.path.is_file():
            return False
        with ledger.reading() as db:
            return entries.head(db).size > 0
    except (SlipmarkError, DatabaseError, OSError):
        return False
