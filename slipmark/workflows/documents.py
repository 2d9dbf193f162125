"""What follows a change to a document: its entry in the ledger, and the verdicts it made stale."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from slipmark.engines.documents.editor import Editor
from slipmark.engines.documents.replies import Written
from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.model.records import DIRECTORY, Entry, Record, load_records, readable
from slipmark.engines.gate.repo.digests import loose_digests
from slipmark.engines.gate.repo.paths import Tree
from slipmark.engines.gate.verify.run import verify
from slipmark.errors import SlipmarkError
from slipmark.workflows.service.context import ToolContext

if TYPE_CHECKING:
    from slipmark.ledger.activity import Activity

_STALE = ("hash_mismatch", "against_changed", "context_changed")
_NAMED = 5


class StaleVerdict(BaseModel):
    """`subjects` are the files that were reviewed, which need not include the document."""

    attestation: str
    by: str
    verdict: str
    subjects: list[str]


class Applied(Written):
    stale_verdicts: list[StaleVerdict]


def follow_up(context: ToolContext, written: Written, outcome: str) -> Applied:
    """The file is already written, so whatever fails here becomes a note and never a refusal."""
    applied = Applied(**dict(written), stale_verdicts=[])
    root = _project(context.root)
    inside = (context.root.resolve() / written.path).relative_to(root).as_posix()
    written = written.model_copy(update={"path": inside})
    if warning := context.enter(lambda: _activity(written, outcome)):
        applied.notes.append(warning)
    try:
        applied.stale_verdicts = _made_stale(root, written)
    except (SlipmarkError, OSError) as error:
        applied.notes.append(f"The verdicts on it could not be read: {error}")
    applied.notes += [
        f'The verdict "{each.verdict}" by {each.by} is now stale, and needs a new review: '
        f"{each.attestation}"
        for each in applied.stale_verdicts[:_NAMED]
    ]
    return applied


def _project(folder: Path) -> Path:
    """Verdicts and ledger entries name a file from the top, wherever it was patched from."""
    folder = folder.resolve()
    tops = (
        each
        for each in (folder, *folder.parents)
        if any(os.path.lexists(each / name) for name in (DIRECTORY, ".git"))
    )
    return next(tops, folder)


def _activity(written: Written, outcome: str) -> "Activity":
    from slipmark.ledger.activity import Activity, Subject

    subject = Subject(path=written.path, sha256=written.sha256, before=written.previous_sha256)
    return Activity(
        kind="document",
        outcome=outcome,
        subjects=[subject],
        details={"reason": written.reason, "version": written.version},
    )


def _made_stale(root: Path, written: Written) -> list[StaleVerdict]:
    if written.previous_sha256 in (None, written.sha256):
        return []
    real = cache(lambda path: os.path.realpath(root / path))  # a document may have several names
    stale = [
        record
        for record in readable(load_records(Tree(root)))
        if any(
            real(entry.path) == real(written.path) and _held(root, entry, written)
            for entry in _files_seen(record)
        )
    ]
    # The gate's policy may forgive a change of format. Where it cannot say, the bytes decide.
    with suppress(SlipmarkError):
        if stale:
            report = verify(root, Options(check_signatures=False, check_decisions=False), {})
            refused = {each.attestation for each in report.failures if each.status in _STALE}
            stale = [record for record in stale if record.name in refused]
    return [
        StaleVerdict(
            attestation=record.name,
            by=record.by,
            verdict=record.verdict,
            subjects=[entry.path for entry in record.subjects[:_NAMED]],
        )
        for record in stale
    ]


def _files_seen(record: Record) -> list[Entry]:
    relied_on = (*record.against, *(record.context or ()), *(record.imports or ()))
    return [entry for entry in (*record.subjects, *relied_on) if not entry.rejected]


def _held(root: Path, entry: Entry, written: Written) -> bool:
    """Whether the entry described the document until this change."""
    if entry.sha256 == written.previous_sha256:
        return True
    if not entry.digests or entry.sha256 == written.sha256:
        return False
    before = Editor(root).content(written.path, written.previous_version)
    return any(entry.digests.get(key) == d for key, d in loose_digests(entry.path, before).items())
