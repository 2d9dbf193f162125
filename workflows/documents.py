"""What follows a change to a document: its entry in the ledger, and the verdicts it made stale."""

from typing import TYPE_CHECKING

from engines.documents.replies import Written
from workflows.workplace import Workplace

if TYPE_CHECKING:
    from ledger.activity import Activity


class Applied(Written):
    pass


def follow_up(workplace: Workplace, written: Written, outcome: str) -> Applied:
    """The file is already written, so whatever fails here becomes a note and never a refusal."""
    applied = Applied(**dict(written))
    if warning := workplace.enter(lambda: _activity(written, outcome)):
        applied.notes.append(warning)
    return applied


def _activity(written: Written, outcome: str) -> "Activity":
    from ledger.activity import Activity, Subject

    return Activity(
        kind="document",
        outcome=outcome,
        subjects=[
            Subject(path=written.path, sha256=written.sha256, before=written.previous_sha256)
        ],
        details={"reason": written.reason, "version": written.version},
    )
