"""The SDK's Socket Mode client, changed where it wastes calls, blocks or queues without a cap."""

import json
import time
from collections.abc import Callable
from math import inf

from slack_bolt import App, BoltRequest
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.interval_runner import IntervalRunner
from slack_sdk.socket_mode.request import SocketModeRequest

# The SDK's built-in client recurses once for each waiting frame, so a burst overflows it.
from slack_sdk.socket_mode.websocket_client import SocketModeClient

from slipmark.bot.client.slack import Json, Slack
from slipmark.errors import SlipmarkError

LISTENER_THREADS = 32
OPENING_SECONDS = 1.5


class SocketClient(SocketModeClient):
    """Hands Bolt only the frames given to `dispatch`. `slack` has the app-level token."""

    def __init__(
        self, app: App, slack: Slack, ping_seconds: float, on_failure: Callable[[Exception], None]
    ) -> None:
        super().__init__("", app.logger, ping_interval=ping_seconds, concurrency=LISTENER_THREADS)
        self._app = app
        self._slack = slack
        self._on_failure = on_failure
        self._opened_at = -inf
        self.socket_mode_request_listeners.append(self._answer)

    def dispatch(self, frame: Json) -> None:
        super().enqueue_message(json.dumps(frame))

    def enqueue_message(self, message: str) -> None:
        """The SDK passes every frame here, but its queue has no cap and keeps no order."""

    def issue_new_wss_url(self) -> str:
        # The SDK's version sleeps through a rate limit, and the server then cannot stop.
        return str(self._slack.call("apps.connections.open")["url"])

    def close(self) -> None:
        # The SDK waits for its reader, which otherwise looks up from the queue once a second.
        self.closed = True
        self.message_queue.put(None)
        super().close()

    def connect(self) -> None:
        self._opened_at = time.monotonic()
        if self.current_session:
            super().connect()
            return
        # A new runner opens the first socket now. The old one would first finish its pause.
        runner = self.current_session_runner
        runner.shutdown()  # type: ignore[no-untyped-call]
        super().connect()
        self.current_session_runner = IntervalRunner(runner.target, runner.interval_seconds).start()

    def connect_to_new_endpoint(self, force: bool = False) -> None:
        # The SDK takes a socket that it has yet to open for a lost one. Slack allows few tries.
        if force or time.monotonic() - self._opened_at > OPENING_SECONDS:
            try:
                super().connect_to_new_endpoint(force)
            except SlipmarkError as error:
                self._on_failure(error)

    def _answer(self, client: BaseSocketModeClient, request: SocketModeRequest) -> None:
        response = self._app.dispatch(BoltRequest(mode="socket_mode", body=request.payload))
        if response.status == 200:
            payload = {"payload": json.loads(response.body)} if response.body else {}
            self.send_socket_mode_response({"envelope_id": request.envelope_id, **payload})
