"""A coding agent: asks over HTTP before it acts, and proposes when nothing is decided.

python coding_agent.py "Add a Jenkins job to CI"
"""

import asyncio
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(plan: str) -> int:
    url = os.environ["SLIPMARK_URL"].rstrip("/") + "/mcp"
    headers = {"Authorization": f"Bearer {os.environ['SLIPMARK_TOKEN']}"}
    async with (
        httpx2.AsyncClient(headers=headers) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        result = await client.call_tool("is_binding", {"topic": plan})
        # Silence is not permission: ask the team.
        if not result.is_error and result.structured_content["verdict"] == "none":
            result = await client.call_tool("propose_decision", {"statement": plan})
    if result.is_error:
        print(result.content[0].text, file=sys.stderr)
        return 2
    answer = result.structured_content
    print(answer["advice"])
    if answer.get("binding"):
        print(answer["statement"])
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(" ".join(sys.argv[1:]))))
