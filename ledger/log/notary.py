"""The signing key and the latest checkpoint: two files that are kept outside the database."""

import os
from collections.abc import Sequence
from pathlib import Path
from sqlite3 import Connection

from slipmark.errors import InputError, RefusedError, UnavailableError
from slipmark.ledger.log import checkpoints, entries, files, merkle
from slipmark.ledger.log.checkpoints import Checkpoint
from slipmark.ledger.log.entries import BrokenLogError, Head
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.log.signed_notes import Signer, Verifier

KEY_FILE = "ledger.key"
CHECKPOINT_FILE = "ledger.checkpoint"


class CheckpointError(RefusedError):
    """The log is not the one that was signed. `seq` is its first missing entry, if known."""

    def __init__(self, message: str, seq: int | None = None) -> None:
        super().__init__(message)
        self.seq = seq


class Notary:
    """Whatever takes a connection, or writes a file, is called under the write lock."""

    def __init__(self, home: Path) -> None:
        self.key_path = home / KEY_FILE
        self.checkpoint_path = home / CHECKPOINT_FILE
        self._kept: Checkpoint | None = None
        self._seen = Head(0, entries.NO_ENTRY)

    def note(self) -> str:
        """The kept checkpoint, unchecked. Read it before the snapshot that it is compared with."""
        note = _read(self.checkpoint_path)
        if note is None:
            raise CheckpointError(
                f"{CHECKPOINT_FILE} is missing from the data folder, so nothing shows that the "
                "log is whole"
            )
        return note

    def signers(self) -> list[Signer]:
        """One key; two only during a rotation, the newer last."""
        try:
            found = [Signer.parse(line) for line in (_read(self.key_path) or "").split()]
        except InputError:
            found = []
        if not found:
            raise UnavailableError(
                f"{self.key_path} is missing or damaged; put it back from a backup, or make a "
                "new one with `slipmark ledger key --rotate`"
            )
        return found

    def keep_keys(self, signers: Sequence[Signer]) -> None:
        files.replace(self.key_path, "".join(f"{key.export()}\n" for key in signers).encode())

    def begin(self, origin: str) -> Verifier:
        """The key for a log that is still empty. Its files come first, so none is ever missing."""
        if not self.checkpoint_path.exists():
            signer = new_signer(origin)
            self.keep_keys([signer])
            self.keep(checkpoints.sign(0, merkle.EMPTY_ROOT, [signer]))
        return self.signers()[-1].verifier

    def keep(self, checkpoint: Checkpoint) -> None:
        files.replace(self.checkpoint_path, checkpoint.note.encode())
        self._kept = checkpoint

    def saw(self, head: Head) -> None:
        """Note a commit, so that this process misses it even before it is signed."""
        self._seen = head

    def guard(self, db: Connection) -> Checkpoint:
        """Refuse a log that has lost or changed what was signed. Returns the kept checkpoint."""
        try:
            note = self.note()
            if self._kept is None or note != self._kept.note:
                kept = open_kept(note, [each.verifier for each in self.signers()])
                require_extends(db, kept)
                restored = self._kept is not None and kept.origin != self._kept.origin
                if restored or kept.size > self._seen.size:
                    self._seen = entries.head_at(db, kept.size)
                self._kept = kept
            if entries.head_at(db, self._seen.size) != self._seen:
                raise CheckpointError(
                    f"entry {self._seen.size} was written, and is now missing or changed"
                )
        except CheckpointError as error:
            raise _refusal(error) from None
        return self._kept

    def advance(self, db: Connection) -> Checkpoint:
        """Sign all that is committed, and never a tree that does not extend the last one."""
        kept, head = self.guard(db), entries.head(db)
        if head.size == kept.size:
            return kept
        try:
            root = require_extends(db, kept)
        except CheckpointError as error:
            raise _refusal(error) from None
        signed = checkpoints.sign(head.size, root, self.signers())
        self.keep(signed)
        self._seen = head
        return signed


def new_signer(origin: str) -> Signer:
    return Signer(origin, os.urandom(32))


def open_kept(note: str, keys: Sequence[Verifier]) -> Checkpoint:
    try:
        return checkpoints.open_checkpoint(note, keys)
    except ProofError as error:
        raise CheckpointError(f"{CHECKPOINT_FILE} is not this log's: {error}") from None


def require_extends(db: Connection, checkpoint: Checkpoint) -> bytes:
    """Today's root, once a consistency proof has joined it to the checkpoint's."""
    size, subtrees = entries.head(db).size, entries.subtrees(db)
    if size < checkpoint.size:
        raise CheckpointError(
            f"the log was cut short or rolled back: it has {size:,} entries, but a checkpoint "
            f"was signed for {checkpoint.size:,}",
            size + 1,
        )
    try:
        root = merkle.root(subtrees, size)
        if checkpoint.size:
            proof = merkle.prove_consistency(subtrees, checkpoint.size, size)
            merkle.check_consistency(
                proof, old_size=checkpoint.size, old_root=checkpoint.root, size=size, root=root
            )
    except (ProofError, BrokenLogError):
        raise CheckpointError(
            f"the log was rewritten: its first {checkpoint.size:,} entries are not those that a "
            "checkpoint was signed for"
        ) from None
    return root


def _refusal(error: CheckpointError) -> UnavailableError:
    # Unavailable, so that queued work waits for the operator and is not dropped.
    return UnavailableError(
        f"the ledger accepts no more entries, because {error}. Run `slipmark ledger verify`; to "
        "continue from a backup or from this copy, run `slipmark ledger restore`"
    )


def _read(path: Path) -> str | None:
    try:
        return path.read_bytes().decode(errors="replace")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UnavailableError(
            f"cannot read {path} ({error.strerror}); run this as the data folder's owner"
        ) from error
