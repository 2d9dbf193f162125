import pytest
from playwright.sync_api import sync_playwright

from tests.needs import program


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    # Slack's SDK sends even loopback calls through these.
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def browser():
    # Playwright keeps an event loop running, which would break the tests that start their own.
    executable = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)
