"""An editor's assistant: starts `slipmark mcp` over stdio and looks up a topic's history.

python editor_assistant.py "Friday deploys"
"""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters


async def main(topic: str) -> None:
    # A stdio server inherits few variables, so its settings are handed over by name.
    settings = {name: value for name, value in os.environ.items() if name.startswith("SLIPMARK_")}
    server = StdioServerParameters(command="slipmark", args=["mcp"], env=settings)
    async with Client(server) as client:
        result = await client.call_tool("query_decisions", {"query": topic})
    if result.is_error:
        sys.exit(result.content[0].text)
    for decision in result.structured_content["decisions"]:
        print(f"{decision['ref']}  {decision['status']:<10}  {decision['statement']}")


if __name__ == "__main__":
    asyncio.run(main(" ".join(sys.argv[1:])))
