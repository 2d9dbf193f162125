"""The server's parts against the loopback GitHub, stepped by hand so that no test waits."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest

from slipmark.ledger.access import EVERYTHING, Actor
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.pulls import notifications, overrides, pull_queries
from slipmark.ledger.pulls.model import PullRef
from slipmark.ledger.store import Ledger
from slipmark.workflows.github.api import Api
from slipmark.workflows.github.client import GitHub
from slipmark.workflows.github.credentials import App, Token
from slipmark.workflows.github.polling import Poller
from slipmark.workflows.github.publishing import Publisher
from slipmark.workflows.pulls.checker import Checker
from slipmark.workflows.pulls.forge import PlainGit
from slipmark.workflows.pulls.repos import Repo, Repos
from tests.jobs import next_job
from tests.workflows.github.hub import APP_ID, TOKEN, app_key, running_hub
from tests.workflows.pulls.server import PUBLIC_URL, REPO, Project

ADA = Actor("UADA", "member", EVERYTHING, "Ada")
ADMIN = overrides.Authority(True, frozenset({ADA.id}), frozenset({"ada"}), ())


class Rig:
    def __init__(self, hub, ledger, github, repo):
        self.hub, self.ledger, self.github = hub, ledger, github
        self.checker = Checker(ledger, Repos(configured={REPO: repo}), github or PlainGit())
        self.restart()

    def restart(self):
        self.poller = Poller(self.ledger, self.checker, self.github, REPO, PUBLIC_URL)

    def poll(self):
        self.poller.poll()
        self._drain(notifications.RECHECK, self.checker.handle_recheck)
        if self.github:
            self.publish()

    def publish(self):
        publisher = Publisher(self.ledger, self.checker.repos, self.github, PUBLIC_URL)
        self._drain(notifications.GITHUB_CHECK, publisher.publish)

    def _drain(self, topic, handle):
        while job := self.read(next_job, topic):
            handle(job)
            with self.ledger.database.writing() as db:
                topic.queue.finish(db, job)

    def read(self, function, *arguments):
        with self.ledger.reading() as db:
            return function(db, *arguments)

    def wait(self, **period):
        self.hub.ahead += timedelta(**period)

    def pull(self, number):
        return self.read(pull_queries.find_pull, PullRef(REPO, number), self.ledger.clock())

    def override(self, number, reason="It cannot wait", expires_at=None):
        ref, shown = PullRef(REPO, number), self.pull(number).fingerprint
        overrides.grant(self.ledger, ADA, ADMIN, ref, shown, reason, expires_at)

    def landed(self):
        now, year = self.ledger.clock(), timedelta(days=365)
        return self.read(pull_queries.landings, now - year, now + year)


@pytest.fixture
def hub():
    with running_hub() as running:
        yield running


@pytest.fixture
def repo(hub, tmp_path):
    return hub.host(REPO, Project(tmp_path / "api"))


@pytest.fixture
def connect(hub, monkeypatch):
    monkeypatch.setattr("slipmark.workflows.github.api.BETWEEN_WRITES", 0)
    with ExitStack() as stack:

        def connect(kind="app"):
            api = Api(hub.url)
            credential = App(api, APP_ID, app_key()) if kind == "app" else Token(api, TOKEN)
            return stack.enter_context(closing(GitHub(api, credential)))

        yield connect


@pytest.fixture
def start(hub, repo, connect, tmp_path):
    """`kind` is app, token or git. Whatever follows, the ledger verifies."""
    home = tmp_path / "home"
    with Ledger(home, create=True, clock=lambda: datetime.now(UTC) + hub.ahead) as ledger:

        def start(kind="app", **table):
            if kind == "git":
                table["url"] = str(repo.project.remote)
            rig = Rig(hub, ledger, None if kind == "git" else connect(kind), Repo(**table))
            rig.poll()
            return rig

        yield start
        assert verify(ledger).ok
