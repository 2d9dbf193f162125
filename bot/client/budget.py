"""Shares out Slack's rate limits, so that people's actions come first."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from slipmark.errors import UnavailableError

Priority = Literal[
    "person",  # somebody is waiting
    "essential",  # a listing that answers depend on, but which may take many calls
    "background",  # it can wait
    "optional",  # the caller can do without it
]

WINDOW_SECONDS = 60

# Slack's documentation puts users.conversations in Tier 3, and its Java SDK in Tier 2.
_TIER_2 = ("conversations.list", "usergroups.users.list", "users.conversations", "users.list")
_TIER_4 = ("conversations.members", "users.info")
_CALLS_A_MINUTE = dict.fromkeys(_TIER_2, 20) | dict.fromkeys(_TIER_4, 100)
_TIER_3_CALLS = 50

_SHARES: dict[Priority, float] = {"essential": 0.9, "background": 0.8, "optional": 0.4}
# People's actions use these most, so more is kept for them.
_BACKGROUND_SHARES = {
    "chat.update": 0.2,
    "conversations.replies": 0.6,
    "conversations.members": 0.6,
    "users.info": 0.6,
}


class RateLimitedError(UnavailableError):
    """The call certainly had no effect."""

    def __init__(self, what: str, seconds: float) -> None:
        super().__init__(f"Slack's rate limit is reached for {what}", retry_after=seconds)


@dataclass(frozen=True)
class Clock:
    """Monotonic time. Tests and benchmarks raise `speed` to pass an hour in minutes."""

    speed: float = 1

    def now(self) -> float:
        return time.monotonic() * self.speed

    def real(self, seconds: float) -> float:
        """Return how long to sleep for this many of the clock's seconds to pass."""
        return seconds / self.speed


@dataclass
class _Usage:
    running: int = 0
    # A call is timed at its end, which is never before Slack counted it.
    ended: deque[float] = field(default_factory=deque)
    refused_until: float = 0


class Budget:
    """Counts each method's calls in the last minute.

    Slack's tiers are minimums, so a person's call is always made unless Slack has asked us to
    wait. Any other call is made only while the method's use is below that priority's share.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._usage: defaultdict[tuple[str, str | None], _Usage] = defaultdict(_Usage)

    @contextmanager
    def spending(self, method: str, channel: str | None, priority: Priority) -> Iterator[None]:
        """Count the call in the block, or raise RateLimitedError. Obeys one raised in the block."""
        with self._lock:
            # Slack limits posts for each channel, and everything else for each method.
            usage = self._usage[method, channel if method == "chat.postMessage" else None]
            if (wait := self._wait(usage, method, priority)) > 0:
                raise RateLimitedError(method, self._clock.real(wait))
            usage.running += 1
        try:
            yield
        except RateLimitedError as error:
            seconds = error.retry_after or 0
            usage.refused_until = self._clock.now() + seconds
            raise RateLimitedError(method, self._clock.real(seconds)) from None
        finally:
            with self._lock:
                usage.running -= 1
                usage.ended.append(self._clock.now())

    def _wait(self, usage: _Usage, method: str, priority: Priority) -> float:
        now = self._clock.now()
        while usage.ended and usage.ended[0] + WINDOW_SECONDS < now:
            usage.ended.popleft()
        if usage.refused_until > now or priority == "person":
            return usage.refused_until - now
        share = _SHARES[priority]
        if priority == "background":
            share = _BACKGROUND_SHARES.get(method, share)
        allowed = int(share * _CALLS_A_MINUTE.get(method, _TIER_3_CALLS))
        excess = usage.running + len(usage.ended) - allowed
        if excess < 0:
            return 0
        freed = usage.ended[excess] if excess < len(usage.ended) else now
        return max(freed + WINDOW_SECONDS - now, 0.1)
