"""`LedgerApi` as JSON over HTTP. Topics travel in bodies, which proxies do not log."""

import json
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from slipmark.errors import InputError
from slipmark.ledger.decisions.queries import parse_ref
from slipmark.web.auth import api_of
from slipmark.web.wire import BODY_BYTES, Question, TooLargeError
from slipmark.workflows.pulls.status import AskApproval, RequestQuestion, StatusQuestion
from slipmark.workflows.service.arguments import Arguments
from slipmark.workflows.service.ledger_api import (
    ActivityRequest,
    ApplicableRequest,
    CitationsRequest,
    LedgerApi,
    PageRequest,
    ProposalRequest,
    ReceiptRequest,
    SearchRequest,
)
from slipmark.workflows.service.throttle import Throttle

Given = TypeVar("Given", bound=Arguments)


def routes() -> list[Route]:
    throttle = Throttle()

    def post(
        path: str, arguments: type[Given], ask: Callable[[LedgerApi, Given], BaseModel]
    ) -> Route:
        async def endpoint(request: Request) -> Response:
            if request.query_params:
                raise InputError("Send the arguments as a JSON body, not in the address.")
            given = arguments.parse(await read_json(request, BODY_BYTES))
            return await throttle.run(lambda: _reply(ask(api_of(request), given)))

        return Route(path, endpoint, methods=["POST"])

    return [
        post("/binding", Question, lambda api, given: api.is_binding(given.topic, given.as_of)),
        post("/search", SearchRequest, lambda api, given: api.search(given)),
        post("/waiting", PageRequest, lambda api, given: api.waiting(given)),
        post("/citations", CitationsRequest, lambda api, given: api.citations(given)),
        post("/preflight", ApplicableRequest, lambda api, given: api.applicable(given)),
        post("/preflight/check", ReceiptRequest, lambda api, given: api.check_receipt(given)),
        post("/proposals", ProposalRequest, lambda api, given: api.propose(given)),
        post("/activity", ActivityRequest, lambda api, given: api.enter(given)),
        post("/status", StatusQuestion, lambda api, given: api.pull_status(given)),
        post("/approvals", AskApproval, lambda api, given: api.request_approval(given)),
        post("/approvals/status", RequestQuestion, lambda api, given: api.approval_status(given)),
        post("/verify", Arguments, lambda api, _: api.verify()),
        Route("/decisions/{decision}", _dossier),
        Route("/token", _token),
    ]


def _dossier(request: Request) -> Response:
    return _reply(api_of(request).detail(parse_ref(request.path_params["decision"])))


def _token(request: Request) -> Response:
    token = api_of(request).token
    assert token is not None
    return _reply(token)


async def read_json(request: Request, limit: int) -> object:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise TooLargeError(f"The request is over {limit // 1024:,} KB; send less.")
    try:
        return json.loads(body or b"{}")
    except (ValueError, RecursionError):
        raise InputError("The request's body is not JSON; send one JSON object.") from None


def _reply(answer: BaseModel) -> Response:
    headers = {"Cache-Control": "no-store"}
    return Response(answer.model_dump_json(), headers=headers, media_type="application/json")
