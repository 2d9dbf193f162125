"""Checkpoints, receipts and keys, read as people save them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from slipmark.errors import InputError, RefusedError
from slipmark.ledger.audit.receipts import Receipt
from slipmark.ledger.log.signed_notes import Verifier
from slipmark.ledger.preflight.receipt import PreflightReceipt
from slipmark.util.decoding import decode
from slipmark.util.validation import explain

FILE_BYTES = 16 * 2**20

_CHECKPOINT = re.compile(
    r"([^\s`]+)\s+(\d+)\s+([A-Za-z0-9+/]{43}=)\s+((?:— [^\s+]+ [A-Za-z0-9+/=]+\s*)+)"
)
_PUBLIC_KEY = re.compile(r"(?<![^\s\"'`])[^\s+\"'`]+\+[0-9a-f]{8}\+[A-Za-z0-9+/]{44}")

checkpoint_option = click.option(
    "--checkpoint",
    "checkpoint_files",
    metavar="FILE",
    multiple=True,
    help="Also check against this earlier checkpoint file. Repeatable.",
)
key_option = click.option(
    "--key",
    "key_texts",
    required=True,
    multiple=True,
    help="The ledger's public key, or a file that contains it.",
)


def checkpoints_in(names: tuple[str, ...]) -> list[str]:
    """Also finds those in a pasted Slack message, an anchor, a receipt or our own --json."""
    notes = []
    for name in names:
        text = _read(name)
        texts = [each for each in _walk(_json(text)) if isinstance(each, str)] or [text]
        found = [match for each in texts for match in _checkpoints(each)]
        # An anchor also contains Rekor's own checkpoint, after ours.
        found = [each for each in found if each.startswith("slipmark/")] or found
        if not found:
            raise InputError(
                f"{name} contains no checkpoint; give it everything that `slipmark ledger "
                "checkpoint` printed"
            )
        notes += found
    return list(dict.fromkeys(notes))


def receipts_in(name: str) -> list[Receipt]:
    """Wherever they are in a JSON file. Nothing else in it is believed."""
    shaped = [
        each
        for each in _walk(_json(_read(name)))
        if isinstance(each, dict) and {"entry", "proof"} <= each.keys()
    ]
    try:
        if shaped:
            return [Receipt.model_validate(each) for each in shaped]
    except ValidationError:
        pass
    raise InputError(
        f"{name} contains no complete receipt; give what `slipmark ledger receipt` printed"
    )


def preflight_receipt_in(name: str) -> PreflightReceipt:
    """Alone, or within the answer that brought it."""
    everything = _walk(_json(_read(name)))
    shaped = [each for each in everything if isinstance(each, dict) and "checkpoint" in each]
    if not shaped or any(each != shaped[0] for each in shaped):
        raise InputError(
            f"{name} must contain one receipt; give it what `slipmark preflight --json` printed"
        )
    try:
        return PreflightReceipt.model_validate(shaped[0], strict=True)
    except ValidationError as error:
        raise RefusedError(
            f"that is not a valid receipt: {explain(error, PreflightReceipt)}"
        ) from None


def public_keys(key_or_path: str) -> list[Verifier]:
    """A key itself, or a file of them."""
    found = _PUBLIC_KEY.findall(key_or_path)
    may_be_a_name = not found and "PRIVATE+KEY" not in key_or_path and len(key_or_path) < 256
    # Every key has a + in it.
    if may_be_a_name and ("+" not in key_or_path or Path(key_or_path).exists()):
        found = _PUBLIC_KEY.findall(_read(key_or_path))
    return [Verifier.parse(each) for each in found or [key_or_path]]


def _checkpoints(text: str) -> Iterator[str]:
    # Cut up first, so that a long file without one is refused at once.
    for signature in re.finditer(r"=\s+— ", text):
        start = max(0, signature.start() - 300)
        for match in _CHECKPOINT.finditer(text, start, signature.end() + 20_000):
            if match.end(3) == signature.start() + 1:
                lines = "".join(f"{line}\n" for line in re.findall(r"— \S+ \S+", match[4]))
                yield f"{match[1]}\n{match[2]}\n{match[3]}\n\n{lines}"
            if match.end(3) > signature.start():
                break


def _read(name: str) -> str:
    try:
        with click.open_file(name, "rb") as file:
            content: bytes = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {name} ({error.strerror}); check the path") from None
    if len(content) > FILE_BYTES:
        raise InputError(
            f"{name} is over {FILE_BYTES // 2**20} MB; check that it is the right file"
        )
    return decode(content)


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _walk(value: Any) -> Iterator[Any]:
    waiting = [value]
    while waiting:
        yield (each := waiting.pop())
        if isinstance(each, dict | list):
            waiting += reversed(each.values() if isinstance(each, dict) else each)
