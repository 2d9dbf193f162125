"""The stdio transport, made to answer what it was asked before standard input closed."""

import json
from collections.abc import AsyncIterator, Mapping
from typing import Any, cast

import anyio
import mcp.types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from slipmark.mcp_server import stdio_lines

GRACE_SECONDS = 10


async def run(server: Server[Any]) -> None:
    # The library cancels open calls at the end of input, so a script's piped request would fail.
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered: set[types.RequestId | None] = set()

    async def lines_within_limits() -> AsyncIterator[str]:
        source = stdio_lines.take_stdin()
        while line := await anyio.to_thread.run_sync(stdio_lines.read, source):
            if isinstance(line, str):
                yield line
            else:
                await replies.send(SessionMessage(line))

    # The library only iterates over this, and would itself read a line of any length.
    stdin = cast("anyio.AsyncFile[str]", lines_within_limits())
    async with stdio_server(stdin) as (reading, writing), anyio.create_task_group() as tasks:

        async def relay_requests() -> None:
            async with to_server:
                async for item in reading:
                    message = getattr(item, "message", None)
                    if isinstance(message, types.JSONRPCRequest):
                        unanswered.add(message.id)
                    elif isinstance(item, ValidationError) and (
                        error := _error_for_invalid_message(item)
                    ):
                        reply = types.JSONRPCError(jsonrpc="2.0", id=None, error=error)
                        await replies.send(SessionMessage(reply))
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


def _error_for_invalid_message(fault: ValidationError) -> types.ErrorData | None:
    """The library answers a bad line only if it names a method, so a batch would wait for ever."""
    first = fault.errors()[0]
    if first["type"] == "json_invalid":
        try:
            json.loads(first["input"].strip() or "{}")
        except json.JSONDecodeError:
            return types.ErrorData(code=types.PARSE_ERROR, message="That line is not JSON.")
        except (ValueError, RecursionError):
            pass
    elif first["type"] == "model_type" or any(map(_is_request_without_method, fault.errors())):
        message = "Send one JSON-RPC request, with a method, on each line; there are no batches."
        return types.ErrorData(code=types.INVALID_REQUEST, message=message)
    return None


def _is_request_without_method(error: Mapping[str, Any]) -> bool:
    """A faulty response lacks a method too, but must not be answered."""
    lacks_method = error["type"] == "missing" and error["loc"][-1] == "method"
    return lacks_method and not error["input"].keys() & {"result", "error"}
