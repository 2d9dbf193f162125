"""Reviewing only what has changed since an earlier pass."""

import difflib
import io
from collections.abc import Sequence
from hashlib import sha256
from itertools import takewhile
from typing import NamedTuple

from slipmark.engines.gate.checkout.history import COMMITS_SEARCHED, KEPT_BYTES
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.policy import Policy
from slipmark.engines.gate.model.records import DELETED, Entry, Record
from slipmark.engines.gate.repo.paths import PathError
from slipmark.errors import InputError

DIFF_LINES = 20_000

_VERDICTS_TRIED = 5


class Difference(NamedTuple):
    """A unified diff from the bytes that `record` reviewed; `lines` were added or removed."""

    record: Record
    entry: Entry
    text: bytes
    lines: int

    def as_review(self) -> dict[str, object]:
        return {
            "mode": "delta",
            "supersedes": self.record.digest,
            "from": self.entry.sha256,
            "diffSha256": sha256(self.text).hexdigest(),
            "diffLines": self.lines,
            "chain": self.record.delta.chain + 1 if self.record.delta else 1,
        }


def diff_since(
    checkout: Checkout, records: Sequence[Record], path: str, by: str | None = None
) -> Difference:
    """Return what changed since the newest verdict on the file, by one reviewer or by any."""
    verdicts = [
        (record, entry)
        for record in records
        for entry in record.subjects
        if entry.path == path and by in (None, record.by) and not entry.submodule
    ]
    if not verdicts:
        raise InputError(
            f"{by or 'nobody'} has {'no' if by else 'a'} verdict on {path}; review all of it"
        )
    verdicts.sort(key=lambda each: -each[0].time)
    # After a squash merge, the bytes that one of two branches reviewed are in no commit.
    older_passes = takewhile(lambda each: each[0].passing, verdicts[:_VERDICTS_TRIED])
    for record, entry in list(older_passes) or verdicts[:1]:
        if found := _difference(checkout, path, entry.sha256):
            return Difference(record, entry, *found)
    raise InputError(
        f"the bytes of {path} that {verdicts[0][0].by} reviewed are not in this clone or the "
        f"file's last {COMMITS_SEARCHED} commits; review all of it"
    )


def delta_fault(record: Record, checkout: Checkout, policy: Policy) -> tuple[str, str] | None:
    """A status and its cause, if the chain back to a full review is broken or over a limit."""
    assert record.delta is not None
    if len(record.subjects) > 1:
        return "invalid", "gave one delta review for several files"
    subject = record.subjects[0]
    archive = checkout.archive(record.name.rpartition("/")[0])
    link, longest = record, 0
    while link.delta:
        delta, earlier = link.delta, archive.get(link.delta.supersedes)
        if earlier is None:
            return "invalid", "builds on a review that is not among the superseded records"
        seen = [each.sha256 for each in earlier.subjects if each.path == subject.path]
        follows = delta.chain == (earlier.delta.chain if earlier.delta else 0) + 1
        if not (follows and earlier.by == record.by and earlier.passing and delta.since in seen):
            return "invalid", f"builds on {earlier.name}, which is not their pass on those bytes"
        link, longest = earlier, max(longest, delta.lines)
    rule = policy.rule_for(subject.path)
    if rule and rule.max_chain is not None and record.delta.chain > rule.max_chain:
        return "delta_limit", (
            f"gave delta review {record.delta.chain} in a row, and the rule {rule.label} allows "
            f"{rule.max_chain}; review all of it"
        )
    if rule and rule.max_lines is not None:
        longest = max(longest, _lines_counted(checkout, subject, record.delta.since))
        if longest > rule.max_lines:
            return "delta_limit", (
                f"reviewed a delta of {longest:,} lines, and the rule {rule.label} allows "
                f"{rule.max_lines:,}; review all of it"
            )
    return None


def _lines_counted(checkout: Checkout, subject: Entry, since: str) -> int:
    """The record's own count is a claim, so it is counted again where the old bytes are here."""
    try:
        current = checkout.digest_now(subject) == subject.sha256
        found = _difference(checkout, subject.path, since) if current else None
    except InputError:
        return 0
    return found[1] if found else 0


def _difference(checkout: Checkout, path: str, since: str) -> tuple[bytes, int] | None:
    if checkout.state(path) == since:
        return b"", 0
    now = checkout.tree.read(path, KEPT_BYTES) or b""
    too_large = PathError(
        f"{path} is binary, or over 2 MB or {DIFF_LINES:,} lines; review all of it"
    )
    if len(now) > KEPT_BYTES:
        raise too_large
    then = b"" if since == DELETED else checkout.history.reviewed(path, since)
    if then is None:
        return None
    if any(b"\0" in each or each.count(b"\n") > DIFF_LINES for each in (then, now)):
        raise too_large
    name = path.encode(errors="backslashreplace")
    old, new = io.BytesIO(then).readlines(), io.BytesIO(now).readlines()
    lines = list(difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name))
    text = b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )
    return text, sum(line.startswith((b"+", b"-")) for line in lines[2:])
