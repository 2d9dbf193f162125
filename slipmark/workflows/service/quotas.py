"""How often one token may do what costs other people attention, or the server time."""

import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Literal

from slipmark.errors import UnavailableError

Spending = Literal["proposals", "verifications", "activities", "requests for approval"]

# Slack lets an app post about one message a second to a channel.
PER_MINUTE: dict[Spending, int] = {
    "proposals": 60,
    "verifications": 30,
    "activities": 600,
    "requests for approval": 10,
}


class QuotaError(UnavailableError):
    pass


class Quotas:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._spent: dict[tuple[int, Spending], deque[float]] = defaultdict(deque)

    def spend(self, token: int, what: Spending) -> None:
        with self._lock:
            now, recent = self._clock(), self._spent[token, what]
            while recent and recent[0] <= now - 60:
                recent.popleft()
            if len(recent) >= PER_MINUTE[what]:
                wait = math.ceil(recent[0] + 60 - now)
                raise QuotaError(
                    f"A token may make {PER_MINUTE[what]} {what} a minute; "
                    f"try again in {wait} seconds.",
                    retry_after=wait,
                )
            recent.append(now)
