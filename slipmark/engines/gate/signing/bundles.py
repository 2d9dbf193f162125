"""Files of signed in-toto statements, one on each line, as supply-chain tools exchange them."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from slipmark.engines.gate.model.policy import Bundle
from slipmark.engines.gate.model.records import Record, Unreadable
from slipmark.engines.gate.policy.report import VERIFIED, Result
from slipmark.engines.gate.signing.payloads import (
    INTOTO_PAYLOAD,
    PREDICATE,
    STATEMENT,
    canonical,
    payload_in,
)
from slipmark.engines.gate.signing.signatures import check_bundle, matches_identity
from slipmark.errors import InputError, SlipmarkError
from slipmark.util.decoding import decode

FILE_BYTES = 64 * 2**20
LINES = 10_000

Layout = Literal["dsse", "sigstore"]


class Export(NamedTuple):
    lines: list[bytes]
    skipped: list[str]


class Line(NamedTuple):
    """What became of one line of a bundle file."""

    number: int
    status: Literal["verified", "refused", "ignored", "malformed"]
    message: str
    predicate_type: str | None = None
    signer: str | None = None
    details: Sequence[Result] = ()

    def as_json(self) -> dict[str, Any]:
        keys = {
            "line": self.number,
            "status": self.status,
            "message": self.message,
            "predicateType": self.predicate_type,
            "signer": self.signer,
            "details": [each.as_json() for each in self.details],
        }
        return {key: value for key, value in keys.items() if value}


class BundleResult(NamedTuple):
    """`missing` are the required predicate types that have no verified line."""

    lines: list[Line]
    missing: list[str]

    def counted(self, *statuses: str) -> int:
        return sum(each.status in statuses for each in self.lines)

    @property
    def ok(self) -> bool:
        return not self.missing and not self.counted("refused", "malformed")


def export(
    records: Sequence[Record | Unreadable], layout: Layout, includes: Sequence[Path]
) -> Export:
    found = Export([], [])
    for record in records:
        try:
            found.lines.append(_exported(record, layout))
        except InputError as error:
            found.skipped.append(f"{record.name} is left out: {error}")
    for path in includes:
        for number, text in read_lines(path):
            try:
                found.lines.append(_included(_parse(text), layout))
            except InputError as error:
                raise InputError(f"cannot include line {number} of {path}: {error}") from None
    return found


def judge_lines(
    path: Path, demands: Bundle, judge: Callable[[object], list[Result]]
) -> BundleResult:
    """`judge` gives the gate's results for one attestation, whose signature it checks too."""
    lines = [_judge_line(number, text, demands, judge) for number, text in read_lines(path)]
    met = {each.predicate_type for each in lines if each.status == VERIFIED}
    return BundleResult(
        lines, [d.predicate_type for d in demands.require if d.predicate_type not in met]
    )


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open("rb") as file:
            content = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); check the path") from None
    if len(content) > FILE_BYTES or content.count(b"\n") > LINES:
        raise InputError(f"{path} is over {FILE_BYTES >> 20} MB or {LINES:,} lines; split it")
    # PowerShell's > writes UTF-16.
    text = decode(content)
    return ((n, line) for n, line in enumerate(text.split("\n"), start=1) if line.strip())


def _parse(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError("it is not JSON") from None


def _exported(record: Record | Unreadable, layout: Layout) -> bytes:
    if isinstance(record, Unreadable):
        raise InputError(record.fault)
    bundle = record.document["signature"]["bundle"] if record.signed else None
    if bundle is None or payload_in(bundle).type != INTOTO_PAYLOAD:
        raise InputError("it was not signed with --sign-format intoto")
    if layout == "sigstore":
        return canonical(bundle)
    envelope = bundle["dsseEnvelope"]
    return canonical({key: envelope.get(key) for key in ("payload", "payloadType", "signatures")})


def _included(value: object, layout: Layout) -> bytes:
    match layout, value:
        case "dsse", {"payload": str(), "payloadType": str(), "signatures": list()}:
            pass
        case "sigstore", {"mediaType": str(), "dsseEnvelope": dict()}:
            pass
        case _:
            raise InputError(f"it is not in the {layout} format; see --format")
    return json.dumps(value, separators=(",", ":")).encode()


def _statement(bundle: object) -> dict[str, Any]:
    payload = payload_in(bundle)
    statement = _parse(payload.body) if payload.type == INTOTO_PAYLOAD else {}
    match statement:
        case {"_type": kind, "predicateType": str(), "subject": list()} if kind == STATEMENT:
            return dict(statement)
    raise InputError("what was signed is not an in-toto v1 Statement")


def _judge_line(
    number: int, text: str, demands: Bundle, judge: Callable[[object], list[Result]]
) -> Line:
    try:
        bundle = _parse(text)
        statement = _statement(bundle)
    except InputError as error:
        return Line(number, "malformed", str(error))
    kind = statement["predicateType"]
    demand = next((each for each in demands.require if each.predicate_type == kind), None)
    if demand is None:
        return Line(number, "ignored", f"the policy does not require {kind}", kind)
    signature = check_bundle(bundle, demands.issuer)
    if signature.unchecked:
        raise SlipmarkError(f"cannot check line {number}: {signature.unchecked}")
    signer = signature.identity
    if signer is None:
        return Line(number, "refused", f"its signature fails: {signature.fault}", kind)
    if not matches_identity(signer, demand.signers):
        return Line(number, "refused", f"{signer} is not a listed signer of {kind}", kind, signer)
    if kind != PREDICATE:
        return Line(number, "refused", f"Slipmark cannot check a claim of {kind}", kind, signer)
    predicate = statement.get("predicate")
    # As a signed record, the statement's subjects are also checked against the predicate's.
    signed = predicate | {"signature": {"bundle": bundle}} if isinstance(predicate, dict) else None
    details = judge(signed)
    failures = [each for each in details if each.status != VERIFIED]
    status: Literal["verified", "refused"] = "refused" if failures or not details else "verified"
    message = "; ".join(each.message for each in (failures or details)[:3])
    return Line(number, status, message, kind, signer, details)
