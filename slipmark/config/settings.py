"""Settings: flags, then the environment, then .env files. A wrong one is named with its source."""

import io
import os
import re
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

from dotenv.parser import parse_stream
from platformdirs import user_data_path

from slipmark.errors import InputError
from slipmark.ledger import FILE_NAME
from slipmark.util.decoding import decode

if TYPE_CHECKING:
    from slipmark.engines.language.hosted import ModelSettings
    from slipmark.workflows.jobs.witness import Rekor

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8787
DEFAULT_POLL_SECONDS = 30
FILE_BYTES = 1024 * 1024

# Every setting, with what to put there.
SETTINGS = {
    "SLIPMARK_HOME": "a folder for the ledger",
    "SLACK_BOT_TOKEN": "the xoxb- token at api.slack.com/apps, under OAuth & Permissions",
    "SLACK_APP_TOKEN": (
        "an xapp- token with connections:write, from api.slack.com/apps, under Basic Information, "
        "App-Level Tokens"
    ),
    "SLACK_API_URL": "the Web API's base, like https://slack-gov.com/api/",
    "SLIPMARK_HOST": "an address of this machine, like 127.0.0.1 or 0.0.0.0",
    "SLIPMARK_PORT": "a port from 0 to 65535",
    "SLIPMARK_PUBLIC_URL": "this server's address as others reach it, like https://bot.example",
    "SLIPMARK_ALLOWED_HOSTS": "host names with commas between, like bot.example,slipmark",
    "SLIPMARK_URL": "your team's server, like https://bot.example; `/slipmark connect` shows it",
    "SLIPMARK_TOKEN": (
        "a token from `/slipmark connect` in Slack, or from `slipmark token create` on the server"
    ),
    "SLIPMARK_CLOUD_URL": "where `upload` sends runs, if not to SLIPMARK_URL",
    "SLIPMARK_OIDC_ISSUER": "your GitHub's issuer, like https://github.example/_services/token",
    "SLIPMARK_GITHUB_APP_ID": "the App ID or Client ID on your GitHub App's settings page",
    "SLIPMARK_GITHUB_APP_KEY": "the path or the text of the .pem file from that App's Private keys",
    "SLIPMARK_GITHUB_TOKEN": "a GitHub token that reads code and pull requests, and sets statuses",
    "SLIPMARK_GITHUB_API_URL": "your GitHub's API, like https://github.example/api/v3",
    "SLIPMARK_POLL_SECONDS": "a whole number from 1 to 3600",
    "SLIPMARK_REVIEW_CHANNEL": "a channel's id or name, like C0123ABCD or #decisions",
    "SLIPMARK_WITNESS_CHANNEL": "a channel's id or name, like C0123ABCD or #audit, or none",
    "SLIPMARK_REKOR_URL": "a Rekor v2 log's address, from Sigstore's signing configuration",
    "SLIPMARK_REKOR_KEY": "that log's Ed25519 key in base64, from Sigstore's trusted root",
    "SLIPMARK_APPROVE_EMOJI": "emoji names with commas between, like white_check_mark,done",
    "SLIPMARK_REJECT_EMOJI": "emoji names with commas between, like x,nope",
    "SLIPMARK_EMBEDDING_MODEL": "a Hugging Face name, a folder, or none",
    "SLIPMARK_LLM_MODEL": "a model's name as its server lists it",
    "SLIPMARK_LLM_DAILY_CALLS": "a whole number from 1 to 1000000",
    "SLIPMARK_LLM_SECONDS": "a whole number from 1 to 120",
    "OPENAI_API_KEY": "a key from the model's provider, or set OPENAI_BASE_URL to a keyless server",
    "OPENAI_BASE_URL": "the model server's address, like http://localhost:11434/v1",
}

_SENT_TO = {
    "SLIPMARK_GITHUB_API_URL": ("SLIPMARK_GITHUB_TOKEN", "SLIPMARK_GITHUB_APP_KEY"),
    "SLIPMARK_URL": ("SLIPMARK_TOKEN",),
    "SLACK_API_URL": ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"),
}
_TOKEN = re.compile(r"[!-~]+")
# As Sigstore's trusted root lists a key: a fixed prefix, then 32 bytes.
_ED25519_DER = re.compile(r"MCowBQYDK2VwAyEA[A-Za-z0-9+/]{43}=")
_SHELL_PREFIX = re.compile(r"^[ \t]*(?:set[ \t]+|\$env:)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Value:
    text: str = field(repr=False)
    source: str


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
        return url.removesuffix("/mcp").removesuffix("/api/ingest")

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
        return TeamServer(url.removesuffix("/mcp"), self.token) if url else None

    @property
    def hosted_model(self) -> "ModelSettings | None":
        """A key alone turns nothing on: many people have one in their environment."""
        name = self.text("SLIPMARK_LLM_MODEL")
        if name is None or name.lower() == "none":
            return None
        from slipmark.engines.language.hosted import DAILY_CALLS, OPENAI_URL, SECONDS, ModelSettings

        url = self._url("OPENAI_BASE_URL")
        keyed = self.text("OPENAI_API_KEY") or not url
        return ModelSettings(
            name,
            url or OPENAI_URL,
            self._token("OPENAI_API_KEY") if keyed else None,
            self._count("SLIPMARK_LLM_DAILY_CALLS", DAILY_CALLS, 1_000_000),
            self._count("SLIPMARK_LLM_SECONDS", SECONDS, 120),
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
        source = self.values[name].source
        return InputError(f"{name} (from {source}) is not usable; set it to {SETTINGS[name]}")


def load_settings(
    flags: Mapping[str, object] | None = None,
    *,
    working_directory: bool = False,
    environment: Mapping[str, str] = os.environ,
) -> Settings:
    """Only `serve` and `doctor` pass `working_directory`: a repository must not choose for us."""
    given = {name: str(value) for name, value in (flags or {}).items() if value is not None}
    above = _values(environment, "the environment") | _values(given, "a flag")
    nearby = _read_env(Path.cwd() / ".env") if working_directory else {}
    named = (nearby | above).get("SLIPMARK_HOME")
    home = Path(os.path.expanduser(named.text)) if named else user_data_path("slipmark", False)  # noqa: PTH111
    home = home.absolute()
    stored = _read_env(home / ".env")
    stored.pop("SLIPMARK_HOME", None)
    trusted = stored | above
    sent_to = dict(_SENT_TO)
    if "SLIPMARK_LLM_MODEL" in nearby | trusted:
        sent_to["OPENAI_BASE_URL"] = ("OPENAI_API_KEY",)
    for address, secrets in sent_to.items():
        exposed = [name for name in secrets if name in trusted]
        if address in nearby and address not in trusted and exposed:
            raise InputError(
                f"{nearby[address].source} sets {address}, which would be sent the {exposed[0]} "
                f"from {trusted[exposed[0]].source}; set both in the same place"
            )
    return Settings(home, nearby | trusted)


def read_text(path: Path) -> str | None:
    """A settings file in any Unicode encoding, or None where there is none."""
    try:
        # A folder named .env is someone's virtual environment.
        if not path.is_file():
            return None
        if path.stat().st_size > FILE_BYTES:
            raise InputError(f"{path} is over 1 MB, which no settings file is; shorten it")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); let this user read it") from None
    text = decode(content)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_variable(name: str, home: Path) -> str:
    """One that is no setting, but that slipmark.toml names; empty if it is not set."""
    exported = os.environ.get(name, "").strip()
    return exported or _parse_env(home / ".env").get(name.upper(), "").strip()


def _read_env(path: Path) -> dict[str, Value]:
    return _values(_parse_env(path), str(path))


def _parse_env(path: Path) -> dict[str, str]:
    found = {}
    for line in parse_stream(io.StringIO(_SHELL_PREFIX.sub("", read_text(path) or ""))):
        written = line.original.string.strip().removeprefix("export ").upper()
        if line.key and line.value is not None:
            found[line.key.upper()] = line.value.strip("“”‘’")
        elif name := next((name for name in SETTINGS if written.startswith(name)), None):
            # Other programs' lines may share the file, and are not ours to judge.
            raise InputError(f"cannot read {name} in {path}; write it as {name}=value")
    return found


def _values(given: Mapping[str, str], source: str) -> dict[str, Value]:
    texts = {name: given.get(name, "").strip() for name in SETTINGS}
    return {name: Value(text, source) for name, text in texts.items() if text}


def _unset(name: str) -> InputError:
    return InputError(f"{name} is not set; set it to {SETTINGS[name]}")


def _split(url: str) -> SplitResult | None:
    try:
        parts = urlsplit(url)
        return parts if parts.hostname and parts.port != 0 else None
    except ValueError:
        return None
