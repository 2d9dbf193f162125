"""`LedgerApi` on a ledger on this machine, with the scopes and quotas of a token."""

import re
from collections.abc import Sequence
from datetime import datetime

from slipmark.errors import InputError, RefusedError, UnavailableError
from slipmark.ledger import activity, limits
from slipmark.ledger.access import EVERYTHING, PUBLIC, UNCONFIRMED, Actor, Viewer
from slipmark.ledger.activity import Activity, ActivityResult
from slipmark.ledger.audit import verify
from slipmark.ledger.audit.verify import Verification
from slipmark.ledger.decisions import (
    bans,
    binding,
    browsing,
    citations,
    lookup,
    notes,
    point_in_time,
    prompt_notes,
    proposals,
    queries,
    rejections,
)
from slipmark.ledger.decisions.binding import Answer
from slipmark.ledger.decisions.citations import Citables
from slipmark.ledger.decisions.filters import EVERY_DECISION
from slipmark.ledger.decisions.history_details import detailed_history
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.question_scope import AskedFrom
from slipmark.ledger.decisions.status import OPEN
from slipmark.ledger.preflight import applicable, check_receipt
from slipmark.ledger.preflight.applicable import ApplicableDecisions
from slipmark.ledger.preflight.check_receipt import ReceiptCheck
from slipmark.ledger.preflight.receipt import PreflightReceipt
from slipmark.ledger.pulls import pull_queries, requests
from slipmark.ledger.pulls.model import PullRef
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.ledger.tokens import Scope, Token
from slipmark.workflows.pulls.status import (
    Approval,
    AskApproval,
    PullStatus,
    RequestQuestion,
    StatusQuestion,
)
from slipmark.workflows.service.ledger_api import (
    ApplicableRequest,
    BanList,
    BindingRequest,
    CitationsRequest,
    DecisionDetail,
    DecisionPage,
    DecisionRequest,
    FilesRequest,
    NameList,
    NamesRequest,
    NoteList,
    PageRequest,
    PromptRequest,
    ProposalRequest,
    ProposalResult,
    ScopeError,
    SearchRequest,
    UnauthorizedError,
)
from slipmark.workflows.service.quotas import Quotas, Spending


class LocalLedger:
    """Without a token the caller can open the data folder, so no scope or quota applies."""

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

    def is_binding(self, request: BindingRequest) -> Answer:
        self.require("read")
        asked, as_of = AskedFrom(repo=limits.repo(request.repo)), _moment(request.as_of)
        return binding.is_binding(self._ledger, self._viewer, request.topic, as_of, asked=asked)

    def search(self, request: SearchRequest) -> DecisionPage:
        self.require("read")
        start = _offset(request.cursor)
        viewer = self._viewer.without_private() if request.public_only else self._viewer
        wanted = request.filter or EVERY_DECISION
        wanted = wanted.with_statuses(*(wanted.statuses or request.statuses))
        if request.query is not None:
            if request.as_of is not None:
                raise InputError("`as_of` is for a listing; ask is_binding about a topic's past.")
            hits = lookup.search(
                self._ledger,
                viewer,
                request.query,
                wanted,
                limit=request.limit + 1,
                offset=start,
            )
            return _page(hits, start, request.limit, self._viewer)
        with point_in_time.reading(self._ledger, _moment(request.as_of)) as db:
            found = browsing.find(db, viewer, wanted, limit=request.limit + 1, offset=start)
            if request.details:
                found = [queries.with_details(db, each) for each in found]
        return _page(found, start, request.limit, self._viewer)

    def waiting(self, request: PageRequest) -> DecisionPage:
        self.require("read")
        start = _offset(request.cursor)
        with self._ledger.reading() as db:
            waiting = queries.waiting(db, self._viewer, self._ledger.clock())
            ids = [each for each in waiting if waiting[each] in (request.statuses or OPEN)]
            found = queries.several(db, self._viewer, ids[start : start + request.limit + 1])
        return _page(found, start, request.limit, self._viewer)

    def detail(self, request: DecisionRequest) -> DecisionDetail:
        self.require("read")
        with self._ledger.reading() as db:
            return DecisionDetail(
                decision=queries.with_details(db, queries.get(db, self._viewer, request.decision)),
                history=detailed_history(db, self._viewer, request.decision),
                challengers=queries.challengers(db, self._viewer, request.decision),
            )

    def citations(self, request: CitationsRequest) -> Citables:
        self.require("read")
        with self._ledger.reading() as db:
            # A gate that missed a decision would pass what it governs.
            if any(channels.is_public(db, each) for each in self._viewer.unconfirmed):
                raise UnavailableError(f"{UNCONFIRMED} Try again shortly.", retry_after=15)
            return citations.look_up(db, self._viewer, request.decisions, request.governing)

    def bans(self) -> BanList:
        self.require("read")
        with self._ledger.reading() as db:
            return BanList(bans=bans.every(db, self._viewer))

    def prompt_notes(self, request: PromptRequest) -> NoteList:
        self.require("read")
        repo = limits.repo(request.repo)
        found = prompt_notes.for_prompt(self._ledger, self._viewer, request.prompt, repo)
        return NoteList(notes=found)

    def file_notes(self, request: FilesRequest) -> NoteList:
        self.require("read")
        repo = limits.repo(request.repo)
        with self._ledger.reading() as db:
            return NoteList(notes=notes.governing(db, self._viewer, request.paths, repo))

    def stored_names(self) -> NameList:
        self.require("read")
        with self._ledger.reading() as db:
            return NameList(names=notes.stored_names(db, self._viewer))

    def ratified_bans(self, request: NamesRequest) -> BanList:
        self.require("read")
        with self._ledger.reading() as db:
            return BanList(bans=notes.ratified_bans(db, self._viewer, request.names))

    def applicable(self, request: ApplicableRequest) -> ApplicableDecisions:
        self.require("read")
        action = applicable.PlannedAction(
            request.action, request.paths, limits.repo(request.repo), request.cited
        )
        return applicable.find_applicable(self._ledger, self._viewer, action)

    def check_receipt(self, request: PreflightReceipt) -> ReceiptCheck:
        self.require("read")
        return check_receipt.check(self._ledger, self._viewer, request)

    def propose(self, request: ProposalRequest) -> ProposalResult:
        self.require("propose")
        self.require_repo(request.repo)
        self._spend("proposals")
        draft = request.draft(self._ledger.clock())
        # The card is public, so it must not be tied to a decision that only this caller sees.
        made = proposals.propose(
            self._ledger,
            self._actor(),
            draft,
            audience=Viewer(unconfirmed=self._viewer.unconfirmed),
        )
        related = made.may_replace if self._allows("read") else []
        with self._ledger.reading() as db:
            rulings = rejections.against(db, self._viewer, made.decision)
        return ProposalResult(
            decision=made.decision,
            may_replace=related,
            new=made.new,
            ruled_out_by=rulings if self._allows("read") else [],
        )

    def enter(self, request: Activity) -> ActivityResult:
        self.require("attest")
        self.require_repo(request.repo)
        self._spend("activities")
        return activity.enter(self._ledger, self._actor(), request)

    def pull_status(self, request: StatusQuestion) -> PullStatus:
        ref, viewer = PullRef.parse(request.pull), self._viewer
        self.require_repo(ref.repo)
        # Whoever may send a repository's runs may read their result, wherever it is routed.
        if self.token and self._allows("upload"):
            viewer = EVERYTHING
        else:
            self.require("read")
        with self._ledger.reading() as db:
            pull = pull_queries.get_pull(db, viewer, ref, self._ledger.clock())
        return PullStatus.of(pull, self._server_url)

    def request_approval(self, request: AskApproval) -> Approval:
        self.require("propose")
        self._spend("requests for approval")
        return Approval.of(
            requests.ask(self._ledger, self._actor(), request.summary, request.subjects)
        )

    def approval_status(self, request: RequestQuestion) -> Approval:
        self.require("propose")
        hashes = {file.path: file.sha256 for file in request.subjects}
        number = requests.parse_ref(request.id)
        return Approval.of(requests.status(self._ledger, self._actor(), number, hashes))

    def verify(self) -> Verification:
        self.require("read")
        self._spend("verifications")
        return verify.verify_quickly(self._ledger)

    def current_token(self) -> Token:
        if self.token is None:
            raise UnauthorizedError("A local ledger is opened without a token; set SLIPMARK_URL.")
        return self.token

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


def _moment(as_of: str | None) -> datetime | None:
    return None if as_of is None else point_in_time.parse_moment(as_of)


def _offset(cursor: str | None) -> int:
    if not cursor:
        return 0
    found = re.fullmatch(r"after-([0-9]{1,12})", cursor)
    if not found:
        raise InputError("That cursor is not valid; pass `next_cursor` as it was given.")
    return int(found[1])


def _page(rest: Sequence[Decision], start: int, limit: int, viewer: Viewer) -> DecisionPage:
    cursor = f"after-{start + limit}" if len(rest) > limit else None
    return DecisionPage(
        decisions=list(rest[:limit]),
        next_cursor=cursor,
        visibility_confirmed=not viewer.unconfirmed,
    )
