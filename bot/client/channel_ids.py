"""Keeps a channel under its first id after Slack gives it a new one.

Sharing an old private channel over Slack Connect changes its id. Its decisions, cards and approver
rules all name the first id, so ids are translated where they enter and leave the bot.
"""

from typing import Any


class ChannelIds:
    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._current: dict[str, str] = {}

    def add(self, first: str, current: str) -> None:
        self._first[current] = first
        self._current[first] = current

    def current(self, channel: str) -> str:
        return self._current.get(channel, channel)

    def restore(self, data: Any) -> Any:
        """Return JSON from Slack with each changed id replaced by the first one."""
        if not self._first:
            return data
        if isinstance(data, dict):
            return {key: self.restore(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.restore(value) for value in data]
        return self._first.get(data, data) if isinstance(data, str) else data
