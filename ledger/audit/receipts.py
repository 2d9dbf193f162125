"""Receipts: one entry, with the proof that the signed log contains it. They show no other entry."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from slipmark.errors import NotFoundError
from slipmark.ledger import keys, kinds
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.replay import RATIFY
from slipmark.ledger.decisions.status import binds
from slipmark.ledger.history import Step, is_step
from slipmark.ledger.kinds.decisions import TextSynced, WordingEntry
from slipmark.ledger.log import checkpoints, entries, merkle, signed_notes
from slipmark.ledger.log.checkpoints import Checkpoint
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.log.notary import open_kept
from slipmark.ledger.log.signed_notes import Verifier
from slipmark.ledger.store import Ledger


class Opening(BaseModel):
    """What a field's commitment hides. `salt` is in base64."""

    model_config = ConfigDict(extra="forbid")

    salt: str
    text: str


class Receipt(BaseModel):
    """`entry` is the exact text that was hashed, and `proof` is a C2SP tlog-proof."""

    model_config = ConfigDict(extra="forbid")

    entry: str
    proof: str
    fields: dict[str, Opening] = {}


class VerifiedReceipt(BaseModel):
    """What a receipt proves. `withheld` names the fields that it does not reveal."""

    seq: int
    at: str
    kind: str
    facts: dict[str, Any]
    fields: dict[str, str]
    withheld: list[str]
    origin: str
    size: int

    @property
    def entry(self) -> entries.Entry:
        return entries.Entry(self.seq, self.at, self.kind, self.facts, self.fields)


class Ratification(BaseModel):
    decision: int
    statement: str | None
    by: list[str]
    at: str
    imported: bool


def receipt(ledger: Ledger, seq: int, *, reveal: bool) -> Receipt:
    """The caller has checked who may see the entry's facts and, with `reveal`, its text.

    Call it outside `ledger.writing()`: an entry that is not signed yet is signed first.
    """
    return several(ledger, [seq], reveal=reveal)[0]


def several(ledger: Ledger, seqs: Sequence[int], *, reveal: bool) -> list[Receipt]:
    """Receipts that share one checkpoint."""
    with ledger.reading() as db:
        size = entries.head(db).size
    for seq in seqs:
        if not 1 <= seq <= size:
            raise NotFoundError(f"There is no entry {seq}; the log has entries 1 to {size}.")
    checkpoint = covering(ledger, max(seqs, default=0))
    with ledger.reading() as db:
        return [_receipt(db, seq, checkpoint, reveal) for seq in seqs]


def for_decision(ledger: Ledger, viewer: Viewer, decision: int, *, reveal: bool) -> list[Receipt]:
    """Its wording, its approvals and its latest scope. No text but the statement is revealed."""
    with ledger.reading() as db:
        queries.get(db, viewer, decision)
        rows = db.execute(
            f"""SELECT worded_seq FROM decisions WHERE id = ?1
               UNION SELECT seq FROM votes WHERE decision = ?1 AND motion = ?2
               UNION SELECT max(seq) FROM history h
                     WHERE decision = ?1 AND {is_step(Step.SCOPED)}
               UNION SELECT max(seq) FROM history h
                     WHERE decision = ?1 AND {is_step(Step.SETTLED_BY_IMPORT)}""",
            (decision, RATIFY),
        )
        seqs = sorted(seq for (seq,) in rows if seq)
    made = several(ledger, seqs, reveal=reveal)
    for each in made:
        each.fields = {name: text for name, text in each.fields.items() if name == "statement"}
    return made


def covering(ledger: Ledger, size: int) -> Checkpoint:
    """A checkpoint of at least this size. The kept one serves if it can, which needs no write."""
    note = ledger.notary.note()
    with ledger.reading() as db:
        kept = open_kept(note, keys.every(db))
    return kept if kept.size >= size else ledger.checkpoint()


def check(receipt: Receipt, public_keys: Iterable[Verifier]) -> VerifiedReceipt:
    """Needs no ledger. Raises ProofError unless one of the keys vouches for all of it."""
    body = receipt.entry.encode(errors="replace")
    index, checkpoint = checkpoints.check_proof(receipt.proof, body, public_keys)
    try:
        entry = json.loads(body)
        proven = VerifiedReceipt.model_validate(
            entry | {"withheld": [], "origin": checkpoint.origin, "size": checkpoint.size}
        )
    except (ValueError, TypeError, RecursionError, ValidationError):
        raise ProofError("what it proves is not a ledger entry") from None
    if proven.seq != index + 1:
        raise ProofError("its entry is not where it says it is")
    committed = proven.fields
    _check_openings(receipt, committed)
    proven.fields = {name: opening.text for name, opening in receipt.fields.items()}
    proven.withheld = sorted(committed.keys() - receipt.fields.keys())
    return proven


def ratifications(proven: Sequence[VerifiedReceipt]) -> list[Ratification]:
    """Return each wording that these entries show, if they also show that it was ratified."""
    wordings: dict[tuple[str, int, int], WordingEntry | TextSynced] = {}
    approvers: dict[tuple[str, int, int], list[str]] = defaultdict(list)
    found = []
    for each in sorted(proven, key=lambda each: each.seq):
        entry = kinds.typed(each.entry)
        if not kinds.is_about_decision(entry):
            continue
        decision, ratifies = entry.facts["decision"], False
        key = (each.origin, decision, 1)
        match entry.kind:
            case "decision.proposed":
                wordings[key] = entry
            case "decision.imported":
                wordings[key], ratifies = entry, binds(entry.facts["status"])
            case "decision.revised":
                wordings[each.origin, decision, entry.facts["revision"]] = entry
            case "decision.text_synced":
                key = (each.origin, decision, entry.facts["revision"])
                wordings[key], ratifies = entry, binds(entry.facts["status"])
            case "decision.status_synced":
                key = (each.origin, decision, entry.facts["revision"])
                shown = wordings.get(key)
                is_counted = (
                    shown and shown.kind == "decision.text_synced" and binds(shown.facts["status"])
                )
                ratifies = binds(entry.facts.get("status") or "") and not is_counted
            case "decision.approved" | "decision.ratified":
                key = (each.origin, decision, entry.facts["revision"])
                approvers[key].append(entry.facts["by"])
                ratifies = entry.kind == "decision.ratified"
            case "decision.approval_withdrawn" | "decision.contested" | "decision.rejected":
                pass
            case "decision.retirement_asked" | "decision.retired" | "decision.message_changed":
                pass
            case "decision.reopened" | "decision.answered" | "decision.answer_undone":
                pass
            case "decision.keep_asked" | "decision.kept":
                pass
            case "decision.scope_asked" | "decision.scoped":
                pass
            case _:
                kinds.ignore_newer_kind(entry)
        if ratifies and key in wordings:
            found.append(
                Ratification(
                    decision=decision,
                    statement=wordings[key].fields.get("statement"),
                    by=list(dict.fromkeys(approvers[key])),
                    at=each.at,
                    imported=each.kind != "decision.ratified",
                )
            )
    return found


def _check_openings(receipt: Receipt, committed: dict[str, str]) -> None:
    for name, opening in receipt.fields.items():
        text = opening.text.encode(errors="surrogatepass")
        if not entries.opens(committed.get(name), signed_notes.decode(opening.salt), text):
            raise ProofError(f"its {name} is not the text that was recorded")


def _receipt(db: Connection, seq: int, checkpoint: Checkpoint, reveal: bool) -> Receipt:
    (body,) = db.execute(
        "SELECT CAST(body AS BLOB) FROM entries WHERE seq = ?", (seq,)
    ).fetchone() or (b"",)
    stored = db.execute("SELECT name, salt, text FROM fields WHERE seq = ? AND ?", (seq, reveal))
    fields = {
        name: Opening(salt=signed_notes.encode(salt), text=text) for name, salt, text in stored
    }
    hashes = merkle.prove_inclusion(entries.subtrees(db), seq - 1, checkpoint.size)
    proof = checkpoints.write_proof(seq - 1, hashes, checkpoint)
    made = Receipt(entry=body.decode(errors="replace"), proof=proof, fields=fields)
    try:
        leaf, size, root = merkle.leaf_hash(body), checkpoint.size, checkpoint.root
        merkle.check_inclusion(hashes, leaf=leaf, index=seq - 1, size=size, root=root)
        _check_openings(made, json.loads(body)["fields"])
    except ProofError:
        raise ProofError(
            f"entry {seq} is not as it was signed; run `slipmark ledger verify`"
        ) from None
    return made
