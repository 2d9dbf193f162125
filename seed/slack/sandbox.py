"""The sandbox as a whole: a workspace, served from a thread."""

import asyncio
import socket
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Self, TypeVar

import uvicorn
from starlette.applications import Starlette

from slipmark.errors import InputError
from slipmark.seed.slack.endpoints import APP_TOKEN, BOT_TOKEN, Endpoints, Fault
from slipmark.seed.slack.interactions import Interactions
from slipmark.seed.slack.page import LoopbackOnly, Page
from slipmark.seed.slack.protocol import BOT_USER, SCOPES
from slipmark.seed.slack.socket_mode import SocketMode
from slipmark.seed.slack.tiers import Tiers

T = TypeVar("T")


class Sandbox(Interactions):
    """A local Slack, running for the length of a `with` block. Safe to use from any thread.

    The app has only `scopes`. With `tiers`, calls beyond Slack's rate limits get HTTP 429.
    An unacknowledged event is sent again after each of `retry_delays` seconds.
    One that finds no socket at first is lost, unless `retry_offline` is set.
    `guide` and `ask` fill the page's side panel.
    """

    bot_token = BOT_TOKEN
    app_token = APP_TOKEN
    bot_user = BOT_USER

    def __init__(
        self,
        port: int = 0,
        *,
        scopes: Iterable[str] = SCOPES,
        tiers: Tiers | None = None,
        retry_delays: Sequence[float] = (1.0, 2.0, 4.0),
        retry_offline: bool = False,
        guide: Sequence[str] = (),
        ask: Callable[[str], str] | None = None,
    ) -> None:
        super().__init__(SocketMode(retry_delays, retry_offline), scopes)
        self._port = port
        self._endpoints = Endpoints(self, tiers)
        routes = [*self._endpoints.routes(), *Page(self, guide, ask).routes()]
        config = uvicorn.Config(
            LoopbackOnly(Starlette(routes=routes)),
            ws="websockets-sansio",
            # Slack's SDK cannot close a socket until a read returns, which takes 3 s in silence.
            ws_ping_interval=0.1,
            # With no timeout, one slow pong makes uvicorn send pings without a pause, for ever.
            ws_ping_timeout=3_600,
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)

    def __enter__(self) -> Self:
        try:
            listener = socket.create_server(("127.0.0.1", self._port))
            # Otherwise a small frame or reply can wait 40 ms for the last one's acknowledgement.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen on port {self._port} ({error}); try another") from None
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(listener)), name="slack-sandbox", daemon=True
        )
        self._thread.start()
        self.wait_for(lambda: self._server.started)
        return self

    def __exit__(self, *_: object) -> None:
        self.go_offline()
        self._server.should_exit = True
        self._thread.join()

    @property
    def api_url(self) -> str:
        return f"{self.url}api/"

    @property
    def connections(self) -> int:
        return len(self.sockets)

    def go_offline(self) -> None:
        """Drop the app's sockets and refuse new ones. The Web API keeps answering."""
        self.sockets.go_offline()

    def go_online(self) -> None:
        self.sockets.online = True

    def refresh(self) -> None:
        """Ask the app to move to a new socket, as Slack does every few hours."""
        self.sockets.refresh()

    def slow_down(self, seconds: float) -> None:
        """Delay the answer to every call from now on."""
        self._endpoints.latency = seconds

    def revoke_token(self, revoked: bool = True) -> None:
        self._endpoints.revoked = revoked
        if revoked:
            self.emit({"type": "tokens_revoked", "tokens": {"bot": [BOT_USER]}})

    def fail(
        self, method: str, error: str = "ratelimited", times: int = 1, retry_after: int = 1
    ) -> None:
        """Fail the next calls to a method, or to `response_url`, with any of Slack's error codes.

        There are two more: `http_500`, and `lost_reply`, which applies the call
        and then answers with HTTP 504.
        """
        with self.lock:
            self._endpoints.faults[method].extend([Fault(error, retry_after)] * times)

    def wait_for(self, condition: Callable[[], T | None], timeout: float = 10) -> T:
        """The first truthy value of `condition`."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            if time.monotonic() > deadline:
                refused = "".join(f"; refused {c.method}: {c.error}" for c in self.rejections[-3:])
                raise TimeoutError(f"still waiting after {timeout:g} seconds{refused}")
            time.sleep(0.01)
        return value

    async def _serve(self, listener: socket.socket) -> None:
        self.sockets.loop = asyncio.get_running_loop()
        try:
            await self._server.serve([listener])
        finally:
            self.sockets.loop = None
