"""When a reviewer's newer verdict takes the place of an older one."""

from collections.abc import Sequence
from functools import cached_property

from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.records import DELETED, Entry, Record
from slipmark.engines.gate.signing.signers import Signers


def outranks(new: Record, old: Record, signers: Signers) -> bool:
    """`by` is only a claim, so a weaker record under the same name retires nothing."""
    if old.kind == "human" and new.kind != "human":
        return False
    if not old.signed:
        return True
    signer = signers.identity(new)
    return signer is not None and (signer == signers.identity(old) or signers.vouches(new))


def objection_stands(record: Record, checkout: Checkout) -> bool:
    """A verdict that does not pass, on files that nobody has changed since."""
    return not record.passing and checkout.unchanged_since(record)


class Succession:
    def __init__(self, records: Sequence[Record], checkout: Checkout, signers: Signers) -> None:
        self._records = records
        self._checkout = checkout
        self._signers = signers
        self._weighed: dict[tuple[str, bytes, bytes], bool] = {}

    def successor(self, old: Record, entry: Entry) -> Record | None:
        """Return this reviewer's current record for this file."""
        later = self._by_subject.get((old.by, entry.path), [])
        renamed = entry.sha256 != DELETED and self._checkout.known_state(entry.path) == DELETED
        if renamed and old.passing:
            later = later + self._by_subject.get((old.by, f"/{entry.sha256}"), [])
        for new in later:
            pair = (old.name, old.content, new.content)
            if pair not in self._weighed:
                self._weighed[pair] = new is not old and self._retires(new, old)
            if self._weighed[pair]:
                return new
        return None

    def succeeded(self, old: Record) -> bool:
        return all(self.successor(old, entry) for entry in old.subjects)

    def _retires(self, new: Record, old: Record) -> bool:
        if not (new.reverses and old.digest in new.reverses):
            if new.time <= old.time:
                return False
            if new.passing and objection_stands(old, self._checkout):
                return False
        return outranks(new, old, self._signers)

    @cached_property
    def _by_subject(self) -> dict[tuple[str, str], list[Record]]:
        """By path and by hash, newest first. No path that counts begins with a slash."""
        found: dict[tuple[str, str], list[Record]] = {}
        for record in sorted(self._records, key=lambda each: -each.time):
            for entry in record.subjects:
                if not entry.rejected:
                    found.setdefault((record.by, entry.path), []).append(record)
                    found.setdefault((record.by, f"/{entry.sha256}"), []).append(record)
        return found
