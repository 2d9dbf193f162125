"""The Socket Mode connection: opened, watched and closed."""

import json
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf

from slack_bolt import App
from websocket import WebSocketApp, WebSocketException

from slipmark.bot.client.channel_ids import ChannelIds
from slipmark.bot.client.doctor import APP_TOKEN_REMEDY
from slipmark.bot.client.slack import Json, Slack, SlackRefusedError, SlackSetupError
from slipmark.bot.inbound.event_writer import EventWriter, ReceivedEvent
from slipmark.bot.inbound.socket_client import SocketClient
from slipmark.errors import InputError, UnavailableError

log = logging.getLogger("slipmark.bot")

PING_SECONDS = 3  # also how often a dropped socket is tried again
SILENT_SECONDS = 30
HELLO_SECONDS = 15
REFRESH_SECONDS = 15  # a new socket that takes longer follows an outage
CLOSE_SECONDS = 2


class Connection:
    """`on_hello(is_refresh)` runs for each new socket, before any of that socket's events."""

    def __init__(
        self,
        app: App,
        app_token: str,
        channel_ids: ChannelIds,
        events: EventWriter,
        on_hello: Callable[[bool], None],
    ) -> None:
        self._channel_ids = channel_ids
        self._events = events
        self._slack = slack = Slack(app_token, app.client.base_url)
        self._client = SocketClient(app, slack, PING_SECONDS, partial(self._on_error, None))
        self._client.on_open_listeners.append(_check_utf8_once)
        self._client.on_message_listeners.append(self._on_frame)
        self._client.on_error_listeners.append(self._on_error)
        # The libraries report each failed try, twice, in words that the log must withhold.
        logging.getLogger("websocket").setLevel(logging.CRITICAL)
        app.logger.addFilter(_is_not_a_socket_error)
        self._lost = False
        self._asked_to_move_at = -inf
        self._on_hello = on_hello
        self._greeted = threading.Event()
        self._greeted_socket: object = None
        self._last_frame = time.time()

    @property
    def is_open(self) -> bool:
        return self._client.is_connected() and self._client.current_session is self._greeted_socket

    def open(self) -> None:
        self._events.start()
        try:
            # A restart, or `doctor` just before it, may meet the rate limit.
            opened = self._slack.call_with_retry("apps.connections.open", threading.Event())
        except (SlackRefusedError, SlackSetupError) as error:
            raise InputError(
                f"Slack refused SLACK_APP_TOKEN ({error.code}). {APP_TOKEN_REMEDY}"
            ) from None
        except UnavailableError:
            raise UnavailableError("cannot reach Slack; check the network") from None
        self._client.wss_uri = opened["url"]
        self._client.connect()
        if not self._greeted.wait(HELLO_SECONDS):
            raise UnavailableError("cannot open a socket to Slack; check the network and any proxy")

    def close(self) -> None:
        self._client.close()
        self._events.stop()
        self._events.join(CLOSE_SECONDS)

    def replace_if_silent(self) -> None:
        """This client sends pings, but does not notice when their answers stop."""
        socket = self._client.current_session
        if socket and time.time() - max(self._last_frame, socket.last_pong_tm) > SILENT_SECONDS:
            self._last_frame = time.time()
            log.warning("the socket to Slack stopped responding; opening another")
            socket.close(timeout=0)

    def _on_error(self, socket: object, error: Exception) -> None:
        if not self._lost and not self._client.closed:
            log.warning("lost the socket to Slack (%s); trying again", type(error).__name__)
        self._lost = True

    def _on_frame(self, socket: object, raw: str) -> None:
        self._last_frame = time.time()
        frame = self._channel_ids.restore(json.loads(raw)) if raw.startswith("{") else {}
        kind = frame.get("type")
        if kind == "hello":
            self._greet(socket, frame)
        elif kind == "events_api" and "event" in frame["payload"]:
            acknowledge = partial(self._acknowledge, frame["envelope_id"])
            self._events.take(ReceivedEvent(frame["payload"]["event"], acknowledge, len(raw)))
        else:
            if kind == "disconnect":
                self._asked_to_move_at = time.monotonic()
            self._client.dispatch(frame)

    def _acknowledge(self, envelope: str) -> None:
        # If the socket has gone, the event comes again and is recognised.
        with suppress(WebSocketException, OSError):
            self._client.send_socket_mode_response({"envelope_id": envelope})

    def _greet(self, socket: object, frame: Json) -> None:
        # One more is normal for a moment, while the socket is being replaced.
        if frame.get("num_connections", 1) > (2 if self._greeted.is_set() else 1):
            log.warning("another program uses SLACK_APP_TOKEN, and gets a share of the events")
        if self._lost:
            self._lost = False
            log.info("connected to Slack again; reading what was missed")
        self._on_hello(time.monotonic() - self._asked_to_move_at < REFRESH_SECONDS)
        self._asked_to_move_at = -inf
        self._greeted_socket = socket
        self._greeted.set()


def _is_not_a_socket_error(record: logging.LogRecord) -> bool:
    return record.funcName != "on_error"


def _check_utf8_once(socket: WebSocketApp) -> None:
    """Decoding checks it. The library's own check, byte by byte, costs more than the event."""
    if socket.sock:
        socket.sock.cont_frame.skip_utf8_validation = True
