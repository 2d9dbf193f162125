"""`serve` and `mcp`."""

import os
import re
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import slipmark
from slipmark.app.context import open_context
from slipmark.app.startup import fast_imports
from slipmark.config.logs import start_logging
from slipmark.config.settings import DEFAULT_HOST, DEFAULT_PORT, load_settings
from slipmark.engines.gate.repo.git import top_level
from slipmark.engines.gate.repo.paths import OURS
from slipmark.errors import InputError

if TYPE_CHECKING:
    from slipmark.mcp_server.tool import BaseTool

_M_ARENA_MAX = -8


@click.command()
@click.option("--host", help=f"The address to listen on. Default: {DEFAULT_HOST}.")
@click.option(
    "--port",
    metavar="N",
    help=f"The port to listen on; 0 picks a free one. Default: {DEFAULT_PORT}.",
)
def serve(host: str | None, port: str | None) -> None:
    """Run the Slack bot and the HTTP server (/mcp, /api, /healthz).

    Without SLACK_BOT_TOKEN and SLACK_APP_TOKEN it runs only the HTTP server.
    """
    # Set before the slow imports, so that an early stop is as clean as a late one.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    settings = load_settings({"SLIPMARK_HOST": host, "SLIPMARK_PORT": port}, working_directory=True)
    # Bolt looks for these itself, then warns of a second token or switches to OAuth.
    for name in ("SLACK_BOT_TOKEN", "SLACK_CLIENT_ID"):
        os.environ.pop(name, None)
    _limit_malloc_arenas()
    from slipmark.app import server

    start_logging()
    server.serve(settings)
    _abandon_unfinished_calls()


@click.command()
@click.option(
    "--brief",
    is_flag=True,
    help="Offer the everyday tools, with short answers. This uses less of an agent's context.",
)
@click.option(
    "--root",
    envvar="SLIPMARK_ROOT",
    metavar="FOLDER",
    help="The repository's top level. Default: SLIPMARK_ROOT, or the repository that the agent "
    "has open.",
)
@click.option(
    "--tools",
    multiple=True,
    metavar="NAMES",
    help="Offer only these tools, or groups: decisions, approvals, gate, documents, drift.",
)
def mcp(brief: bool, root: str | None, tools: tuple[str, ...]) -> None:
    """Serve MCP over standard input and output, for an agent that starts this command.

    It answers from the local ledger, or with SLIPMARK_URL from the team's server.
    """
    settings = load_settings()  # a faulty .env should stop the start, not each call
    folder, warning = _find_project() if root is None else (_root(root), None)
    with fast_imports():
        from slipmark.app.wiring import preload_matcher

        if not tools:  # the ones that are named may need no model
            preload_matcher(settings)
        from slipmark.mcp_server.server import serve_stdio

        offered = _offered(tools, brief)
    start_logging()
    # The thread that reads standard input cannot be interrupted, and nothing here is unsaved.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with open_context(folder, matching=True, folder_warning=warning) as context:
        serve_stdio(offered, context, slipmark.version())
    _abandon_unfinished_calls()


def _offered(names: Sequence[str], brief: bool) -> "Sequence[BaseTool[Any]]":
    if brief and not names:
        from slipmark.mcp_server.brief_tools import TOOLS

        return TOOLS
    from slipmark.mcp_server.catalog import GROUPS, choose

    return choose(re.split(r"[\s,]+", ",".join(names or GROUPS).lower().strip(", ")), brief=brief)


def _find_project() -> tuple[Path | None, str | None]:
    """Return the folder that the agent works in, and a warning if that is in doubt."""
    named = os.environ.get("CLAUDE_PROJECT_DIR")
    folder = Path(named or ".").resolve()
    warning = (
        f"Slipmark was started in {folder}, which is not in a repository. To fix, add "
        "`--root PROJECT_FOLDER` to `slipmark mcp` in the agent's MCP settings."
    )
    if top := top_level(folder):
        return top, None
    if named or (folder / OURS).is_dir():
        return _root(str(folder)), None
    # Apps that have no project folder start here, and the file tools would reach every file.
    everything = folder in (Path(folder.anchor), Path(os.path.realpath(os.path.expanduser("~"))))  # noqa: PTH111
    return None if everything else folder, warning


def _root(path: str) -> Path:
    folder = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111
    if not path or not folder.is_dir():
        raise InputError(f"the root {path!r} is not a folder; check --root and SLIPMARK_ROOT")
    # Records written in a subfolder would never be seen by the gate.
    if (top := top_level(folder)) not in (None, folder):
        raise InputError(f"{folder} is not the repository's top level; pass --root {top}")
    return folder


def _limit_malloc_arenas() -> None:
    """glibc spreads threads over many heaps and each keeps its own peak, so memory would creep."""
    import ctypes
    import platform

    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _abandon_unfinished_calls() -> None:
    # Python would wait for their threads. Nobody is listening, and each write is a transaction.
    if threading.active_count() > 1:
        os._exit(0)
