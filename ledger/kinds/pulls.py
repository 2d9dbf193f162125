"""Entries about runs, overrides, requests for approval, merges and the rules in force."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from slipmark.ledger.kinds.base import EntryOf, How, NameField, NoFields, ReasonAndName, Text
from slipmark.ledger.pulls.model import Ending, LapseCause, RequestStatus, State, Trigger


class FailureFact(TypedDict):
    status: str
    bound_to: str
    path: NotRequired[str]
    line: NotRequired[int]
    record: NotRequired[str]
    rule: NotRequired[str]
    role: NotRequired[str]
    decision: NotRequired[int]
    caused_by: NotRequired[str]
    inherited: NotRequired[Literal[True]]


class WarningFact(TypedDict):
    path: str
    line: int
    decision: int


class RunFacts(TypedDict):
    run: int
    by: str
    repo: str
    number: int | None
    commit: str
    base: str | None
    branch: str | None
    trigger: Trigger
    at_head: bool
    ledger_size: int
    failures: list[FailureFact]
    warnings: list[WarningFact]
    conflicts_checked: Literal[True] | None
    decisions: list[int]
    governed: Literal[True] | None
    claimed: Literal["passed", "refused"] | None
    channel: str | None
    origin: str | None
    secret: str | None
    overrides: list[int]


class RunFields(TypedDict):
    report: Text
    verdicts: Text
    title: Text
    author: Text


class PullFacts(TypedDict):
    repo: str
    number: int


class ThreadFacts(PullFacts):
    channel: str
    ts: str


class OverrideFacts(PullFacts):
    override: int
    by: str
    run: int
    covers: list[str]
    denials: list[int]
    expires_at: str | None


class OverrideEndFacts(PullFacts):
    override: int
    by: str | None
    ending: Ending


class FileFact(TypedDict):
    path: str
    sha256: str


class RequestSource(TypedDict):
    """An agent's request may have an `owner`. A rule's request has the other optional facts."""

    by: str
    owner: NotRequired[str | None]
    repo: NotRequired[str]
    number: NotRequired[int]
    rule: NotRequired[str]
    role: NotRequired[str | None]
    approvers: NotRequired[Sequence[str]]
    quorum: NotRequired[int | None]


class RequestFacts(RequestSource):
    """`denials` are entries that still stand against these bytes; `related_denials` only inform."""

    request: int
    files: list[FileFact]
    denials: list[int]
    related_denials: list[int]


class RequestFields(TypedDict, total=False):
    summary: Text
    asker: Text


class RequestIdFacts(TypedDict):
    request: int


class RequestCardFacts(RequestIdFacts):
    channel: str
    ts: str


class RequestEventFacts(RequestIdFacts):
    """`follows` is the entry of the request's previous event."""

    follows: int | None


class AnswerFacts(RequestEventFacts):
    """`leaves` is the request's status afterwards, where this answer alone did not settle it."""

    by: str
    how: How
    leaves: RequestStatus | None


class WithdrawalFacts(RequestEventFacts):
    by: str


class LapseFacts(RequestEventFacts):
    """`by` is whose ✅ was removed. The first release gave no `cause`."""

    cause: LapseCause | None
    by: str | None


class LandingState(TypedDict):
    state: State | Literal["unchecked"]
    run: int | None
    overrides: list[int]


class LandingFacts(LandingState):
    repo: str
    commit: str
    number: int | None
    at: str
    event: str | None


class LandingFields(TypedDict):
    by: Text
    title: Text


class RulesFacts(TypedDict):
    by: str
    version: str
    rules: dict[str, Any]


class RulesFields(TypedDict):
    people: Text


class PolicyFacts(TypedDict):
    """`commit` changed the policy, and reached the default branch `at` that time."""

    repo: str
    commit: str
    at: str
    landing: int | None


class PolicyFields(TypedDict):
    before: Text
    after: Text


RunRecorded = EntryOf[Literal["run.recorded"], RunFacts, RunFields]
PullClosed = EntryOf[Literal["pull.closed"], PullFacts, NoFields]
PullReopened = EntryOf[Literal["pull.reopened"], PullFacts, NoFields]
ThreadOpened = EntryOf[Literal["pull.thread_opened"], ThreadFacts, NoFields]
OverrideGranted = EntryOf[Literal["override.granted"], OverrideFacts, ReasonAndName]
OverrideEnded = EntryOf[Literal["override.ended"], OverrideEndFacts, NameField]
RequestMade = EntryOf[Literal["request.made"], RequestFacts, RequestFields]
RequestShown = EntryOf[Literal["request.shown"], RequestCardFacts, NoFields]
RequestApproved = EntryOf[Literal["request.approved"], AnswerFacts, NameField]
RequestDenied = EntryOf[Literal["request.denied"], AnswerFacts, NameField]
RequestWithdrawn = EntryOf[Literal["request.approval_withdrawn"], WithdrawalFacts, NoFields]
RequestLapsed = EntryOf[Literal["request.lapsed"], LapseFacts, NoFields]
ChangeLanded = EntryOf[Literal["change.landed"], LandingFacts, LandingFields]
RulesChanged = EntryOf[Literal["rules.changed"], RulesFacts, RulesFields]
PolicyChanged = EntryOf[Literal["policy.changed"], PolicyFacts, PolicyFields]

RequestEvent = RequestApproved | RequestDenied | RequestWithdrawn | RequestLapsed

PullEntry = (
    RunRecorded
    | PullClosed
    | PullReopened
    | ThreadOpened
    | OverrideGranted
    | OverrideEnded
    | RequestMade
    | RequestShown
    | RequestApproved
    | RequestDenied
    | RequestWithdrawn
    | RequestLapsed
    | ChangeLanded
    | RulesChanged
    | PolicyChanged
)
