"""The stdio transport, made to answer what it was asked before standard input closed."""

from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

GRACE_SECONDS = 10


async def run(server: Server[Any]) -> None:
    # The library cancels open calls at the end of input, so a script's piped request would fail.
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered: set[types.RequestId | None] = set()

    async with stdio_server() as (reading, writing), anyio.create_task_group() as tasks:

        async def relay_requests() -> None:
            async with to_server:
                async for item in reading:
                    message = getattr(item, "message", None)
                    if isinstance(message, types.JSONRPCRequest):
                        unanswered.add(message.id)
                    await to_server.send(item)
                with anyio.move_on_after(GRACE_SECONDS):
                    while unanswered:
                        await anyio.sleep(0.01)

        async def relay_replies() -> None:
            async with writing, from_server:
                async for item in from_server:
                    await writing.send(item)
                    if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                        unanswered.discard(item.message.id)

        tasks.start_soon(relay_requests)
        tasks.start_soon(relay_replies)
        async with replies:
            await server.run(requests, replies, server.create_initialization_options())
