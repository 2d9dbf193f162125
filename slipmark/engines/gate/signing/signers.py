"""Who signed a record, and whether that is someone whom the policy trusts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from slipmark.engines.gate.model.records import Record
from slipmark.errors import SlipmarkError

if TYPE_CHECKING:
    from slipmark.engines.gate.signing.signatures import Signature


class Signers:
    """`lists` are lists of identity patterns, and a trusted signer is on every one."""

    def __init__(self, issuer: str, *lists: Sequence[str], check: bool = True) -> None:
        self._issuer = issuer
        self._lists = [each for each in lists if each]
        self._check = check
        self._checked: dict[int, tuple[Record, Signature]] = {}

    def fault(self, record: Record) -> str | None:
        found = self._signature(record)
        return found.fault if found else None

    def identity(self, record: Record, *, needed: bool = False) -> str | None:
        """With `needed`, a signature that cannot be checked is an error."""
        found = self._signature(record)
        if found and found.unchecked and needed:
            raise SlipmarkError(f"cannot check the signature on {record.name}: {found.unchecked}")
        return found.identity if found and not found.fault else None

    def accepts(self, identity: str) -> bool:
        """With no list, every signer is accepted."""
        return all(_on(identity, each) for each in self._lists)

    def vouches(self, record: Record, patterns: Sequence[str] = ()) -> bool:
        """Signed by one of `patterns`, or else by a listed signer. Anyone can sign as someone."""
        if not patterns and not self._lists:
            return False
        identity = self.identity(record, needed=True)
        if identity is None:
            return False
        return _on(identity, patterns) if patterns else self.accepts(identity)

    def notes(self) -> list[str]:
        return [
            f"The signature on {record.name} was not checked: {signature.unchecked}"
            for record, signature in self._checked.values()
            if signature.unchecked
        ]

    def _signature(self, record: Record) -> "Signature | None":
        if not record.signed or not self._check:
            return None
        if id(record) not in self._checked:
            from slipmark.engines.gate.signing.signatures import check_signature

            self._checked[id(record)] = record, check_signature(record.document, self._issuer)
        return self._checked[id(record)][1]


def _on(identity: str, patterns: Sequence[str]) -> bool:
    from slipmark.engines.gate.signing.signatures import matches_identity

    return matches_identity(identity, patterns)
