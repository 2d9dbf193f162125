"""The HTTP side of the Web API and of response_urls: tokens, encodings and injected faults."""

import asyncio
import json
from collections import defaultdict, deque
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute

from slipmark.seed.slack import api
from slipmark.seed.slack.interactions import Interactions
from slipmark.seed.slack.protocol import Json, MalformedError, SlackError
from slipmark.seed.slack.tiers import Tiers

BOT_TOKEN = "xoxb-sandbox"
APP_TOKEN = "xapp-sandbox"
_JSON = "application/json"
_STATUS = {"ratelimited": 429, "http_500": 500, "lost_reply": 504}
_NESTED = ("blocks", "attachments", "metadata", "view")


class Fault(NamedTuple):
    error: str
    retry_after: int


class Endpoints:
    def __init__(self, slack: Interactions, tiers: Tiers | None) -> None:
        self._slack = slack
        self._tiers = tiers
        self.latency = 0.0
        self.revoked = False
        self.faults: defaultdict[str, deque[Fault]] = defaultdict(deque)

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/api/{method}", self._call, methods=["GET", "POST"]),
            Route("/respond/{key}", self._respond, methods=["POST"]),
            WebSocketRoute("/link", self._slack.sockets.serve),
        ]

    async def _call(self, request: Request) -> Response:
        method, params = request.path_params["method"], await _arguments(request)
        token = params.pop("token", "")
        token = request.headers.get("authorization", "").removeprefix("Bearer ") or token
        headers = {"x-oauth-scopes": ",".join(sorted(self._slack.scopes))}
        await asyncio.sleep(self.latency)
        fault = self._next_fault(method) or self._standing_fault(method, token, params)
        try:
            with self._slack.recording(method, params):
                _authorise(method, token)
                if fault and fault.error != "lost_reply":
                    raise SlackError(fault.error)
                body = json.dumps(api.call(self._slack, method, params))
                if fault:
                    raise SlackError(fault.error)
        except SlackError as error:
            if fault and error.code == "ratelimited":
                headers["Retry-After"] = str(fault.retry_after)
            elif error.code in _STATUS:
                return PlainTextResponse("upstream error", _STATUS[error.code])
            return Response(_refusal(error), _STATUS.get(error.code, 200), headers, _JSON)
        return Response(body, 200, headers, _JSON)

    async def _respond(self, request: Request) -> Response:
        body = await _arguments(request)
        await asyncio.sleep(self.latency)
        fault = self._next_fault("response_url")
        try:
            with self._slack.recording("response_url", body):
                if not fault or fault.error == "lost_reply":
                    self._slack.respond(request.path_params["key"], body)
                if fault:
                    raise SlackError(fault.error)
        except SlackError as error:
            status = 404 if error.code.endswith("_url") else _STATUS.get(error.code, 400)
            return PlainTextResponse(error.code, status)
        return PlainTextResponse("ok")

    def _next_fault(self, method: str) -> Fault | None:
        with self._slack.lock:
            return self.faults[method].popleft() if self.faults.get(method) else None

    def _standing_fault(self, method: str, token: str, params: Json) -> Fault | None:
        if self.revoked and token == BOT_TOKEN:
            return Fault("token_revoked", 0)
        wait = self._tiers.admit(method, params.get("channel")) if self._tiers else 0
        return Fault("ratelimited", wait) if wait else None


def _authorise(method: str, token: str) -> None:
    if not token:
        raise MalformedError("not_authed")
    if token not in (BOT_TOKEN, APP_TOKEN):
        raise MalformedError("invalid_auth")
    if (token == APP_TOKEN) != (method == "apps.connections.open"):
        raise MalformedError("not_allowed_token_type")


def _refusal(error: SlackError) -> str:
    body: Json = {"ok": False, "error": error.code}
    if error.code == "missing_scope":
        body["needed"] = error.detail
    elif isinstance(error, MalformedError) and error.detail:
        body["response_metadata"] = {"messages": [f"[ERROR] {error.detail}"]}
    return json.dumps(body)


async def _arguments(request: Request) -> Json:
    """A call's arguments. Whatever cannot be read is left for the method to refuse."""
    params: Json = dict(request.query_params)
    with suppress(ValueError, TypeError, ClientDisconnect):
        body = (await request.body()).decode()
        is_json = request.headers.get("content-type", "").startswith(_JSON)
        params.update(json.loads(body) if is_json else parse_qsl(body))
    for name in _NESTED:
        if isinstance(params.get(name), str):
            with suppress(ValueError):
                params[name] = json.loads(params[name])
    return params
