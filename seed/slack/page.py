"""The browser page's side of the sandbox: what one person sees, and what they can do."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from slipmark.errors import InputError, NotFoundError, RefusedError, SlipmarkError
from slipmark.seed.slack.directory import Channel
from slipmark.seed.slack.interactions import Interactions
from slipmark.seed.slack.protocol import BOT_USER, COMMAND, TEAM, Json
from slipmark.seed.slack.workspace import controls

STATIC = Path(__file__).parent / "static"
MESSAGE_CHARACTERS = 40_000
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}
# Code and existing links are matched first so that they are left alone.
_LINKABLE = (
    r"`[^`]*`|<[^<>]*>|(?P<url>https?://[^\s<>|]*[^\s<>|.,;:!?)])|(?<!\w)(?P<name>{})(?![\w-])"
)


class LoopbackOnly:
    """Refuses requests that another site makes through the visitor's browser."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        local = re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", host)
        if local and headers.get("origin") in (None, f"http://{host}"):
            await self._app(scope, receive, send)
        else:
            refusal = PlainTextResponse("The sandbox answers only its own page, on 127.0.0.1.", 403)
            await refusal(scope, receive, send)


class Page:
    def __init__(
        self, slack: Interactions, guide: Sequence[str], ask: Callable[[str], str] | None
    ) -> None:
        self._slack = slack
        self._guide = list(guide)
        self._ask = ask

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/", self._index),
            Route("/archives/{rest:path}", self._index),
            Route("/page/state", self._state),
            Route("/page/act", self._act, methods=["POST"]),
            Mount("/static", StaticFiles(directory=STATIC)),
        ]

    async def _index(self, request: Request) -> Response:
        return FileResponse(STATIC / "index.html", headers=_POLICY)

    async def _state(self, request: Request) -> Response:
        with self._slack.lock:
            return _json(self._seen_by(request.query_params.get("user", "")))

    async def _act(self, request: Request) -> Response:
        try:
            action = await request.json()
        except ValueError:
            return _json({"error": "Send one JSON object."}, 400)
        try:
            # Most actions wait for the app's ack, which arrives on this loop.
            return _json({"answer": await run_in_threadpool(self._perform, action)})
        except TimeoutError as error:
            return _json({"error": f"That did not work: {error}."}, 504)
        except SlipmarkError as error:
            return _json({"error": str(error)}, 400)

    def _seen_by(self, user: str) -> Json:
        slack = self._slack
        people = [key for key, each in slack.users.items() if _kind(each) not in ("bot", "gone")]
        state: Json = {
            "users": {
                key: {"name": each["real_name"], "kind": _kind(each)}
                for key, each in slack.users.items()
            },
            "people": people,
            "bot": BOT_USER,
            "connected": len(slack.sockets) > 0,
            "guide": self._guide,
            "can_ask": self._ask is not None,
        }
        if not people:
            return state | {"me": None, "channels": []}
        user = user if user in people else people[0]
        slack.dm(user)
        ephemerals = slack.ephemerals(user)
        channels = [
            conversation.info()
            | {
                "messages": slack.messages(conversation.id)
                + [w for w in ephemerals if w["channel"] == conversation.id]
            }
            for conversation in slack.channels.values()
            if self._can_see(user, conversation)
        ]
        views = {"modal": slack.modal(user), "home": slack.home(user)}
        return state | views | {"me": user, "channels": channels}

    def _perform(self, action: Json) -> object:
        slack = self._slack
        match action:
            case {"text": str(text)} if len(text) > MESSAGE_CHARACTERS:
                raise InputError(f"That is over {MESSAGE_CHARACTERS:,} characters; shorten it.")
            case {"do": "ask", "text": str(text)} if self._ask:
                return self._ask(text)
            case {"do": "open", "user": str(user), "tab": str(tab)}:
                slack.open_home(user, tab)
            case {"do": "submit", "user": str(user), "values": dict(values)}:
                return slack.submit(user, values)
            case {"do": "close", "user": str(user)}:
                slack.close_modal(user)
            case {"do": "operate", "user": str(user), "view": str(view_id)}:
                views = filter(None, (slack.modal(user), slack.home(user)))
                self._operate(user, [view for view in views if view["id"] == view_id], action)
            case {"user": str(user), "channel": str(channel)}:
                if not self._can_see(user, slack.channel(channel)):
                    raise NotFoundError("You are not in that channel.")
                self._in_channel(user, channel, action)
            case _:
                raise InputError("The sandbox does not know that action.")
        return None

    def _in_channel(self, user: str, channel: str, action: Json) -> None:
        slack = self._slack
        match action:
            case {"do": "say", "text": str(text), "thread_ts": str() | None as thread_ts}:
                self._send(user, channel, text.strip(), thread_ts)
            case {"do": "react", "ts": str(ts), "name": str(name), "on": bool(on)}:
                (slack.react if on else slack.unreact)(user, channel, ts, name)
            case {"do": "edit", "ts": str(ts), "text": str(text)}:
                self._check_author(user, channel, ts)
                slack.edit(channel, ts, self._linked(user, text.strip()))
            case {"do": "delete", "ts": str(ts)}:
                self._check_author(user, channel, ts)
                slack.delete(channel, ts)
            case {"do": "shortcut", "ts": str(ts)}:
                slack.shortcut(user, channel, ts, "record_decision")
            case {"do": "operate", "ts": str(ts)}:
                shown = slack.messages(channel) + slack.ephemerals(user)
                self._operate(user, [message for message in shown if message["ts"] == ts], action)
            case _:
                raise InputError("The sandbox does not know that action.")

    def _send(self, user: str, channel: str, text: str, thread_ts: str | None) -> None:
        command = re.match(r"(/[\w-]+)(?:\s+|$)", text)
        if command is None:
            text = self._linked(user, text)
            self._slack.join(user, channel)
            self._slack.say(user, channel, text, thread_ts)
        elif command[1] != COMMAND:
            raise InputError(f"{command[1]} is not a command here. Try {COMMAND}.")
        elif thread_ts:
            raise InputError(f"{COMMAND} does not work in threads. Use it in the channel.")
        else:
            self._slack.command(user, channel, self._linked(user, text)[command.end() :])

    def _operate(self, user: str, surfaces: list[Json], action: Json) -> None:
        for surface in surfaces:
            for block, control in controls(surface):
                if [block["block_id"], control["action_id"]] == action.get("control"):
                    self._slack.operate(user, surface, block, control, action.get("value"))
                    return
        raise NotFoundError("That has just changed. Try again.")

    def _check_author(self, user: str, channel: str, ts: str) -> None:
        if self._slack.message(self._slack.channel(channel), ts).get("user") != user:
            raise RefusedError("You can change only your own messages.")

    def _can_see(self, user: str, conversation: Channel) -> bool:
        browses = _kind(self._slack.user(user)) in ("member", "admin")
        return user in conversation.members or (browses and not conversation.private)

    def _linked(self, user: str, text: str) -> str:
        """Turn @names, #channels and addresses into Slack's forms, as its composer does."""
        if not text:
            raise InputError("Write something first.")
        forms: dict[str, str] = {}
        with self._slack.lock:
            for key, each in self._slack.users.items():
                for name in (each["real_name"], each["real_name"].partition(" ")[0], each["name"]):
                    forms.setdefault(f"@{name.lower()}", f"<@{key}>")
            for conversation in self._slack.channels.values():
                if not conversation.direct and self._can_see(user, conversation):
                    forms[f"#{conversation.name.lower()}"] = (
                        f"<#{conversation.id}|{conversation.name}>"
                    )
        names = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))

        def link(found: re.Match[str]) -> str:
            return f"<{found[0]}>" if found["url"] else forms.get(found[0].lower(), found[0])

        return re.sub(_LINKABLE.format(names), link, text, flags=re.IGNORECASE)


def _kind(user: Json) -> str:
    marks = {
        "gone": user["deleted"],
        "bot": user["is_bot"],
        "outsider": user["team_id"] != TEAM,
        "guest": user["is_restricted"],
        "admin": user["is_admin"],
    }
    return next((kind for kind, marked in marks.items() if marked), "member")


def _json(body: Json, status: int = 200) -> Response:
    return Response(json.dumps(body), status, {"Cache-Control": "no-store"}, "application/json")
