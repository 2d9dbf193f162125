"""What a restore would undo, as far as anything at hand can tell."""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection

from slipmark.ledger import kinds
from slipmark.ledger.admin.erasure import Field
from slipmark.ledger.log import entries
from slipmark.ledger.log.checkpoints import Checkpoint
from slipmark.ledger.log.database import connect
from slipmark.ledger.log.entries import BrokenLogError
from slipmark.ledger.log.notary import CheckpointError, require_extends
from slipmark.ledger.log.scan import checked_entries
from slipmark.ledger.pulls.model import Ending
from slipmark.ledger.schema import READ_TABLES
from slipmark.ledger.store import next_number


@dataclass
class RestoreImpact:
    """`issued` is each table's highest number that may be in use.

    `unread` of the lost `entries` are known only from a checkpoint, or are damaged.
    """

    issued: dict[str, int]
    entries: int = 0
    unread: int = 0
    revoked: set[int] = field(default_factory=set)
    ended_overrides: dict[int, Ending] = field(default_factory=dict)
    denied: set[int] = field(default_factory=set)
    erased: list[Field] = field(default_factory=list)
    hidden_channels: set[str] = field(default_factory=set)
    statuses: dict[int, str] = field(default_factory=dict)


def assess(copy: Connection, present: Path | None, signed: Iterable[Checkpoint]) -> RestoreImpact:
    """`present` is the database that the copy would replace. It may be missing or damaged."""
    impact = RestoreImpact({table: next_number(copy, table) - 1 for table in _numbered(copy)})
    accounted = known = shared = entries.head(copy).size
    if present and present.is_file():
        with suppress(sqlite3.Error, BrokenLogError), closing(connect(present)) as db:
            db.execute("BEGIN")
            size = entries.head(db).size
            agreed = _shared(copy, db, size)
            for table in _numbered(db) & impact.issued.keys():
                impact.issued[table] = max(impact.issued[table], next_number(db, table) - 1)
            if agreed < size:
                accounted, known, shared = agreed, size, agreed
                for entry in checked_entries(db, agreed):
                    _note(impact, db, kinds.typed(entry), agreed)
                    accounted = entry.seq
    for checkpoint in signed:
        try:
            require_extends(copy, checkpoint)
        except CheckpointError:
            known = max(known, checkpoint.size)
            if checkpoint.size <= shared:
                # A fork, and nothing says where it began.
                accounted = shared = 0
    impact.entries, impact.unread = known - shared, known - accounted
    # Each entry that nobody can read may have issued one number.
    impact.issued = {table: last + impact.unread for table, last in impact.issued.items()}
    return impact


def _numbered(db: Connection) -> set[str]:
    """The read tables whose rows people know by number, as in a link or on a button."""
    keyed = "SELECT 1 FROM pragma_table_info(?) WHERE name = 'id' AND type = 'INTEGER' AND pk"
    return {table for table in READ_TABLES if db.execute(keyed, (table,)).fetchone()}


def _shared(copy: Connection, db: Connection, size: int) -> int:
    """How many entries two logs have in common. Once two chains part, they never meet."""
    sizes = range(1, min(size, entries.head(copy).size) + 1)
    return bisect_left(
        sizes, True, key=lambda n: entries.head_at(copy, n) != entries.head_at(db, n)
    )


def _note(impact: RestoreImpact, db: Connection, entry: kinds.AnyEntry, shared: int) -> None:
    """Add what a lost entry took away or ended, which a restore would bring back."""
    if kinds.is_about_decision(entry):
        for each in (entry.facts["decision"], *kinds.others_changed(entry)):
            for (status,) in db.execute("SELECT status FROM decisions WHERE id = ?", (each,)):
                impact.statuses[each] = status
        return
    match entry.kind:
        case "token.revoked":
            impact.revoked.add(entry.facts["token"])
        case "override.ended":
            impact.ended_overrides[entry.facts["override"]] = entry.facts["ending"]
        case "request.denied":
            impact.denied.add(entry.facts["request"])
        case "text.erased":
            erased = entry.facts["erased"]
            impact.erased += [Field(seq, name) for seq, name in erased if seq <= shared]
        case "channel.seen":
            if entry.facts["private"]:
                impact.hidden_channels.add(entry.facts["channel"])
        case "ledger.created" | "ledger.restored" | "key.rotated" | "workspace.linked":
            pass
        case "token.created" | "activity.entered" | "card.shown" | "rules.changed":
            pass
        case "policy.changed" | "request.approval_withdrawn":
            pass
        case "run.recorded" | "pull.closed" | "pull.reopened" | "pull.thread_opened":
            pass
        case "request.made" | "request.shown" | "request.approved" | "request.lapsed":
            pass
        case "override.granted" | "change.landed":
            pass
        case _:
            kinds.ignore_newer_kind(entry)
