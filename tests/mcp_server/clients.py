"""Real MCP clients, callable from plain tests."""

import json
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from slipmark.mcp_server.catalog import STDIO_TOOLS
from slipmark.mcp_server.server import build
from slipmark.workflows.service.context import ToolContext
from slipmark.workflows.service.local_ledger import LocalLedger
from tests.cli.running import FORKED, environment
from tests.web.hosting import bearer

MODES = ["auto", "legacy"]


class Agent:
    def __init__(self, portal, client):
        self._portal = portal
        self.client = client

    def tools(self):
        return self._portal.call(self.client.list_tools).tools

    def call(self, tool, **arguments):
        return self._portal.call(partial(self.client.call_tool, tool, arguments))

    def ask(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def text(self, tool, **arguments):
        """Return a brief answer, which is sent only as text."""
        result = self.call(tool, **arguments)
        assert not result.is_error, result.content
        assert result.structured_content is None
        (content,) = result.content
        return content.text

    def brief(self, tool, **arguments):
        return json.loads(self.text(tool, **arguments))

    def refusal(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result.is_error
        assert result.structured_content is None
        return result.content[0].text

    def read(self, uri):
        return json.loads(self._portal.call(self.client.read_resource, uri).contents[0].text)


@contextmanager
def _agent(connecting):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connecting) as client:
        yield Agent(portal, client)


def in_process(ledger, tools=STDIO_TOOLS):
    return at(ToolContext(lambda: LocalLedger(ledger)), tools)


def at(context, tools=STDIO_TOOLS):
    return _agent(Client(build(tools, lambda _: context, "1.0")))


def over_stdio(home, mode="auto", *, flags=(), roots=None, program=FORKED, **settings):
    async def list_roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=each.as_uri()) for each in roots])

    command = StdioServerParameters(
        command=program[0], args=[*program[1:], "mcp", *flags], env=environment(home, **settings)
    )
    return _agent(Client(command, mode=mode, list_roots_callback=roots and list_roots))


def over_http(url, secret, mode="auto", path="/mcp"):
    @asynccontextmanager
    async def connecting():
        async with (
            httpx2.AsyncClient(headers=bearer(secret), trust_env=False, timeout=30) as http,
            Client(streamable_http_client(url + path, http_client=http), mode=mode) as client,
        ):
            yield client

    return _agent(connecting())
