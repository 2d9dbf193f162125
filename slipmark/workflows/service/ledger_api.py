"""The service interface of the record, wherever the record is kept.

The command line and both MCP transports call a `LedgerApi`. `LocalLedger` implements it on the
ledger. `RemoteLedger` implements it over HTTP, with a `LocalLedger` on the server's side.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Protocol

from pydantic import BaseModel, Field

from slipmark.errors import InputError, RefusedError, SlipmarkError
from slipmark.ledger import activity, limits
from slipmark.ledger.access import EVERYTHING, PUBLIC, Actor, Viewer
from slipmark.ledger.activity import Activity, ActivityResult
from slipmark.ledger.audit import verify
from slipmark.ledger.audit.verify import Verification
from slipmark.ledger.decisions import binding, citations, lookup, point_in_time, proposals, queries
from slipmark.ledger.decisions.binding import Answer
from slipmark.ledger.decisions.citations import Citables
from slipmark.ledger.decisions.queries import Decision, HistoryEvent, Status
from slipmark.ledger.preflight import applicable, check_receipt
from slipmark.ledger.preflight.applicable import ApplicableDecisions
from slipmark.ledger.preflight.check_receipt import ReceiptCheck
from slipmark.ledger.preflight.receipt import PreflightReceipt
from slipmark.ledger.pulls import pull_queries, requests
from slipmark.ledger.pulls.model import PullRef
from slipmark.ledger.store import Ledger
from slipmark.ledger.tokens import Scope, Token
from slipmark.workflows.pulls.status import (
    Approval,
    AskApproval,
    PullStatus,
    RequestQuestion,
    StatusQuestion,
)
from slipmark.workflows.service.arguments import Arguments
from slipmark.workflows.service.quotas import Quotas, Spending

LARGEST_PAGE = 5_000
MOST_CITED = 25_000
MOST_PATHS = 1_000


class UnauthorizedError(SlipmarkError):
    """The token is missing, unknown or no longer good."""


class ScopeError(SlipmarkError):
    """The token is good, but not for this. It is no RefusedError: nothing was checked."""


class PageRequest(Arguments):
    """No `statuses` means all of them."""

    statuses: list[Status] = Field(default=[])
    limit: int = Field(default=100, ge=1, le=LARGEST_PAGE)
    cursor: str | None = None


class SearchRequest(PageRequest):
    """Best match first; without a `query`, most recently changed first."""

    query: str | None = None
    public_only: bool = False
    as_of: str | None = None


class ProposalRequest(Arguments):
    statement: str = Field(description="The decision in one sentence that stands on its own.")
    reason: str | None = Field(default=None, description="Why, for the people who will decide.")
    paths: list[str] = Field(default=[], description="Files it would govern, like db/**.")
    repo: str | None = Field(default=None, description="OWNER/NAME, if the paths are in one.")


class ActivityRequest(Activity, Arguments):
    pass


Number = Annotated[int, Field(ge=0, lt=10**15)]


class CitationsRequest(Arguments):
    """With `governing`, every binding decision that has paths is in the answer too."""

    decisions: list[Number] = Field(default=[], max_length=MOST_CITED)
    governing: bool = False


class ApplicableRequest(Arguments):
    """`paths` are from the repository's top level; a folder ends with a slash.

    `cited` are the decisions that their reviews relied on, or what has replaced those.
    """

    action: str = ""
    paths: list[Annotated[str, Field(min_length=1, max_length=4_096)]] = Field(
        default=[], max_length=MOST_PATHS + applicable.MOST_BINDING
    )
    repo: str | None = None
    cited: list[Number] = Field(default=[], max_length=applicable.MOST_BINDING)


class ReceiptRequest(PreflightReceipt, Arguments):
    pass


class DecisionPage(BaseModel):
    decisions: list[Decision]
    next_cursor: str | None


class DecisionDetail(BaseModel):
    """One decision, with its history and the open proposals that challenge it."""

    decision: Decision
    history: list[HistoryEvent]
    challengers: list[Decision]


class ProposalResult(BaseModel):
    """`new` is false when the same words were already proposed or already bind."""

    decision: Decision
    may_replace: list[Decision]
    new: bool


class LedgerApi(Protocol):
    def is_binding(self, topic: str, as_of: str | None = None) -> Answer: ...

    def search(self, search: SearchRequest) -> DecisionPage: ...

    def waiting(self, paging: PageRequest) -> DecisionPage: ...

    def detail(self, decision: int) -> DecisionDetail: ...

    def citations(self, cited: CitationsRequest) -> Citables: ...

    def applicable(self, plan: ApplicableRequest) -> ApplicableDecisions: ...

    def check_receipt(self, receipt: PreflightReceipt) -> ReceiptCheck: ...

    def propose(self, proposal: ProposalRequest) -> ProposalResult: ...

    def enter(self, done: Activity) -> ActivityResult: ...

    def pull_status(self, asked: StatusQuestion) -> PullStatus: ...

    def request_approval(self, asked: AskApproval) -> Approval: ...

    def approval_status(self, asked: RequestQuestion) -> Approval: ...

    def verify(self) -> Verification: ...


class LocalLedger:
    """Without a token the caller can open the data folder, so no scope or quota holds them."""

    def __init__(
        self,
        ledger: Ledger,
        viewer: Viewer = PUBLIC,
        token: Token | None = None,
        quotas: Quotas | None = None,
        server_url: str = "",
    ) -> None:
        self.token = token
        self._ledger = ledger
        self._viewer = viewer
        self._quotas = quotas
        self._server_url = server_url

    def is_binding(self, topic: str, as_of: str | None = None) -> Answer:
        self.require("read")
        return binding.is_binding(self._ledger, self._viewer, topic, _moment(as_of))

    def search(self, search: SearchRequest) -> DecisionPage:
        self.require("read")
        start = _offset(search.cursor)
        viewer = Viewer(public=self._viewer.public) if search.public_only else self._viewer
        if search.query is not None:
            if search.as_of is not None:
                raise InputError("`as_of` is for a listing; ask is_binding about a topic's past.")
            hits = lookup.search(
                self._ledger,
                viewer,
                search.query,
                search.statuses,
                limit=search.limit + 1,
                offset=start,
            )
            return _page(hits, start, search.limit)
        with point_in_time.reading(self._ledger, _moment(search.as_of)) as db:
            found = queries.newest(
                db, viewer, search.statuses, limit=search.limit + 1, offset=start
            )
        return _page(found, start, search.limit)

    def waiting(self, paging: PageRequest) -> DecisionPage:
        self.require("read")
        start = _offset(paging.cursor)
        with self._ledger.reading() as db:
            waiting = queries.waiting(db, self._viewer, self._ledger.clock())
            ids = [each for each in waiting if waiting[each] in (paging.statuses or queries.OPEN)]
            found = queries.several(db, self._viewer, ids[start : start + paging.limit + 1])
        return _page(found, start, paging.limit)

    def detail(self, decision: int) -> DecisionDetail:
        self.require("read")
        with self._ledger.reading() as db:
            return DecisionDetail(
                decision=queries.get(db, self._viewer, decision),
                history=queries.history(db, self._viewer, decision),
                challengers=queries.challengers(db, self._viewer, decision),
            )

    def citations(self, cited: CitationsRequest) -> Citables:
        self.require("read")
        with self._ledger.reading() as db:
            return citations.look_up(db, self._viewer, cited.decisions, cited.governing)

    def applicable(self, plan: ApplicableRequest) -> ApplicableDecisions:
        self.require("read")
        asked = applicable.PlannedAction(
            plan.action, plan.paths, limits.repo(plan.repo), plan.cited
        )
        return applicable.find_applicable(self._ledger, self._viewer, asked)

    def check_receipt(self, receipt: PreflightReceipt) -> ReceiptCheck:
        self.require("read")
        return check_receipt.check(self._ledger, self._viewer, receipt)

    def propose(self, proposal: ProposalRequest) -> ProposalResult:
        self.require("propose")
        self.require_repo(proposal.repo)
        self._spend("proposals")
        draft = proposals.Draft(via="agent", **dict(proposal))
        # The card is public, so it must not be tied to a decision that only this caller sees.
        made = proposals.propose(self._ledger, self._actor(), draft, audience=PUBLIC)
        related = made.may_replace if self._allows("read") else []
        return ProposalResult(decision=made.decision, may_replace=related, new=made.new)

    def enter(self, done: Activity) -> ActivityResult:
        self.require("attest")
        self.require_repo(done.repo)
        self._spend("activities")
        return activity.enter(self._ledger, self._actor(), done)

    def pull_status(self, asked: StatusQuestion) -> PullStatus:
        ref, viewer = PullRef.parse(asked.pull), self._viewer
        self.require_repo(ref.repo)
        # Whoever may send a repository's runs may read their result, wherever it is routed.
        if self.token and self._allows("upload"):
            viewer = EVERYTHING
        else:
            self.require("read")
        with self._ledger.reading() as db:
            pull = pull_queries.get_pull(db, viewer, ref, self._ledger.clock())
        return PullStatus.of(pull, self._server_url)

    def request_approval(self, asked: AskApproval) -> Approval:
        self.require("propose")
        self._spend("requests for approval")
        return Approval.of(requests.ask(self._ledger, self._actor(), asked.summary, asked.subjects))

    def approval_status(self, asked: RequestQuestion) -> Approval:
        self.require("propose")
        hashes = {file.path: file.sha256 for file in asked.subjects}
        request = requests.parse_ref(asked.id)
        return Approval.of(requests.status(self._ledger, self._actor(), request, hashes))

    def verify(self) -> Verification:
        self.require("read")
        self._spend("verifications")
        return verify.verify_quickly(self._ledger)

    def _actor(self) -> Actor:
        if self.token is None:
            return Actor("agent:local", "agent", self._viewer, name="local agent")
        token = self.token
        return Actor(f"token:{token.id}", "agent", self._viewer, name=token.name, owner=token.owner)

    def _spend(self, what: Spending) -> None:
        if self.token and self._quotas:
            self._quotas.spend(self.token.id, what)

    def _allows(self, scope: Scope) -> bool:
        return self.token is None or scope in self.token.scopes

    def require(self, scope: Scope) -> None:
        if not self._allows(scope):
            raise ScopeError(
                f"This token lacks the {scope} scope. Ask the server's operator for one made "
                f"with `slipmark token create NAME --scope {scope}`."
            )

    def require_repo(self, repo: str | None) -> None:
        allowed = self.token.repos if self.token else []
        if repo and allowed and repo.lower() not in map(str.lower, allowed):
            raise RefusedError(f"This token is only for {', '.join(allowed)}; name one of those.")


def every_decision(
    api: LedgerApi,
    statuses: Sequence[Status] = (),
    as_of: str | None = None,
    *,
    public_only: bool = False,
) -> Iterator[Decision]:
    seen: set[int] = set()
    cursor = None
    while True:
        page = api.search(
            SearchRequest(
                statuses=list(statuses),
                limit=LARGEST_PAGE,
                cursor=cursor,
                public_only=public_only,
                as_of=as_of,
            )
        )
        # A decision added meanwhile pushes one that was already listed onto the next page.
        yield from (each for each in page.decisions if each.id not in seen)
        seen.update(each.id for each in page.decisions)
        if not (cursor := page.next_cursor):
            return


def _moment(as_of: str | None) -> datetime | None:
    return None if as_of is None else point_in_time.parse_moment(as_of)


def _offset(cursor: str | None) -> int:
    if not cursor:
        return 0
    found = re.fullmatch(r"after-([0-9]{1,12})", cursor)
    if not found:
        raise InputError("That cursor is not one of ours; pass `next_cursor` as it was given.")
    return int(found[1])


def _page(rest: Sequence[Decision], start: int, limit: int) -> DecisionPage:
    cursor = f"after-{start + limit}" if len(rest) > limit else None
    return DecisionPage(decisions=list(rest[:limit]), next_cursor=cursor)
