"""An open ledger, and the one way to change it."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self

from slipmark.engines.language.hosted import HostedModel
from slipmark.engines.language.matching import Matcher
from slipmark.errors import SlipmarkError
from slipmark.ledger import FILE_NAME, replay
from slipmark.ledger.kinds.recorder import Recorder
from slipmark.ledger.log import entries
from slipmark.ledger.log.checkpoints import Checkpoint
from slipmark.ledger.log.database import Clock, Database, system_clock
from slipmark.ledger.log.notary import Notary
from slipmark.ledger.rules import ApprovalRules
from slipmark.ledger.schema import migrations
from slipmark.ledger.search.index import SearchIndex

log = logging.getLogger("slipmark.ledger")

ORIGIN = "slipmark/"


class NoLedgerError(SlipmarkError):
    pass


@dataclass(frozen=True)
class Transaction(Recorder):
    db: Connection
    now: datetime

    def _append(self, kind: str, facts: dict[str, Any], fields: dict[str, str]) -> entries.Entry:
        entry = entries.append(self.db, entries.timestamp(self.now), kind, facts, fields)
        replay.EFFECTS[kind](self.db, entry)
        return entry


class Ledger:
    def __init__(
        self,
        home: Path,
        *,
        create: bool = False,
        rules: ApprovalRules | None = None,
        matcher: Matcher | Callable[[], Matcher] | None = None,
        clock: Clock = system_clock,
    ) -> None:
        """Open the ledger in a data folder. Without a matcher it matches on words alone.

        A function is called for its matcher when one is first needed.
        """
        path = home / FILE_NAME
        if create:
            _create_privately(path)
        elif not path.is_file() or not path.stat().st_size:
            raise NoLedgerError(
                f"there is no ledger in {home}, so nothing can be said about what is binding. "
                "Set SLIPMARK_URL and SLIPMARK_TOKEN to ask your team's server, set SLIPMARK_HOME "
                "to a data folder, or start one with `slipmark serve` or `slipmark import`"
            )
        self.home = home
        self.rules = rules or ApprovalRules()
        self.clock = clock
        self.database = Database(path, migrations, lambda: self.clock())
        self._matcher = matcher or Matcher(None)
        self._index: SearchIndex | None = None
        self._indexing = threading.Lock()
        self.hosted: HostedModel | None = None
        self.notary = Notary(home)
        # A server turns this off, and calls `sign_pending` every second instead.
        self.sign_each_write = True
        self._unsigned = False
        if create:
            try:
                self._begin()
            except SlipmarkError:
                self.database.close()
                raise

    @property
    def index(self) -> SearchIndex:
        with self._indexing:
            if self._index is None:
                given = self._matcher
                self._index = SearchIndex(self.database, given() if callable(given) else given)
            return self._index

    def reading(self) -> AbstractContextManager[Connection]:
        return self.database.reading()

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """One change. It is refused if the log has lost or changed anything that was signed."""
        with self.database.lock:
            with self.database.writing() as db:
                signed = self.notary.guard(db)
                yield Transaction(db, self.clock())
                head = entries.head(db)
            self.notary.saw(head)
            self._unsigned = head.size > signed.size
            if self.sign_each_write:
                self.sign_pending()

    def checkpoint(self) -> Checkpoint:
        """Sign the log as it stands, and keep that checkpoint beside the database."""
        with self.database.lock, self.reading() as db:
            signed = self.notary.advance(db)
            self._unsigned = False
            return signed

    def sign_pending(self) -> None:
        # The entries are stored, so their caller must not see the change as failed.
        try:
            if self._unsigned:
                self.checkpoint()
        except SlipmarkError as error:
            log.warning("the newest entries are stored but not yet signed: %s", error)

    def close(self) -> None:
        self.sign_pending()
        self.database.close()

    def _begin(self) -> None:
        with self.database.lock:
            with self.reading() as db:
                empty = not entries.head(db).size
            key = self.notary.begin(ORIGIN + secrets.token_hex(16)) if empty else None
            with self.writing() as tx:
                if key:
                    ledger = key.name.removeprefix(ORIGIN)
                    tx.record("ledger.created", {"ledger": ledger, "key": str(key)})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def read_property(db: Connection, name: str) -> str | None:
    row = db.execute("SELECT value FROM properties WHERE name = ?", (name,)).fetchone()
    return row["value"] if row else None


def next_number(db: Connection, table: str) -> int:
    """The id for a new row. One that was lost in a restore is never used again."""
    (highest,) = db.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()
    return int(max(highest, int(read_property(db, f"issued:{table}") or 0)) + 1)


def _create_privately(path: Path) -> None:
    # Private channels' decisions are in this file, and SQLite gives the WAL the same mode.
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise SlipmarkError(
            f"cannot create {path} ({error.strerror}); set SLIPMARK_HOME to a folder "
            "that this user can write"
        ) from error
