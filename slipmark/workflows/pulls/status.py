"""The answers about a pull request and a request for approval, the same at every edge."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from slipmark.ledger.pulls.model import (
    ConflictSite,
    Failure,
    File,
    Pull,
    Request,
    RequestStatus,
    State,
)
from slipmark.workflows.service.arguments import Arguments

FAILURES_LISTED = 50

_ADVICE: dict[RequestStatus, str] = {
    "pending": "Nobody has answered yet, so do not go on; ask approval_status again later.",
    "approved": "A person approved exactly these bytes; change one and it lapses.",
    "denied": "A person denied these bytes, so do not go on. Asking again changes nothing: only "
    "whoever denied it can lift that, on its card.",
    "lapsed": "Its files changed, or it has no current answer; ask again with request_approval.",
}


class StatusQuestion(Arguments):
    pull: str = Field(description="OWNER/NAME#N, like acme/api#12.")


class AskApproval(Arguments):
    summary: str
    subjects: list[File]


class RequestQuestion(Arguments):
    """`subjects` are the request's files as they are now, where the caller can see them."""

    id: str
    subjects: list[File] = Field(default=[])


class OverrideStatus(BaseModel):
    by: str
    name: str | None
    reason: str | None
    at: datetime
    expires_at: datetime | None


class DenialStatus(BaseModel):
    request: str
    by: str
    at: datetime


class PullStatus(BaseModel):
    """`failures` lists the first of `failure_count`; under an override they still stand."""

    pull: str
    state: State
    open: bool
    merged: State | Literal["unchecked"] | None
    commit: str
    run: int
    checked_at: datetime
    proof_url: str
    failure_count: int
    failures: list[Failure]
    overrides: list[OverrideStatus]
    waiting_for: list[str]
    denials: list[DenialStatus] = []
    warnings: list[ConflictSite] = Field(default=[], exclude_if=lambda each: not each)

    @classmethod
    def of(cls, pull: Pull, server_url: str) -> Self:
        run = pull.run
        return cls(
            pull=str(pull.ref),
            state=pull.state,
            open=pull.open,
            merged=pull.merged,
            commit=run.commit,
            run=run.id,
            checked_at=run.at,
            proof_url=server_url + run.page,
            failure_count=len(run.failures),
            failures=run.failures[:FAILURES_LISTED],
            warnings=run.warnings,
            overrides=[OverrideStatus.model_validate(dict(each)) for each in pull.overrides],
            waiting_for=[each.ref for each in pull.requests if each.status == "pending"],
            denials=[
                DenialStatus(request=request.ref, by=each.by, at=each.at)
                for request in pull.requests
                for each in request.denials
            ],
        )


class Approval(BaseModel):
    id: str
    status: RequestStatus
    summary: str | None
    subjects: list[File]
    decided_by: str | None
    decided_at: datetime | None
    advice: str

    @classmethod
    def of(cls, request: Request) -> Self:
        shown = {"id": request.ref, "subjects": request.files, "advice": _ADVICE[request.status]}
        answer = request.deciding_answer
        decided = {"decided_by": answer and answer.by, "decided_at": answer and answer.at}
        return cls.model_validate(dict(request) | shown | decided)
