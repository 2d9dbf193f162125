"""Entries about runs, overrides, requests for approval, merges and the rules in force."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from slipmark.ledger.kinds.base import EntryOf, How, NameField, NoFields, ReasonAndName, Text
from slipmark.ledger.pulls.model import Ending, State, Trigger


class FailureFact(TypedDict):
    status: str
    bound_to: str
    path: NotRequired[str]
    record: NotRequired[str]
    rule: NotRequired[str]
    role: NotRequired[str]
    decision: NotRequired[int]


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
    decisions: list[int]
    governed: Literal[True] | None
    claimed: Literal["passed", "refused"] | None
    channel: str | None
    origin: str | None
    secret: str | None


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


class RequestFacts(RequestSource):
    request: int
    files: list[FileFact]


class RequestFields(TypedDict, total=False):
    summary: Text
    asker: Text


class RequestIdFacts(TypedDict):
    request: int


class RequestCardFacts(RequestIdFacts):
    channel: str
    ts: str


class AnswerFacts(RequestIdFacts):
    by: str
    how: How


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
RequestLapsed = EntryOf[Literal["request.lapsed"], RequestIdFacts, NoFields]
ChangeLanded = EntryOf[Literal["change.landed"], LandingFacts, LandingFields]
RulesChanged = EntryOf[Literal["rules.changed"], RulesFacts, RulesFields]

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
    | RequestLapsed
    | ChangeLanded
    | RulesChanged
)
