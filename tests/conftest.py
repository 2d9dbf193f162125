import asyncio
import gc

import pytest

from tests import speedups
from tests.cli.forking import start_fork_server
from tests.needs import program

speedups.cache_bytecode()
speedups.keep_temporary_files_in_memory()
speedups.collect_garbage_less_often()
speedups.copy_migrated_databases()
speedups.share_trusted_certificates()
speedups.check_each_json_schema_once()
start_fork_server()


def pytest_collection_finish():
    # Modules and tests live to the end, so the collector need not search them again.
    gc.freeze()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    # Slack's SDK sends even loopback calls through these.
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def no_system_git_settings(monkeypatch):
    # Installing git-lfs turns its filter on for every repository on the machine.
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture(scope="session")
def shared_browser():
    from playwright.sync_api import sync_playwright

    executable = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        # Playwright marks its event loop as running, which would break tests that start their own.
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield browser, loop
        asyncio._set_running_loop(loop)


@pytest.fixture
def browser(shared_browser):
    """A browser with no pages or cookies."""
    browser, loop = shared_browser
    asyncio._set_running_loop(loop)
    try:
        yield browser
        for context in browser.contexts:
            context.close()
    finally:
        asyncio._set_running_loop(None)


@pytest.fixture(autouse=True)
def patient_slack(monkeypatch, request):
    """A busy machine must not fail a test on Slack's 3 seconds, except the sandbox's own."""
    if not request.module.__name__.startswith("tests.seed.slack"):
        monkeypatch.setattr("slipmark.seed.slack.socket_mode.ACK_SECONDS", 30)
        monkeypatch.setattr("slipmark.seed.slack.views.TRIGGER_SECONDS", 30)


@pytest.fixture
def real_migrations(monkeypatch):
    """Run each migration on a new ledger, in place of copying their result."""
    monkeypatch.delattr("slipmark.ledger.schema.migrations.apply")
