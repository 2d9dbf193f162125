"""Agents' calls take turns, so that many of them cannot starve the bot of the interpreter."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from anyio import to_thread

SLOT_SECONDS = 0.25

Result = TypeVar("Result")


class Throttle:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def run(self, work: Callable[[], Result]) -> Result:
        """In a thread. Work that outlasts its turn goes on, beside the next in line."""
        async with self._turn:
            running = asyncio.ensure_future(to_thread.run_sync(work, abandon_on_cancel=True))
            try:
                await asyncio.wait([running], timeout=SLOT_SECONDS)
            except asyncio.CancelledError:
                running.cancel()
                raise
        return await running
