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
    query: str | None = Field(
        default=None, description="Words to search for. Leave it out to list the latest."
    )
    q: str | None = Field(default=None, description="Another name for query.")
    status: Status | None = Field(default=None, description="Only decisions with this status.")
    limit: int = Field(default=10, ge=1, le=LARGEST_PAGE, description="The page size.")
    cursor: str | None = Field(default=None, description="next_cursor from the previous page.")

    @model_validator(mode="after")
    def _one_query(self) -> Self:
        if self.query and self.q and self.query != self.q:
            raise ValueError("Give `query` or `q`, not both")
        return self

    def request(self) -> SearchRequest:
        return SearchRequest(
            query=(self.query or self.q or "").strip() or None,
            statuses=[self.status] if self.status else [],
            limit=self.limit,
            cursor=self.cursor,
        )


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
    page = context.api().search(arguments.request())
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
        "Find the decision that is binding on a topic. Call it before you act on anything the "
        "team may have decided: a technology, design, policy or process. If the topic matches a "
        "replaced decision, you get its replacement. `verdict` is binding (follow `decision`), "
        "unsure (read `candidates`), open (only proposals match) or none (nothing was found, "
        "which is not permission).",
        BindingRequest,
        BriefAnswer,
        is_binding,
        for_settled=True,
    ),
    Tool(
        "query_decisions",
        "Search decisions",
        "Search or list decisions of any status, to learn a topic's history. Only a settled "
        "decision is binding, and not if it is `maybe_reversed`. To learn what to do now, call "
        "is_binding. If there is another page, the last decision has `next_cursor`.",
        Query,
        Found,
        query_decisions,
        for_settled=True,
        text_key="decisions",
    ),
    Tool(
        "verify_audit_log",
        "Verify the ledger",
        "Check that the ledger has not been tampered with. Call it for an audit, not before each "
        "action. In a large ledger it checks only the newest entries, and `checked` says which. "
        "If `ok` is false, tell a person.",
        Arguments,
        Verification,
        verify_audit_log,
        for_settled=True,
    ),
    Tool(
        "propose_decision",
        "Propose a decision",
        "Propose a decision, a replacement for one, or an exception to one. It posts a card in "
        "Slack that the whole workspace can read, and is binding only after a person approves it.",
        ProposalRequest,
        Submitted,
        propose_decision,
        read_only=False,
    ),
)
