"""A team's server in this process, with a real git remote and, on request, the bot."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import httpx2
from click.testing import CliRunner

from slipmark.bot.service import Bot
from slipmark.cli import cli
from slipmark.config.variables import SETTINGS
from slipmark.ledger import tokens
from slipmark.ledger.pulls import notifications, pull_queries
from slipmark.ledger.pulls.model import PullRef
from slipmark.mcp_server.server import http_transport
from slipmark.web import proof
from slipmark.web.app import create_app
from slipmark.web.auth import Authenticator, api_of
from slipmark.web.ingest import UploadHandler
from slipmark.web.oidc import OidcVerifier
from slipmark.web.wire import BODY_BYTES
from slipmark.workflows.jobs.worker import Workers
from slipmark.workflows.pulls.checker import Checker
from slipmark.workflows.pulls.forge import PlainGit
from slipmark.workflows.pulls.repos import Repo, Repos
from slipmark.workflows.pulls.service import rechecking
from tests.bot.team import Team, settings_for
from tests.web.hosting import bearer, hosting

REPO, ADMIN, PUBLIC_URL = "acme/api", "UADA", "https://slipmark.test"
PULL = PullRef(REPO, 7)
AUTHOR = {
    f"GIT_{who}_{what}": "dev@example.com"
    for who in ("AUTHOR", "COMMITTER")
    for what in ("NAME", "EMAIL")
}
NO_GIT_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Project:
    """A working copy that is also the remote. Main has one reviewed file, src/app.py."""

    def __init__(self, folder: Path, policy=None):
        self.folder, self.settings = folder, {"SLIPMARK_HOME": str(folder.parent / "no-ledger")}
        folder.mkdir()
        self.git("init", "-q", "-b", "main")
        self.remote = folder.with_name(folder.name + ".git")
        self.git("init", "-q", "--bare", "-b", "main", self.remote)
        self.write("src/app.py", "print(1)\n")
        if policy:
            self.write(
                ".slipmark/policy.json", json.dumps({"schema": "slipmark/policy@1", **policy})
            )
        self.attest("src/app.py")
        self.main = self.push(ref="refs/heads/main")

    def git(self, *arguments):
        environment = os.environ | AUTHOR | NO_GIT_CONFIG
        command = ["git", *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=environment, text=True).strip()

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def push(self, number=PULL.number, ref=None, **files):
        for name, text in files.items():
            self.write(f"src/{name}.py", text)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        self.git("push", "-qf", self.remote, f"HEAD:{ref or f'refs/pull/{number}/head'}")
        return self.git("rev-parse", "HEAD")

    def slipmark(self, *arguments, **settings):
        environment = dict.fromkeys([*SETTINGS, "GITHUB_REF", "GITHUB_BASE_REF", "GITHUB_ACTIONS"])
        here = Path.cwd()
        os.chdir(self.folder)
        try:
            environment |= self.settings | settings
            return CliRunner().invoke(cli, arguments, env=environment, catch_exceptions=False)
        finally:
            os.chdir(here)

    def attest(self, path, *flags, by="reviewer"):
        ran = self.slipmark("attest", "--by", by, "--verdict", "pass", "--subject", path, *flags)
        assert ran.exit_code == 0, ran.output


@dataclass
class Server:
    team: Team
    project: Project
    checker: Checker
    http: httpx2.Client
    alerts: list

    def post(self, commit, ok=False, number=PULL.number, headers=None, **body):
        given = {"report": {"ok": ok}, "repo": REPO, "pr": number, "commit": commit}
        return self.http.post("/api/ingest", json=given | body, headers=headers)

    def push(self, number=PULL.number, **files):
        """Commit, push and upload, and wait for all that follows. Returns the state."""
        commit = self.project.push(number, **files)
        assert self.post(commit, number=number).status_code == 201
        return self.pull(number).state

    def pull(self, number=PULL.number):
        if self.team.bot:
            self.team.settle()
        with self.team.ledger.reading() as db:
            return pull_queries.find_pull(db, PullRef(REPO, number), self.team.ledger.clock())

    def thread(self):
        pull = self.pull()
        return self.team.slack.messages(pull.channel, pull.thread_ts)


@contextmanager
def serving(slack, folder, *, policy=None, people=None, forge=None, issuer=None, bot=True, **repo):
    project, team = Project(folder / "api", policy), Team(slack, folder / "home")
    ledger, alerts = team.ledger, []
    repos = Repos(configured={REPO: Repo(url=str(project.remote), **repo)}, people=people or {})
    checker = Checker(ledger, repos, forge or PlainGit())
    elsewhere = [
        notifications.ALERT.handler(lambda job: alerts.append(job.payload)),
        notifications.GITHUB_CHECK.handler(lambda job: None),
    ]
    with ExitStack() as stack:
        stack.enter_context(ledger)
        stack.enter_context(rechecking(ledger, checker))
        stack.enter_context(Workers(ledger.database)).consume(*elsewhere)
        if bot:
            slack.add_user(ADMIN, "Ada", kind="admin")
            slack.join(ADMIN, "CREVIEW")
            team.bot = Bot(ledger, replace(settings_for(slack), repos=repos))
            team.bot.start()
            stack.callback(team.stop)
            team.settle()
        authenticator = Authenticator(ledger, (), None, PUBLIC_URL)
        routes = [
            UploadHandler(ledger, checker, authenticator, OidcVerifier(issuer)).route(),
            proof.route(ledger, repos, authenticator),
        ]
        mcp = http_transport(api_of, "1.0", BODY_BYTES)
        url = stack.enter_context(hosting(create_app(ledger, authenticator, mcp, None, routes)))
        token = tokens.create(ledger, "ci", tokens.SCOPES)
        project.settings |= {"SLIPMARK_URL": url, "SLIPMARK_TOKEN": token}
        client = httpx2.Client(base_url=url, headers=bearer(token), trust_env=False, timeout=120)
        yield Server(team, project, checker, stack.enter_context(client), alerts)
