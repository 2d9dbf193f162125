"""Commands, shortcuts, clicks and submissions, and the app's answers to them."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from slipmark.errors import InputError
from slipmark.seed.slack import forms
from slipmark.seed.slack.blockkit import check_message
from slipmark.seed.slack.protocol import (
    APP,
    BOT_USER,
    COMMAND,
    TEAM,
    Call,
    Json,
    MalformedError,
    SlackError,
)
from slipmark.seed.slack.socket_mode import Delivery, SocketMode
from slipmark.seed.slack.text import encode
from slipmark.seed.slack.views import Views
from slipmark.seed.slack.workspace import Workspace, controls

RESPONSE_USES = 5
RESPONSE_SECONDS = 30 * 60


@dataclass
class _Origin:
    """Where a response_url leads. `clicked` is the message whose button was pressed."""

    user: str
    channel: str
    clicked: Json | None
    issued: float
    uses: int = 0


class Interactions(Workspace):
    def __init__(self, sockets: SocketMode, scopes: Iterable[str]) -> None:
        super().__init__(sockets, scopes)
        self.url = ""
        self.views = Views()
        self.calls: list[Call] = []
        # Calls refused as malformed; here `error` also says what was wrong.
        self.rejections: list[Call] = []
        self._origins: dict[str, _Origin] = {}

    def deliver(self, type: str, payload: Json) -> Json | None:
        """Send any envelope and return its ack's payload. TimeoutError after three seconds."""
        return self.sockets.request(Delivery(type, payload))

    def command(self, user: str, channel: str, text: str = "") -> Json | None:
        with self.lock:
            conversation = self.channel(channel)
            payload = {
                "command": COMMAND,
                "text": encode(text),
                "team_id": TEAM,
                "team_domain": "sandbox",
                "api_app_id": APP,
                "user_id": user,
                "user_name": self.user(user)["name"],
                "channel_id": channel,
                "channel_name": "directmessage" if conversation.direct else conversation.name,
                "trigger_id": self.views.trigger(user),
                "response_url": self._response_url(user, channel),
            }

        def show(answer: Json) -> None:
            if answer.get("text") or answer.get("blocks"):
                self._reply(user, channel, answer)

        return self._request("slash_commands", payload, show)

    def shortcut(self, user: str, channel: str, ts: str, callback_id: str) -> Json | None:
        with self.lock:
            conversation = self.channel(channel)
            payload = self._interaction("message_action", user) | {
                "callback_id": callback_id,
                "action_ts": self.tick(),
                "channel": {"id": channel, "name": conversation.name},
                "message_ts": ts,
                "message": deepcopy(self.message(conversation, ts)),
                "response_url": self._response_url(user, channel),
            }
        return self.deliver("interactive", payload)

    def click(self, user: str, surface: Json, label: str, value: str | None = None) -> Json | None:
        """Press the first button with this text or action_id, or choose `value` from a menu."""
        names = []
        for block, control in controls(surface):
            text = control.get("text", {}).get("text")
            names.append(text or control["action_id"])
            if label not in (text, control["action_id"]):
                continue
            if control["type"] != "button" or value in (None, control.get("value")):
                return self.operate(user, surface, block, control, value)
        wanted = f"{label!r} with value {value!r}" if value else repr(label)
        raise InputError(f"there is no button {wanted}; this surface has {names}")

    def enter(self, user: str, view: Json, action_id: str, text: str) -> Json | None:
        """Type into an input that has `dispatch_action`, and press Enter."""
        for block, control in controls(view):
            if control["action_id"] == action_id and block.get("dispatch_action"):
                return self.operate(user, view, block, control, text)
        raise InputError(f"this view has no input {action_id!r} with dispatch_action")

    def operate(
        self, user: str, surface: Json, block: Json, control: Json, value: Any
    ) -> Json | None:
        """Use one control of a message or view, which may be a stale copy."""
        ids = {"block_id": block["block_id"], "action_id": control["action_id"]}
        action: Json
        entered = {}
        if control["type"] == "button":
            action = {k: control[k] for k in ("type", "text", "value", "style") if k in control}
        else:
            action = forms.entry(control, value)
            entered = {ids["block_id"]: {ids["action_id"]: action}}
        with self.lock:
            payload = self._interaction("block_actions", user)
            payload["actions"] = [action | ids | {"action_ts": self.tick()}]
            if "channel" in surface:
                payload |= self._in_message(user, surface)
                payload["state"] = forms.state_of(surface, entered)
            else:
                payload["container"] = {"type": "view", "view_id": surface["id"]}
                payload["view"] = self._with_state(surface, entered)
        return self.deliver("interactive", payload)

    def submit(self, user: str, values: Json | None = None) -> Json | None:
        """Fill in the person's open modal, by block_id, and submit it.

        A missing or over-long value never reaches the app; it comes back in
        the same form as the app's own `errors`.
        """
        with self.lock:
            view = self.modal(user)
            if view is None or "submit" not in view:
                raise InputError(f"{user} has no modal to submit")
            view = self._with_state(view, forms.filled(view, values or {}))
            if errors := forms.problems(view, view["state"]):
                return {"response_action": "errors", "errors": errors}
            payload = self._interaction("view_submission", user)
            payload |= {"view": view, "response_urls": []}
        return self._request("interactive", payload, lambda ack: self._submitted(user, view, ack))

    def close_modal(self, user: str) -> None:
        with self.lock:
            view = self.modal(user)
            if view is None:
                return
            self.views.close(user, view["id"])
            if cleared := view.get("clear_on_close", False):
                self.views.stacks[user] = []
            payload = self._interaction("view_closed", user) | {"is_cleared": cleared}
        if view.get("notify_on_close"):
            self.deliver("interactive", payload | {"view": view})

    def open_home(self, user: str, tab: str = "home") -> None:
        with self.lock:
            event: Json = {"type": "app_home_opened", "user": user, "channel": self.dm(user)}
            if tab == "home" and (view := self.home(user)):
                event["view"] = view
            self.emit(event | {"tab": tab})

    def modal(self, user: str) -> Json | None:
        with self.lock:
            stack = self.views.stacks.get(user)
            return deepcopy(stack[-1]) if stack else None

    def home(self, user: str) -> Json | None:
        with self.lock:
            return deepcopy(self.views.homes.get(user))

    def respond(self, key: str, body: Json) -> None:
        """Apply a post to a response_url."""
        origin = self._origins.get(key)
        if origin is None or time.monotonic() - origin.issued > RESPONSE_SECONDS:
            raise SlackError("expired_url")
        if origin.uses >= RESPONSE_USES:
            raise MalformedError("used_url")
        origin.uses += 1
        clicked = origin.clicked
        if clicked and body.get("delete_original"):
            if clicked.get("is_ephemeral"):
                self.remove_ephemeral(clicked["ts"])
            else:
                self.delete(origin.channel, clicked["ts"])
        # The answer to a click replaces its message unless it says otherwise.
        elif clicked and body.get("replace_original", True):
            if clicked.get("is_ephemeral"):
                fields = content(body) | _thread_of(clicked)
                self.show_ephemeral(origin.user, origin.channel, fields, clicked["ts"])
            else:
                self.revise(self.channel(origin.channel), clicked["ts"], content(body))
        else:
            self._reply(origin.user, origin.channel, body)

    @contextmanager
    def recording(self, method: str, params: Json) -> Iterator[None]:
        """Hold the lock for one call from the app, and note how it ended."""
        with self.lock:
            call = Call(method, deepcopy(params), None, time.time())
            try:
                yield
            except SlackError as error:
                if isinstance(error, MalformedError):
                    self.rejections.append(call._replace(error=str(error)))
                call = call._replace(error=error.code)
                raise
            finally:
                self.calls.append(call)

    def _request(self, type: str, payload: Json, apply: Callable[[Json], None]) -> Json | None:
        def on_ack(answer: Json) -> None:
            # Slack has no way to tell an app that its ack was refused.
            with suppress(SlackError), self.recording("ack", answer):
                apply(answer)

        return self.sockets.request(Delivery(type, payload, on_ack))

    def _reply(self, user: str, channel: str, body: Json) -> None:
        if body.get("response_type") == "in_channel":
            message = self.author(BOT_USER) | content(body)
            self.post(self.channel(channel), message, body.get("thread_ts"))
        else:
            self.show_ephemeral(user, channel, content(body) | _thread_of(body))

    def _submitted(self, user: str, view: Json, answer: Json) -> None:
        current = self.views.find("id", view["id"])
        if current is None:
            raise SlackError("not_found", "the modal was closed")
        match answer.get("response_action"):
            case None:
                self.views.close(user, view["id"])
            case "clear":
                self.views.stacks[user] = []
            case "update":
                self.views.update(current, answer.get("view", {}))
            case "push":
                self.views.stack(user, answer.get("view", {}))
            case "errors":
                named = set(answer.get("errors") or ())
                if not named or named - view["state"]["values"].keys():
                    raise MalformedError("invalid_arguments", "errors must name input blocks")
            case other:
                raise MalformedError("invalid_arguments", f"unknown response_action {other}")

    def _interaction(self, type: str, user: str) -> Json:
        account = self.user(user)
        name = account["name"]
        return {
            "type": type,
            "api_app_id": APP,
            "team": {"id": TEAM, "domain": "sandbox"},
            "user": {"id": user, "username": name, "name": name, "team_id": account["team_id"]},
            "trigger_id": self.views.trigger(user),
        }

    def _in_message(self, user: str, message: Json) -> Json:
        conversation = self.channel(message["channel"])
        ephemeral = message.get("is_ephemeral", False)
        container = {"type": "message", "message_ts": message["ts"], "channel_id": conversation.id}
        fields: Json = {
            "container": container | {"is_ephemeral": ephemeral} | _thread_of(message),
            "channel": {"id": conversation.id, "name": conversation.name},
            "response_url": self._response_url(user, conversation.id, message),
        }
        # Slack does not keep ephemeral messages, so it cannot send one back.
        if not ephemeral:
            fields["message"] = {k: v for k, v in message.items() if k != "channel"}
        return fields

    def _with_state(self, view: Json, entered: Json) -> Json:
        current = self.views.find("id", view["id"]) or view
        current["state"]["values"].update(entered)
        return deepcopy(view | {"state": forms.state_of(view, current["state"]["values"])})

    def _response_url(self, user: str, channel: str, clicked: Json | None = None) -> str:
        key = secrets.token_urlsafe()
        self._origins[key] = _Origin(user, channel, clicked, time.monotonic())
        return f"{self.url}respond/{key}"


def content(body: Json) -> Json:
    """The parts of a request that make up a message, once Slack would accept them."""
    check_message(body)
    fields = {key: body[key] for key in ("text", "blocks", "attachments") if body.get(key)}
    if "text" in fields:
        fields["text"] = fields["text"][:40_000]
    match body.get("metadata"):
        case {"event_type": str(), "event_payload": dict()}:
            fields["metadata"] = body["metadata"]
        case metadata if metadata:
            raise MalformedError("invalid_metadata_format", "needs event_type and event_payload")
    return fields


def _thread_of(message: Json) -> Json:
    return {"thread_ts": message["thread_ts"]} if message.get("thread_ts") else {}
