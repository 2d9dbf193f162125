"""The serving process: the bot, the HTTP listener and the chores, started and stopped together."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING

import slipmark
from engines.errors import SlipmarkError
from ledger.store import Ledger
from mcp_server.server import http_transport
from slipmark.alerts import alerting, load_alerts
from slipmark.github import open_github
from slipmark.rules_file import load_repos, load_rules
from slipmark.settings import Settings, SlackTokens
from slipmark.wiring import bot_settings, only_server, open_ledger
from slipmark.witnesses import rekor
from web import proof
from web.app import create_app, create_server, listen
from web.guards import Doorkeeper, desk_of
from web.ingest import Intake
from web.oidc import OidcVerifier
from web.wire import BODY_BYTES
from workflows.github.client import GitHub
from workflows.github.service import github_threads
from workflows.housekeeping import tidy
from workflows.pulls.checker import Checker
from workflows.pulls.forge import PlainGit
from workflows.pulls.service import pull_threads
from workflows.witness import witnessing
from workflows.worker import Chore, log_bug

if TYPE_CHECKING:
    from bot.service import Bot

log = logging.getLogger("slipmark.serve")

TIDY_SECONDS = 30
# A thread gives up the interpreter at each SQLite call, and by default waits 5 ms to get it back.
SWITCH_SECONDS = 0.0005


class _StoppingError(Exception):
    pass


def serve(settings: Settings) -> None:
    """Until SIGTERM or SIGINT."""
    sys.setswitchinterval(SWITCH_SECONDS)
    # Every setting is read before anything is created.
    slack, hosts, rules = settings.slack, settings.allowed_hosts, load_rules(settings)
    host, port, repos = settings.host, settings.port, load_repos(settings)
    oidc = OidcVerifier(settings.oidc_issuer)
    witness_channel, anchor_in = settings.witness_channel if slack else None, rekor(settings)
    alerts, poll_seconds, github = (
        load_alerts(settings),
        settings.poll_seconds,
        open_github(settings),
    )
    with ExitStack() as stack:
        if github:
            stack.enter_context(closing(github))
        stack.enter_context(only_server(settings))
        listener = stack.enter_context(listen(host, port))
        port = listener.getsockname()[1]
        ledger = stack.enter_context(open_ledger(settings, create=True, matching=True, rules=rules))
        checker, url = Checker(ledger, repos, github or PlainGit()), settings.server_url(port)
        stack.enter_context(_chores(ledger, checker, github, url, poll_seconds))
        bot = stack.enter_context(_bot(ledger, settings, slack, port)) if slack else None
        stack.enter_context(alerting(alerts, ledger, url, bot))
        # A channel that was only named for reviews is not greeted with a checkpoint at start-up.
        asked_for = bool(settings.text("SLIPMARK_WITNESS_CHANNEL") or anchor_in)
        stack.enter_context(witnessing(ledger, witness_channel, anchor_in, at_once=asked_for))
        find_person = bot.directory.actor if bot else None
        doorkeeper = Doorkeeper(ledger, hosts, find_person, url)
        app = create_app(
            ledger,
            doorkeeper,
            http_transport(desk_of, slipmark.version(), BODY_BYTES),
            (lambda: bot.connected) if bot else None,
            [
                Intake(ledger, checker, doorkeeper, oidc).route(),
                proof.route(ledger, repos, doorkeeper),
            ],
        )
        server = create_server(app)
        for number in (signal.SIGTERM, signal.SIGINT):
            # uvicorn raises the signal again once it has stopped, and must find this harmless one.
            signal.signal(number, server.handle_exit)
        _announce(settings, settings.address(port), with_slack=bot is not None)
        server.run([listener])
    log.info("stopped")


@contextmanager
def _chores(
    ledger: Ledger, checker: Checker, github: GitHub | None, url: str, poll_seconds: int
) -> Iterator[None]:
    stopping = threading.Event()

    def housekeeping() -> None:
        tidy(ledger.database)

    threads = [
        *pull_threads(ledger, checker, stopping),
        *github_threads(ledger, checker, github, url, poll_seconds, stopping),
        Chore(housekeeping, TIDY_SECONDS, stopping),
        threading.Thread(target=_warm, args=(ledger, stopping), daemon=True),
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join(timeout=2)
        with suppress(SlipmarkError):
            housekeeping()


def _warm(ledger: Ledger, stopping: threading.Event) -> None:
    def unless_stopping(done: int, total: int) -> None:
        if stopping.is_set():
            raise _StoppingError

    try:
        ledger.index.refresh(unless_stopping)
    except _StoppingError:
        return
    except SlipmarkError as error:
        log.warning("the search index was not refreshed: %s", error)
    except Exception as error:
        log_bug("refreshing the search index", error)


@contextmanager
def _bot(ledger: Ledger, settings: Settings, slack: SlackTokens, port: int) -> Iterator["Bot"]:
    from bot.service import Bot

    bot = Bot(ledger, bot_settings(settings, slack, port))
    try:
        bot.start()
        yield bot
    finally:
        bot.stop()


def _announce(settings: Settings, address: str, *, with_slack: bool) -> None:
    log.info("the ledger is in %s", settings.home)
    home = settings.values.get("SLIPMARK_HOME")
    if home and home.source.endswith(".env"):
        log.warning(
            "only serve and doctor read %s; export SLIPMARK_HOME for the other commands",
            home.source,
        )
    if not with_slack:
        log.info("running without Slack: SLACK_BOT_TOKEN and SLACK_APP_TOKEN are not set")
    log.info("listening on %s (MCP at /mcp)", address)
