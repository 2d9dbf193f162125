"""Where a command or tool runs: a folder of files, and the way to the record if there is one.

Importing this is cheap, for the plain gate needs no ledger.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from engines.errors import InputError, SlipmarkError

if TYPE_CHECKING:
    from ledger.activity import Activity
    from workflows.desk import Desk


@dataclass(frozen=True)
class Workplace:
    """`desk` raises where there is no record. A caller over HTTP has no `folder`."""

    desk: Callable[[], "Desk"]
    has_record: Callable[[], bool] = lambda: True
    folder: Path | None = None

    @property
    def root(self) -> Path:
        if self.folder is None:
            raise InputError("This needs the files; run `slipmark mcp` in their folder.")
        return self.folder

    def enter(self, describe: Callable[[], "Activity"]) -> str | None:
        """Enter work that is already done, where a record is in use. Returns a warning if not."""
        try:
            if self.has_record():
                self.desk().enter(describe())
        except SlipmarkError as error:
            return f"It was not entered in the ledger: {error}"
        return None
