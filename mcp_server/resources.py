"""The decisions:// resources."""

import re
from urllib.parse import unquote

from mcp import MCPError, types
from pydantic_core import to_jsonable_python

from engines.errors import InputError, NotFoundError
from ledger.decisions import parse_ref
from mcp_server import settled
from mcp_server.tool import compact
from workflows.desk import Desk, Page, Paging, Search

PAGE = 200
MIME_TYPE = "text/plain"  # what clients written for Settled expect; the text is JSON

_URI = re.compile(r"decisions://([^/?]+)/?(?:\?cursor=([^&]*))?")
_MORE = f" Past {PAGE}, the last one's `next_page` is the URI of the rest."
_LISTS = {
    "all": ("all_decisions", "Decisions of every status, most recently changed first."),
    "settled": ("settled_decisions", "The decisions that bind today."),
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


def read(desk: Desk, uri: str) -> types.ReadResourceResult:
    found = _URI.fullmatch(uri)
    if not found:
        raise MCPError(
            types.INVALID_PARAMS,
            "There is no such resource; try decisions://all or decisions://12.",
        )
    name, cursor = found.groups()
    content = _list(desk, name, cursor) if name in _LISTS else _one(desk, unquote(name))
    text = compact(to_jsonable_python(content))
    return types.ReadResourceResult(
        contents=[types.TextResourceContents(uri=uri, mime_type=MIME_TYPE, text=text)]
    )


def _list(desk: Desk, name: str, cursor: str | None) -> object:
    page = _page(desk, name, cursor)
    listed = [each.model_dump() for each in settled.Listed.page(page)]
    if page.next_cursor:
        listed[-1]["next_page"] = f"decisions://{name}?cursor={page.next_cursor}"
    return listed


def _page(desk: Desk, name: str, cursor: str | None) -> Page:
    if name == "awaiting":
        return desk.waiting(Paging(statuses=["proposed"], limit=PAGE, cursor=cursor))
    if name == "contested":
        return desk.waiting(Paging(statuses=["contested"], limit=PAGE, cursor=cursor))
    if name == "settled":
        return desk.search(Search(statuses=["settled"], limit=PAGE, cursor=cursor))
    return desk.search(Search(limit=PAGE, cursor=cursor))


def _one(desk: Desk, name: str) -> object:
    try:
        dossier = desk.dossier(parse_ref(name))
    except (InputError, NotFoundError) as error:
        # Settled's clients look for this key, and do not expect a protocol error.
        return {"error": str(error)}
    anchor = settled.anchor(dossier.decision)
    return {
        "decision": dict(dossier.decision) | settled.decision_keys(dossier.decision),
        "anchors": [anchor] if anchor else [],
        "edges": settled.edges(dossier),
        "history": dossier.history,
    }
