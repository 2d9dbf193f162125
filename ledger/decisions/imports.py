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

from pydantic import BaseModel

from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.access import EVERYTHING, PUBLIC
from slipmark.ledger.decisions import parts, queries
from slipmark.ledger.decisions.parts import OptionalParts
from slipmark.ledger.decisions.status import BINDING, OPEN, RATIFIED, STATUSES, Status
from slipmark.ledger.kinds.decisions import ImportFacts, ImportFields
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.slack import cards, channels
from slipmark.ledger.store import Ledger, Transaction, read_property

_BATCH = 500  # rows to a transaction, so that a running bot is never kept from the lock for long
_SLACK_USER = re.compile(r"[UW](?=[A-Z_]*[0-9])[A-Z0-9_]{1,20}")
_OWN_KEY = re.compile(r"D-([0-9]{1,15})")
_FILE = re.compile(r"file:///[^\s<>|]+\.\w+")  # a record that has no web address
_RATIFIERS = 100

MEMBER_ID = re.compile(r"[UW][A-Z0-9_]{2,20}")
LINK = re.compile(r"https?://[^\s<>|]+")


@dataclass(frozen=True)
class ImportRow(OptionalParts):
    """A decision to import. `place` says where it was read.

    `replaces`, `rivals` and `exception_to` are the keys of earlier rows.
    A row is known again by its `identity`, or without one by its statement and key.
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


class ImportSummary(BaseModel):
    """`hidden` counts new decisions by channel, for channels not known to be public."""

    added: int = 0
    already_present: int = 0
    hidden: dict[str, int] = {}
    notes: list[str] = []


@dataclass
class _Run:
    operator: str
    summary: ImportSummary = field(default_factory=ImportSummary)
    by_key: dict[str, int] = field(default_factory=dict)


def import_decisions(
    ledger: Ledger,
    rows: Sequence[ImportRow],
    operator: str,
    *,
    public: Collection[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> ImportSummary:
    """Check every row, then add those that are new. One bad row and nothing is added."""
    with ledger.reading() as db:
        run = _Run(operator, by_key=_check(db, rows))
        origins = _origins(db, rows)
        ids = {name: channels.find(db, name) or name for name in {row.channel for row in rows}}
        rows = [replace(row, channel=ids[row.channel]) for row in rows]
        public = [ids.get(channel) or channel for channel in public]
        unknown = [channel for channel in public if not channels.is_known(db, channel)]
    for channel in unknown:
        channels.record_channel(ledger, channel, private=False)
    for start in range(0, len(rows), _BATCH):
        with ledger.writing() as tx:
            for position in range(start, min(start + _BATCH, len(rows))):
                _enter(tx, run, rows[position], origins[position])
        if progress:
            progress(position + 1, len(rows))
    return run.summary


def preview(db: Connection | None, rows: Sequence[ImportRow]) -> ImportSummary:
    """Check the rows, and count what importing them would add. None stands for no ledger yet."""
    _check(db, rows)
    if db is None:
        return ImportSummary(added=len(rows))
    summary = ImportSummary()
    for row, origin in zip(rows, _origins(db, rows), strict=True):
        if not _count_if_present(db, summary, row, origin):
            summary.added += 1
    return summary


def _check(db: Connection | None, rows: Sequence[ImportRow]) -> dict[str, int]:
    """Returns the keys that rows replace but that only an earlier import holds."""
    places: dict[str, str] = {}
    earlier: dict[str, int] = {}
    for row in rows:
        try:
            _fields(row)
            _check_facts(row)
            for key in row.replaces:
                if key not in places:
                    earlier[key] = _imported_before(db, key, "replaces")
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
    if len(row.replaces) > limits.REPLACES:
        raise InputError(f"One decision can replace {limits.REPLACES} others at most.")
    if row.at and row.at.year not in limits.YEARS:
        first, last = limits.YEARS[0], limits.YEARS[-1]
        raise InputError(f"The year must be from {first} to {last}; correct the date.")
    for key in [*row.replaces, row.exception_to or ""]:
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


def _origins(db: Connection, rows: Sequence[ImportRow]) -> list[str]:
    """A lasting name for each row. It is keyed, so one entry's reader cannot test guesses."""
    ledger_id = read_property(db, "ledger") or ""
    repeats: Counter[str] = Counter()
    origins = []
    for row in rows:
        statement = _composed(" ".join(row.statement.split()))
        context = row.key or [row.channel, row.at and timestamp(row.at)]
        identity = json.dumps(_composed(row.identity) if row.identity else [statement, context])
        repeats[identity] += 1
        message = f"{identity}{repeats[identity]}".encode()
        origins.append("import:" + hmac.digest(ledger_id.encode(), message, "sha256").hex()[:32])
    return origins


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
        "author": row.by and limits.line("author", row.by, limits.NAME),
        "imported_by": operator,
        **parts.entry_fields(row),
    }


def _enter(tx: Transaction, run: _Run, row: ImportRow, origin: str) -> None:
    summary = run.summary
    decision = _count_if_present(tx.db, summary, row, origin)
    if not decision:
        decision = _add(tx, run, row, origin)
        summary.added += 1
        if row.channel and not PUBLIC.sees_channel(tx.db, row.channel):
            summary.hidden[row.channel] = summary.hidden.get(row.channel, 0) + 1
    if row.key:
        run.by_key[row.key] = decision


def _count_if_present(
    db: Connection, summary: ImportSummary, row: ImportRow, origin: str
) -> int | None:
    decision = queries.with_origin(db, origin) or _exported_from(db, row)
    if decision:
        summary.already_present += 1
        _note_difference(db, summary, row, decision)
    return decision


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
        "SELECT status, text FROM history WHERE decision = ? ORDER BY seq LIMIT 1", (decision,)
    ).fetchone()
    if row.identity and wording and wording != _fields(row)["statement"]:
        summary.notes.append(
            f"{row.place} now reads differently, but {queries.ref(decision)} keeps its words. "
            "If it is another project's record, import it with --project NAME."
        )
    today = db.execute("SELECT status FROM decisions WHERE id = ?", (decision,)).fetchone()[0]
    if row.status not in (as_imported, today):
        summary.notes.append(
            f"{row.place} says {row.status}, but {queries.ref(decision)} stays {today}: an "
            "import only adds. Change it in Slack, or import a row that replaces it."
        )


def _add(tx: Transaction, run: _Run, row: ImportRow, origin: str) -> int:
    decision = queries.next_id(tx.db)
    replaces = list(dict.fromkeys(run.by_key[key] for key in row.replaces))
    supersedes = _superseded_by(tx.db, run.summary, row, replaces) if replaces else []
    fields = _fields(row, run.operator)
    # A Slack id is a pseudonym; any other name must stay erasable.
    slack_user = None
    if _SLACK_USER.fullmatch(row.by or ""):
        slack_user, fields["author"] = fields["author"], None
    facts: ImportFacts = {
        "decision": decision,
        "by": "operator",
        "via": "import",
        "origin": origin,
        "status": row.status,
        "at": timestamp(row.at) if row.at else None,
        "author": slack_user,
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
        **parts.entry_facts(row, run.by_key[row.exception_to] if row.exception_to else None),
    }
    tx.record("decision.imported", facts, fields)
    cards.refresh(tx, *supersedes)
    return decision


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
