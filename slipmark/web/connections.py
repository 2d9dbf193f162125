"""Limits open connections, so that no client can use up the process's file descriptors."""

import asyncio
import logging
import math
import socket
import sys
import time
from collections import defaultdict
from typing import cast

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

log = logging.getLogger("slipmark.serve")

# This also keeps descriptors below 1,024, the first that select() cannot watch.
MOST_CONNECTIONS = 512
# asyncio accepts this many in one step, a few steps before any of them can be counted.
ACCEPT_BATCH = 16

_BACKLOG = 2_048
_REQUEST_SECONDS = 10
_WARNING_SECONDS = 60


def connection_limit() -> int:
    """Return the limit, leaving half of the descriptors to the ledger, Slack and git."""
    if sys.platform == "win32":
        return MOST_CONNECTIONS
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return min(MOST_CONNECTIONS, files // 2) if files > 0 else MOST_CONNECTIONS


class LimitedServer(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # asyncio also made ACCEPT_BATCH the length of the kernel's queue, which a burst overflows.
        for listener in sockets or ():
            listener.listen(_BACKLOG)


class LimitedProtocol(H11Protocol):
    """Past the limit, a new connection closes one of the token that has the most.

    Refusing the new one instead would let idle connections keep everyone else out.
    """

    _warned_at = -math.inf

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._active_at = time.monotonic()
        if len(self.connections) > (limit := connection_limit()):
            self._close_another()
            self._warn(limit)

    def on_response_complete(self) -> None:
        self._active_at = time.monotonic()
        super().on_response_complete()

    def _close_another(self) -> None:
        by_token: defaultdict[int | None, list[LimitedProtocol]] = defaultdict(list)
        for each in cast("set[LimitedProtocol]", self.connections):
            by_token[each._token_id()].append(each)
        largest = max(by_token.values(), key=len)
        if others := [each for each in largest if each is not self]:
            # A request in progress is spared for a while, but one that has stalled is not.
            oldest = min(others, key=lambda each: each._active_at + each._grace_seconds())
            self.connections.discard(oldest)
            oldest.transport.abort()

    def _grace_seconds(self) -> int:
        return _REQUEST_SECONDS if self.cycle and not self.cycle.response_complete else 0

    def _token_id(self) -> int | None:
        api = dict(self.scope or {}).get("api")  # left there by AuthMiddleware
        return getattr(getattr(api, "token", None), "id", None)

    @classmethod
    def _warn(cls, limit: int) -> None:
        if time.monotonic() - cls._warned_at > _WARNING_SECONDS:
            cls._warned_at = time.monotonic()
            log.warning("%d connections are open; closing old ones to accept new ones", limit)
