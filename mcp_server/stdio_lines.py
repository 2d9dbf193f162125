"""Reads MCP messages from standard input, refusing those that would exhaust memory when parsed."""

import json
import os
import re
from typing import BinaryIO

import mcp.types as types

# The largest patch fits as UTF-8. The library can take 60 times the size of a faulty line, in
# memory, to reject it.
MOST_BYTES = 16 * 2**20
MOST_VALUES = 200_000
MOST_DEPTH = 100

_CHUNK_BYTES = 2**20
_ID_BYTES = 1_000
_STRING_OR_PUNCTUATION = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{},]')
_ID = rb'"id"\s*:\s*(0|-?[1-9]\d{0,18}|"[ !#-\[\]-~]*")\s*'
_HEADER = rb'"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*'
_ID_AT_START = re.compile(rb"\s*\{\s*(?:%b,\s*)*%b," % (_HEADER, _ID))
_ID_AT_END = re.compile(rb",\s*%b(?:,\s*%b)*\}\s*\Z" % (_ID, _HEADER))


def take_stdin() -> BinaryIO:
    """Return standard input, and leave the null device in its place for child processes."""
    source = os.fdopen(os.dup(0), "rb", buffering=_CHUNK_BYTES)
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    os.close(null)
    return source


def read(source: BinaryIO) -> str | types.JSONRPCError:
    """Return the next line, the reply to a line that is past a limit, or "" at the end."""
    line = source.readline(MOST_BYTES + 1)
    start, end = line[:_ID_BYTES], line[-_ID_BYTES:]
    if len(line) > MOST_BYTES:
        while not end.endswith(b"\n") and (more := source.readline(_CHUNK_BYTES)):
            end = (end + more[-_ID_BYTES:])[-_ID_BYTES:]
        return _refusal(f"is longer than {MOST_BYTES // 2**20} MB", start, end)
    if excess := past_limit(line):
        return _refusal(excess, start, end)
    return line.decode(errors="replace")


def past_limit(line: bytes) -> str | None:
    """Return how some JSON is too deep or has too many values, or None if it is safe to parse."""
    depth = values = 0
    for count, match in enumerate(_STRING_OR_PUNCTUATION.finditer(line)):
        character = line[match.start()]
        depth += (character in b"[{") - (character in b"]}")
        values += character in b"[{,"
        if depth > MOST_DEPTH:
            return f"is nested more than {MOST_DEPTH} levels deep"
        # Valid JSON has at most a key, a string and a closing bracket for each value counted.
        if values > MOST_VALUES or count > 4 * MOST_VALUES:
            return f"has more than {MOST_VALUES:,} JSON values"
    return None


def _refusal(excess: str, start: bytes, end: bytes) -> types.JSONRPCError:
    # A client waits for a reply with its request's id, which it writes before or after `params`.
    found = _ID_AT_START.match(start) or _ID_AT_END.search(end)
    message = f"That message {excess}, so it was not read. Send less in one call."
    error = types.ErrorData(code=types.INVALID_REQUEST, message=message)
    return types.JSONRPCError(
        jsonrpc="2.0", id=json.loads(found[1]) if found else None, error=error
    )
