"""`slipmark demo`: the story in a terminal, or the stage left up for a visitor."""

import asyncio
import signal
import threading
from itertools import count
from typing import Any

from slipmark.errors import RefusedError, UnavailableError
from slipmark.seed import agent, company, narration, story
from slipmark.seed.slack import Sandbox
from slipmark.seed.stage import Server, serving

_GUIDE = (
    f"As Dana, say in #platform: `{story.POSTGRES}`",
    "Become Ravi, and react to the card with ✅.",
    "Ask below, as an agent would: `which primary datastore do we use?`",
    f"Reverse it: `{story.AURORA}`. Approve the new card, and ask again.",
    "In #reviews a pull request is refused. Press Override as Ravi, then as Dana, who is an admin.",
    "Ask below for a `push`. The agent changes the file again, and the override lapses.",
    "Another pull request passes, until you say `/slipmark retire D-6 The auditors want a year`.",
    "Try App Home, `/slipmark help`, the private #leads, and Sam, who is a guest.",
)
_PASSING, _REFUSED = 40, 41
_FEES = "billing/fees.py"


def play() -> None:
    async def tell(slack: Sandbox, server: Server) -> None:
        async with server.coding_agent() as client:
            await story.Story(slack, server, client).tell()

    story.introduce()
    # On a busy machine the bot may be reconnecting just as someone speaks.
    with Sandbox(retry_offline=True) as slack:
        company.populate(slack)
        with serving(slack) as server:
            try:
                asyncio.run(tell(slack, server))
            except* (RefusedError, TimeoutError) as stopped:
                raise UnavailableError(f"the demo stopped early: {_cause(stopped)}") from None
    narration.chapter("Play it yourself in a browser: slipmark demo --ui")


def host(port: int) -> None:
    """Until Ctrl-C or SIGTERM."""
    servers: list[Server] = []
    fees, one_at_a_time = count(500, 50), threading.Lock()

    async def push(server: Server) -> str:
        cents = next(fees)
        server.project.write(_FEES, f"HANDLING_CENTS = {cents}\n")
        async with server.coding_agent() as client:
            state = await server.push(_REFUSED, client)
        return f"Pushed a handling fee of {cents} cents. Pull request {_REFUSED} is {state}."

    async def ask(topic: str) -> str:
        if not servers:
            return "The server is still starting; ask again in a moment."
        if topic.strip().lower() == "push":
            with one_at_a_time:
                return await push(servers[0])
        async with servers[0].agent() as client:
            try:
                return "\n".join(_summary(await agent.call(client, "is_binding", topic=topic)))
            except RefusedError as error:
                return str(error)

    stopping = threading.Event()
    with Sandbox(port, guide=_GUIDE, ask=lambda topic: asyncio.run(ask(topic))) as slack:
        company.populate(slack)
        with serving(slack) as server:
            asyncio.run(_open_pull_requests(server))
            servers.append(server)
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: stopping.set())
            narration.chapter(f"Open {slack.url} to play. Ctrl-C ends it, and nothing is kept.")
            narration.line("", f"Your own agent can join in, at {server.url}/mcp with the header")
            narration.line("", f"Authorization: Bearer {server.token}")
            while not stopping.wait(1):
                pass


async def _open_pull_requests(server: Server) -> None:
    """One that relies on a decision, and one whose file changed after its review."""
    project = server.project
    async with server.coding_agent() as client:
        project.branch("retention")
        project.write("ops/logs.toml", "keep_days = 30\n")
        await agent.attest(client, "ops/logs.toml", "D-6")
        await server.push(_PASSING, client)

        project.branch("fees")
        project.write(_FEES, "HANDLING_CENTS = 250\n")
        await agent.attest(client, _FEES, "D-3")
        project.write(_FEES, "HANDLING_CENTS = 450\n")
        await server.push(_REFUSED, client)


def _summary(answer: dict[str, Any]) -> list[str]:
    shown = [answer["decision"]] if answer["decision"] else answer["candidates"] + answer["pending"]
    found = [f"{each['ref']} ({each['status']}): {each['statement']}" for each in shown]
    return [f"verdict: {answer['verdict']}", *found, answer["advice"]]


def _cause(error: BaseException) -> BaseException:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
