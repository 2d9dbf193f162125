"""Where a record is filed, and what it may replace there."""

import json
import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from slipmark.engines.gate.attest.superseding import objection_stands, outranks
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.conflicts import describe_conflict, parse_conflict
from slipmark.engines.gate.model.records import (
    ARCHIVE,
    EXTENDED,
    LEGACY,
    PLAIN,
    RECORD_BYTES,
    Record,
    RecordError,
    parse_record,
    record_digest,
)
from slipmark.engines.gate.repo.paths import read_file
from slipmark.engines.gate.repo.writing import check_target, write_inside
from slipmark.engines.gate.signing.signers import Signers
from slipmark.errors import InputError

_STEM_LENGTH = 160


def usual_name(by: str, path: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "_", f"{by}--{path}")[:_STEM_LENGTH] + ".json"


def unique_name(record: Record) -> str:
    """Return a name that no other branch can give to a different record."""
    stem = usual_name(record.by, record.subjects[0].path).removesuffix(".json")
    return f"{stem}--{record.digest[:16]}.json"


def is_mcp_name(name: str) -> bool:
    return name.rpartition("/")[2].startswith("mcp--")


def mcp_name(by: str, content: bytes) -> str:
    slug = re.sub(r"[^a-z0-9._-]+", "-", by.lower()).lstrip("-.")[:40] or "agent"
    return f"mcp--{slug}--{sha256(content).hexdigest()[:16]}.json"


def occupants(root: Path, path: str | Path) -> list[Record]:
    """Return the record at a place that may be written, or both sides of a conflicted one."""
    target = check_target(root, path, ".json")
    if not target.exists():
        return []
    content = read_file(str(target), RECORD_BYTES) or b""
    if conflict := parse_conflict(str(path), content):
        if not conflict.sides:
            raise InputError(describe_conflict(conflict))
        return conflict.sides
    try:
        return [parse_record(str(path), content)]
    except RecordError:
        if _has_our_schema(content):
            return []
        raise InputError(
            f"{path} is not an attestation, so it is not replaced; move it, or use --out"
        ) from None


def _has_our_schema(content: bytes) -> bool:
    try:
        return json.loads(content)["schema"] in (PLAIN, EXTENDED, LEGACY)
    except (ValueError, RecursionError, KeyError, TypeError):
        return False


def why_keep(old: Record, new: Record, checkout: Checkout, signers: Signers) -> str | None:
    """Why the new record may not overwrite the old."""
    if old.by != new.by:
        return f"it is {old.by}'s"
    if not {each.path for each in old.subjects} <= {each.path for each in new.subjects}:
        return "it is about other files"
    if not outranks(new, old, signers):
        return "it is signed" if old.signed else "it is a person's"
    if new.passing and objection_stands(old, checkout) and old.digest not in new.reverses:
        return f'it gave "{old.verdict}" on the same file contents, which requires --reverse'
    return None


def free_name(
    new: Record, directory: str, checkout: Checkout, signers: Signers
) -> tuple[str, list[Record]]:
    """The usual name, or one with a suffix where that has a record to keep; and what is there."""
    stem = usual_name(new.by, new.subjects[0].path).removesuffix(".json")
    about = json.dumps([new.by, new.kind, new.model, sorted(each.path for each in new.subjects)])
    for suffix in ("", f"--{sha256(about.encode()).hexdigest()[:8]}"):
        path = f"{directory}/{stem}{suffix}.json"
        there = checkout.respelled(occupants(checkout.root, path))
        if not any(
            why_keep(old, new, checkout, signers) or is_second_opinion(old, new, checkout)
            for old in there
        ):
            return path, there
    return f"{directory}/{unique_name(new)}", []


def is_second_opinion(old: Record, new: Record, checkout: Checkout) -> bool:
    """Two models' passes under one name are two opinions, and a quorum may require both."""
    differ = (old.model, old.kind) != (new.model, new.kind) and bool(old.model and new.model)
    return differ and old.passing and new.passing and checkout.unchanged_since(old)


def archived_name(name: str, content: bytes) -> str:
    path = Path(name)
    kept = f"{path.stem[:_STEM_LENGTH]}--{record_digest(content)[:12]}.json"
    return (path.parent / ARCHIVE / kept).as_posix()


def archive(root: Path, name: str, content: bytes) -> None:
    """Keep a copy of a record where it no longer counts."""
    write_inside(root, archived_name(name, content), content, ".json")


def same_reviewer(records: Sequence[Record], by: str, paths: set[str]) -> list[Record]:
    return [
        record
        for record in records
        if record.by == by and any(each.path in paths for each in record.subjects)
    ]
