"""The SDK's OAuth client and Chromium, against `slipmark serve` and the sandbox."""

import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import AuthorizationFailedError, BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from slipmark.seed.slack import Sandbox, text_of
from tests.bot.team import ANA, ENG, populate
from tests.cli.running import serving
from tests.web.hosting import bearer


class Agent:
    """An MCP client that has only the server's address. Its calls run in another thread."""

    def __init__(self, url):
        self.url, self.opened = url, queue.Queue()

        async def open_url(url):
            self.opened.put(url)

        self.auth = BrowserAuth("Example agent", open_url=open_url)
        self.signed_in = self.auth.for_server(url)

    async def ask(self):
        with anyio.fail_after(90):
            async with (
                httpx2.AsyncClient(auth=self.auth, trust_env=False, timeout=90) as http,
                Client(streamable_http_client(self.url, http_client=http)) as client,
            ):
                return await client.call_tool("is_binding", {"topic": "the primary datastore"})


@pytest.fixture
def slack():
    with Sandbox() as sandbox:
        populate(sandbox)
        yield sandbox


@pytest.fixture
def call():
    # Playwright has this thread's event loop.
    with ThreadPoolExecutor() as pool:
        yield lambda function: pool.submit(anyio.run, function)


@contextmanager
def server(slack, home, **more):
    settings = {"SLACK_BOT_TOKEN": slack.bot_token, "SLACK_APP_TOKEN": slack.app_token}
    with serving(home, SLACK_API_URL=slack.api_url, **settings, **more) as served:
        yield served
        assert "Traceback" not in served.log.read_text()


def answer_in_slack(slack, page, label):
    before = len(slack.ephemerals(ANA))
    slack.command(ANA, ENG, page.locator("#command").inner_text().removeprefix("/slipmark "))
    [asked] = slack.wait_for(lambda: slack.ephemerals(ANA)[before:], timeout=30)
    assert "Example agent" in text_of(asked)
    slack.click(ANA, asked, label)


def test_agents_sign_in_and_after_a_restart_refresh_and_sign_out(browser, slack, call, tmp_path):
    def begin(path, **options):
        agent, page = Agent(url + path), browser.new_context(**options).new_page()
        asking = call(agent.ask)
        page.goto(agent.opened.get(timeout=60))
        expect(page.get_by_role("heading")).to_have_text("Confirm this sign-in in Slack")
        return agent, page, asking

    def finish(page, asking, label):
        answer_in_slack(slack, page, label)
        page.wait_for_url("**/callback*")
        return asking.result()

    def status(token):
        return httpx2.post(f"{url}/mcp", headers=bearer(token), trust_env=False).status_code

    with server(slack, tmp_path / "home") as served:
        url = served.url
        first, page, asking = begin("/mcp/brief")
        assert not finish(page, asking, "Confirm").is_error
        _, page, asking = begin("/mcp")
        with pytest.raises(AuthorizationFailedError, match="access_denied"):
            finish(page, asking, "Decline")
        second, page, asking = begin("/mcp", java_script_enabled=False)
        assert not finish(page, asking, "Confirm").is_error
        _, page, asking = begin("/mcp")

    with server(slack, tmp_path / "home", port=urlsplit(url).port):
        assert not finish(page, asking, "Confirm").is_error
        before = call(first.signed_in.get_access_token).result()
        call(first.signed_in.refresh).result()
        assert status(before) == 401
        assert not call(first.ask).result().is_error
        current = call(first.signed_in.get_access_token).result()
        call(first.signed_in.delete_tokens).result()
        assert status(current) == 401
        assert not call(second.ask).result().is_error
        assert first.opened.empty()
        assert second.opened.empty()
