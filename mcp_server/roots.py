"""Finds the project of a client that started the server outside it, from the client's roots."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import mcp.types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError

from slipmark.engines.gate.repo.git import top_level
from slipmark.engines.gate.repo.paths import OURS
from slipmark.workflows.service.context import ToolContext

WAIT_SECONDS = 5

_KEY = "roots"


class ProjectFinder:
    """Asks the client once, at its first call, unless the context's folder is already known."""

    def __init__(self, context: ToolContext) -> None:
        self.context = context
        self._known = context.folder_warning is None

    async def ask(
        self, ctx: ServerRequestContext[Any, Any], call: types.CallToolRequestParams
    ) -> types.InputRequiredResult | None:
        """Update `context`. Returns the question, if the client must repeat its call to answer."""
        capabilities = ctx.session.client_capabilities
        if self._known or not capabilities or capabilities.roots is None:
            return None
        request, reply = types.ListRootsRequest(), (call.input_responses or {}).get(_KEY)
        if ctx.session.can_send_request:
            with suppress(MCPError, ValidationError):
                reply = await ctx.session.send_request(request, types.ListRootsResult, WAIT_SECONDS)
        elif call.input_responses is None:
            return types.InputRequiredResult(input_requests={_KEY: request})
        if isinstance(reply, types.ListRootsResult) and (folder := _project(reply.roots)):
            self.context = replace(self.context, folder=folder, folder_warning=None)
        self._known = True
        return None


def _project(roots: list[types.Root]) -> Path | None:
    """Return the only project among the roots, or else the only one that has Slipmark's records."""
    from urllib.request import url2pathname  # slow, and most clients start in the project

    folders = [Path(url2pathname(urlsplit(str(each.uri)).path)) for each in roots]
    found = {top_level(each.resolve()) or each.resolve() for each in folders if each.is_dir()}
    if len(found) > 1:
        found = {each for each in found if (each / OURS).is_dir()}
    return found.pop() if len(found) == 1 else None
