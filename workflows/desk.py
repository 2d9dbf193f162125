"""What one caller can ask of the record, wherever the record is kept.

The command line and both MCP transports are thin over a Desk. `LocalDesk` serves it from the
ledger; the client for a team's server serves it over HTTP, from a `LocalDesk` on that side.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Protocol

from pydantic import BaseModel, Field

from engines.errors import InputError, RefusedError, SlipmarkError
from ledger import (
    activity,
    bearing,
    binding,
    citations,
    decisions,
    hindsight,
    limits,
    lookup,
    past,
    proposals,
    verify,
)
from ledger.access import EVERYTHING, PUBLIC, Actor, Viewer
from ledger.activity import Activity, Entered
from ledger.bearing import Bearings
from ledger.binding import Answer
from ledger.citations import Citables
from ledger.decisions import Decision, Event, Status
from ledger.hindsight import Hindsight
from ledger.pulls import reading, requests
from ledger.pulls.model import PullRef
from ledger.sealing import Sealed
from ledger.store import Ledger
from ledger.tokens import Scope, Token
from ledger.verify import Verification
from workflows.arguments import Arguments
from workflows.pulls.status import (
    Approval,
    AskApproval,
    PullStatus,
    RequestQuestion,
    StatusQuestion,
)
from workflows.quotas import Quotas, Spending

LARGEST_PAGE = 5_000
MOST_CITED = 25_000
MOST_PATHS = 1_000


class UnauthorizedError(SlipmarkError):
    """The token is missing, unknown or no longer good."""


class ScopeError(SlipmarkError):
    """The token is good, but not for this. It is no RefusedError: nothing was checked."""


class Paging(Arguments):
    """No `statuses` means all of them."""

    statuses: list[Status] = Field(default=[])
    limit: int = Field(default=100, ge=1, le=LARGEST_PAGE)
    cursor: str | None = None


class Search(Paging):
    """Best match first; without a `query`, most recently changed first."""

    query: str | None = None
    public_only: bool = False
    as_of: str | None = None


class Proposal(Arguments):
    statement: str = Field(description="The decision in one sentence that stands on its own.")
    reason: str | None = Field(default=None, description="Why, for the people who will decide.")
    paths: list[str] = Field(default=[], description="Files it would govern, like db/**.")
    repo: str | None = Field(default=None, description="OWNER/NAME, if the paths are in one.")


class Done(Activity, Arguments):
    pass


Number = Annotated[int, Field(ge=0, lt=10**15)]


class Cited(Arguments):
    """With `governing`, every binding decision that has paths is in the answer too."""

    decisions: list[Number] = Field(default=[], max_length=MOST_CITED)
    governing: bool = False


class Plan(Arguments):
    """`paths` are from the repository's top level; a folder ends with a slash.

    `cited` are the decisions that their reviews relied on, or what has replaced those.
    """

    action: str = ""
    paths: list[Annotated[str, Field(min_length=1, max_length=4_096)]] = Field(
        default=[], max_length=MOST_PATHS + bearing.MOST_BINDING
    )
    repo: str | None = None
    cited: list[Number] = Field(default=[], max_length=bearing.MOST_BINDING)


class Shown(Sealed, Arguments):
    pass


class Page(BaseModel):
    decisions: list[Decision]
    next_cursor: str | None


class Dossier(BaseModel):
    """One decision, with its history and the open proposals that challenge it."""

    decision: Decision
    history: list[Event]
    challengers: list[Decision]


class Proposed(BaseModel):
    """`new` is false when the same words were already proposed or already bind."""

    decision: Decision
    may_replace: list[Decision]
    new: bool


class Desk(Protocol):
    def is_binding(self, topic: str, as_of: str | None = None) -> Answer: ...

    def search(self, search: Search) -> Page: ...

    def waiting(self, paging: Paging) -> Page: ...

    def dossier(self, decision: int) -> Dossier: ...

    def citations(self, cited: Cited) -> Citables: ...

    def bearings(self, plan: Plan) -> Bearings: ...

    def hindsight(self, receipt: Sealed) -> Hindsight: ...

    def propose(self, proposal: Proposal) -> Proposed: ...

    def enter(self, done: Activity) -> Entered: ...

    def pull_status(self, asked: StatusQuestion) -> PullStatus: ...

    def request_approval(self, asked: AskApproval) -> Approval: ...

    def approval_status(self, asked: RequestQuestion) -> Approval: ...

    def verify(self) -> Verification: ...


class LocalDesk:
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

    def search(self, search: Search) -> Page:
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
        with past.reading(self._ledger, _moment(search.as_of)) as db:
            found = decisions.newest(
                db, viewer, search.statuses, limit=search.limit + 1, offset=start
            )
        return _page(found, start, search.limit)

    def waiting(self, paging: Paging) -> Page:
        self.require("read")
        start = _offset(paging.cursor)
        with self._ledger.reading() as db:
            waiting = decisions.waiting(db, self._viewer, self._ledger.clock())
            ids = [each for each in waiting if waiting[each] in (paging.statuses or decisions.OPEN)]
            found = decisions.several(db, self._viewer, ids[start : start + paging.limit + 1])
        return _page(found, start, paging.limit)

    def dossier(self, decision: int) -> Dossier:
        self.require("read")
        with self._ledger.reading() as db:
            return Dossier(
                decision=decisions.get(db, self._viewer, decision),
                history=decisions.history(db, self._viewer, decision),
                challengers=decisions.challengers(db, self._viewer, decision),
            )

    def citations(self, cited: Cited) -> Citables:
        self.require("read")
        with self._ledger.reading() as db:
            return citations.look_up(db, self._viewer, cited.decisions, cited.governing)

    def bearings(self, plan: Plan) -> Bearings:
        self.require("read")
        asked = bearing.Asked(plan.action, plan.paths, limits.repo(plan.repo), plan.cited)
        return bearing.bearing_on(self._ledger, self._viewer, asked)

    def hindsight(self, receipt: Sealed) -> Hindsight:
        self.require("read")
        return hindsight.check(self._ledger, self._viewer, receipt)

    def propose(self, proposal: Proposal) -> Proposed:
        self.require("propose")
        self.require_repo(proposal.repo)
        self._spend("proposals")
        draft = proposals.Draft(via="agent", **dict(proposal))
        # The card is public, so it must not be tied to a decision that only this caller sees.
        made = proposals.propose(self._ledger, self._actor(), draft, audience=PUBLIC)
        related = made.may_replace if self._allows("read") else []
        return Proposed(decision=made.decision, may_replace=related, new=made.new)

    def enter(self, done: Activity) -> Entered:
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
            pull = reading.get_pull(db, viewer, ref, self._ledger.clock())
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
    desk: Desk,
    statuses: Sequence[Status] = (),
    as_of: str | None = None,
    *,
    public_only: bool = False,
) -> Iterator[Decision]:
    seen: set[int] = set()
    cursor = None
    while True:
        page = desk.search(
            Search(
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
    return None if as_of is None else past.parse_moment(as_of)


def _offset(cursor: str | None) -> int:
    if not cursor:
        return 0
    found = re.fullmatch(r"after-([0-9]{1,12})", cursor)
    if not found:
        raise InputError("That cursor is not one of ours; pass `next_cursor` as it was given.")
    return int(found[1])


def _page(rest: Sequence[Decision], start: int, limit: int) -> Page:
    cursor = f"after-{start + limit}" if len(rest) > limit else None
    return Page(decisions=list(rest[:limit]), next_cursor=cursor)
