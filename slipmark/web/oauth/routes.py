"""The SDK's OAuth routes and the sign-in page, behind the limits that anonymous callers need."""

import ipaddress
import json
import math
from base64 import b64decode
from collections import Counter
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from mcp.server.auth.routes import (
    AUTHORIZATION_PATH,
    REGISTRATION_PATH,
    REVOCATION_PATH,
    TOKEN_PATH,
    create_auth_routes,
    create_protected_resource_routes,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from pydantic import AnyHttpUrl
from starlette.datastructures import MutableHeaders, QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from slipmark.errors import InputError, NotFoundError, UnavailableError
from slipmark.ledger.log.database import Clock
from slipmark.ledger.store import Ledger
from slipmark.ledger.tokens import PERSONAL_SCOPES
from slipmark.web.api import read_body
from slipmark.web.auth import Authenticator, error_response
from slipmark.web.oauth import page
from slipmark.web.oauth.provider import CALL, Call, Provider
from slipmark.workflows.addresses import MCP_PATHS, is_exposed
from slipmark.workflows.service.quotas import QuotaError

BODY_BYTES = 16 * 1024
# From one address. At this rate, it cannot push another's sign-in or client out of the ledger
# before the code expires.
PER_MINUTE = 60

_SERVER_METADATA = "/.well-known/oauth-authorization-server"
_LIMITED = {REGISTRATION_PATH: "registrations", AUTHORIZATION_PATH: "sign-ins"}


def oauth_routes(ledger: Ledger, authenticator: Authenticator) -> list[Route]:
    url = authenticator.server_url
    if not url or is_exposed(url):
        # The SDK has no routes for such an address. `_Guard` answers each path with the reason.
        paths = ("/.well-known/oauth-{rest:path}", *_LIMITED, TOKEN_PATH, REVOCATION_PATH)
        routes = [Route(path, Response()) for path in paths]
    else:
        routes = [*_sdk_routes(ledger, url), Route(page.PATH + "/{id}", page.endpoint(ledger))]
    limit = _RateLimit(ledger.clock)
    for route in routes:
        route.app = _Guard(route.app, route.path, authenticator, limit)
    return routes


def _sdk_routes(ledger: Ledger, url: str) -> list[Route]:
    # Parsed by the SDK's settings, the issuer gains no trailing slash; clients compare it exactly.
    issuer = AuthSettings.model_validate(
        {"issuer_url": url, "resource_server_url": None}
    ).issuer_url
    routes = create_auth_routes(
        Provider(ledger, url),
        issuer,
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
    if prefix := urlsplit(url).path:
        # RFC 8414, 3.1: an issuer's path follows the well-known one.
        metadata = next(route for route in routes if route.path == _SERVER_METADATA)
        routes.append(Route(_SERVER_METADATA + prefix, metadata.app))
    for path in MCP_PATHS:
        routes += create_protected_resource_routes(
            AnyHttpUrl(url + path), [issuer], list(PERSONAL_SCOPES), "Slipmark"
        )
    return routes


class _RateLimit:
    """Counts each address's requests, and forgets them all after a minute."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._ends = 0.0
        self._counts: Counter[tuple[str, str]] = Counter()

    def spend(self, address: str, what: str) -> None:
        now = self._clock().timestamp()
        if not now < self._ends <= now + 60:
            self._ends, self._counts = now + 60, Counter()
        key = (_network(address), what)
        self._counts[key] += 1
        if self._counts[key] > PER_MINUTE:
            wait = math.ceil(self._ends - now)
            raise QuotaError(
                f"One address may make {PER_MINUTE} {what} a minute; try again in {wait} seconds.",
                retry_after=wait,
            )


class _Guard:
    """Checks a request's host, size and rate, and gives the provider its `Call`."""

    def __init__(
        self, app: ASGIApp, path: str, authenticator: Authenticator, limit: _RateLimit
    ) -> None:
        self._app = app
        self._path = path
        self._authenticator = authenticator
        self._limit = limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            self._check(request)
            await self._forward(request, await read_body(request, BODY_BYTES), send)
        except ClientDisconnect:
            return
        except Exception as error:
            await self._refusal(error)(scope, receive, send)

    def _check(self, request: Request) -> None:
        # These routes trust no cookie that another site's page could use, and the SDK allows CORS.
        self._authenticator.check_host(request.headers, any_origin=True)
        if problem := self._authenticator.sign_in_problem(request.headers):
            raise NotFoundError(problem)
        if self._path == AUTHORIZATION_PATH and not self._authenticator.has_slack:
            raise UnavailableError(
                "A sign-in is confirmed in Slack, and this server is running without Slack. Start "
                "it with the Slack tokens, or use a token from `slipmark token create`."
            )
        if self._path in _LIMITED and request.method != "OPTIONS":
            self._limit.spend(request.client.host if request.client else "", _LIMITED[self._path])
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            raise InputError("Send the form as application/x-www-form-urlencoded.")

    async def _forward(self, request: Request, body: bytes, send: Send) -> None:
        sent = QueryParams(body) if request.method == "POST" else request.query_params
        call = Call(_client_secret(request, sent), list(filter(None, sent.getlist("resource"))))
        page_url = page.url(self._authenticator.server_url, call.browser_secret)

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("location") == page_url:
                    headers["Set-Cookie"] = page.cookie(page_url, call.browser_secret)
            await send(message)

        previous = CALL.set(call)
        try:
            await self._app(request.scope, receive, sending)
        finally:
            CALL.reset(previous)

    def _refusal(self, error: Exception) -> Response:
        """Return a page where a person is looking, and otherwise an OAuth error."""
        refusal = error_response(error)
        status, text = refusal.status_code, json.loads(bytes(refusal.body))["message"]
        if self._path.startswith((AUTHORIZATION_PATH, page.PATH)):
            response = page.message("Cannot sign in", text, status)
        else:
            kind = "server_error" if status >= 500 else "invalid_request"
            kind = "temporarily_unavailable" if isinstance(error, UnavailableError) else kind
            headers = {"Access-Control-Allow-Origin": "*"}
            response = JSONResponse({"error": kind, "error_description": text}, status, headers)
        if wait := refusal.headers.get("Retry-After"):
            response.headers["Retry-After"] = wait
        return response


def _client_secret(request: Request, form: QueryParams) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme == "Basic" and "client_secret" not in form:
            return unquote(b64decode(credentials).decode().partition(":")[2])
    return form.get("client_secret", "")


def _network(address: str) -> str:
    """Return what counts as one caller. With IPv6, one machine has a whole /64."""
    with suppress(ValueError):
        parsed = ipaddress.IPv6Address(address)
        return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
    return address
