"""Once a day, hands the checkpoint to someone who cannot be made to forget it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, TypedDict

import httpx2
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.ledger.log import checkpoints, files, merkle, signed_notes
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.log.queues import OUTBOX, Job, Topic
from slipmark.ledger.log.signed_notes import Signer, Verifier
from slipmark.ledger.store import Ledger
from slipmark.workflows.jobs.worker import Workers

ANCHORS = "anchors"
SIGN_SECONDS = 1
DAILY_POLL_SECONDS = 60
REKOR_SECONDS = 30

_REPLY_BYTES = 256 * 1024


class AnchorPayload(TypedDict):
    checkpoint: str


class WitnessPayload(TypedDict):
    checkpoint: str
    channel: str


ANCHOR = Topic[AnchorPayload](OUTBOX, "anchor")
WITNESS = Topic[WitnessPayload](OUTBOX, "witness")


@dataclass(frozen=True)
class Rekor:
    """`key` is the log's Ed25519 public key. Without it, its answer is taken on trust."""

    url: str
    key: bytes | None = None


@contextmanager
def witnessing(
    ledger: Ledger, channel: str | None, rekor: Rekor | None, *, at_once: bool
) -> Iterator[None]:
    """While serving: sign every second instead of after every write, and witness every day."""

    def daily_checkpoint() -> None:
        queue_daily(ledger, channel, anchor=rekor is not None)

    def send(log: Rekor, job: Job[AnchorPayload]) -> None:
        anchor(ledger, log, job.payload["checkpoint"])

    if at_once:
        daily_checkpoint()
    with Workers(ledger.database) as workers:
        workers.repeat(ledger.sign_pending, SIGN_SECONDS)
        workers.repeat(daily_checkpoint, DAILY_POLL_SECONDS)
        if rekor:
            workers.consume(ANCHOR.handler(send, rekor))
        ledger.sign_each_write = False
        try:
            yield
        finally:
            ledger.sign_each_write = True


def queue_daily(ledger: Ledger, channel: str | None, *, anchor: bool) -> None:
    """Safe to call at any time: the outbox remembers each day's key, also across restarts."""
    if not (channel or anchor):
        return
    checkpoint = ledger.checkpoint()
    note, day = checkpoint.note, f"{ledger.clock().date()}:{checkpoint.origin}"
    with ledger.database.writing() as db:
        if channel:
            WITNESS.put(db, f"witness:{day}", "witness", {"checkpoint": note, "channel": channel})
        if anchor:
            ANCHOR.put(db, f"anchor:{day}", "anchor", {"checkpoint": note})


def anchor(ledger: Ledger, rekor: Rekor, note: str) -> Path:
    """Enter a checkpoint's hash in Rekor, and keep the answer. Rekor learns nothing else."""
    digest = sha256(note.encode()).digest()
    path = ledger.home / ANCHORS / f"{checkpoints.size_of(note)}-{digest.hex()[:12]}.json"
    if not path.exists():
        reply = _submit(rekor.url, _request(ledger.notary.signers()[-1], note))
        try:
            _check_reply(reply, digest, rekor.key)
        except (ProofError, KeyError, TypeError, ValueError, AttributeError) as error:
            why = error if isinstance(error, ProofError) else "it is not a Rekor v2 entry"
            raise SlipmarkError(
                f"the answer from {rekor.url} does not prove that the checkpoint was entered: "
                f"{why}; check SLIPMARK_REKOR_URL and SLIPMARK_REKOR_KEY"
            ) from None
        path.parent.mkdir(mode=0o700, exist_ok=True)
        kept = {"checkpoint": note, "rekor": rekor.url, "entry": reply}
        files.replace(path, json.dumps(kept, indent=2).encode())
    return path


def _request(signer: Signer, note: str) -> dict[str, Any]:
    # Rekor refuses plain Ed25519. This key is derived, so there is no second secret to keep.
    secret = int.from_bytes(sha256(b"slipmark rekor key\n" + signer.seed).digest()[:31]) + 1
    key = ec.derive_private_key(secret, ec.SECP256R1())
    public = key.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    signature = {
        "content": signed_notes.encode(key.sign(note.encode(), ec.ECDSA(hashes.SHA256()))),
        "verifier": {
            "publicKey": {"rawBytes": signed_notes.encode(public)},
            "keyDetails": "PKIX_ECDSA_P256_SHA_256",
        },
    }
    digest = signed_notes.encode(sha256(note.encode()).digest())
    return {"hashedRekordRequestV002": {"digest": digest, "signature": signature}}


def _submit(url: str, request: dict[str, Any]) -> Any:
    body = b""
    try:
        with httpx2.stream(
            "POST", f"{url}/api/v2/log/entries", json=request, timeout=REKOR_SECONDS
        ) as response:
            for chunk in response.iter_bytes():
                if len(body := body + chunk) > _REPLY_BYTES:
                    break
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise UnavailableError(
            f"cannot reach {url} ({type(error).__name__}); check SLIPMARK_REKOR_URL"
        ) from None
    status = response.status_code
    if status == 429 or status >= 500:
        raise UnavailableError(f"{url} answered {status}; try again later")
    if status not in (200, 201):
        raise SlipmarkError(f"{url} answered {status}; SLIPMARK_REKOR_URL must name a Rekor v2 log")
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _check_reply(reply: Any, digest: bytes, key: bytes | None) -> None:
    body, proof = signed_notes.decode(reply["canonicalizedBody"]), reply["inclusionProof"]
    if json.loads(body)["spec"]["hashedRekordV002"]["data"]["digest"] != signed_notes.encode(
        digest
    ):
        raise ProofError("it is about another digest")
    # The size and root beside the checkpoint are not signed, so they are not read.
    note = proof["checkpoint"]["envelope"]
    if key:
        checkpoints.open_checkpoint(note, [Verifier(note.partition("\n")[0], key)])
    merkle.check_inclusion(
        [signed_notes.decode(each) for each in proof.get("hashes", ())],
        leaf=merkle.leaf_hash(body),
        index=int(reply.get("logIndex", 0)),
        size=checkpoints.size_of(note),
        root=signed_notes.decode(note.split("\n", 3)[2]),
    )
