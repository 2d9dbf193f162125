"""Starts and stops the serving process: the bot, the HTTP listener and background jobs."""

import gc
import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING

import slipmark
from slipmark.app.alerts import alerting, load_alerts
from slipmark.app.wiring import bot_settings, only_server, open_ledger
from slipmark.config.github import open_github
from slipmark.config.rules_file import load_repos, load_rules
from slipmark.config.settings import Settings, SlackTokens
from slipmark.errors import SlipmarkError
from slipmark.ledger.store import Ledger
from slipmark.mcp_server.server import http_transport
from slipmark.web import proof
from slipmark.web.app import create_app, create_server, listen
from slipmark.web.auth import Authenticator, api_of
from slipmark.web.ingest import UploadHandler
from slipmark.web.oidc import OidcVerifier
from slipmark.web.wire import BODY_BYTES
from slipmark.workflows.addresses import is_exposed
from slipmark.workflows.github.service import watching
from slipmark.workflows.impact.tracking import tracking_impact
from slipmark.workflows.jobs.housekeeping import tidy
from slipmark.workflows.jobs.witness import witnessing
from slipmark.workflows.jobs.worker import Workers
from slipmark.workflows.pulls.checker import Checker
from slipmark.workflows.pulls.forge import PlainGit
from slipmark.workflows.pulls.service import rechecking

if TYPE_CHECKING:
    from slipmark.bot.service import Bot

log = logging.getLogger("slipmark.serve")

TIDY_SECONDS = 30
YOUNG_OBJECTS = 20_000  # made between two runs of the garbage collector; Python's default is 700


class _StoppingError(Exception):
    pass


def serve(settings: Settings) -> None:
    """Until SIGTERM or SIGINT."""
    # Every setting is read before anything is created.
    slack, hosts, rules = settings.slack, settings.allowed_hosts, load_rules(settings)
    host, port, repos = settings.host, settings.port, load_repos(settings)
    oidc = OidcVerifier(settings.oidc_issuer)
    witness_channel, rekor = settings.witness_channel if slack else None, settings.rekor
    alerts, poll_seconds = load_alerts(settings), settings.poll_seconds
    github = open_github(settings)
    with ExitStack() as stack:
        if github:
            stack.enter_context(closing(github))
        stack.enter_context(only_server(settings))
        listener = stack.enter_context(listen(host, port))
        port = listener.getsockname()[1]
        ledger = stack.enter_context(open_ledger(settings, create=True, matching=True, rules=rules))
        checker, url = Checker(ledger, repos, github or PlainGit()), settings.server_url(port)
        stack.enter_context(_upkeep(ledger))
        stack.enter_context(rechecking(ledger, checker))
        stack.enter_context(watching(ledger, checker, github, url, poll_seconds))
        if slack:
            stack.enter_context(tracking_impact(ledger, checker))
        bot = stack.enter_context(_bot(ledger, settings, slack, port)) if slack else None
        stack.enter_context(alerting(alerts, ledger, url, bot))
        # A channel that was only named for reviews is not greeted with a checkpoint at start-up.
        asked_for = bool(settings.text("SLIPMARK_WITNESS_CHANNEL") or rekor)
        stack.enter_context(witnessing(ledger, witness_channel, rekor, at_once=asked_for))
        authenticator = (
            Authenticator(ledger, hosts, bot.directory.token_owner, url, bot.directory.public)
            if bot
            else Authenticator(ledger, hosts, None, url)
        )
        app = create_app(
            ledger,
            authenticator,
            http_transport(api_of, slipmark.version(), BODY_BYTES),
            (lambda: bot.connected) if bot else None,
            [
                UploadHandler(ledger, checker, authenticator, oidc).route(),
                proof.route(ledger, repos, authenticator),
            ],
        )
        server = create_server(app)
        for number in (signal.SIGTERM, signal.SIGINT):
            # uvicorn raises the signal again once it has stopped, and must find this harmless one.
            signal.signal(number, server.handle_exit)
        _announce(settings, settings.address(port), with_slack=bot is not None)
        _shorten_garbage_collection()
        server.run([listener])
    log.info("stopped")


def _shorten_garbage_collection() -> None:
    """Spare what start-up made. Searching all of it stops every thread for a fifth of a second."""
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)


@contextmanager
def _upkeep(ledger: Ledger) -> Iterator[None]:
    workers = Workers(ledger.database)

    def housekeeping() -> None:
        tidy(ledger.database)

    def unless_stopping(done: int, total: int) -> None:
        if workers.stopping.is_set():
            raise _StoppingError

    def refresh_search_index() -> None:
        with suppress(_StoppingError):
            ledger.index.refresh(unless_stopping)

    workers.repeat(housekeeping, TIDY_SECONDS)
    workers.once(refresh_search_index)
    try:
        yield
    finally:
        workers.stop()
        with suppress(SlipmarkError):
            housekeeping()


@contextmanager
def _bot(ledger: Ledger, settings: Settings, slack: SlackTokens, port: int) -> Iterator["Bot"]:
    from slipmark.bot.service import Bot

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
            "only serve, doctor and setup read %s; export SLIPMARK_HOME for the other commands",
            home.source,
        )
    if not with_slack:
        log.info("running without Slack: SLACK_BOT_TOKEN and SLACK_APP_TOKEN are not set")
    elif not settings.public_url or is_exposed(settings.public_url):
        log.info(
            "agents on other machines cannot sign in: set SLIPMARK_PUBLIC_URL to this server's "
            "https address"
        )
    log.info("listening on %s (MCP at /mcp)", address)
