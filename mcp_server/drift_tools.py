"""The tool that runs a drift pack. It runs commands, so it is offered over stdio alone."""

from typing import Any

from pydantic import Field

from slipmark.engines.drift.report import Run
from slipmark.mcp_server.tool import Tool
from slipmark.workflows.service.arguments import Arguments
from slipmark.workflows.service.context import ToolContext


class DriftArguments(Arguments):
    path: str = Field(max_length=4_096, description="The pack, a .json or .py file.")
    since: str | None = Field(
        default=None,
        max_length=256,
        description="A git ref at which the locks passed, such as HEAD or origin/main.",
    )


def run_drift_pack(context: ToolContext, arguments: DriftArguments) -> Run:
    # Imported here, so that listing the tool does not slow the server's start.
    from slipmark.engines.drift.checking import CheckRequest
    from slipmark.workflows.drift import load_committed, run_pack

    loaded = load_committed(context.root, arguments.path)
    return run_pack(context, loaded, CheckRequest(since=arguments.since))


TOOLS: tuple[Tool[Any], ...] = (
    Tool(
        "run_drift_pack",
        "Run a drift pack",
        "Run the behaviour locks in a committed, unchanged pack against the files as they are now. "
        "Each failing lock comes with its likely cause, a confidence and a repairPrompt; obey its "
        "promptMode. Give `since` to have changed files ranked. Never edit a lock or fixture to "
        "get a pass.",
        DriftArguments,
        Run,
        run_drift_pack,
        read_only=False,
    ),
)
