"""Copies of a ledger that is in use: a backup to restore from, and an export for an auditor."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from pydantic import BaseModel

from slipmark.errors import InputError, RefusedError, UnavailableError
from slipmark.ledger.audit.receipts import covering
from slipmark.ledger.audit.replica import Progress
from slipmark.ledger.audit.verify import verify_quickly
from slipmark.ledger.log import entries, files, signed_notes
from slipmark.ledger.log.notary import CHECKPOINT_FILE, KEY_FILE
from slipmark.ledger.store import Ledger

# A backup is the database with this one table more, so a bare copy restores in the same way.
FILES_TABLE = "backup_files"


class BackedUp(BaseModel):
    path: Path
    entries: int
    files: list[str]


def back_up(ledger: Ledger, path: Path, companions: Iterable[str] = ()) -> BackedUp:
    """`companions` are patterns for the other files of the data folder that belong in it."""
    require_outside(ledger, path)
    if path.exists() and path.stat().st_size and not _is_backup(path):
        raise InputError(f"{path} exists and is not a backup; choose another name")
    if not (found := verify_quickly(ledger)).ok:
        raise RefusedError(
            f"no backup was made, because the ledger failed its check: {found.error}. Run "
            "`slipmark ledger verify`"
        )
    # Read first, so that the checkpoint is never ahead of the copy.
    contents = {
        each.relative_to(ledger.home).as_posix(): each.read_bytes()
        for pattern in (CHECKPOINT_FILE, KEY_FILE, *companions)
        for each in sorted(ledger.home.glob(pattern))
        if each.is_file()
    }
    with files.drafting(path) as draft, ledger.reading() as db:
        size = entries.head(db).size
        try:
            _copy(db, contents, draft)
        except sqlite3.OperationalError as error:
            raise UnavailableError(
                f"cannot write {path} ({error}); check that its disk has free space"
            ) from None
    return BackedUp(path=path, entries=size, files=list(contents))


def export(
    ledger: Ledger, *, reveal: bool = True, progress: Progress | None = None
) -> Iterator[str]:
    """JSON lines: a signed checkpoint, then each entry that it covers."""
    with ledger.reading() as db:
        size = entries.head(db).size
    checkpoint = covering(ledger, size)
    yield json.dumps({"checkpoint": checkpoint.note})
    with ledger.reading() as db:
        # An erasure since then took text from entries that this checkpoint shows whole.
        later = "SELECT 1 FROM entries WHERE seq > ? AND json_extract(body, '$.kind') = ?"
        if db.execute(later, (checkpoint.size, entries.ERASURE)).fetchone():
            raise RefusedError("text was erased just as the export began; run it again")
        for seq, body in db.execute(
            "SELECT seq, body FROM entries WHERE seq <= ? ORDER BY seq", (checkpoint.size,)
        ):
            line: dict[str, object] = {"entry": body}
            if reveal:
                stored = db.execute("SELECT name, salt, text FROM fields WHERE seq = ?", (seq,))
                line["fields"] = {
                    name: {"salt": signed_notes.encode(salt), "text": text}
                    for name, salt, text in stored
                }
            yield json.dumps(line)
            if progress and (seq == checkpoint.size or not seq & 0xFFF):
                progress(seq, checkpoint.size)


def require_outside(ledger: Ledger, path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file in it")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file; name one")
    if path.resolve().is_relative_to(ledger.home.resolve()):
        raise InputError(
            f"{path} is in the data folder, where it would survive an erasure and be lost with "
            "the ledger; choose a place outside it"
        )


def _copy(db: sqlite3.Connection, contents: dict[str, bytes], path: Path) -> None:
    with closing(sqlite3.connect(path, isolation_level=None)) as copy:
        db.backup(copy)
        copy.execute("PRAGMA journal_mode=DELETE")
        copy.execute(f"CREATE TABLE {FILES_TABLE} (name TEXT PRIMARY KEY, content BLOB)")
        copy.executemany(f"INSERT INTO {FILES_TABLE} VALUES (?, ?)", contents.items())


def _is_backup(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as db:
            db.execute(f"SELECT 1 FROM {FILES_TABLE}")
    except sqlite3.Error:
        return False
    return True
