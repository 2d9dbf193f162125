"""Opens the ledger, or the client for a team's server, from the settings."""

import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from typing import TYPE_CHECKING

from slipmark.config.settings import Settings, SlackTokens
from slipmark.engines.language.embedding import load_embedder
from slipmark.engines.language.hosted import HostedModel
from slipmark.engines.language.matching import Matcher
from slipmark.errors import InputError, SlipmarkError, UnavailableError
from slipmark.ledger.access import EVERYTHING, PUBLIC
from slipmark.ledger.decisions import model_quota
from slipmark.ledger.rules import ApprovalRules
from slipmark.ledger.store import Ledger
from slipmark.workflows.service.ledger_api import LedgerApi
from slipmark.workflows.service.local_ledger import LocalLedger

if TYPE_CHECKING:
    from slipmark.bot.client.settings import BotSettings

_LOADING = threading.Lock()


def open_ledger(
    settings: Settings,
    *,
    create: bool = False,
    matching: bool = False,
    rules: ApprovalRules | None = None,
) -> Ledger:
    """The model is only for `matching`. A ledger that is merely opened loads it at first need."""
    matcher = partial(load_matcher, settings.text("SLIPMARK_EMBEDDING_MODEL")) if matching else None
    if matcher and create:
        matcher()
    hosted = settings.hosted_model if matching else None
    ledger = Ledger(settings.home, create=create, rules=rules, matcher=matcher)
    if hosted:
        ledger.hosted = HostedModel(hosted, partial(model_quota.spend, ledger, hosted.daily_calls))
    return ledger


@contextmanager
def only_server(settings: Settings) -> Iterator[None]:
    from filelock import FileLock, Timeout

    # Two would each take part of Slack's events and send the same outbox.
    lock = FileLock(settings.home / "serve.lock", timeout=0)
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise SlipmarkError(
            f"another `slipmark serve` is using {settings.home}; stop it, or set SLIPMARK_HOME "
            "to another folder"
        ) from None
    except OSError as error:
        raise SlipmarkError(
            f"cannot write in {settings.home} ({error.strerror}); set SLIPMARK_HOME to a folder "
            "that this user can write"
        ) from None
    try:
        yield
    finally:
        lock.release()


def wants_model(model: str | None) -> bool:
    return (model or "").lower() != "none"


def preload_matcher(settings: Settings) -> None:
    """Start loading a local ledger's model in the background. Most of that work frees the GIL."""
    with suppress(InputError):  # the call that needs the ledger will report it
        if not settings.text("SLIPMARK_URL") and settings.has_ledger:
            model = settings.text("SLIPMARK_EMBEDDING_MODEL")
            threading.Thread(target=load_matcher, args=[model], daemon=True).start()


def load_matcher(model: str | None) -> Matcher:
    with _LOADING:
        return _load_matcher(model)


@cache
def _load_matcher(model: str | None) -> Matcher:
    if not wants_model(model):
        return Matcher(None)
    try:
        return Matcher(load_embedder(model))
    except UnavailableError as error:
        print(f"slipmark: matching on words only: {error}", file=sys.stderr)
        return Matcher(None)


@contextmanager
def open_api(
    settings: Settings, *, matching: bool = False, all_channels: bool = False
) -> Iterator[LedgerApi]:
    server = settings.team_server
    if server is None:
        with open_ledger(settings, matching=matching) as ledger:
            yield LocalLedger(
                ledger, EVERYTHING if all_channels else PUBLIC, server_url=settings.server_url()
            )
        return
    if all_channels:
        raise InputError(
            "--all-channels is for the operator: run it on the server, without SLIPMARK_URL"
        )
    from slipmark.client.remote import RemoteLedger

    with closing(RemoteLedger(server)) as api:
        yield api


def bot_settings(settings: Settings, slack: SlackTokens, port: int) -> "BotSettings":
    from slipmark.bot.client.settings import APPROVE_EMOJI, REJECT_EMOJI, BotSettings, Sensitivities
    from slipmark.config.rules_file import load_repos, load_sensitivity

    return BotSettings(
        bot_token=slack.bot,
        app_token=slack.app,
        api_url=settings.slack_api_url,
        server_url=settings.server_url(port),
        repos=load_repos(settings),
        approve_emoji=settings.emoji("SLIPMARK_APPROVE_EMOJI") or APPROVE_EMOJI,
        reject_emoji=settings.emoji("SLIPMARK_REJECT_EMOJI") or REJECT_EMOJI,
        sensitivity=Sensitivities(*load_sensitivity(settings)),
    )
