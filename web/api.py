"""A desk as JSON over HTTP. Topics travel in bodies, which proxies do not log."""

import json
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from engines.errors import InputError
from ledger.decisions import parse_ref
from web.guards import desk_of
from web.wire import BODY_BYTES, Question, TooLargeError
from workflows.arguments import Arguments
from workflows.desk import Cited, Desk, Done, Paging, Plan, Proposal, Search, Shown
from workflows.pulls.status import AskApproval, RequestQuestion, StatusQuestion
from workflows.turns import Turns

Given = TypeVar("Given", bound=Arguments)


def routes() -> list[Route]:
    turns = Turns()

    def post(path: str, arguments: type[Given], ask: Callable[[Desk, Given], BaseModel]) -> Route:
        async def endpoint(request: Request) -> Response:
            if request.query_params:
                raise InputError("Send the arguments as a JSON body, not in the address.")
            given = arguments.parse(await read_json(request, BODY_BYTES))
            return await turns.run(lambda: _reply(ask(desk_of(request), given)))

        return Route(path, endpoint, methods=["POST"])

    return [
        post("/binding", Question, lambda desk, given: desk.is_binding(given.topic, given.as_of)),
        post("/search", Search, lambda desk, given: desk.search(given)),
        post("/waiting", Paging, lambda desk, given: desk.waiting(given)),
        post("/citations", Cited, lambda desk, given: desk.citations(given)),
        post("/preflight", Plan, lambda desk, given: desk.bearings(given)),
        post("/preflight/check", Shown, lambda desk, given: desk.hindsight(given)),
        post("/proposals", Proposal, lambda desk, given: desk.propose(given)),
        post("/activity", Done, lambda desk, given: desk.enter(given)),
        post("/status", StatusQuestion, lambda desk, given: desk.pull_status(given)),
        post("/approvals", AskApproval, lambda desk, given: desk.request_approval(given)),
        post("/approvals/status", RequestQuestion, lambda desk, given: desk.approval_status(given)),
        post("/verify", Arguments, lambda desk, _: desk.verify()),
        Route("/decisions/{decision}", _dossier),
        Route("/token", _token),
    ]


def _dossier(request: Request) -> Response:
    return _reply(desk_of(request).dossier(parse_ref(request.path_params["decision"])))


def _token(request: Request) -> Response:
    token = desk_of(request).token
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
