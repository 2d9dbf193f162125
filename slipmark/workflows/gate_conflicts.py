"""Applies the policy key `decisions.conflicts` to a branch, for the gate and for the server."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from slipmark.engines.conflicts.bans import Ban, Finding
from slipmark.engines.gate.policy.report import CONFLICT, UNREAD, Conflict, Report, Result
from slipmark.errors import SlipmarkError
from slipmark.util.text import some
from slipmark.workflows.conflicts import LARGEST_FILE, changed_files, open_checkout, scan

_LIMIT = f"{LARGEST_FILE // 2**20} MB"


class ConflictCheck(NamedTuple):
    """`unread` are the files that refuse because they were too large to check."""

    conflicts: Sequence[Conflict] = ()
    unread: Sequence[str] = ()
    notes: Sequence[str] = ()

    def failures(self) -> list[Result]:
        refusing = [each for each in self.conflicts if each.refuses]
        return [
            *(Result(CONFLICT, c.message, subject=c.path, decision=c.decision) for c in refusing),
            *(Result(UNREAD, unread_message(path), subject=path) for path in self.unread),
        ]


def check_conflicts(
    root: Path,
    environment: Mapping[str, str],
    report: Report,
    bans: Sequence[Ban],
    repo: str | None,
) -> ConflictCheck:
    """Return what the branch behind a report adds under `root` that these bans rule out.

    Paths are from the repository's top level. Only under `refuse` is it an error not to know.
    """
    refusing = report.policy.policy.conflicts == "refuse"
    if not bans:
        return ConflictCheck()
    try:
        checkout = open_checkout(root, environment)
        folder = root.resolve().relative_to(checkout.root)
        changes = {
            path: change
            for path, change in changed_files(checkout, report.base).items()
            if Path(change.renamed_to or path).is_relative_to(folder)
        }
        repo = repo or checkout.repo_name()
        found = scan(checkout, changes, bans, repo)
    except SlipmarkError as error:
        if refusing:
            raise
        return ConflictCheck(notes=[f"Conflicts were not looked for: {error}."])
    enforced = [ban for ban in bans if refusing and ban.ratified]
    unread = [path for path in found.unread if any(b.applies_to(path, repo) for b in enforced)]
    notes = []
    if skipped := [path for path in found.unread if path not in unread]:
        notes.append(f"Not checked for conflicts, being over {_LIMIT}: {some(skipped, 5)}.")
    if report.base is None:
        notes.append(
            "No base is known, so conflicts were looked for since the default branch or, without "
            "one, in uncommitted files; pass --base."
        )
    return ConflictCheck([_conflict(each, refusing) for each in found.findings], unread, notes)


def unread_message(path: str) -> str:
    return f"{path} is or was over {_LIMIT}, so it could not be checked for conflicts"


def _conflict(finding: Finding, refusing: bool) -> Conflict:
    ban = finding.ban
    return Conflict(
        decision=ban.decision,
        name=ban.name,
        why=ban.why,
        ratified=ban.ratified,
        path=finding.path,
        line=finding.line,
        kind=finding.kind,
        identifier=finding.identifier,
        statement=ban.statement,
        permalink=ban.permalink,
        refuses=refusing and ban.ratified,
    )
