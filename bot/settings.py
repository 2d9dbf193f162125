"""What the bot needs to be told."""

from dataclasses import dataclass, field

SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "groups:history",
    "groups:read",
    "im:history",
    "reactions:read",
    "users:read",
)


@dataclass(frozen=True)
class BotSettings:
    """`server_url` is where agents reach this server; `/slipmark connect` hands it out."""

    bot_token: str = field(repr=False)
    app_token: str = field(repr=False)
    api_url: str | None
    server_url: str
    approve_emoji: tuple[str, ...] = ("white_check_mark",)
    reject_emoji: tuple[str, ...] = ("x",)
