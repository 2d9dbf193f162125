"""More connections than the server has file descriptors."""

import resource
import socket
import sys
from contextlib import ExitStack, suppress

import httpx2
import pytest

from slipmark.ledger import tokens
from slipmark.seed.slack import Sandbox
from slipmark.web import connections
from tests.bot.team import ANA, ENG, populate
from tests.cli.running import serving
from tests.mcp_server.clients import over_http
from tests.web.hosting import application, bearer, hosting

WITH_1024_FILES = [
    sys.executable,
    "-c",
    "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))\n"
    "from slipmark.cli import main; main()",
]


@pytest.fixture
def connect():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2_048), hard))
    with ExitStack() as stack:

        def connect(url, sent=b""):
            address = ("127.0.0.1", httpx2.URL(url).port)
            client = stack.enter_context(socket.create_connection(address, timeout=30))
            with suppress(ConnectionError):
                client.sendall(sent)
            return client

        yield connect
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def unfinished_request(secret):
    return (
        f"POST /api/binding HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {secret}\r\n"
        "Content-Type: application/json\r\nExpect: 100-continue\r\nContent-Length: 15\r\n\r\n"
    ).encode()


def test_idle_connections_keep_out_neither_slack_nor_agents(ledger, connect):
    secret = tokens.create(ledger, "ci")
    with Sandbox() as slack:
        populate(slack)
        with serving(
            ledger.home,
            WITH_1024_FILES,
            SLACK_BOT_TOKEN=slack.bot_token,
            SLACK_APP_TOKEN=slack.app_token,
            SLACK_API_URL=slack.api_url,
        ) as served:
            agent = connect(served.url, unfinished_request(secret))
            assert b" 100 " in agent.recv(1_000)
            for number in range(1_100):
                connect(served.url, b"GET /hea" * (number % 2))
            health = httpx2.get(f"{served.url}/healthz", trust_env=False, timeout=30)
            assert health.status_code == 200
            agent.sendall(b'{"topic":"D-2"}')
            assert b" 200 " in agent.recv(1_000)
            with over_http(served.url, secret) as newcomer:
                assert newcomer.ask("is_binding", topic="D-2")["binding"]
            ts = slack.say(ANA, ENG, "Good morning")
            slack.wait_for(lambda: slack.acked(ENG, ts), timeout=30)
            log = served.log.read_text()
    assert log.count("closing old ones") == 1
    assert "ERROR" not in log


def test_one_token_cannot_take_every_connection(ledger, connect, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 8)
    greedy, modest = tokens.create(ledger, "greedy"), tokens.create(ledger, "modest")
    with hosting(application(ledger)) as url:
        clients = []
        for secret in (modest, *[greedy] * 20):
            clients.append(connect(url, unfinished_request(secret)))
            assert b" 100 " in clients[-1].recv(1_000)
        assert clients[1].recv(1_000) == b""
        clients[0].sendall(b'{"topic":"D-2"}')
        assert b" 200 " in clients[0].recv(1_000)
        assert httpx2.get(f"{url}/api/token", headers=bearer(modest), trust_env=False).is_success
        for client in clients:
            client.close()
