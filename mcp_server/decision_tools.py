"""The tools for asking about decisions and proposing one. None can make anything binding."""

from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from slipmark.ledger.audit.verify import Verification
from slipmark.ledger.decisions.rejections import Ruling
from slipmark.ledger.decisions.status import Status
from slipmark.mcp_server.settled import Listed
from slipmark.mcp_server.tool import Tool
from slipmark.workflows.service.arguments import Arguments
from slipmark.workflows.service.briefs import Brief, BriefAnswer
from slipmark.workflows.service.context import ToolContext
from slipmark.workflows.service.ledger_api import BindingRequest, ProposalRequest, SearchRequest

LARGEST_PAGE = 200


class Query(Arguments):
    query: str | None = Field(default=None, description="Leave out to list the latest.")
    q: str | None = Field(default=None, description="Another name for query.")
    status: Status | None = None
    limit: int = Field(default=10, ge=1, le=LARGEST_PAGE)
    cursor: str | None = Field(default=None, description="next_cursor from the page before.")

    @model_validator(mode="after")
    def _one_query(self) -> Self:
        if self.query and self.q and self.query != self.q:
            raise ValueError("Give `query` or `q`, not both")
        return self


class Found(BaseModel):
    decisions: list[Listed]
    next_cursor: str | None
    visibility_confirmed: bool


class Submitted(BaseModel):
    decision: Brief
    may_replace: list[Brief]
    new: bool
    ruled_out_by: list[Ruling]
    advice: str


def is_binding(context: ToolContext, arguments: BindingRequest) -> BriefAnswer:
    return BriefAnswer.of(context.api().is_binding(arguments))


def query_decisions(context: ToolContext, arguments: Query) -> Found:
    page = context.api().search(
        SearchRequest(
            query=(arguments.query or arguments.q or "").strip() or None,
            statuses=[arguments.status] if arguments.status else [],
            limit=arguments.limit,
            cursor=arguments.cursor,
        )
    )
    return Found(
        decisions=Listed.page(page),
        next_cursor=page.next_cursor,
        visibility_confirmed=page.visibility_confirmed,
    )


def verify_audit_log(context: ToolContext, arguments: Arguments) -> Verification:
    return context.api().verify()


def propose_decision(context: ToolContext, arguments: ProposalRequest) -> Submitted:
    made = context.api().propose(arguments)
    ref = made.decision.ref
    if made.decision.binds:
        advice = f"{ref} already says this, and binds."
    else:
        advice = (
            f"{ref} does not bind until a person ratifies it in Slack; "
            f'call is_binding("{ref}") before you act on it.'
        )
    return Submitted(
        decision=Brief.of(made.decision),
        may_replace=[Brief.of(each) for each in made.may_replace],
        new=made.new,
        ruled_out_by=made.ruled_out_by,
        advice=" ".join([*(each.sentence for each in made.ruled_out_by), advice]),
    )


TOOLS: tuple[Tool[Any], ...] = (
    Tool(
        "is_binding",
        "What is binding?",
        "Call before you act on anything the team may have decided: a technology, design, policy "
        "or process. Follows reversals to today's decision. `verdict` is binding (follow "
        "`decision`), unsure (read `candidates`), open (only unratified proposals) or none "
        "(nothing found, which is not permission).",
        BindingRequest,
        BriefAnswer,
        is_binding,
        for_settled=True,
    ),
    Tool(
        "query_decisions",
        "Search decisions",
        "Search or list decisions of any status, to learn a topic's history. Only a settled one "
        "binds, and not if it is `maybe_reversed`; to learn what to do now, call is_binding. "
        "When there are more, the last one "
        "carries `next_cursor`.",
        Query,
        Found,
        query_decisions,
        for_settled=True,
        text_key="decisions",
    ),
    Tool(
        "verify_audit_log",
        "Verify the ledger",
        "Check that the record has not been tampered with. Call it for an audit, not before each "
        "action. Of a large ledger it checks the newest part, and `checked` says how far. If `ok` "
        "is false, tell a person.",
        Arguments,
        Verification,
        verify_audit_log,
        for_settled=True,
    ),
    Tool(
        "propose_decision",
        "Propose a decision",
        "Ask the team to decide, when nothing binds or what binds should change. It posts a card "
        "that the whole workspace may read, and binds only once a person ratifies it in Slack.",
        ProposalRequest,
        Submitted,
        propose_decision,
        read_only=False,
    ),
)
