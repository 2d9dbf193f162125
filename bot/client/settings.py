"""The bot's settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from slipmark.engines.language.detection import THRESHOLDS, Sensitivity
from slipmark.workflows.pulls.repos import Repos

APPROVE_EMOJI = ("white_check_mark",)
REJECT_EMOJI = ("x",)
ADDED_SCOPE = "mpim:read"  # an app from the first manifest lacks it, and still works
SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "groups:history",
    "groups:read",
    "im:history",
    ADDED_SCOPE,
    "reactions:read",
    "usergroups:read",
    "users:read",
)


@dataclass(frozen=True)
class Sensitivities:
    """How readily the detector posts a card, by channel id."""

    default: Sensitivity = "normal"
    channels: Mapping[str, Sensitivity] = field(default_factory=dict)

    def threshold(self, channel: str) -> float:
        return THRESHOLDS[self.channels.get(channel, self.default)]


@dataclass(frozen=True)
class BotSettings:
    """`server_url` is where agents reach this server; `/slipmark connect` hands it out."""

    bot_token: str = field(repr=False)
    app_token: str = field(repr=False)
    api_url: str | None
    server_url: str
    approve_emoji: tuple[str, ...] = APPROVE_EMOJI
    reject_emoji: tuple[str, ...] = REJECT_EMOJI
    sensitivity: Sensitivities = field(default_factory=Sensitivities)
    repos: Repos = field(default_factory=Repos)
