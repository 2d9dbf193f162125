"""What `verify` found."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from slipmark.engines.gate.model.records import Record
from slipmark.engines.gate.policy.source import AppliedPolicy

if TYPE_CHECKING:
    from slipmark.engines.gate.model.decisions import DecisionState

VERIFIED = "verified"
STALE = ("hash_mismatch", "subject_missing", "against_changed", "context_changed")
CONFLICT, UNREAD = "decision_conflict", "too_large_to_check"

# The failures that no review clears.
WAYS_FORWARD = {
    CONFLICT: "Remove what was ruled out, or ask the team to ratify an exception, or ask for an "
    "override in the pull request's Slack thread. No review clears a conflict.",
    UNREAD: "Split the file, or ask the team to ratify an exception for its path, or ask for an "
    "override in the pull request's Slack thread.",
}


class Result(NamedTuple):
    """A failure's `sha256` is its subject's hash now, and `fix` the command to run after a review.

    `covers` names the files that a fault of a whole record leaves without its verdict. Failures
    with one cause share `cause`; one that only follows from another has that one's status in
    `caused_by`. It is `inherited` if the branch touched nothing that it concerns.
    """

    status: str
    message: str
    attestation: str | None = None
    subject: str | None = None
    by: str | None = None
    verdict: str | None = None
    expected: str | None = None
    actual: str | None = None
    signer: str | None = None
    rule: str | None = None
    role: str | None = None
    decision: str | None = None
    replacement: str | None = None
    sha256: str | None = None
    fix: str | None = None
    covers: tuple[str, ...] = ()
    cause: str | None = None
    caused_by: str | None = None
    inherited: bool = False

    def as_json(self) -> dict[str, Any]:
        pairs = zip(_JSON_KEYS, self, strict=False)
        found = {key: value for key, value in pairs if value is not None}
        return found | {"causedBy": self.caused_by} if self.caused_by else found


_JSON_KEYS = Result._fields[: Result._fields.index("sha256")]


class Conflict(NamedTuple):
    """A line that adds what a decision ruled out. `path` is from the repository's top level."""

    decision: str
    name: str
    why: str | None
    ratified: bool
    path: str
    line: int
    kind: str
    identifier: str
    statement: str
    permalink: str | None
    refuses: bool

    @property
    def message(self) -> str:
        inferred = "" if self.ratified else " (inferred from its wording)"
        why = f" Why: {self.why}" if self.why else ""
        return (
            f"{self.path}:{self.line} adds {self.name}, which {self.decision} rules "
            f'out{inferred}: "{self.statement}".{why}'
        )


class Report(NamedTuple):
    """`inherited` are failures that the branch did not cause, under the scope `changed`.

    `records` are those that still count, and `decisions` what they cite. `changed` is None where
    no base was known. Running each of `fixes` once, in order, fixes all that reviews can.
    `base` is what changes count from. Those of `conflicts` that refuse are among the failures too.
    """

    results: list[Result]
    checked: int
    policy: AppliedPolicy
    notes: Sequence[str] = ()
    inherited: Sequence[Result] = ()
    records: Sequence[Record] = ()
    decisions: Sequence["DecisionState"] = ()
    changed: Sequence[str] | None = None
    fixes: Sequence[str] = ()
    base: str | None = None
    conflicts: Sequence[Conflict] = ()

    @property
    def failures(self) -> list[Result]:
        return [each for each in self.results if each.status != VERIFIED]

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def warnings(self) -> list[Conflict]:
        return [each for each in self.conflicts if not each.refuses]

    @property
    def ways_forward(self) -> list[str]:
        """What to do about the failures that no review clears."""
        statuses = {each.status for each in self.failures}
        return [advice for status, advice in WAYS_FORWARD.items() if status in statuses]

    @property
    def covered(self) -> set[str]:
        return {each.subject for each in self.results if each.status == VERIFIED and each.subject}

    def as_json(self) -> dict[str, Any]:
        optional = {
            "notes": list(self.notes),
            "inherited": [each.as_json() for each in self.inherited],
            "decisions": [
                {**each.citation._asdict(), "state": each.state} for each in self.decisions
            ],
            "fixes": list(self.fixes),
            "conflicts": [each._asdict() for each in self.conflicts],
        }
        return {
            "ok": self.ok,
            "checked": self.checked,
            "results": [each.as_json() for each in self.results],
            "failures": [each.as_json() for each in self.failures],
            **{key: value for key, value in optional.items() if value},
            "policy": self.policy.as_json(),
        }
