"""What an evidence pack contains. Each `entry` is a place in the ledger, and has a receipt."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, StringConstraints

from slipmark.ledger.audit.receipts import Receipt
from slipmark.ledger.pulls.model import Denial, Failure
from slipmark.workflows.evidence.period import Period

Outcome = Literal["passed", "overridden", "refused", "unchecked"]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Person(_Part):
    """`name` is what they were called then; None if it was erased or never known."""

    id: str
    name: str | None

    def __str__(self) -> str:
        return self.name or self.id


class Verdict(_Part):
    """`by` is a person for a Slack approval, and otherwise the name in the record.

    `quorum` is how many people the approval's rule required.
    """

    by: str
    slack_id: str | None
    at: datetime | None
    verdict: str
    kind: str
    proof: Literal["claimed", "signed", "slack"]
    signer: str | None
    holds: bool
    files: dict[str, str | None]
    quorum: int = 1


class MergedChange(_Part):
    """A merge, or without `number` a direct push. `verdicts` is None once they were erased."""

    entry: int
    at: datetime
    repo: str
    number: int | None
    commit: str
    title: str | None
    by: str | None
    state: Outcome
    author: str | None = None
    run: int | None = None
    checked_commit: str | None = None
    report_disagreed: bool = False
    failures: list[Failure] = []
    verdicts: list[Verdict] | None = []
    decisions: list[int] = []
    decisions_not_public: int = 0
    overrides: list[int] = []
    denials: list[Denial] = []

    @property
    def subject(self) -> str:
        return f"{self.repo}#{self.number}" if self.number else self.repo


class Exemption(_Part):
    """An override. `merged_at` is set where it let one of the pack's changes through.

    `denials` are those of its pull request, as they were when it was given.
    """

    entry: int
    id: int
    at: datetime
    repo: str
    number: int
    by: Person
    reason: str | None
    failures: list[Failure]
    expires_at: datetime | None
    merged_at: datetime | None
    ended: str | None
    ended_at: datetime | None
    ended_by: Person | None
    denials: list[Denial] = []


class Ruling(_Part):
    """A decision that a review relied on."""

    entry: int
    id: int
    statement: str | None
    ratified_by: list[Person]
    ratified_at: datetime | None
    imported: bool
    ended: str | None
    ended_at: datetime | None


class Difference(_Part):
    setting: str
    before: str | None
    after: str | None


class RuleChange(_Part):
    """With `at_start`, these are the rules that were in force when the period began.

    A change of a repository's policy has the `commit` that made it, and the entry of the merge or
    push that brought it in `landing`.
    """

    entry: int
    at: datetime
    at_start: bool
    differences: list[Difference]
    commit: str | None = None
    landing: int | None = None


class Counts(_Part):
    passed: int = 0
    overridden: int = 0
    refused: int = 0
    unchecked: int = 0

    @property
    def total(self) -> int:
        return self.passed + self.overridden + self.refused + self.unchecked


class Summary(_Part):
    """`trend` is keyed by each step's first day. `reviewed` counts merges by their best verdict."""

    changes: Counts
    trend: dict[date, Counts]
    repos: dict[str, Counts]
    reviewed: dict[str, int]


class Findings(_Part):
    """All of this follows from the receipts."""

    summary: Summary
    cautions: list[str]
    changes: list[MergedChange]
    exceptions: list[Exemption]
    decisions: list[Ruling]
    rule_changes: list[RuleChange]


class Scope(_Part):
    """What the maker of the pack states. No `repos` means all of them."""

    period: Period
    repos: list[Annotated[str, StringConstraints(pattern=r"^[!-~]{3,200}$")]]
    made_at: AwareDatetime
    runs: int
    runs_refused: int

    def covers(self, repo: str) -> bool:
        return not self.repos or repo in self.repos or f"{repo.split('/')[0]}/*" in self.repos


class Pack(_Part):
    """`revision` is that of the way in which findings are derived. The first did not state it."""

    format: Literal["slipmark/evidence@1"] = "slipmark/evidence@1"
    revision: Literal[1, 2] = 1
    scope: Scope
    key: str
    checkpoint: str
    findings: Findings
    receipts: list[Receipt]
