"""The checks behind `slipmark doctor`. One that fails does not stop the others."""

import os
import platform
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from difflib import get_close_matches
from importlib.metadata import version

import slipmark
from slipmark.app.alerts import check_alerts
from slipmark.app.wiring import bot_settings, only_server, open_ledger, wants_model
from slipmark.client.remote import RemoteLedger
from slipmark.config import rules_file
from slipmark.config.github import check_github
from slipmark.config.settings import Settings, load_settings
from slipmark.config.variables import SETTINGS
from slipmark.engines.language.embedding import DEFAULT_MODEL, load_embedder
from slipmark.engines.language.hosted import HostedModel
from slipmark.engines.language.prompts import Written
from slipmark.errors import InputError, SlipmarkError, UnavailableError
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.decisions import model_quota
from slipmark.ledger.slack import channels
from slipmark.ledger.tokens import Token
from slipmark.workflows.addresses import is_exposed
from slipmark.workflows.checks import DoctorCheck


def check_everything() -> Iterator[DoctorCheck]:
    try:
        settings = load_settings(working_directory=True)
    except SlipmarkError as error:
        yield DoctorCheck.from_message("settings", "failed", str(error))
        return
    checks = {
        "settings": _settings,
        rules_file.FILE_NAME: _rules,
        "Slack": _slack,
        "GitHub": check_github,
        "alerts": check_alerts,
        "team's server": _team_server,
        "model": _model,
        "hosted model": _hosted_model,
        "ledger": _ledger,
        "git": _git,
    }
    for name, check in checks.items():
        try:
            yield from check(name, settings)
        except SlipmarkError as error:
            yield DoctorCheck.from_message(name, "failed", str(error))


def check_live(channel: str, prompt: Callable[[str], None]) -> Iterator[DoctorCheck]:
    """Try the bot's calls and events in a real channel. Raises if `serve` is running here."""
    settings = load_settings(working_directory=True)
    if settings.slack is None:
        raise InputError("--live needs Slack; set SLACK_BOT_TOKEN and SLACK_APP_TOKEN")
    from slipmark.bot import live_check

    with only_server(settings):
        libraries = ", ".join(f"{each} {version(each)}" for each in ("slack-bolt", "slack-sdk"))
        python = f"Python {platform.python_version()} on {platform.system()}"
        yield DoctorCheck("versions", "ok", f"Slipmark {slipmark.version()}, {libraries}, {python}")
        bot = bot_settings(settings, settings.slack, settings.port)
        yield from live_check.check_live(bot, channel, prompt)


def _settings(name: str, settings: Settings) -> Iterator[DoctorCheck]:
    by_source = defaultdict(list)
    for setting, value in settings.values.items():
        by_source[value.source].append(setting)
    found = "; ".join(f"{', '.join(names)} from {source}" for source, names in by_source.items())
    hosts = ", ".join(dict.fromkeys(["localhost", *settings.allowed_hosts]))
    yield DoctorCheck(
        name, "ok", f"{found or 'none set'}; port {settings.port}, accepting the hosts {hosts}"
    )
    for given in os.environ.keys() - SETTINGS.keys():
        for meant in get_close_matches(given, SETTINGS, n=1, cutoff=0.92):
            yield DoctorCheck(
                name, "warning", f"{given} is not a setting", f"Rename it to {meant}."
            )


def _rules(name: str, settings: Settings) -> Iterator[DoctorCheck]:
    rules = rules_file.load_rules(settings)
    if (settings.home / name).is_file():
        yield DoctorCheck(
            name, "ok", f"valid; channels with rules of their own: {len(rules.channels)}"
        )
    else:
        yield DoctorCheck(name, "ok", "there is none, so any one full member can ratify")


def _slack(name: str, settings: Settings) -> Iterator[DoctorCheck]:
    if slack := settings.slack:
        from slipmark.bot.client.doctor import check_slack

        yield from check_slack(
            bot_settings(settings, slack, settings.port), settings.review_channel
        )
    elif not settings.text("SLIPMARK_URL"):
        remedy = "Run `slipmark setup`, or set SLACK_BOT_TOKEN and SLACK_APP_TOKEN."
        yield DoctorCheck(
            name, "warning", "no tokens are set, so `serve` runs without the bot", remedy
        )


def _team_server(name: str, settings: Settings) -> Iterator[DoctorCheck]:
    server = settings.team_server
    if server is None:
        return
    with closing(RemoteLedger(server)) as api:
        token: Token = api.current_token()
    yield DoctorCheck(
        name, "ok", f"{server.url} knows the token {token.name} ({', '.join(token.scopes)})"
    )
    if is_exposed(server.url):
        remedy = "Put a TLS proxy in front of the server, and use its https address."
        yield DoctorCheck(name, "warning", "the token travels unencrypted", remedy)


def _model(name: str, settings: Settings) -> Iterator[DoctorCheck]:
    model = settings.text("SLIPMARK_EMBEDDING_MODEL")
    if _only_a_client(settings):
        return
    if not wants_model(model):
        yield DoctorCheck(name, "ok", "turned off, so matching is on words only")
        return
    try:
        load_embedder(model, download=False)
    except UnavailableError as error:
        yield DoctorCheck.from_message(name, "warning", str(error))
    else:
        yield DoctorCheck(name, "ok", f"{model or DEFAULT_MODEL} loads")


def _hosted_model(name: str, settings: Settings) -> Iterator[DoctorCheck]:
    if _only_a_client(settings):
        return
    hosted = settings.hosted_model
    if hosted is None:
        yield DoctorCheck(name, "ok", "none is set, so no chat text is sent to one")
        return
    HostedModel(hosted, lambda: True).insist("Answer in one word.", {"question": "Ready?"}, Written)
    spent = 0
    if settings.has_ledger:
        with open_ledger(settings) as ledger, ledger.reading() as db:
            spent = model_quota.spent(ledger, db)
    detail = (
        f"{hosted.name} answers at {hosted.url}; calls today: {spent:,} of {hosted.daily_calls:,}"
    )
    if spent < hosted.daily_calls:
        yield DoctorCheck(name, "ok", detail)
    else:
        yield DoctorCheck(
            name, "warning", detail, "Raise SLIPMARK_LLM_DAILY_CALLS, or wait for 00:00 UTC."
        )


def _ledger(name: str, settings: Settings) -> Iterator[DoctorCheck]:
    if _only_a_client(settings):
        return
    if not settings.has_ledger:
        remedy = "`slipmark serve` or `slipmark import` starts one; SLIPMARK_HOME says where."
        yield DoctorCheck(name, "warning", f"there is none in {settings.home}", remedy)
        return
    with open_ledger(settings) as ledger:
        found = verify(ledger)
        if not found.ok:
            yield DoctorCheck(name, "failed", str(found.error), found.remedy)
            return
        with ledger.reading() as db:
            unseen = sorted(channels.unseen_channels(db))
            vanished = sorted(channels.sets(db).vanished)
    yield DoctorCheck(name, "ok", f"{settings.home} is intact; entries: {found.rows:,}")
    key = ledger.notary.key_path
    if not key.is_file():
        remedy = "Put it back from a backup, or run `slipmark ledger key --rotate`."
        yield DoctorCheck(name, "failed", f"{key} is missing, so nothing can be recorded", remedy)
    elif os.name == "posix" and key.stat().st_mode & 0o077:
        yield DoctorCheck(name, "warning", f"other users can open {key}", f"Run `chmod 600 {key}`.")
    if vanished:
        detail = f"decisions in {', '.join(vanished[:10])} are hidden: Slack no longer shows them"
        remedy = "Invite the bot to each that is now private. If one was deleted, decide again."
        yield DoctorCheck(name, "warning", detail, remedy)
    if unseen:
        detail = f"decisions in {', '.join(unseen[:10])} are hidden, as those may be private"
        remedy = "Add the bot to each channel, or import again with --public CHANNEL."
        yield DoctorCheck(name, "warning", detail, remedy)


def _git(name: str, settings: Settings) -> Iterator[DoctorCheck]:
    try:
        ran = subprocess.run(
            ["git", "--version"],
            capture_output=True,
            text=True,
            check=True,
            timeout=10,
        )
    except (OSError, subprocess.SubprocessError):
        yield DoctorCheck(name, "warning", "it does not run", "Install git, and put it on PATH.")
    else:
        yield DoctorCheck(name, "ok", ran.stdout.strip())


def _only_a_client(settings: Settings) -> bool:
    return bool(settings.text("SLIPMARK_URL")) and not settings.has_ledger
