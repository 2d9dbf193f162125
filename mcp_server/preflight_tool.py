"""The tool that an agent calls first."""

import os

from slipmark.mcp_server.tool import Tool
from slipmark.workflows.preflight import Intent, Preflight, preflight

TOOL = Tool(
    "preflight",
    "Before you act",
    "Call first, before you change or review anything. In one call: the `decisions` that bind "
    "this action, by its meaning and by its paths; `candidates` that may apply; the files' "
    "`reviews`; and `advice`. Keep the `receipt`: it proves later what was binding when you acted.",
    Intent,
    Preflight,
    lambda context, intent: preflight(context, intent, os.environ),
)
