"""One SQLite file, shared safely by threads and by processes."""

import math
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, cast

from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.ledger.log.lock import LOCK_SECONDS, WriteLock
from slipmark.ledger.log.timestamps import timestamp

if TYPE_CHECKING:
    from sqlite_utils import Migrations

_PRAGMAS = ("synchronous=FULL", "fullfsync=ON", "secure_delete=ON", "recursive_triggers=ON")
_ENVIRONMENT_FAULTS = {
    sqlite3.SQLITE_BUSY: "another program has locked it; close that program and try again",
    sqlite3.SQLITE_FULL: "free some disk space and try again",
    sqlite3.SQLITE_IOERR: "check the disk and its free space, then try again",
    sqlite3.SQLITE_READONLY: "make the data folder and its files writable for this user",
    sqlite3.SQLITE_CANTOPEN: "make the data folder and its files writable for this user",
}
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


# SQL for the time. It is read once in a transaction, so that all of its queries agree.
NOW = "transaction_time()"

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


class _Time:
    def __init__(self) -> None:
        self.clock: Clock = system_clock
        self.read: str | None = None

    def __call__(self) -> str:
        self.read = self.read or timestamp(self.clock())
        return self.read


class _Connection(sqlite3.Connection):
    time: _Time
    # SQLite opens a file read-only if it must, and never tries again.
    read_only: bool


def set_clock(db: sqlite3.Connection, clock: Clock) -> None:
    """Make `NOW` read this clock, until the transaction ends."""
    time = cast("_Connection", db).time
    time.clock, time.read = clock, None


def now_in(db: sqlite3.Connection) -> str:
    """Return the timestamp that `NOW` gives in this transaction."""
    return cast("_Connection", db).time()


class LedgerFormatError(SlipmarkError):
    """The file is damaged, is not a ledger, or comes from a newer release."""


class Database:
    def __init__(self, path: Path, migrations: "Migrations", clock: Clock = system_clock) -> None:
        self.path = path
        self._clock = clock
        self._idle: list[_Connection] = []
        # A connection to a file at rest would never notice a later writer.
        self._reuse = not _at_rest(path)
        # Before 3.51.3 SQLite can lose a commit that races another connection's checkpoint.
        self.lock = WriteLock(path)
        self._committed = threading.Condition()
        self.commits = 0
        # On the monotonic clock. A later write that changes a row resets it.
        self.write_failed_at = -math.inf
        try:
            self._migrate(migrations)
        except LedgerFormatError:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A snapshot: every query in the block sees the same commit."""
        with self._connection() as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One durable transaction. An exception in the block undoes all of it."""
        in_block = False
        try:
            with self.lock, self._connection() as db:
                db.execute("BEGIN IMMEDIATE")
                changes, in_block = db.total_changes, True
                yield db
                db.execute("COMMIT")
                if db.total_changes > changes:
                    self.write_failed_at = -math.inf
        except UnavailableError as error:
            # The block may raise this error for reasons of its own, such as a rate limit.
            if not in_block or isinstance(error.__cause__, sqlite3.Error):
                self.write_failed_at = monotonic()
            raise
        self.wake()

    def wake(self) -> None:
        with self._committed:
            self.commits += 1
            self._committed.notify_all()

    def wait_for_commit(self, after: int, timeout: float) -> None:
        """Sleep until `commits` passes `after`. Other processes' commits wake nobody."""
        with self._committed:
            self._committed.wait_for(lambda: self.commits > after, timeout)

    def truncate_wal(self) -> bool:
        """Empty the WAL, where deleted text lingers. False if a reader was in the way."""
        with self.lock, self._connection() as db:
            db.execute("PRAGMA busy_timeout=200")
            try:
                return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                db.execute(f"PRAGMA busy_timeout={LOCK_SECONDS * 1000}")

    def vacuum(self) -> None:
        """Write the file anew. Moving rows between pages can leave old copies in unused space."""
        with self.lock, self._connection() as db:
            db.execute("VACUUM")

    def close(self) -> None:
        # SQLite checkpoints when its last connection closes, so this counts as a write.
        with self.lock if _writable(self.path) else nullcontext():
            while self._idle:
                self._idle.pop().close()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            db = self._borrow()
            set_clock(db, self._clock)
            try:
                yield db
            except sqlite3.Error as error:
                db.read_only |= _primary_code(error) == sqlite3.SQLITE_READONLY
                raise
            finally:
                db.rollback()
                if self._reuse:
                    self._idle.append(db)
                else:
                    db.close()
        except sqlite3.DatabaseError as error:
            code = _primary_code(error)
            if code in _DAMAGE:
                raise LedgerFormatError(
                    f"{self.path} is damaged or is not a ledger ({error}); restore it from "
                    "a backup, or point SLIPMARK_HOME at another folder"
                ) from error
            if code in _ENVIRONMENT_FAULTS:
                raise UnavailableError(
                    f"cannot use {self.path} ({error}): {_ENVIRONMENT_FAULTS[code]}"
                ) from error
            raise

    def _borrow(self) -> _Connection:
        """Return an idle or new connection, closing the read-only ones once writing is allowed."""
        while True:
            try:
                db = self._idle.pop()
            except IndexError:
                return connect(self.path)
            if not (db.read_only and _writable(self.path)):
                return db
            db.close()

    def _migrate(self, migrations: "Migrations") -> None:
        import sqlite_utils  # it loads numpy, which an edit hook cannot wait for

        with self.reading() as db:
            tables = sqlite_utils.Database(db, execute_plugins=False)
            pending = {migration.name for migration in migrations.pending(tables)}
            applied = {migration.name for migration in migrations.applied(tables)}
            foreign = set(tables.table_names()) - {migrations.migrations_table}
        if foreign and not applied:
            raise LedgerFormatError(
                f"{self.path} is a database of another program; point SLIPMARK_HOME at "
                "a folder of its own"
            )
        with sqlite_utils.Database(memory=True, execute_plugins=False) as blank:
            unknown = applied - {migration.name for migration in migrations.pending(blank)}
        if unknown:
            raise LedgerFormatError(
                f"{self.path} was written by a newer Slipmark (format {max(unknown)}); "
                "upgrade Slipmark to open it. Nothing was changed"
            )
        if pending:
            with self.lock, self._connection() as db:
                tables = sqlite_utils.Database(db, execute_plugins=False)
                tables.enable_wal()
                try:
                    migrations.apply(tables)
                except sqlite3.OperationalError as error:
                    if is_environment_fault(error):
                        raise
                    raise LedgerFormatError(
                        f"{self.path} is damaged: its tables are not those of its format "
                        f"({error}); restore it from a backup"
                    ) from error


def is_environment_fault(error: sqlite3.Error) -> bool:
    """Whether the machine is to blame, and not the file's contents."""
    return _primary_code(error) in _ENVIRONMENT_FAULTS


def _primary_code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _writable(path: Path) -> bool:
    return os.access(path.parent, os.W_OK) and os.access(path, os.W_OK)


def _at_rest(path: Path) -> bool:
    """Whether this user can only read the file, and nobody has it open."""
    return path.exists() and not _writable(path) and not Path(f"{path}-wal").exists()


def connect(path: Path, *, read_only: bool = False, timeout: float = LOCK_SECONDS) -> _Connection:
    """Open a connection. A read-only one never checkpoints, so closing it needs no lock."""
    mode = "?mode=ro" if read_only else ""
    read_only = read_only or not _writable(path)
    # A reader of a WAL database must create two files beside it, unless told that none is needed.
    uri = path.absolute().as_uri() + ("?immutable=1" if _at_rest(path) else mode)
    db = sqlite3.connect(
        uri,
        uri=True,
        timeout=timeout,
        isolation_level=None,
        check_same_thread=False,
        factory=_Connection,
    )
    db.time, db.read_only = _Time(), read_only
    db.create_function(NOW.rstrip("()"), 0, db.time, deterministic=True)
    db.row_factory = sqlite3.Row
    try:
        for pragma in _PRAGMAS:
            db.execute(f"PRAGMA {pragma}")
    except sqlite3.Error:
        db.close()
        raise
    return db


def rewrite_header(db: sqlite3.Connection) -> None:
    """Write one page again as it is. A commit that changes no page would not touch the disk."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    db.execute(f"PRAGMA user_version = {version}")
