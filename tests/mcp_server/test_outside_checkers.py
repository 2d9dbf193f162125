"""The MCP project's own Inspector and conformance scenarios, against our server."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from slipmark.ledger import tokens
from slipmark.mcp_server.server import HTTP_TOOLS
from tests.cli.running import environment
from tests.needs import program
from tests.web.hosting import application, hosting

# The other scenarios call tools that only the suite's own example server has.
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]


def run(folder, *command):
    ran = subprocess.run(
        command,
        cwd=folder,
        env=environment(folder / "home", HOME=str(folder)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran


def with_token(app, secret):
    """The conformance runner cannot send a header."""

    async def fronted(scope, receive, send):
        if scope["type"] == "http":
            scope["headers"] = [*scope["headers"], (b"authorization", f"Bearer {secret}".encode())]
        await app(scope, receive, send)

    return fronted


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_conformance(ledger, tmp_path, scenario):
    conformance = program("conformance")
    with hosting(with_token(application(ledger), tokens.create(ledger, "ci"))) as url:
        ran = run(tmp_path, conformance, "server", "--url", f"{url}/mcp", "--scenario", scenario)
    assert "0 failed, 0 warnings" in ran.stdout, ran.stdout
    assert "Passed: 0/" not in ran.stdout, ran.stdout


def test_the_inspector_over_http(ledger, tmp_path):
    inspector = program("mcp-inspector")
    header = f"Authorization: Bearer {tokens.create(ledger, 'ci')}"
    with hosting(application(ledger)) as url:

        def inspect(*arguments):
            target = [f"{url}/mcp", "--transport", "http", "--header", header]
            return run(tmp_path, inspector, "--cli", *target, "--method", *arguments)

        listed = inspect("tools/list", "--strict")
        assert len(json.loads(listed.stdout)["tools"]) == len(HTTP_TOOLS)
        assert "warning" not in listed.stderr.lower(), listed.stderr
        called = inspect("tools/call", "--tool-name", "is_binding", "--tool-arg", "topic=D-1")
        assert json.loads(called.stdout)["structuredContent"]["decision_id"] == 2
        assert "Aurora" in inspect("resources/read", "--uri", "decisions://settled").stdout


def test_the_inspector_over_stdio(ledger, tmp_path):
    target = [program("mcp-inspector"), "--cli", Path(sys.executable).with_name("slipmark"), "mcp"]
    settings = ["-e", f"SLIPMARK_HOME={ledger.home}", "-e", "SLIPMARK_EMBEDDING_MODEL=none"]
    call = ["--method", "tools/call", "--tool-name", "query_decisions", "--tool-arg", "q=Aurora"]
    found = json.loads(run(tmp_path, *target, *settings, *call).stdout)
    assert found["structuredContent"]["decisions"][0]["ref"] == "D-2"
