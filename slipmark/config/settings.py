"""The settings as typed values. A wrong one is reported with its source."""

import os
import re
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

from slipmark.config.sources import Value, read_sources
from slipmark.config.variables import SETTINGS
from slipmark.errors import InputError
from slipmark.ledger import FILE_NAME
from slipmark.workflows.addresses import without_mcp_path

if TYPE_CHECKING:
    from slipmark.engines.language.hosted import ModelSettings
    from slipmark.workflows.jobs.witness import Rekor

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8787
DEFAULT_POLL_SECONDS = 30

_TOKEN = re.compile(r"[!-~]+")
# As Sigstore's trusted root lists a key: a fixed prefix, then 32 bytes.
_ED25519_DER = re.compile(r"MCowBQYDK2VwAyEA[A-Za-z0-9+/]{43}=")


@dataclass(frozen=True)
class TeamServer:
    url: str
    token: str = field(repr=False)


@dataclass(frozen=True)
class SlackTokens:
    bot: str = field(repr=False)
    app: str = field(repr=False)


@dataclass(frozen=True)
class Settings:
    """Each is checked when it is read, so that one command's setting cannot stop another."""

    home: Path
    values: Mapping[str, Value]

    def text(self, name: str) -> str | None:
        return self.values[name].text if name in self.values else None

    @property
    def has_ledger(self) -> bool:
        try:
            return (self.home / FILE_NAME).is_file()
        except OSError as error:
            raise InputError(
                f"cannot open {self.home} ({error.strerror}); set SLIPMARK_HOME to a folder that "
                "this user can read"
            ) from None

    @property
    def host(self) -> str:
        return (self.text("SLIPMARK_HOST") or DEFAULT_HOST).strip("[]")

    @property
    def port(self) -> int:
        text = self.text("SLIPMARK_PORT") or str(DEFAULT_PORT)
        if not re.fullmatch(r"[0-9]{1,5}", text) or int(text) > 65535:
            raise self._wrong("SLIPMARK_PORT")
        return int(text)

    def address(self, port: int) -> str:
        """Where this machine reaches its own listener."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def server_url(self, port: int | None = None) -> str:
        """The base of every link that we hand out."""
        return self.public_url or self.address(port or self.port)

    @property
    def oidc_issuer(self) -> str | None:
        return self._url("SLIPMARK_OIDC_ISSUER")

    @property
    def github_api_url(self) -> str | None:
        return self._url("SLIPMARK_GITHUB_API_URL")

    @property
    def github_app_id(self) -> str:
        return self._token("SLIPMARK_GITHUB_APP_ID")

    @property
    def github_token(self) -> str | None:
        return self.text("SLIPMARK_GITHUB_TOKEN") and self._token("SLIPMARK_GITHUB_TOKEN")

    @property
    def poll_seconds(self) -> int:
        return self._count("SLIPMARK_POLL_SECONDS", DEFAULT_POLL_SECONDS, 3600)

    @property
    def upload_url(self) -> str:
        url = self._url("SLIPMARK_CLOUD_URL") or self._url("SLIPMARK_URL")
        if url is None:
            raise _unset("SLIPMARK_URL")
        return without_mcp_path(url).removesuffix("/api/ingest")

    @property
    def token(self) -> str:
        return self._token("SLIPMARK_TOKEN")

    @property
    def public_url(self) -> str | None:
        return self._url("SLIPMARK_PUBLIC_URL")

    @property
    def allowed_hosts(self) -> list[str]:
        """The names that the server answers to, besides loopback."""
        hosts = [] if self.host in ("0.0.0.0", "::") else [self.host]
        listed = (self.text("SLIPMARK_ALLOWED_HOSTS") or "").replace(",", " ").split()
        for each in filter(None, [*listed, self.public_url]):
            parts = _split(each if "//" in each else f"//{each}")
            if parts is None or "*" in each:
                raise self._wrong("SLIPMARK_ALLOWED_HOSTS")
            hosts.append(str(parts.hostname))
        return hosts

    @property
    def review_channel(self) -> str | None:
        return self._channel("SLIPMARK_REVIEW_CHANNEL")

    @property
    def witness_channel(self) -> str | None:
        named = self._channel("SLIPMARK_WITNESS_CHANNEL")
        return None if (named or "").lower() == "none" else named or self.review_channel

    @property
    def rekor(self) -> "Rekor | None":
        from slipmark.workflows.jobs.witness import Rekor

        url, key = self._url("SLIPMARK_REKOR_URL"), self.text("SLIPMARK_REKOR_KEY")
        found = _ED25519_DER.search(key or "")
        if key and not found:
            raise self._wrong("SLIPMARK_REKOR_KEY")
        return Rekor(url, b64decode(found[0])[-32:] if found else None) if url else None

    def emoji(self, name: str) -> tuple[str, ...]:
        names = tuple(re.findall(r"[^\s,:]+", (self.text(name) or "").lower()))
        if not all(re.fullmatch(r"[\w+'-]{1,100}", each) for each in names):
            raise self._wrong(name)
        return names

    @property
    def slack_api_url(self) -> str | None:
        url = self._url("SLACK_API_URL")
        return url and url + "/"

    @property
    def bot_token(self) -> str:
        return self._token("SLACK_BOT_TOKEN", "xoxb-")

    @property
    def slack(self) -> SlackTokens | None:
        if not self.text("SLACK_BOT_TOKEN") and not self.text("SLACK_APP_TOKEN"):
            return None
        return SlackTokens(self.bot_token, self._token("SLACK_APP_TOKEN", "xapp-"))

    @property
    def team_server(self) -> TeamServer | None:
        url = self._url("SLIPMARK_URL")
        return TeamServer(without_mcp_path(url), self.token) if url else None

    @property
    def hosted_model(self) -> "ModelSettings | None":
        """A key alone turns nothing on: many people have one in their environment."""
        name = self.text("SLIPMARK_LLM_MODEL")
        if name is None or name.lower() == "none":
            return None
        from slipmark.engines.language import hosted

        effort = (self.text("SLIPMARK_LLM_EFFORT") or "").lower() or None
        if effort and effort not in hosted.EFFORTS:
            raise self._wrong("SLIPMARK_LLM_EFFORT")
        url = self._url("OPENAI_BASE_URL")
        keyed = self.text("OPENAI_API_KEY") or not url
        return hosted.ModelSettings(
            name,
            url or hosted.OPENAI_URL,
            self._token("OPENAI_API_KEY") if keyed else None,
            self._count("SLIPMARK_LLM_DAILY_CALLS", hosted.DAILY_CALLS, 1_000_000),
            self._count("SLIPMARK_LLM_SECONDS", hosted.SECONDS, 120),
            effort,
        )

    def _channel(self, name: str) -> str | None:
        text = self.text(name)
        if text and not re.fullmatch(r"#?[^\s#/<>]{1,80}", text):
            raise self._wrong(name)
        return text

    def _count(self, name: str, default: int, most: int) -> int:
        text = self.text(name) or str(default)
        if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= most:
            raise self._wrong(name)
        return int(text)

    def _token(self, name: str, prefix: str = "") -> str:
        text = self.text(name)
        if text is None:
            raise _unset(name)
        if not _TOKEN.fullmatch(text) or not text.startswith(prefix):
            raise self._wrong(name)
        return text

    def _url(self, name: str) -> str | None:
        text = self.text(name)
        if text is None:
            return None
        parts = _split(text)
        if not parts or parts.scheme not in ("http", "https") or re.search(r"[\s?#@]", text):
            raise self._wrong(name)
        return text.rstrip("/")

    def _wrong(self, name: str) -> InputError:
        # The value is left out: it may be a secret that was pasted into the wrong place.
        source, expected = self.values[name].source, SETTINGS[name].expected
        return InputError(f"{name} (from {source}) is not valid; set it to {expected}")


def load_settings(
    flags: Mapping[str, object] | None = None,
    *,
    working_directory: bool = False,
    environment: Mapping[str, str] = os.environ,
) -> Settings:
    """Return the settings from flags, then the environment, then .env files.

    Only `serve`, `doctor` and `setup` pass `working_directory`, so that a repository under
    review cannot change the settings.
    """
    home, values = read_sources(flags or {}, environment, working_directory=working_directory)
    return Settings(home, values)


def _unset(name: str) -> InputError:
    return InputError(f"{name} is not set; set it to {SETTINGS[name].expected}")


def _split(url: str) -> SplitResult | None:
    try:
        parts = urlsplit(url)
        return parts if parts.hostname and parts.port != 0 else None
    except ValueError:
        return None
