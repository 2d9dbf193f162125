"""Checks the log against its checkpoints, then rebuilds every other table from it and compares."""

import sqlite3
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field

from slipmark.errors import UnavailableError
from slipmark.ledger import keys
from slipmark.ledger.audit import index_check, record_index_check, replica, word_index_check
from slipmark.ledger.audit.replica import Progress, TableDiffersError
from slipmark.ledger.log import checkpoints, entries
from slipmark.ledger.log.database import is_environment_fault
from slipmark.ledger.log.entries import BrokenLogError
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.log.notary import CheckpointError, open_kept, require_extends
from slipmark.ledger.log.scan import checked_entries
from slipmark.ledger.schema import READ_TABLES
from slipmark.ledger.store import Ledger

Depth = Literal["everything", "log", "recent"]

QUICK_ENTRIES = 5_000

_INDEX_CACHE_KIB = 16 * 1024  # the check looks up every row in every index
_UNREADABLE = "a table or an index is missing or damaged"


class _OtherHistoryError(CheckpointError):
    """A checkpoint that was given has another name, so no restore would fix the difference."""


class Verification(BaseModel):
    ok: bool
    rows: int = Field(description="How many entries were checked.")
    head: str | None = None
    row: int | None = Field(default=None, description="The first bad entry, if one is at fault.")
    error: str | None = None
    size: int = Field(default=0, description="How many entries the log has.")
    signed: int = Field(default=0, description="How many the latest checkpoint covers.")
    complete: bool = Field(default=False, description="Whether every entry and table was checked.")
    checked: str | None = Field(default=None, description="How far the check went, in words.")
    rebuildable: bool = Field(default=False, description="Whether the fault is outside the log.")

    _doubts_given: bool = False

    @property
    def remedy(self) -> str:
        if self._doubts_given:
            return (
                "Unless you gave the wrong file or know of a restore, keep the checkpoint and a "
                "copy of the data folder as evidence."
            )
        command = "rebuild" if self.rebuildable else "restore BACKUP"
        return f"Keep a copy of the data folder as evidence, then run `slipmark ledger {command}`."


def verify_quickly(ledger: Ledger) -> Verification:
    """For a caller who is waiting: all of a small ledger, and the newest part of a large one."""
    small = True
    with ledger.reading() as db, suppress(sqlite3.OperationalError):
        small = not db.execute("SELECT 1 FROM entries WHERE seq > ?", (QUICK_ENTRIES,)).fetchone()
    return verify(ledger, "everything" if small else "recent")


def verify(
    ledger: Ledger,
    depth: Depth = "everything",
    *,
    earlier: Sequence[str] = (),
    kept: bool = True,
    every_vector: bool = False,
    progress: Progress | None = None,
) -> Verification:
    """`earlier` lists signed checkpoints, kept elsewhere, that the log must extend.

    Only a restore turns `kept` off, for a bare copy that has no checkpoint beside it.
    """
    note: str | CheckpointError
    try:
        note = ledger.notary.note()
    except CheckpointError as error:
        note = error
    found = Verification(ok=False, rows=0)
    with ledger.reading() as db, replica.scratch() as rebuilt:
        try:
            _check_entries(db, rebuilt, found, depth, progress)
            named_by = rebuilt if depth == "everything" else db
            found.signed = _check_kept(ledger, db, named_by, note) if kept else 0
            for each in earlier:
                _check_earlier(db, named_by, each)
            found.rebuildable = True
            if depth == "everything":
                _check_tables(ledger, db, rebuilt, every_vector)
            _check_definitions(db)
        except (BrokenLogError, CheckpointError) as error:
            found.row, found.error = error.seq, str(error)
            found._doubts_given = isinstance(error, _OtherHistoryError)
            if isinstance(error, BrokenLogError):
                found.rows = max(0, min(found.rows, found.rows - found.size + error.seq - 1))
        except TableDiffersError as error:
            found.error = str(error)
        except sqlite3.DatabaseError as error:
            if is_environment_fault(error):
                raise
            # SQLite's own message may quote a cell that the reader is not allowed to see.
            found.error = _UNREADABLE
        else:
            found.ok, found.rebuildable, found.complete = True, False, depth == "everything"
            found.head, found.checked = entries.head(db).hash, _extent(found, depth)
    return found


def _check_entries(
    db: sqlite3.Connection,
    rebuilt: sqlite3.Connection,
    found: Verification,
    depth: Depth,
    progress: Progress | None,
) -> None:
    found.size = db.execute("SELECT coalesce(max(seq), 0) FROM entries").fetchone()[0]
    after = max(0, found.size - QUICK_ENTRIES) if depth == "recent" else 0
    found.rows = found.size - after
    log = replica.reporting(checked_entries(db, after), found.size, progress)
    if depth == "everything":
        replica.replay_into(rebuilt, log)
    else:
        deque(log, maxlen=0)
    if not found.size:
        raise BrokenLogError(1, "is missing")


def _check_kept(
    ledger: Ledger,
    db: sqlite3.Connection,
    named_by: sqlite3.Connection,
    note: str | CheckpointError,
) -> int:
    if isinstance(note, CheckpointError):
        raise note
    # The key file comes first: whoever replaced the log could name any key in it.
    with suppress(UnavailableError):
        own = [signer.verifier for signer in ledger.notary.signers()]
        if ledger.notary.note() == note:
            require_extends(db, open_kept(note, own))
    kept = open_kept(note, keys.every(named_by))
    require_extends(db, kept)
    return kept.size


def _check_earlier(db: sqlite3.Connection, named_by: sqlite3.Connection, note: str) -> None:
    known = keys.every(named_by)
    try:
        checkpoint = checkpoints.open_checkpoint(note, known)
    except ProofError as error:
        raise _OtherHistoryError(
            f"the checkpoint that you gave is not this log's: {error}"
        ) from None
    try:
        require_extends(db, checkpoint)
    except CheckpointError as error:
        if checkpoint.origin == known[-1].name:
            raise
        raise _OtherHistoryError(
            f"the checkpoint of {checkpoint.size:,} entries is from a history that a restore left "
            f"behind: it is {checkpoint.origin}'s, and this log is now {known[-1].name}",
            error.seq,
        ) from None


def _check_tables(
    ledger: Ledger, db: sqlite3.Connection, rebuilt: sqlite3.Connection, every_vector: bool
) -> None:
    replica.compare(db, rebuilt, READ_TABLES)
    word_index_check.check_words(db, rebuilt)
    record_index_check.check_words(db, rebuilt)
    index_check.check_vectors(db, ledger.index.matcher.embedder, every=every_vector)
    # Answers are read through indexes, which a comparison of rows does not see.
    (usual_cache,) = db.execute("PRAGMA cache_size").fetchone()
    db.execute(f"PRAGMA cache_size=-{_INDEX_CACHE_KIB}")
    try:
        if db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
            raise TableDiffersError(_UNREADABLE)
    finally:
        db.execute(f"PRAGMA cache_size={usual_cache}")


def _check_definitions(db: sqlite3.Connection) -> None:
    expected = replica.expected_definitions()
    for name in replica.altered_definitions(db):
        if name not in expected:
            raise TableDiffersError("the database has a table, index, view or trigger added to it")
        raise TableDiffersError(f"the {expected[name].type} {name} was changed or removed")


def _extent(found: Verification, depth: Depth) -> str:
    extent = {
        "everything": f"Checked all {found.size:,} entries, the signed checkpoint and every table.",
        "log": f"Checked all {found.size:,} entries and the signed checkpoint, but no table.",
        "recent": (
            f"Checked the newest {found.rows:,} of {found.size:,} entries and the signed "
            "checkpoint. `slipmark ledger verify` on the server checks the rest, and the tables."
        ),
    }[depth]
    if unsigned := found.size - found.signed:
        return f"{extent} No checkpoint covers the last {unsigned:,} yet."
    return extent
