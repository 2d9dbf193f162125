"""A throwaway installation: the real `slipmark serve`, in a temporary folder, on the sandbox."""

import os
import re
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from engines.errors import UnavailableError
from engines.language.embedding import load_embedder
from seed import company
from seed.slack import Sandbox

START_SECONDS = 60

_MODEL = "SLIPMARK_EMBEDDING_MODEL"
_REAL_SETTINGS = re.compile(r"(SLIPMARK|SLACK|OPENAI)_.*|.*_PROXY", re.IGNORECASE)


@dataclass(frozen=True)
class Server:
    url: str
    token: str

    @asynccontextmanager
    async def agent(self) -> AsyncIterator[Client]:
        headers = {"Authorization": f"Bearer {self.token}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=30) as http,
            Client(streamable_http_client(f"{self.url}/mcp", http_client=http)) as client,
        ):
            yield client


@contextmanager
def serving(slack: Sandbox) -> Iterator[Server]:
    with TemporaryDirectory(prefix="slipmark-demo-") as folder:
        home, log = Path(folder, "home"), Path(folder, "serve.log")
        token = company.found_ledger(home)
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "slipmark", "serve", "--port", "0"],
                env=_environment(slack, home),
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

        def address() -> str | None:
            if process.poll() is not None:
                raise UnavailableError(f"the demo's server stopped: {log.read_text().strip()}")
            found = re.search(r"listening on (\S+) ", log.read_text())
            return found[1] if found else None

        try:
            yield Server(slack.wait_for(address, START_SECONDS), token)
        finally:
            # Its folder is about to be deleted, so there is nothing to stop cleanly for.
            process.kill()
            process.wait()


def _environment(slack: Sandbox, home: Path) -> dict[str, str]:
    """The visitor's own settings must not lead the demo to a real ledger or workspace."""
    kept = {name: value for name, value in os.environ.items() if not _REAL_SETTINGS.fullmatch(name)}
    return kept | {
        "SLIPMARK_HOME": str(home),
        "SLACK_API_URL": slack.api_url,
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
        "SLIPMARK_REVIEW_CHANNEL": company.PLATFORM,
        _MODEL: _model(),
    }


def _model() -> str:
    """Downloads the model here, where its progress can be seen."""
    if os.environ.get(_MODEL, "").lower() == "none":
        return "none"
    try:
        load_embedder()
    except UnavailableError:
        print("The embedding model is not available, so this matches on words alone.")
        return "none"
    return ""
