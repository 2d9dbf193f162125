"""The Python API. It finds the ledger or the team's server as the command line does."""

from collections.abc import Mapping, Sequence
from datetime import date

from slipmark.app.wiring import open_api
from slipmark.config.settings import load_settings
from slipmark.errors import SlipmarkError
from slipmark.ledger.decisions.queries import Decision
from slipmark.workflows.service.briefs import BriefAnswer
from slipmark.workflows.service.ledger_api import (
    BindingRequest,
    PageRequest,
    ProposalRequest,
    ProposalResult,
    every_decision,
)

__all__ = ["SlipmarkError", "decisions", "is_binding", "propose"]


def is_binding(topic: str, *, as_of: str | None = None, repo: str | None = None) -> BriefAnswer:
    """What binds on a keyword, question, planned action or reference. True only if one does."""
    with open_api(load_settings(), matching=True) as api:
        return BriefAnswer.of(api.is_binding(BindingRequest(topic=topic, as_of=as_of, repo=repo)))


def decisions(*statuses: str) -> list[Decision]:
    """Every visible decision with one of these statuses, or with any, latest change first."""
    wanted = PageRequest.parse({"statuses": statuses}).statuses
    with open_api(load_settings()) as api:
        return list(every_decision(api, wanted))


def propose(
    statement: str,
    *,
    reason: str | None = None,
    paths: Sequence[str] = (),
    repo: str | None = None,
    ruled_out: Sequence[str | Mapping[str, str | None]] = (),
    details: str | None = None,
    owner: str | None = None,
    expires_at: date | str | None = None,
    review_at: date | str | None = None,
    exception_to: int | str | None = None,
) -> ProposalResult:
    """Ask the team. It binds only once a person ratifies it in Slack."""
    proposal = ProposalRequest.parse(
        {
            "statement": statement,
            "reason": reason,
            "paths": paths,
            "repo": repo,
            "ruled_out": ruled_out,
            "details": details,
            "owner": owner,
            "expires_at": expires_at and str(expires_at),
            "review_at": review_at and str(review_at),
            "exception_to": exception_to,
        }
    )
    with open_api(load_settings(), matching=True) as api:
        return api.propose(proposal)
