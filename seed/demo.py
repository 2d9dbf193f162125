"""`slipmark demo`: the story in a terminal, or the stage left up for a visitor."""

import asyncio
import signal
import threading

from engines.errors import RefusedError, UnavailableError
from seed import agent, company, narration, story
from seed.slack import Sandbox
from seed.stage import Server, serving

_GUIDE = (
    f"As Dana, say in #platform: `{story.POSTGRES}`",
    "Become Ravi, and react to the card with ✅.",
    "Ask below, as an agent would: `which primary datastore do we use?`",
    f"Reverse it: `{story.AURORA}`. Approve the new card, and ask again.",
    "Try App Home, `/slipmark help`, the private #leads, and Sam, who is a guest.",
)


def play() -> None:
    async def tell(slack: Sandbox, server: Server) -> None:
        async with server.agent() as client:
            await story.tell(slack, client)

    with Sandbox() as slack:
        company.populate(slack)
        with serving(slack) as server:
            try:
                asyncio.run(tell(slack, server))
            except* (RefusedError, TimeoutError) as stopped:
                raise UnavailableError(f"the story stopped short: {_cause(stopped)}") from None
    narration.chapter("Play it yourself in a browser: slipmark demo --ui")


def host(port: int) -> None:
    """Until Ctrl-C or SIGTERM."""
    servers: list[Server] = []

    async def ask(topic: str) -> str:
        if not servers:
            return "The server is still starting; ask again in a moment."
        async with servers[0].agent() as client:
            try:
                return "\n".join(story.summary(await agent.call(client, "is_binding", topic=topic)))
            except RefusedError as error:
                return str(error)

    stopping = threading.Event()
    with Sandbox(port, guide=_GUIDE, ask=lambda topic: asyncio.run(ask(topic))) as slack:
        company.populate(slack)
        with serving(slack) as server:
            servers.append(server)
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: stopping.set())
            narration.chapter(f"Open {slack.url} to play. Ctrl-C ends it, and nothing is kept.")
            narration.line("", f"Your own agent can join in, at {server.url}/mcp with the header")
            narration.line("", f"Authorization: Bearer {server.token}")
            while not stopping.wait(1):
                pass


def _cause(error: BaseException) -> BaseException:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
