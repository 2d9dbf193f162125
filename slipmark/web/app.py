"""The HTTP application, and the listener that runs it."""

import errno
import socket
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount, Route, Router
from starlette.types import Receive, Scope, Send

from slipmark.errors import InputError
from slipmark.ledger.store import Ledger
from slipmark.web import api, health, metrics, openapi
from slipmark.web.auth import Authenticator, AuthMiddleware
from slipmark.web.connections import ACCEPT_BATCH, LimitedProtocol, LimitedServer
from slipmark.web.oauth.routes import oauth_routes
from slipmark.web.wire import API_PREFIX
from slipmark.workflows.addresses import MCP_PATHS

STOP_SECONDS = 2
# Longer than clients and most proxies keep an idle connection, so that we do not close one in use.
KEEP_ALIVE_SECONDS = 75


class McpTransport(Protocol):
    def run(self) -> AbstractAsyncContextManager[None]: ...

    async def handle_request(self, scope: Scope, receive: Receive, send: Send) -> None: ...


def create_app(
    ledger: Ledger,
    authenticator: Authenticator,
    mcp: McpTransport,
    slack_connected: Callable[[], bool] | None,
    self_guarded: Sequence[Route] = (),
) -> Starlette:
    """Each of the `self_guarded` routes decides for itself whom it answers."""
    return Starlette(
        routes=[
            health.route(ledger, slack_connected),
            metrics.route(ledger, slack_connected),
            openapi.route(),
            *self_guarded,
            *oauth_routes(ledger, authenticator),
            # Both spellings, because a redirect behind a TLS proxy would point at plain HTTP.
            *(
                Route(path + slash, AuthMiddleware(mcp.handle_request, authenticator, path))
                for path in MCP_PATHS
                for slash in ("", "/")
            ),
            Mount(
                API_PREFIX,
                AuthMiddleware(Router(api.routes(), redirect_slashes=False), authenticator),
            ),
        ],
        lifespan=lambda _: mcp.run(),
    )


def create_server(app: Starlette) -> uvicorn.Server:
    # No access log: an address can contain a query string.
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        http=LimitedProtocol,
        backlog=ACCEPT_BATCH,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    return LimitedServer(config)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(
                f"port {port} on {host} is in use; stop the program that uses it, or choose "
                "another with --port or SLIPMARK_PORT"
            ) from None
        raise InputError(
            f"cannot listen on {host} port {port} ({error}); check SLIPMARK_HOST and SLIPMARK_PORT"
        ) from None
    # Without it a reply's headers and body are held 40 ms apart on a kept connection.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
