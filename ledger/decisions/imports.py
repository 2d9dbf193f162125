"""Entering decisions that were made elsewhere. This is the operator's act alone."""

import hmac
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from sqlite3 import Connection
from typing import Literal

from pydantic import BaseModel

from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.access import EVERYTHING, PUBLIC, reaches_audience
from slipmark.ledger.decisions import import_sync, parts, queries
from slipmark.ledger.decisions.import_sync import Match, Sync, Update
from slipmark.ledger.decisions.parts import OptionalParts
from slipmark.ledger.decisions.status import BINDING, OPEN, RATIFIED, STATUSES, Status
from slipmark.ledger.history import Step, is_step
from slipmark.ledger.kinds.decisions import ImportFacts, ImportFields
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.slack import cards, channels
from slipmark.ledger.store import Ledger, Transaction, read_property
from slipmark.util.text import some

_BATCH = 500  # rows to a transaction, so that a running bot is never kept from the lock for long
_SLACK_USER = re.compile(r"[UW](?=[A-Z_]*[0-9])[A-Z0-9_]{1,20}")
_OWN_KEY = re.compile(r"D-([0-9]{1,15})")
_FILE = re.compile(r"file:///[^\s<>|]+\.\w+")  # a record that has no web address
_RATIFIERS = 100
_STRANGERS = 3  # rows with a known key and other words, which suggest another source

MEMBER_ID = re.compile(r"[UW][A-Z0-9_]{2,20}")
LINK = re.compile(r"https?://[^\s<>|]+")

StatusFrom = Literal["source", "option", "default"]


@dataclass(frozen=True)
class ImportRow(OptionalParts):
    """A decision to import. `place` says where it was read.

    `replaces`, `may_reverse`, `rivals` and `exception_to` are the keys of earlier rows.
    A row is known again by its `identity`, or without one by its statement and key.
    `status_from` says whether the source states the status, --status gave it, or neither.
    """

    place: str
    statement: str
    key: str | None = None
    status: Status = "proposed"
    replaces: Sequence[str] = ()
    at: datetime | None = None
    by: str | None = None
    channel: str | None = None
    permalink: str | None = None
    quote: str | None = None
    paths: Sequence[str] = ()
    repo: str | None = None
    ratified_by: Sequence[str] = ()
    rivals: Sequence[str] = ()
    message_ts: str | None = None
    identity: str | None = None
    exception_to: str | None = None
    status_from: StatusFrom = "source"
    may_reverse: Sequence[str] = ()


class ImportSummary(BaseModel):
    """`hidden` counts new decisions by channel, for channels not known to be public."""

    added: int = 0
    already_present: int = 0
    updated: int = 0  # of those already present
    hidden: dict[str, int] = {}
    notes: list[str] = []


@dataclass
class _Run:
    """`names` has each row's origin and key as digests, and `present` its decision, if any."""

    operator: str
    names: list[tuple[str, str | None]]
    present: list[int | None]
    by_key: dict[str, int]
    sync: Sync
    syncing: bool
    summary: ImportSummary = field(default_factory=ImportSummary)


def import_decisions(
    ledger: Ledger,
    rows: Sequence[ImportRow],
    operator: str,
    *,
    public: Collection[str] = (),
    progress: Callable[[int, int], None] | None = None,
    sync: bool = False,
) -> ImportSummary:
    """Check every row, then add those that are new. One bad row and nothing is added.

    With `sync`, the decisions that are already present follow their rows' changes.
    """
    with ledger.reading() as db:
        run = _begin(db, rows, operator, sync)
        ids = {name: channels.find(db, name) or name for name in {row.channel for row in rows}}
        rows = [
            row if ids[row.channel] == row.channel else replace(row, channel=ids[row.channel])
            for row in rows
        ]
        public = [ids.get(channel) or channel for channel in public]
        unknown = [channel for channel in public if not channels.is_known(db, channel)]
    for channel in unknown:
        channels.record_channel(ledger, channel, private=False)
    for start in range(0, len(rows), _BATCH):
        with ledger.writing() as tx:
            for position in range(start, min(start + _BATCH, len(rows))):
                _enter(tx, run, rows[position], position)
        if progress:
            progress(position + 1, len(rows))
    return run.summary


def preview(db: Connection | None, rows: Sequence[ImportRow], sync: bool = False) -> ImportSummary:
    """Check the rows, and count what importing them would do. None stands for no ledger yet."""
    if db is None:
        _check(db, rows)
        return ImportSummary(added=len(rows))
    run = _begin(db, rows, import_sync.OPERATOR, sync)
    for row, decision, (origin, _) in zip(rows, run.present, run.names, strict=True):
        if decision:
            _plan(db, run, row, decision, origin)
        else:
            run.summary.added += 1
    return run.summary


def _begin(db: Connection, rows: Sequence[ImportRow], operator: str, sync: bool) -> _Run:
    by_key, names, later = _check(db, rows), _names(db, rows), import_sync.later_origins(db)
    present = [
        queries.with_origin(db, origin) or later.get(origin) or _exported_from(db, row)
        for row, (origin, _) in zip(rows, names, strict=True)
    ]
    if sync:
        _match_by_key(db, rows, [key for _, key in names], present)
    by_key |= {
        row.key: found for row, found in zip(rows, present, strict=True) if row.key and found
    }
    return _Run(operator, names, present, by_key, Sync(rows, by_key, everything=sync), sync)


def _match_by_key(
    db: Connection, rows: Sequence[ImportRow], digests: list[str | None], present: list[int | None]
) -> None:
    """Fill in the decisions whose rows were reworded or retitled, and so kept only their key."""
    erased = db.execute(
        f"""SELECT json_extract(body, '$.facts.key'), d.id FROM decisions d
            JOIN history h ON h.decision = d.id AND {is_step(Step.IMPORTED)}
            JOIN entries USING (seq) WHERE d.source IS NULL"""
    )
    by_digest = {digest: decision for digest, decision in erased if digest}
    known, reworded = set(filter(None, present)), []
    for position, row in enumerate(rows):
        if row.key and not present[position]:
            query = "SELECT id FROM decisions WHERE source = ? ORDER BY id DESC"
            found = [each for (each,) in db.execute(query, (row.key,)) if each not in known]
            present[position] = found[0] if found else by_digest.get(digests[position])
            reworded += [row.key] if present[position] else []
    if len(reworded) >= _STRANGERS and not known:
        raise InputError(
            f"Earlier imports have its keys ({some(reworded)}), but none of its decisions. If it "
            "is another source, add --project NAME; if not, sync fewer changes at once. Nothing "
            "was imported."
        )


def _check(db: Connection | None, rows: Sequence[ImportRow]) -> dict[str, int]:
    """Returns the keys that rows replace but that only an earlier import has."""
    places: dict[str, str] = {}
    earlier: dict[str, int] = {}
    for row in rows:
        try:
            _fields(row)
            _check_facts(row)
            for key in row.replaces:
                if key not in places:
                    earlier[key] = _imported_before(db, key, "replaces")
            for key in row.may_reverse:
                if key not in places:
                    earlier[key] = _imported_before(db, key, "may reverse")
            if (rule := row.exception_to) and rule not in places:
                earlier[rule] = _imported_before(db, rule, "is an exception to")
            if row.key in places:
                raise InputError(f"The key {row.key} is also on {places[row.key]}; change one.")
        except InputError as error:
            raise InputError(f"{row.place}: {error} Nothing was imported.") from None
        if row.key:
            places[row.key] = row.place
    return earlier


def _check_facts(row: ImportRow) -> None:
    limits.paths(row.paths)
    limits.repo(row.repo)
    parts.entry_facts(row, None)
    if len(row.ratified_by) > _RATIFIERS or not all(map(MEMBER_ID.fullmatch, row.ratified_by)):
        raise InputError(f"Name up to {_RATIFIERS} ratifiers by Slack member id, like U012AB3CD.")
    if row.status not in STATUSES:
        raise InputError(f"The status must be one of {', '.join(STATUSES)}.")
    if max(len(row.replaces), len(row.may_reverse)) > limits.REPLACES:
        raise InputError(f"One decision can replace {limits.REPLACES} others at most.")
    if row.at and row.at.year not in limits.YEARS:
        first, last = limits.YEARS[0], limits.YEARS[-1]
        raise InputError(f"The year must be from {first} to {last}; correct the date.")
    for key in [*row.replaces, *row.may_reverse, row.exception_to or ""]:
        limits.verbatim("key", key, limits.PERMALINK)


def _imported_before(db: Connection | None, key: str, relation: str) -> int:
    query = "SELECT id FROM decisions WHERE source = ? LIMIT 2"
    found = db.execute(query, (key,)).fetchall() if db else []
    if len(found) != 1:
        fault = "several earlier imports have" if found else "no earlier row has"
        raise InputError(
            f"It {relation} {key}, but {fault} that key; correct it, or put that row above this "
            "one."
        )
    return int(found[0]["id"])


def _names(db: Connection, rows: Sequence[ImportRow]) -> list[tuple[str, str | None]]:
    """Return a lasting name for each row, and for its key, that outlives the erasure of its text.

    They are keyed digests, so that one entry's reader cannot test guesses.
    """
    ledger_id = read_property(db, "ledger") or ""
    repeats: Counter[str] = Counter()
    names = []

    def digest(text: str) -> str:
        return hmac.digest(ledger_id.encode(), text.encode(), "sha256").hex()[:32]

    for row in rows:
        statement = _composed(" ".join(row.statement.split()))
        context = row.key or [row.channel, row.at and timestamp(row.at)]
        identity = json.dumps(_composed(row.identity) if row.identity else [statement, context])
        repeats[identity] += 1
        origin = "import:" + digest(f"{identity}{repeats[identity]}")
        names.append((origin, row.key and digest(f"key {_composed(row.key)}")))
    return names


def _composed(text: str) -> str:
    """macOS may save the same accents in another form."""
    return unicodedata.normalize("NFC", text)


def _fields(row: ImportRow, operator: str | None = None) -> ImportFields:
    if row.permalink and not (LINK.fullmatch(row.permalink) or _FILE.fullmatch(row.permalink)):
        raise InputError("The permalink must be one http or https address, without spaces.")
    if row.channel:
        limits.verbatim("channel", row.channel, limits.NAME)
    return {
        "statement": limits.line("statement", row.statement, limits.STATEMENT),
        "quote": row.quote and limits.verbatim("quote", row.quote, limits.QUOTE),
        "permalink": row.permalink and limits.verbatim("link", row.permalink, limits.PERMALINK),
        "source": row.key and limits.verbatim("key", row.key, limits.PERMALINK),
        "author": None
        if _slack_user(row)
        else row.by and limits.line("author", row.by, limits.NAME),
        "imported_by": operator,
        **parts.entry_fields(row),
    }


def _slack_user(row: ImportRow) -> str | None:
    """Return the author if it is a Slack id, a pseudonym. Any other name must stay erasable."""
    return row.by if _SLACK_USER.fullmatch(row.by or "") else None


def _enter(tx: Transaction, run: _Run, row: ImportRow, position: int) -> None:
    summary, (origin, key) = run.summary, run.names[position]
    # Another import may have added it since this one began.
    if decision := run.present[position] or queries.with_origin(tx.db, origin):
        _plan(tx.db, run, row, decision, origin).record(tx)
    else:
        decision = _add(tx, run, row, origin, key)
        summary.added += 1
        if row.channel and not PUBLIC.sees_channel(tx.db, row.channel):
            summary.hidden[row.channel] = summary.hidden.get(row.channel, 0) + 1
    if row.key:
        run.by_key[row.key] = decision


def _plan(db: Connection, run: _Run, row: ImportRow, decision: int, origin: str) -> Update:
    """Count a row that is already present, and return what should change in its decision."""
    update = Update()
    if run.syncing or row.status_from == "option":
        match = Match(row, decision, origin, _fields(row, run.operator), _slack_user(row))
        update = run.sync.plan(db, match)
    if not run.syncing:
        _note_difference(db, run.summary, row, decision)
    run.summary.already_present += 1
    run.summary.updated += bool(update)
    run.summary.notes += update.notes
    return update


def _exported_from(db: Connection, row: ImportRow) -> int | None:
    """The decision of this very ledger that the row is an export of, even if since erased."""
    own = _OWN_KEY.fullmatch(row.key or "")
    if not own or not row.at:
        return None
    found = db.execute(
        """SELECT id FROM decisions d WHERE id = ?1 AND ?2 IN (proposed_at, settled_at)
           AND (statement IS NULL
                OR EXISTS (SELECT 1 FROM history WHERE decision = d.id AND text = ?3))""",
        (int(own[1]), timestamp(row.at), row.statement),
    ).fetchone()
    return found["id"] if found else None


def _note_difference(db: Connection, summary: ImportSummary, row: ImportRow, decision: int) -> None:
    as_imported, wording = db.execute(
        f"""SELECT status, text FROM history h WHERE decision = ?
            ORDER BY iif({is_step(Step.TEXT_SYNCED)}, -seq, seq) LIMIT 1""",
        (decision,),
    ).fetchone()
    if row.identity and wording and wording != _fields(row)["statement"]:
        summary.notes.append(
            f"{row.place} now reads differently, but {queries.ref(decision)} keeps its words. "
            "--sync updates them. If it is another project's record, use --project NAME."
        )
    today = queries.get(db, EVERYTHING, decision).status
    if row.status_from == "source" and row.status not in (as_imported, today):
        summary.notes.append(
            f"{row.place} says {row.status}, but {queries.ref(decision)} stays {today}: an "
            "import only adds, unless you give --sync."
        )


def _add(tx: Transaction, run: _Run, row: ImportRow, origin: str, key: str | None) -> int:
    decision = queries.next_id(tx.db)
    replaces = list(dict.fromkeys(run.by_key[key] for key in row.replaces))
    supersedes = _superseded_by(tx.db, run.summary, row, replaces) if replaces else []
    unresolved = _unresolved_with(tx.db, run, row, supersedes) if row.may_reverse else []
    facts: ImportFacts = {
        "decision": decision,
        "by": "operator",
        "via": "import",
        "origin": origin,
        "key": key,
        "status": row.status,
        "at": timestamp(row.at) if row.at else None,
        "author": _slack_user(row),
        "channel": row.channel,
        "message_ts": row.message_ts,
        "paths": limits.paths(row.paths),
        "repo": row.repo,
        "ratified_by": sorted(set(row.ratified_by)) if row.status in RATIFIED else [],
        "waits": True if row.status in OPEN else None,
        "rivals": sorted({run.by_key[key] for key in row.rivals}),
        "replaces": replaces,
        "may_replace": [],
        "supersedes": supersedes,
        "unresolved": unresolved,
        **parts.entry_facts(row, run.by_key[row.exception_to] if row.exception_to else None),
    }
    tx.record("decision.imported", facts, _fields(row, run.operator))
    cards.refresh(tx, *supersedes, *unresolved)
    return decision


def _unresolved_with(db: Connection, run: _Run, row: ImportRow, ended: list[int]) -> list[int]:
    """Return the binding decisions that a row may have reversed. It unsettles no wider one."""
    named = sorted({run.by_key[key] for key in row.may_reverse}.difference(ended))
    return [
        each.id
        for each in queries.several(db, EVERYTHING, named)
        if row.status == BINDING and each.binds and reaches_audience(db, row.channel, each.channel)
    ]


def _superseded_by(
    db: Connection, summary: ImportSummary, row: ImportRow, replaces: list[int]
) -> list[int]:
    ended = []
    for original in queries.several(db, EVERYTHING, replaces):
        has_no_successor = original.superseded_by is None
        if row.status in (BINDING, "superseded"):
            if has_no_successor and original.status not in ("rejected", "retired"):
                ended.append(original.id)
            else:
                summary.notes.append(
                    f"{row.place} replaces {original.ref}, which was already {original.status}."
                )
        # A retired row ends nothing, but may be the successor of what had ended anyway.
        elif row.status == "retired" and original.status == "superseded" and has_no_successor:
            ended.append(original.id)
    return ended
