"""The exact bytes that a signature covers, in each of the two formats."""

import base64
import binascii
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import rfc8785

from slipmark.errors import InputError

Format = Literal["slipmark", "intoto"]

SLIPMARK_PAYLOAD = "application/vnd.slipmark.attestation+json"
INTOTO_PAYLOAD = "application/vnd.in-toto+json"
STATEMENT = "https://in-toto.io/Statement/v1"
# A name, never fetched. The TypeScript Slipmark chose it, and existing signatures cover it.
PREDICATE = "https://github.com/founder-ship-it/Slipmark/attestation/v1"


class Payload(NamedTuple):
    type: str
    body: bytes


def payload_for(document: Mapping[str, Any], format: Format) -> Payload:
    unsigned = {key: value for key, value in document.items() if key != "signature"}
    if format == "slipmark":
        return Payload(SLIPMARK_PAYLOAD, canonical(unsigned))
    try:
        subjects = [
            {"name": subject["path"], "digest": {"sha256": subject["sha256"]}}
            for subject in unsigned["subjects"]
        ]
    except (KeyError, TypeError) as error:
        raise InputError("the record has no list of subjects") from error
    statement = {
        "_type": STATEMENT,
        "subject": subjects,
        "predicateType": PREDICATE,
        "predicate": unsigned,
    }
    return Payload(INTOTO_PAYLOAD, canonical(statement))


def payload_in(bundle: object) -> Payload:
    """What a Sigstore bundle says was signed. Nothing is verified here."""
    match bundle:
        case {"dsseEnvelope": {"payloadType": str(payload_type), "payload": str(encoded)}}:
            try:
                return Payload(payload_type, base64.b64decode(encoded, validate=True))
            except (binascii.Error, ValueError) as error:
                raise InputError("the signed payload is not base64") from error
    raise InputError("it is not a Sigstore bundle with a DSSE envelope")


def canonical(value: Any) -> bytes:
    try:
        return rfc8785.dumps(value)
    except (rfc8785.CanonicalizationError, UnicodeError, RecursionError) as error:
        raise InputError("it contains a value that canonical JSON cannot express") from error
