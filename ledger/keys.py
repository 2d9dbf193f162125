"""The keys that have signed this log. Each is named by an entry."""

from contextlib import suppress
from sqlite3 import Connection

from slipmark.errors import InputError, UnavailableError
from slipmark.ledger.kinds.general import KeyFacts
from slipmark.ledger.log import checkpoints, entries
from slipmark.ledger.log.checkpoints import Checkpoint
from slipmark.ledger.log.notary import CheckpointError, new_signer, open_kept, require_extends
from slipmark.ledger.log.signed_notes import Signer, Verifier
from slipmark.ledger.store import Ledger, Transaction


def every(db: Connection) -> list[Verifier]:
    """Oldest first, so the last one signs today."""
    try:
        found = [Verifier.parse(key) for (key,) in db.execute("SELECT key FROM keys ORDER BY seq")]
    except InputError:
        found = []
    if not found:
        raise CheckpointError("the table keys is damaged; run `slipmark ledger verify`")
    return found


def rotate(ledger: Ledger) -> Checkpoint:
    """Sign with a new key from now on. The old one, unless it is lost, also signs the handover."""
    notary = ledger.notary
    with ledger.database.lock:
        old: list[Signer] = []
        with suppress(UnavailableError):
            old = notary.signers()
        with ledger.database.writing() as db:
            known = every(db)
            kept = open_kept(notary.note(), known)
            require_extends(db, kept)
            new = new_signer(kept.origin)
            signers = [*(each for each in old if each.verifier in known), new]
            # Until the last step the file has both, so a crash at any point leaves a usable key.
            notary.keep_keys(signers)
            facts: KeyFacts = {"by": "operator", "key": str(new.verifier)}
            Transaction(db, ledger.clock()).record("key.rotated", facts)
            handover = checkpoints.sign(entries.head(db).size, require_extends(db, kept), signers)
        notary.keep(handover)
        notary.keep_keys([new])
    return handover
