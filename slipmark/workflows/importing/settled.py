"""Settled's SQLite database, believed only as far as its audit log bears it out."""

import hashlib
import json
import re
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.decisions.imports import LINK, MEMBER_ID, ImportRow
from slipmark.ledger.decisions.status import OPEN, STATUSES
from slipmark.util.text import some
from slipmark.workflows.importing.dates import parse_date
from slipmark.workflows.importing.ordering import put_in_order
from slipmark.workflows.importing.source import Options, Source, at_place, check_count, clip

NAME = "Settled database"
MAGIC = b"SQLite format 3\0"

_TABLES = {"decisions", "anchors", "edges", "audit_log"}
_WAY_OUT = "Import a backup, or add --as-proposals to have people ratify each decision again."


@dataclass
class _Logged:
    """A decision as the log tells it."""

    statement: object
    status: object
    demo: bool
    ratifiers: list[str] = field(default_factory=list)
    ratified_at: str | None = None
    successor: object = None


def read(path: Path, options: Options) -> Source:
    try:
        with _copy_of(path) as db:
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            if not {name for (name,) in tables} >= _TABLES:
                raise InputError("It is an SQLite database, but not Settled's; name its ledger.db.")
            return _read(db, options)
    except (sqlite3.Error, IndexError) as error:
        raise InputError(f"The database cannot be read ({error}); import a backup.") from None


@contextmanager
def _copy_of(path: Path) -> Iterator[sqlite3.Connection]:
    """Opening the original would leave side files, and `immutable` would miss its WAL."""
    with TemporaryDirectory() as folder:
        copy = shutil.copyfile(path, Path(folder, "copy.db"))
        if (wal := Path(f"{path.resolve()}-wal")).exists():
            shutil.copyfile(wal, f"{copy}-wal")
        with closing(sqlite3.connect(copy)) as db:
            db.execute("PRAGMA trusted_schema = OFF")
            db.row_factory = sqlite3.Row
            yield db


def _read(db: sqlite3.Connection, options: Options) -> Source:
    source = Source(NAME)
    check_count(db.execute("SELECT count(*) FROM decisions").fetchone()[0])
    stored = {row["id"]: row for row in db.execute("SELECT * FROM decisions ORDER BY id")}
    log = db.execute("SELECT * FROM audit_log ORDER BY id").fetchall()
    replayed = _replay(log)
    fault = _chain_fault(log) or _disagreement(stored, replayed)
    if fault and not options.as_proposals:
        raise InputError(f"{fault} {_WAY_OUT}")
    source.notes.append(
        fault
        or f"Settled's chain of {len(log):,} entries is valid, and agrees with every statement and "
        "status. It does not cover quotes, links or channels."
    )
    for gone in sorted(replayed.keys() - stored.keys()):
        source.skip(_place(gone), "in Settled's log, but deleted from its table")
    demo = [number for number in stored if number in replayed and replayed[number].demo]
    if options.skip_demo:
        for number in demo:
            del stored[number]
            source.skip(_place(number), "Settled's demo data")
    elif demo:
        source.notes.append(
            f"Settled's demo seeder made these, not your team: {some(list(map(_place, demo)), 10)}"
            ". --skip-demo leaves them out of a first import; /slipmark retire ends one later."
        )
    source.rows = list(_rows(db, stored, replayed))
    if options.as_proposals:
        source.rows = [
            replace(row, status="proposed") if row.status == "settled" else row
            for row in source.rows
        ]
    put_in_order(source)
    _keep_earlier_rivals(source)
    return source


def _chain_fault(log: list[sqlite3.Row]) -> str | None:
    previous = "0" * 64
    for row in log:
        actor, payload = row["actor"] or "", row["payload"] or ""
        text = f"{previous}{actor}{row['action']}{row['decision_id']}{payload}{row['ts']}"
        if (row["prev_hash"], row["hash"]) != (previous, hashlib.sha256(text.encode()).hexdigest()):
            return f"Settled's audit chain is broken at row {row['id']}: its log was altered."
        previous = row["hash"]
    return None


def _replay(log: list[sqlite3.Row]) -> dict[int, _Logged]:
    replayed: dict[int, _Logged] = {}
    for row in log:
        action, number, payload = row["action"], row["decision_id"], _payload(row["payload"])
        if action in ("propose", "seed") and isinstance(number, int):
            status = payload.get("status", "proposed")
            replayed[number] = _Logged(payload.get("statement"), status, demo=action == "seed")
        elif (decision := replayed.get(number)) is None:
            continue
        elif action == "ratify":
            decision.status, decision.ratified_at = "settled", row["ts"]
            decision.ratifiers.append(str(row["actor"]))
        elif action == "reject":
            decision.status = "rejected"
        elif action == "supersede":
            decision.status, decision.successor = "superseded", payload.get("by")
        elif action == "unratify":
            decision.status, decision.ratified_at, decision.ratifiers = "proposed", None, []
            restored = payload.get("restored")
            for each in restored if isinstance(restored, list) else ():
                if isinstance(each, int) and each in replayed:
                    replayed[each].status, replayed[each].successor = "settled", None
    return replayed


def _payload(text: object) -> dict[str, object]:
    try:
        payload = json.loads(str(text))
    except (ValueError, RecursionError):
        return {}
    return payload if isinstance(payload, dict) else {}


def _disagreement(stored: dict[int, sqlite3.Row], replayed: dict[int, _Logged]) -> str | None:
    faults = []
    for number, row in stored.items():
        logged = replayed.get(number)
        if logged is None:
            faults.append(f"{_place(number)} is not in the log")
        elif row["statement"] != logged.statement:
            faults.append(f"{_place(number)} has another statement in the log")
        # Settled does not log the step from proposed to contested.
        elif row["status"] != logged.status and not (
            row["status"] in OPEN and logged.status in OPEN
        ):
            faults.append(f"{_place(number)} is {row['status']}, but {logged.status} in the log")
    return f"Settled's table and its audit log disagree: {some(faults)}." if faults else None


def _rows(
    db: sqlite3.Connection, stored: dict[int, sqlite3.Row], replayed: dict[int, _Logged]
) -> Iterator[ImportRow]:
    anchors = {row["decision_id"]: row for row in db.execute("SELECT * FROM anchors ORDER BY -id")}
    replaces, rivals = _links(db, stored, replayed)
    for number, row in stored.items():
        with at_place(_place(number)):
            made = _row(row, anchors.get(number), replayed.get(number))
        yield replace(made, replaces=replaces[number][: limits.REPLACES], rivals=rivals[number])


def _row(row: sqlite3.Row, anchor: sqlite3.Row | None, logged: _Logged | None) -> ImportRow:
    if row["status"] not in STATUSES:
        raise InputError(f'"{row["status"]}" is not one of Settled\'s statuses; correct it.')
    quote, link, ts = (
        str(anchor[name] or "") if anchor else "" for name in ("quote", "permalink", "message_ts")
    )
    return ImportRow(
        place=_place(row["id"]),
        statement=clip(str(row["statement"]), limits.STATEMENT),
        key=_key(row["id"]),
        identity=f"settled {row['id']} {row['created_ts']}",
        status=row["status"],
        at=parse_date(str((logged and logged.ratified_at) or row["created_ts"])),
        by=str(row["owner_user"] or "") or None,
        ratified_by=list(filter(MEMBER_ID.fullmatch, logged.ratifiers if logged else ())),
        # Without a channel it would be public.
        channel=str(row["channel_id"] or "unknown"),
        quote=quote[: limits.QUOTE] or None,
        permalink=link if LINK.fullmatch(link) else None,
        message_ts=ts if re.fullmatch(r"[0-9]{9,11}\.[0-9]{6}", ts) else None,
    )


def _links(
    db: sqlite3.Connection, stored: dict[int, sqlite3.Row], replayed: dict[int, _Logged]
) -> tuple[dict[object, list[str]], dict[object, list[str]]]:
    """By decision, the keys of what it replaces and of what it competes with."""
    replaces: dict[object, list[str]] = defaultdict(list)
    rivals: dict[object, list[str]] = defaultdict(list)
    logged = {
        old: each.successor for old, each in replayed.items() if isinstance(each.successor, int)
    }
    for old, successor in logged.items():
        if old in stored:
            replaces[successor].append(_key(old))
    for new, old, kind in db.execute("SELECT from_id, to_id, type FROM edges ORDER BY id"):
        if new not in stored or old not in stored or new == old:
            continue
        newer, older = stored[new]["status"], stored[old]["status"]
        # Edges are not in the log, so none may end a decision that the log says still binds.
        replaced = kind == "supersedes" and older == "superseded" and old not in logged
        challenged = kind == "contests" and newer in OPEN and older == "settled"
        if replaced or challenged:
            replaces[new].append(_key(old))
        elif kind == "contests" and newer == older == "contested":
            rivals[new].append(_key(old))
            rivals[old].append(_key(new))
    return replaces, rivals


def _keep_earlier_rivals(source: Source) -> None:
    position = {row.key: index for index, row in enumerate(source.rows)}
    source.rows = [
        replace(row, rivals=[key for key in row.rivals if position[key] < position[row.key]])
        for row in source.rows
    ]


def _key(number: int) -> str:
    return f"settled-{number}"


def _place(number: int) -> str:
    return f"decision {number}"
