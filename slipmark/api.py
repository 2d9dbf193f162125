"""The Python API. It finds the ledger or the team's server as the command line does."""

from collections.abc import Sequence

from engines.errors import SlipmarkError
from ledger.decisions import Decision
from slipmark.settings import load_settings
from slipmark.wiring import open_desk
from workflows.briefs import BriefAnswer
from workflows.desk import Paging, Proposal, Proposed, every_decision

__all__ = ["SlipmarkError", "decisions", "is_binding", "propose"]


def is_binding(topic: str, *, as_of: str | None = None) -> BriefAnswer:
    """What binds on a keyword, question, planned action or reference. True only if one does."""
    with open_desk(load_settings(), matching=True) as desk:
        return BriefAnswer.of(desk.is_binding(topic, as_of))


def decisions(*statuses: str) -> list[Decision]:
    """Every visible decision with one of these statuses, or with any, latest change first."""
    wanted = Paging.parse({"statuses": statuses}).statuses
    with open_desk(load_settings()) as desk:
        return list(every_decision(desk, wanted))


def propose(statement: str, *, reason: str | None = None, paths: Sequence[str] = ()) -> Proposed:
    """Ask the team. It binds only once a person ratifies it in Slack."""
    proposal = Proposal.parse({"statement": statement, "reason": reason, "paths": paths})
    with open_desk(load_settings(), matching=True) as desk:
        return desk.propose(proposal)
