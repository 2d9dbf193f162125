"""Socket Mode: connections, envelopes, acknowledgements and retries."""

import asyncio
import json
import secrets
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.websockets import WebSocket, WebSocketDisconnect

from slipmark.seed.slack.protocol import APP, Json

ACK_SECONDS = 3.0
MAX_CONNECTIONS = 10
# Slack's SDK recurses for each kilobyte that is waiting, so a megabyte at once breaks it.
BYTES_PER_SECOND = 1_000_000


@dataclass(eq=False)
class Delivery:
    """One payload, however many envelopes it takes."""

    type: str
    payload: Json
    on_ack: Callable[[Json], None] | None = None
    attempts: int = 0
    answer: Json | None = None
    acked: threading.Event = field(default_factory=threading.Event)


@dataclass(eq=False)
class _Connection:
    # None asks for the socket to be closed.
    frames: asyncio.Queue[Json | None] = field(default_factory=asyncio.Queue)
    retiring: bool = False


class SocketMode:
    def __init__(self, retry_delays: Sequence[float], retry_offline: bool) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        self.online = True
        self._retry_delays = retry_delays
        self._retry_offline = retry_offline
        self._lock = threading.RLock()
        self._tickets: set[str] = set()
        self._connections: list[_Connection] = []
        self._envelopes: dict[str, Delivery] = {}

    def __len__(self) -> int:
        return len(self._connections)

    @property
    def unacknowledged(self) -> int:
        """Payloads that reached a socket and have no answer yet."""
        with self._lock:
            return len({each for each in self._envelopes.values() if not each.acked.is_set()})

    def ticket(self) -> str:
        """A pass for one connection."""
        ticket = secrets.token_urlsafe()
        self._tickets.add(ticket)
        return ticket

    def publish(self, payload: Json) -> Delivery:
        """Send an event, and send it again until it is acknowledged or the retries run out."""
        delivery = Delivery("events_api", payload)
        if self.send(delivery) or self._retry_offline:
            self._retry_later(delivery, self._retry_delays)
        return delivery

    def request(self, delivery: Delivery) -> Json | None:
        """Send once and wait for the acknowledgement's payload."""
        if not self.send(delivery):
            raise TimeoutError("the app is not connected")
        if not delivery.acked.wait(ACK_SECONDS):
            delivery.on_ack = None
            raise TimeoutError(f"the app did not answer within {ACK_SECONDS:g} seconds")
        return delivery.answer

    def send(self, delivery: Delivery) -> bool:
        with self._lock:
            attempt = delivery.attempts
            delivery.attempts += 1
            choices = [each for each in self._connections if not each.retiring] or self._connections
            if not choices:
                return False
            envelope: Json = {
                "envelope_id": str(uuid.uuid4()),
                "type": delivery.type,
                "payload": delivery.payload,
                "accepts_response_payload": delivery.type != "events_api",
            }
            if delivery.type == "events_api":
                envelope |= {"retry_attempt": attempt, "retry_reason": "timeout" if attempt else ""}
            self._envelopes[envelope["envelope_id"]] = delivery
            # Slack gives each payload to just one of an app's connections.
            self._push(choices[len(self._envelopes) % len(choices)], envelope)
            return True

    def refresh(self) -> None:
        with self._lock:
            for connection in self._connections:
                connection.retiring = True
                self._push(connection, {"type": "disconnect", "reason": "refresh_requested"})

    def go_offline(self) -> None:
        with self._lock:
            self.online = False
            while self._connections:
                self._push(self._connections.pop(), None)

    async def serve(self, socket: WebSocket) -> None:
        connection = self._admit(socket.query_params.get("ticket", ""))
        if connection is None:
            await socket.close()
            return
        try:
            await socket.accept()
            async with asyncio.TaskGroup() as tasks:
                writer = tasks.create_task(_write(socket, connection))
                while (frame := await socket.receive())["type"] == "websocket.receive":
                    self._acknowledge(frame.get("text") or "")
                writer.cancel()
        finally:
            with self._lock, suppress(ValueError):
                self._connections.remove(connection)

    def _admit(self, ticket: str) -> _Connection | None:
        with self._lock:
            if not self.online or ticket not in self._tickets or len(self) >= MAX_CONNECTIONS:
                return None
            self._tickets.remove(ticket)
            connection = _Connection()
            self._connections.append(connection)
            connection.frames.put_nowait(
                {"type": "hello", "num_connections": len(self), "connection_info": {"app_id": APP}}
            )
            return connection

    def _acknowledge(self, frame: str) -> None:
        try:
            ack = json.loads(frame)
            delivery = self._envelopes[ack["envelope_id"]]
        except (ValueError, KeyError, TypeError):
            return  # Slack ignores frames that it cannot place.
        if not delivery.acked.is_set():
            delivery.answer = ack.get("payload")
            # Applied here, so that it comes before whatever the app asks for next.
            if on_ack := delivery.on_ack:
                on_ack(delivery.answer or {})
            delivery.acked.set()

    def _retry_later(self, delivery: Delivery, delays: Sequence[float]) -> None:
        def retry() -> None:
            if not delivery.acked.is_set():
                self.send(delivery)
                self._retry_later(delivery, delays[1:])

        if delays and (loop := self.loop):
            loop.call_soon_threadsafe(loop.call_later, delays[0], retry)

    def _push(self, connection: _Connection, frame: Json | None) -> None:
        if loop := self.loop:
            loop.call_soon_threadsafe(connection.frames.put_nowait, frame)


async def _write(socket: WebSocket, connection: _Connection) -> None:
    # The app may be killed between any two frames.
    with suppress(WebSocketDisconnect, RuntimeError):
        while frame := await connection.frames.get():
            text = json.dumps(frame)
            await socket.send_text(text)
            await asyncio.sleep(len(text) / BYTES_PER_SECOND)
        await socket.close()
