"""The workplace of this process. The ledger and its libraries are loaded only when asked for."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from workflows.workplace import Workplace

if TYPE_CHECKING:
    from slipmark.settings import Settings
    from workflows.desk import Desk


@contextmanager
def open_workplace(folder: Path, *, matching: bool = False) -> Iterator[Workplace]:
    """The desk opens on first use, and is tried again on the next if there was no ledger yet."""
    lock = threading.Lock()

    @cache
    def settings() -> "Settings":
        from slipmark.settings import load_settings

        return load_settings()

    @cache
    def opened() -> "Desk":
        from slipmark.wiring import open_desk

        return stack.enter_context(open_desk(settings(), matching=matching))

    def desk() -> "Desk":
        with lock:
            return opened()

    def has_record() -> bool:
        return bool(settings().text("SLIPMARK_URL")) or settings().has_ledger

    with ExitStack() as stack:
        yield Workplace(desk, has_record, folder)
