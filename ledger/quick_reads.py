"""Reads a ledger without the libraries and checks that opening it for writing needs."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from slipmark.errors import UnavailableError
from slipmark.ledger import FILE_NAME
from slipmark.ledger.log.database import connect

WAIT_SECONDS = 1

Result = TypeVar("Result")


def read(home: Path, query: Callable[[sqlite3.Connection], Result]) -> Result:
    """Return what a query gives on one snapshot."""
    path = home / FILE_NAME
    try:
        with closing(connect(path, read_only=True, timeout=WAIT_SECONDS)) as db:
            db.execute("BEGIN")
            return query(db)
    except sqlite3.Error as error:
        if not str(error).startswith("no such"):
            raise UnavailableError(f"cannot read {path} ({error}); run `slipmark doctor`") from None
    # A table or a column is missing, and opening it in full applies the migrations.
    from slipmark.ledger.store import Ledger

    with Ledger(home) as ledger, ledger.reading() as upgraded:
        return query(upgraded)
