"""`/healthz` while the machine refuses writes, and afterwards."""

import os
import resource
import sqlite3
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import pytest
from anyio import to_thread

from slipmark.errors import UnavailableError
from slipmark.ledger import tokens
from slipmark.ledger.log import entries
from slipmark.ledger.store import Ledger
from slipmark.web import health
from tests.cli.running import COMMAND, serving
from tests.web.hosting import application, bearer, hosting

NOBODY = 65534


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    for name in ("REUSE_SECONDS", "LOCKED_SECONDS", "FAILED_WRITE_SECONDS"):
        monkeypatch.setattr(health, name, 0.1)


def state(url):
    response = httpx2.get(f"{url}/healthz", trust_env=False, timeout=20)
    return response.status_code, response.json()["ledger"]


def becomes(url, *expected):
    deadline = time.monotonic() + 25
    while (found := state(url)) != expected:
        assert time.monotonic() < deadline, found
        time.sleep(0.05)


@contextmanager
def read_only(home):
    """Root ignores permissions, so it acts as another user meanwhile."""
    is_root = os.geteuid() == 0
    modes = {path: path.stat().st_mode for path in (home, *home.iterdir())}
    for path in modes:
        path.chmod(0o555)
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
        for path, mode in modes.items():
            path.chmod(mode)


@pytest.fixture
def reachable():
    """A ledger in a folder that another user can reach."""
    with TemporaryDirectory() as folder, Ledger(Path(folder), create=True) as ledger:
        yield ledger


def test_the_first_write_after_a_read_only_period_succeeds(reachable):
    with reachable.reading():  # keeps the one connection from before out of the pool
        with read_only(reachable.home), ExitStack() as readers:
            for _ in range(3):
                entries.head(readers.enter_context(reachable.reading()))
        assert tokens.authenticate(reachable, tokens.create(reachable, "ci"))


def test_a_read_only_folder(reachable):
    with hosting(application(reachable)) as url:
        becomes(url, 200, "ok")
        with read_only(reachable.home):
            becomes(url, 503, "unwritable")
        becomes(url, 200, "ok")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="requires Linux")
def test_a_full_disk(ledger):
    with serving(ledger.home, COMMAND) as served:
        becomes(served.url, 200, "ok")
        # Past this size a write fails, as it does on a full disk.
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        becomes(served.url, 503, "unwritable")
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        becomes(served.url, 200, "ok")


def test_a_locked_ledger_with_every_request_thread_waiting_for_it(ledger):
    app = application(ledger)

    async def with_one_thread(scope, receive, send):
        to_thread.current_default_thread_limiter().total_tokens = 1
        await app(scope, receive, send)

    headers = bearer(tokens.create(ledger, "ci"))
    with hosting(with_one_thread) as url:
        with closing(sqlite3.connect(ledger.database.path)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(httpx2.ReadTimeout):
                httpx2.post(
                    f"{url}/api/proposals",
                    json={"statement": "Use Redis"},
                    headers=headers,
                    timeout=httpx2.Timeout(20, read=1),
                    trust_env=False,
                )
            becomes(url, 503, "unwritable")
        becomes(url, 200, "ok")


def test_a_failed_write_counts_although_the_probe_fits(ledger, monkeypatch):
    monkeypatch.setattr(health, "FAILED_WRITE_SECONDS", 60)

    def write_too_much():
        with ledger.database.writing() as db:
            db.execute("PRAGMA max_page_count = 1")
            try:
                db.execute("INSERT INTO properties VALUES ('large', ?)", ("x" * 10**6,))
            finally:
                db.execute("PRAGMA max_page_count = 1000000")

    with hosting(application(ledger)) as url:
        with pytest.raises(UnavailableError, match="disk space"):
            write_too_much()
        assert state(url) == (503, "unwritable")
        tokens.create(ledger, "ci")
        becomes(url, 200, "ok")
