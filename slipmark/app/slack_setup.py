"""What `slipmark setup` asks Slack: whether each token works, and where a channel is."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from math import ceil
from threading import Event
from urllib.parse import quote

import yaml

from slipmark.app.wiring import open_ledger
from slipmark.bot.client.budget import RateLimitedError
from slipmark.bot.client.doctor import APP_TOKEN_REMEDY, BOT_TOKEN_REMEDY, check_scopes
from slipmark.bot.client.slack import Json, Slack, SlackRefusedError, SlackSetupError
from slipmark.bot.client.visibility import BOTH_KINDS
from slipmark.config.settings import Settings
from slipmark.errors import InputError, UnavailableError
from slipmark.ledger.slack import channels
from slipmark.workflows.checks import DoctorCheck

MANIFEST = files("slipmark") / "manifest.yaml"
LONGEST_TOKEN = 255


@dataclass(frozen=True)
class TokenKind:
    setting: str
    prefix: str
    label: str
    remedy: str


BOT = TokenKind("SLACK_BOT_TOKEN", "xoxb-", "bot token", BOT_TOKEN_REMEDY)
APP = TokenKind("SLACK_APP_TOKEN", "xapp-", "app-level token", APP_TOKEN_REMEDY)
KINDS = (BOT, APP)


@dataclass(frozen=True)
class ReviewChannel:
    id: str
    name: str
    joined: bool


def creation_link() -> str:
    """Return the link that opens Slack's "create an app" dialog with our manifest filled in."""
    manifest = yaml.safe_load(MANIFEST.read_bytes())
    encoded = quote(json.dumps(manifest, separators=(",", ":")), safe="")
    return f"https://api.slack.com/apps?new_app=1&manifest_json={encoded}"


def kind_of(token: str) -> TokenKind | None:
    return next((kind for kind in KINDS if token.startswith(kind.prefix)), None)


def check_token(settings: Settings, kind: TokenKind, token: str) -> list[DoctorCheck]:
    """Return what Slack confirmed, and any warning. Raises if the token cannot be used."""
    if not token.startswith(kind.prefix):
        what = "a user token" if token.startswith("xoxp-") else f"not the {kind.label}"
        raise InputError(f"That is {what}: it does not start with {kind.prefix}. {kind.remedy}")
    if len(token) > LONGEST_TOKEN or not re.fullmatch(r"[\w.-]+", token, re.ASCII):
        raise InputError(f"The {kind.label} has other text in it. {kind.remedy}")
    slack = Slack(token, settings.slack_api_url)
    with _explaining(kind):
        if kind is APP:
            slack.call("apps.connections.open")
            return [DoctorCheck(kind.label, "ok", "Slack accepts it")]
        identity = slack.identify()
    scopes = check_scopes(identity)
    if scopes.state == "failed":
        raise InputError(
            f"The Slack app's scopes are incomplete: {scopes.detail}. {scopes.remedy} "
            f"The file is {MANIFEST}."
        )
    if settings.has_ledger:
        with open_ledger(settings) as ledger, ledger.reading() as db:
            channels.check_workspace(ledger, db, identity.team)
    return [DoctorCheck(kind.label, "ok", f"for the workspace {identity.team_name}"), scopes]


def find_channel(settings: Settings, bot_token: str, name_or_id: str) -> ReviewChannel:
    """Return a channel that the bot is in, or a public one that it can be invited to."""
    slack, wanted = Slack(bot_token, settings.slack_api_url), name_or_id.lstrip("#").lower()
    listings = (("users.conversations", BOTH_KINDS), ("conversations.list", "public_channel"))
    with _explaining(BOT):
        for method, types in listings:
            found: Iterator[Json] = slack.pages(
                method, "channels", types=types, retry_until=Event()
            )
            for each in found:
                if wanted in (each["id"].lower(), each["name"]) and not each.get("is_archived"):
                    return ReviewChannel(each["id"], each["name"], method == "users.conversations")
    # The name is left out: it may be a secret that was pasted into the wrong place.
    raise InputError(
        "The review channel was not found. Check its spelling, or create it. If it is private, "
        "type /invite @Slipmark there first."
    )


@contextmanager
def _explaining(kind: TokenKind) -> Iterator[None]:
    try:
        yield
    except (SlackRefusedError, SlackSetupError) as error:
        raise InputError(f"Slack refused the {kind.label} ({error.code}). {kind.remedy}") from None
    except RateLimitedError as error:
        seconds = ceil(error.retry_after or 1)
        raise UnavailableError(f"Slack's rate limit was reached. Retry in {seconds} s.") from None
    except UnavailableError as error:
        raise UnavailableError(f"{error}. Check the network and SLACK_API_URL.") from None
