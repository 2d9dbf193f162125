"""A throwaway installation: the real `slipmark serve`, in a temporary folder, on the sandbox."""

import json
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
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from slipmark.engines.language.embedding import load_embedder
from slipmark.errors import RefusedError, UnavailableError
from slipmark.seed import agent, company, project
from slipmark.seed.project import Project
from slipmark.seed.slack import Sandbox

START_SECONDS = 60

_MODEL = "SLIPMARK_EMBEDDING_MODEL"
_REAL_SETTINGS = re.compile(r"(SLIPMARK|SLACK|OPENAI|GIT|GITHUB)_.*|.*_PROXY", re.IGNORECASE)


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    project: Project

    def coding_agent(self) -> Client:
        """Over stdio, in the working copy, so that it has the tools that touch files."""
        command = StdioServerParameters(
            command=sys.executable,
            args=["-m", "slipmark", "mcp", "--root", str(self.project.folder)],
            env=self._agent_environment(),
            cwd=self.project.folder.parent,
        )
        return Client(command)

    def edit(self, path: str, text: str) -> str | None:
        """Write a file as Claude Code would, through the hook. Returns why, if that stops it."""
        event = {
            "hook_event_name": "PreToolUse",
            "cwd": str(self.project.folder),
            "tool_name": "Write",
            "tool_input": {"file_path": path, "content": text},
        }
        reply = subprocess.run(
            [sys.executable, "-m", "slipmark", "hook", "claude-code"],
            input=json.dumps(event).encode(),
            env=self._agent_environment(),
            cwd=self.project.folder,
            capture_output=True,
        )
        answer = json.loads(reply.stdout or "{}").get("hookSpecificOutput", {})
        if answer.get("permissionDecision") == "deny":
            return str(answer["permissionDecisionReason"])
        self.project.write(path, text)
        return None

    async def push(self, pull: int, client: Client) -> str:
        """Push, then do as CI would: run the gate and upload. Returns the server's own finding."""
        commit = self.project.push(pull)
        report = {"ok": (await agent.call(client, "slipmark_verify"))["ok"]}
        async with self._http() as http:
            run = {"repo": project.NAME, "pr": pull, "commit": commit, "report": report}
            reply = await http.post(f"{self.url}/api/ingest", json=run)
        if not reply.is_success:
            raise RefusedError(f"the server did not accept the run: {reply.text}")
        return str(reply.json()["state"])

    @asynccontextmanager
    async def agent(self) -> AsyncIterator[Client]:
        async with (
            self._http() as http,
            Client(streamable_http_client(f"{self.url}/mcp", http_client=http)) as client,
        ):
            yield client

    def _agent_environment(self) -> dict[str, str]:
        return _neutral_environment() | {
            "SLIPMARK_HOME": str(self.project.folder.with_name("agent")),
            "SLIPMARK_URL": self.url,
            "SLIPMARK_TOKEN": self.token,
        }

    def _http(self) -> httpx2.AsyncClient:
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx2.AsyncClient(headers=headers, trust_env=False, timeout=30)


@contextmanager
def serving(slack: Sandbox) -> Iterator[Server]:
    with TemporaryDirectory(prefix="slipmark-demo-") as folder:
        home, log = Path(folder, "home"), Path(folder, "serve.log")
        token = company.found_ledger(home)
        shipping = Project(Path(folder), _neutral_environment())
        remote = json.dumps(str(shipping.remote), ensure_ascii=False)
        (home / "slipmark.toml").write_text(f'[repos."{project.NAME}"]\nurl = {remote}\n', "utf-8")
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
            yield Server(slack.wait_for(address, START_SECONDS), token, shipping)
        finally:
            # Its folder is about to be deleted, so there is nothing to stop cleanly for.
            process.kill()
            process.wait()


def _neutral_environment() -> dict[str, str]:
    """The visitor's own settings must not lead the demo to a real ledger, workspace or clone."""
    return {name: value for name, value in os.environ.items() if not _REAL_SETTINGS.fullmatch(name)}


def _environment(slack: Sandbox, home: Path) -> dict[str, str]:
    return _neutral_environment() | {
        "SLIPMARK_HOME": str(home),
        "SLACK_API_URL": slack.api_url,
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
        "SLIPMARK_REVIEW_CHANNEL": company.REVIEWS,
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
