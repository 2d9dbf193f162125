"""Where alerts go, as `[[alerts]]` in slipmark.toml describes it."""

import re
from base64 import b64decode
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self, TypedDict, get_args
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    field_validator,
    model_validator,
)

from slipmark.ledger.log.queues import OUTBOX, Topic
from slipmark.ledger.pulls.notifications import DriftAlert, PullAlert

Kind = Literal["slack", "teams", "discord", "google_chat", "pagerduty", "email", "webhook"]
Event = Literal["refused", "overridden", "passed", "closed", "drift", "digest"]


class DigestPayload(TypedDict):
    what: Literal["digest"]
    start: str
    end: str


Delivery = PullAlert | DriftAlert | DigestPayload

TOPIC_PREFIX = "alert:"
MOST_TARGETS = 50
PAGERDUTY_URL = "https://events.pagerduty.com/v2/enqueue"
SMTP_PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}

_ADDRESS = r"[\w.+'=-]{1,64}@[\w.-]{1,200}"
_MENTIONS: dict[Kind, tuple[str, str]] = {
    "slack": (r"[UWS][A-Z0-9_]+|here|channel", "member or group ids like U0123ABCD, or here"),
    "teams": (_ADDRESS, "sign-in names like ana@example.com"),
    "discord": (r"&?[0-9]{5,25}|here|everyone", "user ids, role ids after a &, or here"),
    "google_chat": (r"[0-9]{5,30}|all", "user ids, or all"),
}
# The keys that each type needs, and those that it may have besides.
_KEYS: dict[Kind, tuple[set[str], set[str]]] = {
    "slack": (set(), {"url", "channel", "mentions"}),
    "teams": ({"url"}, {"mentions"}),
    "discord": ({"url"}, {"mentions"}),
    "google_chat": ({"url"}, {"mentions"}),
    "pagerduty": ({"secret"}, {"url", "severity"}),
    "email": ({"url", "sender", "to"}, {"secret"}),
    "webhook": ({"url", "secret"}, set()),
}
_COMMON = {"name", "type", "repos", "rules", "events"}

Pattern = Annotated[str, StringConstraints(min_length=1, max_length=200)]


class Target(BaseModel):
    """A webhook's address is its password, so only `name` may be logged or stored."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    type: Kind
    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,40}$")]
    url: SecretStr = SecretStr("")
    secret: SecretStr = SecretStr("")
    channel: Pattern | None = None
    sender: str = ""
    to: list[str] = Field(default=[], max_length=50)
    severity: Literal["critical", "error", "warning", "info"] = "error"
    repos: list[Pattern] = Field(default=[], max_length=200)
    rules: list[Pattern] = Field(default=[], max_length=200)
    events: list[Event] = Field(default=list(get_args(Event)), min_length=1)
    mentions: list[str] = Field(default=[], max_length=20)

    @property
    def topic(self) -> Topic[Delivery]:
        return Topic(OUTBOX, TOPIC_PREFIX + self.name)

    @property
    def address(self) -> str:
        return self.url.get_secret_value() or PAGERDUTY_URL * (self.type == "pagerduty")

    def covers(self, repo: str | None) -> bool:
        name = (repo or "").lower()
        return not self.repos or any(fnmatchcase(name, each.lower()) for each in self.repos)

    def watches(self, rule: str | None) -> bool:
        return not self.rules or (rule or "").casefold() in map(str.casefold, self.rules)

    @field_validator("to", "repos", "rules", "events", "mentions", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("mentions")
    @classmethod
    def _without_at_signs(cls, value: list[str]) -> list[str]:
        return [each.removeprefix("@") for each in value]

    @model_validator(mode="after")
    def _has_its_keys(self) -> Self:
        needed, optional = _KEYS[self.type]
        if missing := sorted(key for key in needed if not getattr(self, key)):
            raise ValueError(f"the type {self.type} needs `{missing[0]}`")
        if idle := sorted(self.model_fields_set - needed - optional - _COMMON):
            raise ValueError(f"the type {self.type} has no use for `{idle[0]}`; remove it")
        if self.type == "slack" and bool(self.url) == bool(self.channel):
            raise ValueError("give either a `channel` for the bot or an incoming webhook's `url`")
        if "events" in self.model_fields_set and "digest" in self.events and self.type != "email":
            raise ValueError("only e-mail takes `digest`; for Slack, set `channel` under [digest]")
        return self

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.url and not _is_url(self.address, email=self.type == "email"):
            like = "smtp://user@mail.example.com:587" if self.type == "email" else "https://…"
            raise ValueError(f"`url` must be an address like {like}")
        if not all(re.fullmatch(r"[^/\s]+/[^/\s]+|\*", each) for each in self.repos):
            raise ValueError('write each of `repos` as "OWNER/NAME" or "OWNER/*"')
        addresses = [self.sender, *self.to] if self.type == "email" else []
        if not all(re.fullmatch(_ADDRESS, each, re.ASCII) for each in addresses):
            raise ValueError("`sender` and `to` take bare addresses, like ana@example.com")
        form, like = _MENTIONS.get(self.type, ("", ""))
        if not all(re.fullmatch(form, each, re.ASCII) for each in self.mentions):
            raise ValueError(f"`mentions` must be {like}")
        if self.type == "webhook" and not _is_signing_key(self.secret.get_secret_value()):
            raise ValueError(
                "`secret` must be at least 24 random bytes in base64, with or without whsec_; "
                "make one with `openssl rand -base64 32`"
            )
        return self


def _is_url(url: str, *, email: bool) -> bool:
    try:
        parts = urlsplit(url)
        known = parts.scheme in (SMTP_PORTS if email else ("http", "https"))
        plain = re.fullmatch(r"[!-~]{1,4000}", url)
        return bool(known and plain and (parts.hostname or "").encode("idna") and parts.port != 0)
    except ValueError:
        return False


def _is_signing_key(secret: str) -> bool:
    key = secret.removeprefix("whsec_").rstrip("=")
    try:
        return len(b64decode(key + "=" * (-len(key) % 4), validate=True)) >= 24
    except ValueError:
        return False
