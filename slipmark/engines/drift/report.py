"""What a run reports. The keys are a contract, and an unknown value is null."""

from typing import Literal

from pydantic import Field

from slipmark.engines.drift.changes import ChangedFile
from slipmark.engines.drift.files import Shape
from slipmark.engines.drift.pack import Trace

Status = Literal["pass", "drift", "error", "skipped", "outdated"]
Tier = Literal["high", "medium", "low"]
Mode = Literal["suggest_patch", "minimal_fix", "investigate_first"]
Severity = Literal["critical", "high", "medium"]


class Failure(Shape):
    name: str
    reason: str


class Attempts(Shape):
    total: int
    passed: int
    required: int

    def __str__(self) -> str:
        return f"{self.passed} of {self.total} attempts passed, and {self.required} must"


class Result(Shape):
    """`flaky` means that some attempts passed and some did not."""

    status: Status
    message: str
    failed_assertions: list[Failure] = Field(default=[])
    trace: Trace | None = None
    output_excerpt: str | None = None
    attempts: Attempts | None = None
    flaky: bool = False
    seconds: float = 0


class Enforced(Shape):
    """The decision that a lock names. `unknown` means that it could not be looked up."""

    ref: str
    standing: Literal["binding", "unratified", "ended", "unknown"]
    remark: str
    statement: str | None = None
    quote: str | None = None
    permalink: str | None = None


class Bisected(Shape):
    """Only `found` names a culprit. `suspects` are what skipped commits left `undecided`."""

    verdict: Literal["found", "passes", "predates", "undecided"]
    first_failing_commit: str | None = None
    last_passing_commit: str | None = None
    evaluated: int
    suspects: list[str] = Field(default=[])


class Tried(Shape):
    """What trials showed. `drifts_anyway` means that the lock drifts with no change applied."""

    verdict: Literal["found", "drifts_anyway", "undecided"]
    file: str | None = None


class RankedFile(Shape):
    path: str
    score: float
    reason: str


class RankedModule(Shape):
    name: str
    score: float
    reason: str


class Breakdown(Shape):
    signature_match: float
    lock_ownership_match: float
    git_diff_match: float
    diff_keyword_alignment: float
    execution_trace_match: float
    bisect_match: float
    symbol_match: float
    caps_applied: list[str]


class RepairPlan(Shape):
    goal: str
    likely_fix_areas: list[str]
    constraints: list[str]
    regression_risks: list[str]
    rerun_locks: list[str]


class Analysis(Shape):
    analysis_status: Literal["ready", "partial", "unavailable", "error"]
    likely_cause_summary: str
    likely_failure_signatures: list[str] = Field(default=[])
    changed_files: list[ChangedFile] = Field(default=[])
    ranked_files: list[RankedFile] = Field(default=[])
    ranked_modules: list[RankedModule] = Field(default=[])
    repair_plan: RepairPlan | None = None
    repair_prompt: str | None = None
    prompt_mode: Mode = "investigate_first"
    severity: Severity = "medium"
    confidence: float | None = None
    confidence_tier: Tier | None = None
    confidence_breakdown: Breakdown | None = None
    confidence_explanation: str | None = None
    current_git_commit: str | None = None
    previous_passing_git_commit: str | None = None
    execution_trace: Trace | None = None
    changed_watched_symbols: list[str] = Field(default=[])
    bisect: Bisected | None = None
    isolated_file: str | None = None
    notes: list[str] = Field(default=[])

    @property
    def sureness(self) -> str:
        if self.confidence is None:
            return "n/a"
        return f"{self.confidence_tier} ({self.confidence:.0%})"


class LockOutcome(Shape):
    key: str
    name: str
    scope: str
    result: Result
    analysis: Analysis | None = None
    decision: Enforced | None = None


class Run(Shape):
    pack_id: str
    total: int
    passed: int
    drifted: int
    errored: int
    skipped: int
    outdated: int
    outcomes: list[LockOutcome]
    warnings: list[str] = Field(default=[])

    @property
    def failing(self) -> list[LockOutcome]:
        return [each for each in self.outcomes if each.result.status in ("drift", "error")]

    @property
    def tally(self) -> str:
        rare = {"skipped": self.skipped, "out of date": self.outdated}
        counts = [f"{self.passed} passed", f"{self.drifted} drifted", f"{self.errored} errored"]
        counts += [f"{count} {word}" for word, count in rare.items() if count]
        return f"{' · '.join(counts)} (of {self.total})"
