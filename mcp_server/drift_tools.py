"""The tool that runs a drift pack. It runs commands, so it is offered over stdio alone."""

from typing import Any

from pydantic import Field

from engines.drift.checking import Inquiry
from engines.drift.report import Run
from mcp_server.tool import Tool
from workflows.arguments import Arguments
from workflows.drift import load_committed, run_pack
from workflows.workplace import Workplace


class Asked(Arguments):
    path: str = Field(max_length=4_096, description="The pack, a .json or .py file.")
    since: str | None = Field(
        default=None,
        max_length=256,
        description="A git ref at which the locks held, such as HEAD or origin/main.",
    )


def run_drift_pack(workplace: Workplace, given: Asked) -> Run:
    loaded = load_committed(workplace.root, given.path)
    return run_pack(workplace, loaded, Inquiry(since=given.since))


TOOLS: tuple[Tool[Any], ...] = (
    Tool(
        "run_drift_pack",
        "Run a drift pack",
        "Run the behaviour locks in a committed, unchanged pack against the files as they are now. "
        "Each failing lock comes with its likely cause, a confidence and a repairPrompt; obey its "
        "promptMode. Give `since` to have changed files ranked. Never edit a lock or fixture to "
        "get a pass.",
        Asked,
        Run,
        run_drift_pack,
        read_only=False,
    ),
)
