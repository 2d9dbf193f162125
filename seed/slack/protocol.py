"""The words that every part of the sandbox shares."""

from typing import Any, NamedTuple

from slipmark.errors import RefusedError

Json = dict[str, Any]

TEAM = "T1"
OTHER_TEAM = "T2"
SIBLING_TEAM = "T3"
ENTERPRISE = "E1"
APP = "ABOT"
BOT = "BBOT"
BOT_USER = "UBOT"
COMMAND = "/slipmark"
SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "groups:history",
    "groups:read",
    "im:history",
    "mpim:read",
    "reactions:read",
    "usergroups:read",
    "users:read",
)


class Call(NamedTuple):
    """One thing the app asked for: a Web API method, `response_url` or `ack`."""

    method: str
    params: Json
    error: str | None
    time: float


class SlackError(RefusedError):
    """Slack's refusal of a well-formed call: something is gone, hidden or too late."""

    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(f"{code}: {detail}" if detail else code)
        self.code = code
        self.detail = detail


class MalformedError(SlackError):
    """Slack's refusal of a call that a correct app never makes."""
