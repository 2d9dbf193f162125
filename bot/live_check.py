"""Tries what the bot needs against the real workspace, for `slipmark doctor --live`.

It opens no ledger. Its results contain only our own words and Slack's error codes, so that they are
safe to paste into a bug report.
"""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from http.client import HTTPException
from queue import Empty, SimpleQueue

from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.socket_mode.websocket_client import SocketModeClient

from slipmark.bot.client.doctor import APP_TOKEN_REMEDY, BOT_TOKEN_REMEDY, REINSTALL, check_scopes
from slipmark.bot.client.people import People
from slipmark.bot.client.settings import BotSettings
from slipmark.bot.client.slack import Json, Slack, SlackRefusedError, SlackSetupError
from slipmark.bot.client.visibility import BOTH_KINDS
from slipmark.bot.inbound.connection import HELLO_SECONDS
from slipmark.bot.outbound.sending import METADATA_TYPE, private_response
from slipmark.bot.views.blocks import Message, actions, button, notice, words
from slipmark.errors import SlipmarkError
from slipmark.workflows.checks import DoctorCheck

WAIT_SECONDS = 120

_ACTION = "live_check"
_METADATA = {"event_type": METADATA_TYPE, "event_payload": {"key": _ACTION}}
_INTRO = "This is a test of Slipmark's set-up. It records nothing, and deletes itself."
_INVITE = "In Slack, type /invite @Slipmark in that channel, and check that apps may post there."


class _CheckFailedError(SlipmarkError):
    """Its message is safe to show."""


def check_live(
    settings: BotSettings, channel: str, prompt: Callable[[str], None]
) -> Iterator[DoctorCheck]:
    """Yield each step's result. `prompt` tells the admin what to do in Slack."""
    with closing(_LiveCheck(settings, channel)) as live:
        yield (token := _attempt("bot token", live.identify, BOT_TOKEN_REMEDY))
        if token.state == "failed":
            return
        yield check_scopes(live.identity)
        for name, step, remedy in (
            ("channel", live.find_channel, _INVITE),
            ("socket", live.connect, APP_TOKEN_REMEDY),
            ("posting a card", live.post, _INVITE),
        ):
            yield (result := _attempt(name, step, remedy))
            if result.state == "failed":
                return
        yield _attempt("updating it", live.update, REINSTALL)
        yield _attempt("reading it back", live.read_back, REINSTALL)
        prompt(
            f"In Slack, add :{settings.approve_emoji[0]}: to the test card and press its button. "
            f"Waiting for up to {WAIT_SECONDS} seconds."
        )
        live.wait_for_admin()
        again = f"Try again. If you did it in time: {REINSTALL}"
        yield _attempt("reaction", live.heard_reaction, again)
        yield _attempt("button", live.answer_click, again)
        if live.user:
            yield _attempt("who acted", live.look_up_user, "Try again as a full member.")
            yield _attempt("App Home", live.publish_home, REINSTALL)
        else:
            yield DoctorCheck("App Home", "warning", "not tried, since nobody acted on the card")
        yield _attempt("deleting the card", live.delete, "Delete it in Slack.")


def _attempt(name: str, step: Callable[[], str], remedy: str) -> DoctorCheck:
    try:
        return DoctorCheck(name, "ok", step())
    except _CheckFailedError as error:
        cause, _, own_remedy = str(error).partition("; ")
        return DoctorCheck(name, "failed", cause, own_remedy or remedy)
    except (SlackRefusedError, SlackSetupError) as error:
        return DoctorCheck(name, "failed", f"Slack said {error.code}", remedy)
    except (SlipmarkError, SlackClientError, OSError, HTTPException) as error:
        # Such a message may name a host or a proxy.
        detail = f"Slack could not be used ({type(error).__name__})"
        return DoctorCheck(name, "failed", detail, "Check the network, and try again in a minute.")


class _LiveCheck:
    def __init__(self, settings: BotSettings, channel: str) -> None:
        self.user: str | None = None
        self._settings = settings
        self._channel = channel.removeprefix("#")
        self._slack = Slack(settings.bot_token, settings.api_url)
        self._socket: SocketModeClient | None = None
        self._hellos: SimpleQueue[Json] = SimpleQueue()
        self._actions: SimpleQueue[tuple[str, Json]] = SimpleQueue()
        self._heard: dict[str, Json] = {}
        self._ts: str | None = None

    def identify(self) -> str:
        self.identity = self._slack.identify()
        return "accepted" + (", on Enterprise Grid" if self.identity.enterprise else "")

    def find_channel(self) -> str:
        for info in self._slack.pages("users.conversations", "channels", types=BOTH_KINDS):
            if self._channel.lower() in (info["id"].lower(), info.get("name")):
                self._channel = info["id"]
                return f"{'private' if info.get('is_private') else 'public'}, and the bot is in it"
        raise _CheckFailedError("the bot is not in a channel with that name or id")

    def connect(self) -> str:
        # The libraries' own messages may quote a URL or a payload.
        logger = logging.getLogger("slipmark.slack_sdk")
        for each in (logger, logging.getLogger("websocket")):
            each.setLevel(logging.CRITICAL)
        self._socket = SocketModeClient(
            self._settings.app_token,
            logger,
            self._slack.client,
            on_message_listeners=[self._on_frame],
        )
        try:
            self._socket.connect()
            hello = self._hellos.get(timeout=HELLO_SECONDS)
        except SlackApiError as error:
            code = str(error.response.get("error"))
            raise SlackRefusedError("a socket", code if code.isidentifier() else "no") from None
        except Empty:
            raise _CheckFailedError("it did not open; Check the network and any proxy.") from None
        if hello.get("num_connections", 1) > 1:
            raise _CheckFailedError(
                "another program is connected with this app token; Stop `slipmark serve` wherever "
                "it runs, since Slack gives each event to only one connection."
            )
        return "open"

    def post(self) -> str:
        self._ts = self._slack.call(
            "chat.postMessage", channel=self._channel, metadata=_METADATA, **self._card().payload()
        )["ts"]
        return "done"

    def update(self) -> str:
        card = self._card(words("Add ✅ to this message, and press Approve."))
        self._slack.call("chat.update", channel=self._channel, ts=self._ts, **card.payload())
        return "done"

    def read_back(self) -> str:
        query: Json = {"channel": self._channel, "oldest": self._ts, "inclusive": True}
        listed = self._slack.pages(
            "conversations.history", "messages", include_all_metadata=True, **query
        )
        if not any(each["ts"] == self._ts and each.get("metadata") for each in listed):
            raise _CheckFailedError("the channel's history lacks the card or its metadata")
        return "the channel's history has the card and its metadata"

    def wait_for_admin(self) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        with suppress(Empty):
            while len(self._heard) < 2:
                kind, payload = self._actions.get(timeout=max(0, deadline - time.monotonic()))
                self._heard[kind] = payload
                self.user = payload["user"]["id"] if kind == "button" else payload["user"]

    def heard_reaction(self) -> str:
        self._require("reaction")
        return "received"

    def answer_click(self) -> str:
        reply = private_response(notice("Your press reached Slipmark."))
        self._slack.respond(self._require("button")["response_url"], dict(reply))
        return "received, and answered privately"

    def look_up_user(self) -> str:
        kind = People(self._slack, self.identity).get(self.user or "").kind
        if kind != "member":
            raise _CheckFailedError(f"someone who cannot ratify ({kind})")
        return "a full member, who can ratify"

    def publish_home(self) -> str:
        text = "App Home works. Open this tab again once `slipmark serve` is running."
        view = {"type": "home", "blocks": [words(text)]}
        self._slack.call("views.publish", user_id=self.user, view=view)
        return "published for that person"

    def delete(self) -> str:
        ts, self._ts = self._ts, None
        self._slack.call("chat.delete", channel=self._channel, ts=ts)
        return "done"

    def close(self) -> None:
        if self._ts:
            with suppress(SlipmarkError):
                self.delete()
        if self._socket:
            self._socket.close()

    def _card(self, *more: Json) -> Message:
        approve = actions(button("Approve", _ACTION, _ACTION, "primary"))
        return Message(_INTRO, [words(_INTRO), *more, approve])

    def _require(self, kind: str) -> Json:
        if kind not in self._heard:
            raise _CheckFailedError(f"none arrived within {WAIT_SECONDS} seconds")
        return self._heard[kind]

    def _on_frame(self, socket: object, raw: str) -> None:
        frame = json.loads(raw)
        payload = frame.get("payload") or {}
        event = payload.get("event") or {}
        item, pressed = event.get("item") or {}, payload.get("actions") or [{}]
        if frame.get("type") == "hello":
            self._hellos.put(frame)
        elif pressed[0].get("action_id") == _ACTION:
            self._acknowledge(frame)
            self._actions.put(("button", payload))
        elif event.get("type") == "reaction_added" and self._ts and item.get("ts") == self._ts:
            self._acknowledge(frame)
            if event["reaction"].split("::")[0] in self._settings.approve_emoji:
                self._actions.put(("reaction", event))
        # Anything else is the team's. It is left unacknowledged, and `serve` catches up on it.

    def _acknowledge(self, frame: Json) -> None:
        if self._socket:
            self._socket.send_socket_mode_response({"envelope_id": frame["envelope_id"]})
