"""The `LedgerApi` of a team's server, over HTTP."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import httpx2
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from slipmark.config.settings import TeamServer
from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.web.wire import API_PREFIX, ERRORS, UPLOAD, Uploaded
from slipmark.workflows.addresses import is_loopback
from slipmark.workflows.service.ledger_api import (
    OPERATIONS,
)
from slipmark.workflows.service.operations import Operation, Reply

CONNECT_SECONDS = 5


class RemoteLedger:
    """Has a method for each operation. Annotate it as `LedgerApi` to have calls type-checked."""

    def __init__(self, server: TeamServer) -> None:
        self._url = server.url
        self._http = httpx2.Client(
            headers={"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"},
            # A redirect could carry the token and the topic to another host.
            follow_redirects=False,
            trust_env=not is_loopback(server.url),
        )

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in OPERATIONS:
            raise AttributeError(f"LedgerApi has no operation {name!r}")

        def call(request: BaseModel | None = None) -> BaseModel:
            return self._send(OPERATIONS[name], request.model_dump() if request else {})

        return call

    def upload(self, body: Mapping[str, object]) -> Uploaded:
        return self._send(UPLOAD, body)

    def close(self) -> None:
        self._http.close()

    def _send(self, operation: Operation[Reply], arguments: Mapping[str, object]) -> Reply:
        # Unlike pydantic, json.dumps passes on text that is not valid Unicode, for a clear refusal.
        body = json.dumps(arguments, default=to_jsonable_python)
        try:
            response = self._http.request(
                operation.method,
                self._url + API_PREFIX + operation.path.format_map(arguments),
                content=body if operation.method == "POST" else None,
                timeout=httpx2.Timeout(operation.timeout, connect=CONNECT_SECONDS),
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise UnavailableError(
                f"cannot reach {self._url} ({str(error) or type(error).__name__}), so nothing was "
                "checked; check SLIPMARK_URL, and that the server is running"
            ) from None
        if not response.is_success:
            raise self._error(response)
        try:
            return operation.reply.model_validate_json(response.content)
        except ValidationError:
            raise SlipmarkError(
                f"{self._url} did not answer as this release of Slipmark does; check SLIPMARK_URL, "
                "and that both sides run the same release"
            ) from None

    def _error(self, response: httpx2.Response) -> SlipmarkError:
        status = response.status_code
        if 300 <= status < 400:
            target = response.headers.get("location", "elsewhere").partition("/api/")[0][:200]
            return SlipmarkError(
                f"{self._url} redirects to {target}, and the token is never sent on; if that is "
                "your team's server, set SLIPMARK_URL to it"
            )
        try:
            body = response.json()
            error = ERRORS[body["error"]][0](str(body["message"]))
        except (ValueError, KeyError, TypeError):
            family = UnavailableError if status >= 500 or status == 429 else SlipmarkError
            error = family(
                f"{self._url} answered HTTP {status}, and not as Slipmark does; check "
                "SLIPMARK_URL, and that the server is running behind it"
            )
        wait = response.headers.get("retry-after", "")
        if isinstance(error, UnavailableError) and wait.isdecimal():
            error.retry_after = float(wait)
        return error
