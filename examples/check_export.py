"""Checks what `slipmark ledger export` wrote. It shares no code with Slipmark.

pip install cryptography
python check_export.py EXPORT.jsonl PUBLIC_KEY [EARLIER_CHECKPOINT_FILE ...]
"""

import json
import sys
from base64 import b64decode
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def size_and_root(note: str) -> tuple[int, bytes]:
    _, size, root = note.split("\n")[:3]
    return int(size), b64decode(root)


def check_signature(note: str, key: str) -> None:
    text, _, signatures = note.rpartition("\n\n")
    origin = text.split("\n")[0]
    name, _, encoded = key.strip().split("+", 2)
    public = b64decode(encoded)
    # A restore adds a suffix to the log's name, and keeps its key.
    require(origin.split("/restored-")[0] == name.split("/restored-")[0], "it is another log's")
    key_id = sha256(origin.encode() + b"\n" + public).digest()[:4]
    for line in signatures.splitlines():
        _, signer, signature = line.split(" ")
        if (signer, b64decode(signature)[:4]) == (origin, key_id):
            verifier = Ed25519PublicKey.from_public_bytes(public[1:])
            return verifier.verify(b64decode(signature)[4:], f"{text}\n".encode())
    raise ValueError("that key did not sign the checkpoint")


def tree_root(peaks: list[bytes]) -> bytes:
    root = peaks[-1]
    for left in reversed(peaks[:-1]):
        root = sha256(b"\x01" + left + root).digest()
    return root


def check_entries(lines: Iterable[str], checkpoints: list[tuple[int, bytes]]) -> int:
    peaks: list[bytes] = []
    absent: set[tuple[int, str]] = set()
    previous, seq = "0" * 64, 0
    for seq, line in enumerate(map(json.loads, lines), start=1):
        entry = json.loads(line["entry"])
        require(
            (entry["seq"], entry["prev"]) == (seq, previous), f"the chain breaks at entry {seq}"
        )
        # An export made with --no-text has no "fields" at all.
        for name, field in line.get("fields", {}).items():
            digest = sha256(b64decode(field["salt"]) + field["text"].encode()).hexdigest()
            opens = len(b64decode(field["salt"])) == 16 and entry["fields"].get(name) == digest
            require(opens, f"entry {seq} has a changed {name}")
        if "fields" in line:
            absent |= {(seq, name) for name in entry["fields"] if name not in line["fields"]}
        if entry["kind"] == "text.erased":
            absent -= {(target, name) for target, name in entry["facts"]["erased"]}
        node = sha256(b"\x00" + line["entry"].encode()).digest()
        previous, size = node.hex(), seq
        while size % 2 == 0:
            node, size = sha256(b"\x01" + peaks.pop() + node).digest(), size // 2
        peaks.append(node)
        for size, root in checkpoints:
            require(
                size != seq or root == tree_root(peaks), f"entries 1 to {seq} are not as signed"
            )
    require(seq == checkpoints[0][0], "the export does not end where its checkpoint does")
    require(all(size <= seq for size, _ in checkpoints), "the log was cut short")
    require(not absent, f"text is missing that no entry erased: {sorted(absent)[:5]}")
    return seq


def main(export: str, key: str, *earlier: str) -> int:
    try:
        with Path(export).open(encoding="utf-8-sig") as lines:
            note = json.loads(next(lines))["checkpoint"]
            check_signature(note, key)
            notes = [note, *(Path(name).read_text(encoding="utf-8-sig") for name in earlier)]
            size = check_entries(filter(str.strip, lines), [size_and_root(each) for each in notes])
    except InvalidSignature:
        print("FAILED: the checkpoint's signature is forged")
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, OSError) as error:
        print(f"FAILED: {error}")
    else:
        print(f"OK: {size} entries")
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
