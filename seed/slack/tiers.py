"""Slack's rate limits, at their published minimums and with no allowance for bursts."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable

_PER_MINUTE = {
    # Tier 1 is one a minute with unspecified bursts, and every reconnection needs a call.
    "apps.connections.open": 5,
    # Slack's documentation puts users.conversations in Tier 3, and its Java SDK in Tier 2.
    **dict.fromkeys(
        ["conversations.list", "usergroups.users.list", "users.conversations", "users.list"], 20
    ),
    **dict.fromkeys(
        [
            "agents.sessions.setStatus",
            "chat.delete",
            "chat.update",
            "conversations.history",
            "conversations.info",
            "conversations.replies",
            "reactions.add",
            "reactions.get",
        ],
        50,
    ),
    "chat.postMessage": 60,  # for each channel
}
_TIER_4 = 100


class Tiers:
    """Counts each method's calls in the last minute. A test may give it a faster `clock`."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._calls: defaultdict[tuple[str, object], deque[float]] = defaultdict(deque)

    def admit(self, method: str, channel: object) -> int:
        """Count a call and return 0, or return the seconds for its `Retry-After`."""
        now = self._clock()
        calls = self._calls[method, str(channel) if method == "chat.postMessage" else None]
        while calls and calls[0] <= now - 60:
            calls.popleft()
        if len(calls) >= _PER_MINUTE.get(method, _TIER_4):
            return math.ceil(calls[0] + 60 - now)
        calls.append(now)
        return 0
