"""The decisions:// resources."""

import re
from urllib.parse import unquote

import mcp.types as types
from mcp.shared.exceptions import MCPError
from pydantic_core import to_jsonable_python

from slipmark.errors import InputError, NotFoundError
from slipmark.ledger.decisions.queries import parse_ref
from slipmark.ledger.decisions.status import BINDING
from slipmark.mcp_server import settled
from slipmark.mcp_server.tool import compact
from slipmark.workflows.service.ledger_api import (
    DecisionPage,
    DecisionRequest,
    LedgerApi,
    PageRequest,
    SearchRequest,
)

PAGE = 200
MIME_TYPE = "text/plain"  # what clients written for Settled expect; the text is JSON

_URI = re.compile(r"decisions://([^/?]+)/?(?:\?cursor=([^&]*))?")
_MORE = f" Past {PAGE}, the last one's `next_page` is the URI of the rest."
_LISTS = {
    "all": ("all_decisions", "Decisions of every status, most recently changed first."),
    "settled": ("settled_decisions", "The decisions that bind today, unless `maybe_reversed`."),
    "awaiting": ("awaiting", "Uncontested proposals that wait for a person, oldest first."),
    "contested": ("contested", "Contested proposals that wait for a person, oldest first."),
}

RESOURCES = [
    types.Resource(
        uri=f"decisions://{key}", name=name, description=text + _MORE, mime_type=MIME_TYPE
    )
    for key, (name, text) in _LISTS.items()
]
TEMPLATES = [
    types.ResourceTemplate(
        uri_template="decisions://{decision_id}",
        name="one_decision",
        description="One decision (12 or D-12), whole, with its source, links and history.",
        mime_type=MIME_TYPE,
    )
]


def read(api: LedgerApi, uri: str) -> types.ReadResourceResult:
    found = _URI.fullmatch(uri)
    if not found:
        raise MCPError(
            types.INVALID_PARAMS,
            "There is no such resource; try decisions://all or decisions://12.",
        )
    name, cursor = found.groups()
    content = _list(api, name, cursor) if name in _LISTS else _one(api, unquote(name))
    text = compact(to_jsonable_python(content))
    return types.ReadResourceResult(
        contents=[types.TextResourceContents(uri=uri, mime_type=MIME_TYPE, text=text)]
    )


def _list(api: LedgerApi, name: str, cursor: str | None) -> object:
    page = _page(api, name, cursor)
    listed = [each.model_dump() for each in settled.Listed.page(page)]
    if page.next_cursor:
        listed[-1]["next_page"] = f"decisions://{name}?cursor={page.next_cursor}"
    return listed


def _page(api: LedgerApi, name: str, cursor: str | None) -> DecisionPage:
    if name == "awaiting":
        return api.waiting(PageRequest(statuses=["proposed"], limit=PAGE, cursor=cursor))
    if name == "contested":
        return api.waiting(PageRequest(statuses=["contested"], limit=PAGE, cursor=cursor))
    if name == "settled":
        return api.search(SearchRequest(statuses=[BINDING], limit=PAGE, cursor=cursor))
    return api.search(SearchRequest(limit=PAGE, cursor=cursor))


def _one(api: LedgerApi, name: str) -> object:
    try:
        detail = api.detail(DecisionRequest(decision=parse_ref(name)))
    except (InputError, NotFoundError) as error:
        # Settled's clients look for this key, and do not expect a protocol error.
        return {"error": str(error)}
    anchor = settled.anchor(detail.decision)
    return {
        "decision": dict(detail.decision) | settled.decision_keys(detail.decision),
        "anchors": [anchor] if anchor else [],
        "edges": settled.edges(detail),
        "history": detail.history,
    }
