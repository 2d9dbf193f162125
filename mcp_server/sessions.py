"""Limits each token's MCP sessions over HTTP, so that one client cannot use up the server's."""

from collections import defaultdict
from typing import Any

from mcp.server.lowlevel import Server
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

MOST_PER_TOKEN = 500


class LimitedSessionManager(StreamableHTTPSessionManager):
    """Past the limit, a new session ends the one that its token used least recently.

    Many clients never close a session, so refusing new ones would lock out a busy token.
    """

    def __init__(self, server: Server[Any], body_limit: int) -> None:
        super().__init__(server, max_request_body_size=body_limit)
        self._by_token: defaultdict[int, list[str]] = defaultdict(list)

    async def handle_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = Headers(raw=list(message.get("headers", ())))
                if session := headers.get(MCP_SESSION_ID_HEADER):
                    await self._record_use(scope["api"].token.id, session)
            await send(message)

        await super().handle_request(scope, receive, sending)

    async def _record_use(self, token: int, session: str) -> None:
        live = self._server_instances
        used = [each for each in self._by_token[token] if each in live and each != session]
        self._by_token[token] = used = [*used, session]
        if len(used) > MOST_PER_TOKEN:
            await self._discard_session(used[0], live[used[0]])
