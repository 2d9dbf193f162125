"""Checking a preflight's receipt: whether it was true when made, and what has changed since."""

import json
from collections.abc import Iterator, Sequence
from sqlite3 import Connection

from pydantic import BaseModel

from slipmark.errors import SlipmarkError
from slipmark.ledger import history
from slipmark.ledger.access import EVERYTHING, Viewer
from slipmark.ledger.decisions import citations, pairs, queries
from slipmark.ledger.decisions.citations import Citable
from slipmark.ledger.decisions.status import status_at_entry
from slipmark.ledger.history import Aspect, Step, is_step
from slipmark.ledger.kinds.decisions import ScopeFacts
from slipmark.ledger.log import entries
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.preflight import applicable
from slipmark.ledger.preflight.receipt import PreflightReceipt, open_seal
from slipmark.ledger.store import Ledger


class DecisionChange(BaseModel):
    ref: str
    what: str


class ReceiptCheck(BaseModel):
    """`unseen` governed the receipt's paths then, in channels that its holder could not see."""

    ok: bool
    fault: str | None = None
    size_now: int
    binding_then: list[Citable] = []
    unseen: list[Citable] = []
    changes: list[DecisionChange] = []


def check(ledger: Ledger, viewer: Viewer, receipt: PreflightReceipt) -> ReceiptCheck:
    with ledger.reading() as db:
        size = entries.head(db).size
        try:
            open_seal(db, receipt)
            then = _binding_then(db, viewer, receipt)
        except ProofError as error:
            return ReceiptCheck(ok=False, fault=str(error), size_now=size)
        listed = {each.id for each in then}
        scoped = _as_they_were(db, viewer, receipt, _ever_scoped(db))
        governed_then = _governing(scoped, receipt)
        today = citations.look_up(db, viewer, [], governing=bool(receipt.paths)).decisions
        known = listed | {each.id for each in governed_then}
        changes = [*_changes(db, viewer, then)]
        changes += [
            DecisionChange(
                ref=queries.ref(each.id), what=f'now governs its paths: "{each.statement}"'
            )
            for each in _governing(today, receipt)
            if each.id not in known
        ]
        unlisted = [each for each in governed_then if each.id not in listed]
        unseen = [each for each in unlisted if not _was_unresolved(db, each.id, receipt)]
    return ReceiptCheck(ok=True, size_now=size, binding_then=then, unseen=unseen, changes=changes)


def _binding_then(db: Connection, viewer: Viewer, receipt: PreflightReceipt) -> list[Citable]:
    wanted = {queries.parse_ref(each.ref): each for each in receipt.decisions}
    found = {each.id: each for each in _as_they_were(db, viewer, receipt, list(wanted))}
    for number, relied in wanted.items():
        if number not in found:
            raise SlipmarkError(
                f"The receipt is genuine, but you cannot see {relied.ref}. Check it with a "
                "personal token, or with --all-channels on the ledger's machine."
            )
        if not found[number].binds or found[number].entry != relied.entry:
            raise ProofError(f"{relied.ref} was not binding, so worded, at entry {receipt.size}")
    return list(found.values())


def _was_unresolved(db: Connection, decision: int, receipt: PreflightReceipt) -> bool:
    """Return whether a preflight then gave it as a candidate, which a receipt does not list."""
    partners = pairs.unresolved_at_entry(db, decision, receipt.size)
    return any(each.binds for each in _as_they_were(db, EVERYTHING, receipt, partners))


def _ever_scoped(db: Connection) -> list[int]:
    rows = db.execute(
        f"""SELECT id FROM decisions WHERE paths != '[]'
            UNION SELECT decision FROM history h
            WHERE {is_step(Step.SCOPED, Step.EDITED, Step.TEXT_SYNCED)}"""
    )
    return [number for (number,) in rows]


def _as_they_were(
    db: Connection, viewer: Viewer, receipt: PreflightReceipt, ids: Sequence[int]
) -> list[Citable]:
    """By position in the log, not by time: an import can date its rows earlier."""

    def last(aspect: Aspect) -> str:
        return history.latest("h.seq", f"h.seq <= :size AND {history.changes(aspect)}")

    rows = db.execute(
        f"""SELECT d.id, {status_at_entry(":size", ":at")} AS status, worded.hash,
                   json_extract(scoped.body, '$.facts') AS facts,
                   (SELECT text FROM fields WHERE seq = worded.seq AND name = 'statement') AS words
            FROM decisions d
            JOIN entries worded ON worded.seq = {last(Aspect.WORDING)}
            JOIN entries scoped ON scoped.seq = {last(Aspect.SCOPE)}
            WHERE d.id IN (SELECT value FROM json_each(:ids)) AND {viewer.sees("d.channel")}
            ORDER BY d.id""",
        {"size": receipt.size, "at": receipt.at, "ids": json.dumps(ids), **viewer.parameters()},
    )
    found = []
    for row in rows:
        facts: ScopeFacts = json.loads(row["facts"])
        found.append(
            Citable(
                id=row["id"],
                entry=row["hash"].hex(),
                status=row["status"],
                statement=row["words"] or queries.ERASED,
                superseded_by=None,
                paths=list(facts.get("paths", ())),
                repo=facts.get("repo"),
            )
        )
    return found


def _governing(among: Sequence[Citable], receipt: PreflightReceipt) -> list[Citable]:
    reached = applicable.reaches(among, receipt.paths, receipt.repo)
    return [each for each in among if each.id in reached and reached[each.id].certain]


def _changes(db: Connection, viewer: Viewer, then: Sequence[Citable]) -> Iterator[DecisionChange]:
    ids = [each.id for each in then]
    today = {each.id: each for each in citations.look_up(db, viewer, ids, False).decisions}
    for old in then:
        now, what = today[old.id], None
        if now.status == "superseded":
            latest, seen = now, {now.id}
            while latest.superseded_by in today and latest.superseded_by not in seen:
                latest = today[latest.superseded_by]
                seen.add(latest.id)
            named = f'{queries.ref(latest.id)} ({latest.status}): "{latest.statement}"'
            what = f"was superseded by {'one that you cannot see' if latest is now else named}"
        elif not now.binds:
            what = f"no longer binds: it is {now.status}"
        elif now.maybe_reversed:
            later = " or ".join(map(queries.ref, now.unresolved_with)) or "a later decision"
            what = f"may have been reversed: it is unresolved with {later}"
        elif now.entry != old.entry:
            what = f'was reworded: "{now.statement}"'
        elif (now.paths, now.repo) != (old.paths, old.repo):
            where = f" in {now.repo}" if now.repo else ""
            what = f"now governs {', '.join(now.paths) or 'no files'}{where}"
        if what:
            yield DecisionChange(ref=queries.ref(old.id), what=what)
