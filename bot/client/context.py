"""What every listener works with."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from slipmark.bot.client.directory import Directory
from slipmark.bot.client.markup import decode
from slipmark.bot.client.settings import BotSettings
from slipmark.bot.client.slack import Identity, Slack
from slipmark.errors import UnavailableError
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger

MOST_NAME_LOOKUPS = 10


@dataclass(frozen=True)
class BotContext:
    ledger: Ledger
    slack: Slack
    identity: Identity
    directory: Directory
    settings: BotSettings

    def plain(self, text: str) -> str:
        """Return a message as its reader sees it."""
        return decode(text, self._namer(), self._channel_name)

    def mentions(self, text: str) -> dict[str, str]:
        """Return the id of each person that a message mentions, by the name that `plain` gives."""
        found, name = re.findall(r"<@(\w+)(\|[^<>]*)?>", text), self._namer()
        return {decode(f"<@{user}{label}>", name, str)[1:]: user for user, label in found}

    def addressed(self, text: str) -> tuple[bool, str]:
        """Whether a message mentions the bot, and how it reads without that."""
        rest, found = re.subn(rf"<@{self.identity.user}(?:\|[^>]*)?>[:,]?", "", text, count=1)
        return bool(found), self.plain(rest).strip()

    def channel_for(self, routed: str | None) -> str | None:
        """The id of a configured channel, by default the review channel; None if there is none."""
        name = routed or self.ledger.rules.review_channel
        with self.ledger.reading() as db:
            channel = channels.find(db, name)
        if name and not channel:
            raise UnavailableError(f"invite the bot to {name}")
        return channel

    def _namer(self) -> Callable[[str], str]:
        """Return what names the people in one message. Only its first few may cost a look-up."""
        mentioned: set[str] = set()

        def name(user: str) -> str:
            mentioned.add(user)
            return self.directory.people.name(user, ask=len(mentioned) <= MOST_NAME_LOOKUPS)

        return name

    def _channel_name(self, channel: str) -> str:
        # Slack keeps a private channel's name from those outside it.
        with self.ledger.reading() as db:
            return (channels.is_public(db, channel) and channels.name_of(db, channel)) or channel
