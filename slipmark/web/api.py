"""`LedgerApi` as JSON over HTTP. Topics travel in bodies, which proxies do not log."""

import json

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from slipmark.errors import InputError
from slipmark.web.auth import api_of
from slipmark.web.wire import BODY_BYTES, TooLargeError
from slipmark.workflows.service.arguments import Arguments, parse_arguments
from slipmark.workflows.service.ledger_api import OPERATIONS
from slipmark.workflows.service.operations import Operation
from slipmark.workflows.service.throttle import Throttle


def routes() -> list[Route]:
    """Return a route for each operation, to be mounted behind `AuthMiddleware`."""
    throttle = Throttle()
    return [_route(operation, throttle) for operation in OPERATIONS.values()]


def _route(operation: Operation[BaseModel], throttle: Throttle) -> Route:
    def respond(request: Request, arguments: BaseModel) -> Response:
        method = getattr(api_of(request), operation.name)
        reply = method() if operation.request is Arguments else method(arguments)
        headers = {"Cache-Control": "no-store"}
        return Response(reply.model_dump_json(), operation.status, headers, "application/json")

    async def endpoint(request: Request) -> Response:
        if operation.method == "GET":
            arguments = parse_arguments(operation.request, request.path_params)
            return await run_in_threadpool(respond, request, arguments)
        if request.query_params:
            raise InputError("Send the arguments as a JSON body, not in the address.")
        arguments = parse_arguments(operation.request, await read_json(request, BODY_BYTES))
        return await throttle.run(lambda: respond(request, arguments))

    return Route(operation.path, endpoint, methods=[operation.method])


async def read_body(request: Request, limit: int) -> bytes:
    """Return the request's body, refusing one of more than `limit` bytes."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise TooLargeError(f"The request is over {limit // 1024:,} KB; send less.")
    return bytes(body)


async def read_json(request: Request, limit: int) -> object:
    body = await read_body(request, limit)
    try:
        return json.loads(body or b"{}")
    except (ValueError, RecursionError):
        raise InputError("The request's body is not JSON; send one JSON object.") from None
