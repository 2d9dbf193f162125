"""A clock that a test can move forward, shared by the bot and the sandbox's rate limits."""

import time


class SkippingClock:
    def __init__(self):
        self.skipped = 0

    def skip(self, seconds):
        self.skipped += seconds

    def now(self):
        return time.monotonic() + self.skipped

    def real(self, seconds):
        return seconds
