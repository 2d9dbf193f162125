"""Builds the context that commands and tools run in. The ledger is loaded on first use."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from slipmark.workflows.service.context import ToolContext

if TYPE_CHECKING:
    from slipmark.config.settings import Settings
    from slipmark.workflows.service.ledger_api import LedgerApi


@contextmanager
def open_context(
    folder: Path | None, *, matching: bool = False, folder_warning: str | None = None
) -> Iterator[ToolContext]:
    """Yield a context whose ledger opens on first use, or on a later one if it was missing."""
    lock = threading.Lock()

    @cache
    def settings() -> "Settings":
        from slipmark.config.settings import load_settings

        return load_settings()

    @cache
    def opened() -> "LedgerApi":
        from slipmark.app.wiring import open_api

        return stack.enter_context(open_api(settings(), matching=matching))

    def api() -> "LedgerApi":
        with lock:
            return opened()

    def has_record() -> bool:
        return bool(settings().text("SLIPMARK_URL")) or settings().has_ledger

    with ExitStack() as stack:
        yield ToolContext(api, has_record, folder, folder_warning)
