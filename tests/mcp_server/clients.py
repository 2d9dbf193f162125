"""Real MCP clients, callable from plain tests."""

import json
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from slipmark.mcp_server.server import STDIO_TOOLS, build
from slipmark.workflows.service.context import ToolContext
from slipmark.workflows.service.local_ledger import LocalLedger
from tests.cli.running import COMMAND, environment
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


def in_process(ledger):
    return at(ToolContext(lambda: LocalLedger(ledger)))


def at(context):
    return _agent(Client(build(STDIO_TOOLS, lambda _: context, "1.0")))


def over_stdio(home, mode="auto", **settings):
    command = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=environment(home, **settings)
    )
    return _agent(Client(command, mode=mode))


def over_http(url, secret, mode="auto"):
    @asynccontextmanager
    async def connecting():
        async with (
            httpx2.AsyncClient(headers=bearer(secret), trust_env=False, timeout=30) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
        ):
            yield client

    return _agent(connecting())
