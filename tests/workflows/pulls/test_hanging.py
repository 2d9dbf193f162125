"""A remote that hangs holds back only its own repository."""

import queue
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from slipmark.errors import UnavailableError
from slipmark.ledger.pulls import notifications
from slipmark.ledger.pulls.model import PullRef
from slipmark.ledger.store import Ledger
from slipmark.workflows.pulls import mirror
from slipmark.workflows.pulls.forge import PlainGit
from slipmark.workflows.pulls.repos import Repos
from slipmark.workflows.pulls.service import rechecking

MORE_THAN_THE_SERVER_HAS_THREADS = 50


def test_other_repositories_are_rechecked_meanwhile(tmp_path):
    begun, answers = queue.Queue(), threading.Event()

    def check(job):
        begun.put(job.key.removeprefix("recheck:"))
        if job.payload["repo"] == "acme/api":
            answers.wait(60)

    hanging = [PullRef("acme/api", number) for number in range(1, 21)]
    others = [PullRef("acme/api-docs", 1), PullRef("acme/api-docs", 2)]
    with Ledger(tmp_path, create=True) as ledger:
        with ledger.writing() as tx:
            for pull in hanging + others:
                notifications.recheck(tx, pull, "push")
        with rechecking(ledger, SimpleNamespace(repos=Repos(), handle_recheck=check)):
            meanwhile = {begun.get(timeout=10) for _ in range(3)}
            answers.set()
            afterwards = [begun.get(timeout=10) for _ in hanging[1:]]
    assert meanwhile == set(map(str, [hanging[0], *others]))
    assert afterwards == list(map(str, hanging[1:]))
    assert begun.empty()


@pytest.fixture
def silent_remote():
    """A listener that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield listener


def test_a_fetch_that_is_given_up_leaves_no_process_behind(silent_remote, tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "FETCH_SECONDS", 2)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    remote = mirror.Remote(f"http://127.0.0.1:{silent_remote.getsockname()[1]}/api.git")
    with pytest.raises(UnavailableError, match="took over 2 seconds"):
        mirror.Mirror(tmp_path).list_remote(remote, "HEAD")
    connection, _ = silent_remote.accept()
    connection.settimeout(10)
    with connection, connection.makefile("rb") as sent:
        assert sent.read().startswith(b"GET ")  # to its end, which comes when git's helper dies


def test_uploads_that_wait_for_a_remote_hold_up_no_other_request(serve):
    asked, answers = threading.Event(), threading.Event()

    class Slow(PlainGit):
        def describe(self, pull, repo):
            asked.set()
            answers.wait(60)
            raise UnavailableError("it did not answer")

    server = serve(bot=False, forge=Slow())
    with ThreadPoolExecutor(MORE_THAN_THE_SERVER_HAS_THREADS) as pool:
        uploads = pool.map(server.post, ["0" * 40] * MORE_THAN_THE_SERVER_HAS_THREADS)
        try:
            assert asked.wait(30)
            for _ in range(30):
                assert server.http.get("/api/token", timeout=10).status_code == 200
        finally:
            answers.set()
    assert {each.status_code for each in uploads} == {503}
