"""The tool that an agent calls first."""

import os

from slipmark.mcp_server.tool import Tool
from slipmark.workflows.preflight import Intent, Preflight, preflight

DESCRIPTION = (
    "Call first, before you change or review anything. Returns `advice`, the binding `decisions` "
    "on the action or its files, `conflicts` with them, `candidates` that may apply, and the "
    "state of the files' `reviews`."
)

TOOL = Tool(
    "preflight",
    "Before you act",
    f"{DESCRIPTION} Keep the `receipt`: it proves what was binding when you acted.",
    Intent,
    Preflight,
    lambda context, intent: preflight(context, intent, os.environ),
)
