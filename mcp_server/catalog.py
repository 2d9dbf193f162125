"""Every tool in its default form, by group, and the choice among them that `--tools` makes."""

from collections.abc import Sequence
from typing import Any

from slipmark.errors import InputError
from slipmark.mcp_server import (
    brief_tools,
    decision_tools,
    document_tools,
    drift_tools,
    gate_tools,
    preflight_tool,
    pull_tools,
)
from slipmark.mcp_server.tool import BaseTool, Tool

GROUPS: dict[str, Sequence[Tool[Any]]] = {
    "decisions": (preflight_tool.TOOL, *decision_tools.TOOLS),
    "approvals": pull_tools.TOOLS,
    "gate": gate_tools.TOOLS,
    "documents": document_tools.TOOLS,
    "drift": drift_tools.TOOLS,
}
STDIO_TOOLS = tuple(tool for group in GROUPS.values() for tool in group)


def choose(names: Sequence[str], *, brief: bool = False) -> Sequence[BaseTool[Any]]:
    """Return the tools and groups of these names, in the default form or the brief one."""
    known = {tool.name: [tool] for tool in STDIO_TOOLS} | GROUPS
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"there is no tool or group {unknown[0]!r}; use {', '.join(known)}")
    chosen = [tool for tool in STDIO_TOOLS if any(tool in known[name] for name in names)]
    everyday = {tool.name: tool for tool in brief_tools.TOOLS}
    return [everyday.get(tool.name) or tool.brief() for tool in chosen] if brief else chosen
