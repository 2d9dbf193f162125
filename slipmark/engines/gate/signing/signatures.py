"""Signing a record, and finding out who signed one. Checking never uses the network."""

import shlex
import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

from slipmark.engines.gate.signing.payloads import (
    INTOTO_PAYLOAD,
    SLIPMARK_PAYLOAD,
    Format,
    payload_for,
    payload_in,
)
from slipmark.errors import InputError, RefusedError

REQUIREMENT = "sigstore>=4.6,<4.7"

_FORMATS: dict[str, Format] = {SLIPMARK_PAYLOAD: "slipmark", INTOTO_PAYLOAD: "intoto"}


class Signature(NamedTuple):
    """Exactly one is set: who signed, why the signature is invalid, or why we cannot tell."""

    identity: str | None = None
    fault: str | None = None
    unchecked: str | None = None


def sign(
    document: Mapping[str, Any], format: Format, environment: Mapping[str, str]
) -> dict[str, Any]:
    """The value for the record's `signature` key. The signature enters a public log for good."""
    if advice := _missing_extra():
        raise InputError(f"cannot sign: {advice}")
    from slipmark.engines.gate.signing import keyless

    return {"bundle": keyless.sign(payload_for(document, format), environment)}


def check_signature(document: Mapping[str, Any], issuer: str) -> Signature:
    signature = document.get("signature")
    bundle = signature.get("bundle") if isinstance(signature, dict) else None
    try:
        signed = payload_in(bundle)
        if signed.type not in _FORMATS:
            return Signature(fault="what was signed is not an attestation")
        if signed != payload_for(document, _FORMATS[signed.type]):
            return Signature(fault="the record is not the one that was signed")
    except InputError as error:
        return Signature(fault=str(error))
    return check_bundle(bundle, issuer)


def check_bundle(bundle: object, issuer: str) -> Signature:
    """Who signed the payload that `payload_in` reads from this bundle."""
    if advice := _missing_extra():
        return Signature(unchecked=advice)
    from slipmark.engines.gate.signing import keyless

    try:
        return Signature(identity=keyless.verify(bundle, payload_in(bundle), issuer))
    except (InputError, RefusedError) as error:
        return Signature(fault=str(error))


def matches_identity(identity: str, patterns: Iterable[str]) -> bool:
    """A pattern covers the whole identity; `*` is any run of characters and the rest is literal."""
    return any(_matches(identity, pattern) for pattern in patterns)


def _matches(identity: str, pattern: str) -> bool:
    if "*" not in pattern:
        return identity == pattern
    head, *middle, tail = pattern.split("*")
    if not identity.startswith(head):
        return False
    rest = identity[len(head) :]
    for part in filter(None, middle):
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return rest.endswith(tail)


def _missing_extra() -> str | None:
    if find_spec("sigstore"):
        return None
    python = shlex.quote(sys.executable)
    install = (
        f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    )
    return f"signatures need the sigstore package; install it with: {install} '{REQUIREMENT}'"
