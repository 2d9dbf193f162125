"""Checkpoints and proof files, as c2sp.org/tlog-checkpoint and /tlog-proof define them."""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from slipmark.ledger.log import merkle, signed_notes
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.log.signed_notes import Signer, Verifier

PROOF_HEADER = "c2sp.org/tlog-proof@v1"

_RESTORED = "/restored-"
_NUMBER = r"(0|[1-9][0-9]{0,18})"
_CHECKPOINT = re.compile(rf"([^\n]+)\n{_NUMBER}\n([A-Za-z0-9+/]{{43}}=)\n(?:[^\n]+\n)*")
_PROOF = re.compile(rf"{re.escape(PROOF_HEADER)}\n(?:extra \S*\n)?index {_NUMBER}\n((?:\S+\n)*)\n")


@dataclass(frozen=True)
class Checkpoint:
    """`note` is the signed text that the rest was read from."""

    origin: str
    size: int
    root: bytes
    note: str


def sign(size: int, root: bytes, signers: Sequence[Signer]) -> Checkpoint:
    origin = signers[-1].name
    note = signed_notes.sign(f"{origin}\n{size}\n{signed_notes.encode(root)}\n", signers)
    return Checkpoint(origin, size, root, note)


def open_checkpoint(note: str, keys: Iterable[Verifier]) -> Checkpoint:
    """A key vouches for its own log, under its first name or one that a restore gave it."""
    origin = note.partition("\n")[0]
    own = [Verifier(origin, key.public) for key in keys if family(key.name) == family(origin)]
    found = _CHECKPOINT.fullmatch(signed_notes.open_note(note, own))
    if not found:
        raise ProofError("it is not a checkpoint")
    return Checkpoint(origin, int(found[2]), signed_notes.decode(found[3]), note)


def size_of(note: str) -> int:
    """As the note claims it, unchecked."""
    return int(note.split("\n", 2)[1])


def family(origin: str) -> str:
    return origin.partition(_RESTORED)[0]


def restored_origin(origin: str) -> str:
    # Random, for one backup may be restored twice, on machines that know nothing of each other.
    return family(origin) + _RESTORED + secrets.token_hex(6)


def write_proof(index: int, hashes: Iterable[bytes], checkpoint: Checkpoint) -> str:
    lines = [PROOF_HEADER, f"index {index}", *map(signed_notes.encode, hashes), "", checkpoint.note]
    return "\n".join(lines)


def check_proof(proof: str, entry: bytes, keys: Iterable[Verifier]) -> tuple[int, Checkpoint]:
    """The entry's index, and the signed checkpoint that includes it."""
    found = _PROOF.match(proof)
    if not found:
        raise ProofError("its proof is not a tlog-proof")
    index, checkpoint = int(found[1]), open_checkpoint(proof[found.end() :], keys)
    merkle.check_inclusion(
        [signed_notes.decode(line) for line in found[2].split()],
        leaf=merkle.leaf_hash(entry),
        index=index,
        size=checkpoint.size,
        root=checkpoint.root,
    )
    return index, checkpoint
