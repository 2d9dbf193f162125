"""Proof pages, and their receipts. The link is the only credential, so it must not leak."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from slipmark.errors import NotFoundError
from slipmark.ledger.pulls.model import Cause, shown_hash
from slipmark.ledger.store import Ledger
from slipmark.web import pages
from slipmark.web.auth import Authenticator, error_response
from slipmark.workflows.evidence import proof
from slipmark.workflows.evidence.proof import Proof
from slipmark.workflows.evidence.wording import cause
from slipmark.workflows.pulls.repos import Repos

RECEIPT = "receipt.json"

_HEADERS = pages.headers()


def route(ledger: Ledger, repos: Repos, authenticator: Authenticator) -> Route:
    render = _renderer()

    def answer(request: Request) -> Response:
        authenticator.check_host(request.headers)
        parts = request.path_params["rest"].removesuffix("/").split("/")
        wants_receipt = parts[-1] == RECEIPT
        found = proof.find(ledger, repos, *_address(parts[:-1] if wants_receipt else parts))
        if wants_receipt:
            return _receipt(ledger, found)
        # Relative, so that it works behind a proxy that adds a prefix.
        here = "" if request.path_params["rest"].endswith("/") else f"{parts[-1]}/"
        root = "../" * (len(parts) + (not here))
        page = render("run.html", proof=found, receipt=f"./{here}{RECEIPT}", root=root)
        return HTMLResponse(page, headers=_HEADERS)

    def proof_page(request: Request) -> Response:
        try:
            return answer(request)
        except Exception as error:
            refusal = error_response(error)
            page = render("error.html", message=json.loads(bytes(refusal.body))["message"])
            return HTMLResponse(page, refusal.status_code, _HEADERS)

    return Route("/r/{rest:path}", proof_page)


def _address(parts: Sequence[str]) -> tuple[str, int, str]:
    match parts:
        case [owner, name, "runs", number, *secret] if number.isdecimal() and len(number) < 16:
            return f"{owner}/{name}", int(number), "/".join(secret)
    raise NotFoundError("A proof page's address is /r/OWNER/NAME/runs/NUMBER. Check the link.")


def _receipt(ledger: Ledger, found: Proof) -> Response:
    body = json.dumps([each.model_dump() for each in proof.receipts_for(ledger, found)], indent=2)
    download = {"Content-Disposition": f'attachment; filename="run-{found.run.id}.json"'}
    return Response(body + "\n", media_type="application/json", headers=_HEADERS | download)


def _renderer() -> Callable[..., str]:
    templates = pages.environment()
    templates.filters |= {"moment": _moment, "by_cause": Cause.among, "cause": cause}
    templates.filters["hash"] = lambda digest: shown_hash(digest, len(digest))

    def render(name: str, **values: Any) -> str:
        return templates.get_template(f"proof/{name}").render(values)

    return render


def _moment(at: datetime | str) -> str:
    at = (datetime.fromisoformat(at) if isinstance(at, str) else at).astimezone(UTC)
    return f"{at.day} {at:%b %Y, %H:%M} UTC"
