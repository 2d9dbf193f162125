"""What every request passes before it reaches the record: its host, then its token."""

import math
from collections.abc import Callable, Collection
from urllib.parse import urlsplit

from mcp.server.auth.routes import build_resource_metadata_url
from pydantic import AnyHttpUrl
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.ledger import tokens
from slipmark.ledger.access import Actor, Viewer
from slipmark.ledger.store import Ledger
from slipmark.web.wire import ERRORS, WrongHostError, WrongOriginError
from slipmark.workflows.addresses import LOOPBACK, is_exposed, is_loopback
from slipmark.workflows.jobs.worker import log_bug
from slipmark.workflows.service.ledger_api import UnauthorizedError
from slipmark.workflows.service.local_ledger import LocalLedger
from slipmark.workflows.service.quotas import Quotas

_GET_ONE = "Get one with `/slipmark connect` in Slack, or `slipmark token create` on the server."
_SET_URL = "On the server, set SLIPMARK_PUBLIC_URL to its https address, and restart it."

FindPerson = Callable[[str], Actor]


class Authenticator:
    """`find_person` asks Slack about a user; there is none when the server runs without it.

    `public` returns what a token without an owner may see.
    """

    def __init__(
        self,
        ledger: Ledger,
        hosts: Collection[str],
        find_person: FindPerson | None,
        server_url: str = "",
        public: Callable[[], Viewer] = Viewer,
    ) -> None:
        self.server_url = server_url
        self._ledger = ledger
        self._hosts = LOOPBACK | {host.lower() for host in hosts}
        self._find_person = find_person
        self._public = public
        self._quotas = Quotas()

    def admit(self, headers: Headers) -> LocalLedger:
        self.check_host(headers)
        token = tokens.authenticate(self._ledger, bearer_secret(headers))
        if token is None:
            raise UnauthorizedError(f"The token is unknown, expired or revoked. {_GET_ONE}")
        viewer = self._viewer_of(token.owner) if token.owner else self._public()
        return LocalLedger(self._ledger, viewer, token, self._quotas, self.server_url)

    @property
    def has_slack(self) -> bool:
        return self._find_person is not None

    def sign_in_problem(self, headers: Headers) -> str | None:
        """Return why this caller cannot sign in with OAuth at our address, if it cannot."""
        if is_exposed(self.server_url) or not self.server_url:
            return f"Sign-in is off, because this server has no https address. {_SET_URL}"
        if is_loopback(self.server_url) and _hostname(_host_url(headers)) not in LOOPBACK:
            return (
                "Sign-in works only on the machine that runs Slipmark, because this server has "
                f"no public URL. {_SET_URL}"
            )
        return None

    def check_host(self, headers: Headers, *, any_origin: bool = False) -> None:
        # A web page can point a name of its own at this address (DNS rebinding).
        if _hostname(_host_url(headers)) not in self._hosts:
            raise WrongHostError(
                "This server does not accept that host name. On the server, set "
                "SLIPMARK_PUBLIC_URL to its address, or add the name to SLIPMARK_ALLOWED_HOSTS."
            )
        if (
            not any_origin
            and "origin" in headers
            and _hostname(headers["origin"]) not in self._hosts
        ):
            raise WrongOriginError(
                "Pages from that origin may not call this server. On the server, add its host "
                "name to SLIPMARK_ALLOWED_HOSTS."
            )

    def _viewer_of(self, owner: str) -> Viewer:
        if self._find_person is None:
            raise UnauthorizedError(
                "This is a personal token, and the server is running without Slack, so it cannot "
                "tell what its owner may see. Start it with the Slack tokens, or use a token from "
                "`slipmark token create`."
            )
        person = self._find_person(owner)
        if person.kind != "member":
            raise UnauthorizedError(
                "The token's owner is no longer a full member of the workspace. Use another token."
            )
        return person.viewer


class AuthMiddleware:
    """Lets admitted requests through with their `LedgerApi`, and turns any error into a reply.

    With the path of an OAuth `resource`, a 401 tells the client how to sign in.
    """

    def __init__(
        self, app: ASGIApp, authenticator: Authenticator, resource: str | None = None
    ) -> None:
        self._app = app
        self._resource = resource
        self._authenticator = authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def sending(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        try:
            scope["api"] = await run_in_threadpool(self._authenticator.admit, Headers(scope=scope))
            await self._app(scope, receive, sending)
        except ClientDisconnect:
            return
        except HTTPException:
            raise  # an unknown path or method, which Starlette answers
        except Exception as error:
            response = self._refusal(error, Headers(scope=scope))
            if not started:
                await response(scope, receive, send)

    def _refusal(self, error: Exception, headers: Headers) -> JSONResponse:
        if not (self._resource and isinstance(error, UnauthorizedError)):
            return error_response(error)
        if problem := self._authenticator.sign_in_problem(headers):
            return error_response(UnauthorizedError(f"{error} {problem}"))
        response = error_response(error)
        resource = AnyHttpUrl(self._authenticator.server_url + self._resource)
        challenge = f', resource_metadata="{build_resource_metadata_url(resource)}"'
        if "authorization" in headers:
            challenge += ', error="invalid_token"'
        response.headers["WWW-Authenticate"] += challenge
        return response


def bearer_secret(headers: Headers) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise UnauthorizedError(f"Send a token as `Authorization: Bearer TOKEN`. {_GET_ONE}")
    return secret.strip()


def api_of(request: Request) -> LocalLedger:
    api: LocalLedger = request.scope["api"]
    return api


def error_response(error: Exception) -> JSONResponse:
    if not isinstance(error, SlipmarkError):
        log_bug("an HTTP request", error)
        error = SlipmarkError("The server had an internal error; its log has the details.")
    kind = next(kind for kind, (family, _) in ERRORS.items() if isinstance(error, family))
    headers = {}
    if isinstance(error, UnauthorizedError):
        headers["WWW-Authenticate"] = 'Bearer realm="slipmark"'
    if isinstance(error, UnavailableError) and error.retry_after:
        headers["Retry-After"] = str(math.ceil(error.retry_after))
    return JSONResponse({"error": kind, "message": str(error)}, ERRORS[kind][1], headers)


def _host_url(headers: Headers) -> str:
    return "//" + headers.get("host", "")


def _hostname(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
