"""Signed notes with Ed25519 keys, as c2sp.org/signed-note defines them."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from slipmark.errors import InputError
from slipmark.ledger.log.merkle import ProofError

MOST_SIGNATURES = 100

_ED25519 = b"\x01"
_PRIVATE = "PRIVATE+KEY+"
_KEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+(A[Q-Za-f][A-Za-z0-9+/]{42})")
_SIGNATURE = re.compile(r"— ([^\s+]+) (\S+)")
_FORBIDDEN = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")


def encode(raw: bytes) -> str:
    return b64encode(raw).decode()


def decode(text: str) -> bytes:
    try:
        raw = b64decode(text, validate=True)
    except ValueError:
        raw = b""
    # Spare bits would let two spellings of one value pass.
    if encode(raw) != text:
        raise ProofError("a value in it is not base64")
    return raw


@dataclass(frozen=True)
class Verifier:
    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _KEY.fullmatch(text.strip())
        key = cls(found[1], decode(found[3])[1:]) if found else None
        if key is None or str(key) != text.strip():
            raise InputError(
                "that is not a public key; give the whole line that `slipmark ledger key` prints"
            )
        return key

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{encode(_ED25519 + self.public)}"


@dataclass(frozen=True)
class Signer:
    name: str
    seed: bytes = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads the form that Go's note package writes."""
        found = _KEY.fullmatch(text.removeprefix(_PRIVATE))
        key = cls(found[1], decode(found[3])[1:]) if found else None
        if key is None or key.export() != text:
            raise InputError("that is not a signing key")
        return key

    @property
    def verifier(self) -> Verifier:
        public = Ed25519PrivateKey.from_private_bytes(self.seed).public_key()
        return Verifier(self.name, public.public_bytes_raw())

    def export(self) -> str:
        return f"{_PRIVATE}{self.name}+{self.verifier.id.hex()}+{encode(_ED25519 + self.seed)}"


def sign(text: str, signers: Iterable[Signer]) -> str:
    note = text + "\n"
    for signer in signers:
        signature = Ed25519PrivateKey.from_private_bytes(signer.seed).sign(text.encode())
        note += f"— {signer.name} {encode(signer.verifier.id + signature)}\n"
    return note


def open_note(note: str, keys: Iterable[Verifier]) -> str:
    """The text, provided that one of these keys signed it and none of them is forged."""
    text, blank, block = note.rpartition("\n\n")
    lines = block.removesuffix("\n").split("\n")
    if not blank or not block.endswith("\n") or _FORBIDDEN.search(note):
        raise ProofError("it is not a signed note")
    if len(lines) > MOST_SIGNATURES:
        raise ProofError(f"it has over {MOST_SIGNATURES} signatures")
    text += "\n"
    known = {(key.name, key.id): key for key in keys}
    signed = False
    for line in lines:
        found = _SIGNATURE.fullmatch(line)
        if not found or len(raw := decode(found[2])) < 5:
            raise ProofError("a signature line in it is malformed")
        if key := known.get((found[1], raw[:4])):
            try:
                Ed25519PublicKey.from_public_bytes(key.public).verify(raw[4:], text.encode())
            except InvalidSignature:
                raise ProofError("its signature does not match its text") from None
            signed = True
    if not signed:
        raise ProofError("it was signed by another key")
    return text
