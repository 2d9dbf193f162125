"""Where a command or tool runs: a folder of files, and the way to the record if there is one.

Importing this is cheap, for the plain gate needs no ledger.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from slipmark.errors import InputError, SlipmarkError

if TYPE_CHECKING:
    from slipmark.ledger.activity import Activity
    from slipmark.workflows.service.ledger_api import LedgerApi


@dataclass(frozen=True)
class ToolContext:
    """The files and the ledger that a tool works with.

    `api` raises where there is no record. A caller over HTTP has no `folder`.
    `folder_warning` says why the folder may not be the caller's project, or why there is none.
    """

    api: Callable[[], "LedgerApi"]
    has_record: Callable[[], bool] = lambda: True
    folder: Path | None = None
    folder_warning: str | None = None

    @property
    def root(self) -> Path:
        if self.folder is None:
            fix = self.folder_warning or "Run `slipmark mcp` in their folder."
            raise InputError(f"This needs the project's files. {fix}")
        return self.folder

    def enter(self, describe: Callable[[], "Activity"]) -> str | None:
        """Enter work that is already done, where a record is in use. Returns a warning if not."""
        try:
            if self.has_record():
                self.api().enter(describe())
        except SlipmarkError as error:
            return f"It was not entered in the ledger: {error}"
        return None
