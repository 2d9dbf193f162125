"""A preflight's receipt. The log's key seals it, for no entry records that the agent asked."""

from hashlib import sha256
from sqlite3 import Connection

from pydantic import BaseModel, ConfigDict, Field

from slipmark.ledger import keys
from slipmark.ledger.audit import receipts
from slipmark.ledger.log import checkpoints, entries, signed_notes
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.log.notary import CheckpointError, require_extends
from slipmark.ledger.store import Ledger

# No checkpoint begins like this, so a seal can never pass for one.
_PURPOSE = "slipmark preflight receipt v1"


class ReceiptCitation(BaseModel):
    """`entry` is the hash of the entry that worded it, as in an attestation."""

    model_config = ConfigDict(extra="forbid")

    ref: str = Field(pattern=r"^D-[0-9]{1,15}$")
    entry: str


class ReceiptBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    at: str
    action: str
    paths: list[str]
    repo: str | None = None
    size: int = Field(ge=0, lt=2**53)
    head: str
    decisions: list[ReceiptCitation]


class PreflightReceipt(ReceiptBody):
    """`seal` is a signed note's signature over all the rest."""

    checkpoint: str
    seal: str


def seal(ledger: Ledger, body: ReceiptBody) -> PreflightReceipt:
    made = PreflightReceipt(
        **dict(body), checkpoint=receipts.covering(ledger, body.size).note, seal=""
    )
    with ledger.reading() as db:
        known = [key.public for key in keys.every(db)]
    signers = [each for each in ledger.notary.signers() if each.verifier.public in known]
    if not signers:
        raise CheckpointError("the signing key is not this log's; run `slipmark ledger verify`")
    made.seal = signed_notes.sign(_text(made), signers[-1:]).rpartition("\n\n")[2].strip("—\n ")
    return made


def open_seal(db: Connection, receipt: PreflightReceipt) -> None:
    """Raises ProofError unless this log sealed all of it, and still has the entries it names."""
    known = keys.every(db)
    name = receipt.seal.partition(" ")[0]
    own = [key for key in known if checkpoints.family(key.name) == checkpoints.family(name)]
    if not own:
        raise ProofError("another ledger made it")
    try:
        note = f"{_text(receipt)}\n— {receipt.seal}\n"
        signed_notes.open_note(note, [signed_notes.Verifier(name, key.public) for key in own])
    except (ProofError, ValueError):
        raise ProofError("it was changed after the ledger sealed it") from None
    try:
        require_extends(db, checkpoints.open_checkpoint(receipt.checkpoint, known))
    except CheckpointError as error:
        raise ProofError(f"it is genuine, but {error}") from None
    if entries.head_at(db, receipt.size).hash != receipt.head:
        raise ProofError(f"entry {receipt.size} is no longer the one that it names")


def _text(receipt: PreflightReceipt) -> str:
    body = entries.canonical(receipt.model_dump(exclude={"seal"}))
    return f"{_PURPOSE}\n{sha256(body).hexdigest()}\n"
