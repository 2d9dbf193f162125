"""The service interface of the record, wherever the record is kept.

The command line and both MCP transports call a `LedgerApi`. `LocalLedger` implements it on the
ledger. `RemoteLedger` implements it over HTTP, with a `LocalLedger` on the server's side.

To add an operation, declare it on `LedgerApi` and implement it on `LocalLedger`. Its route, its
client method and its place in /openapi.json follow from the declaration.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Protocol

from pydantic import BaseModel, Field, field_validator

from slipmark.engines.conflicts.bans import Ban
from slipmark.errors import SlipmarkError
from slipmark.ledger.activity import Activity, ActivityResult
from slipmark.ledger.audit.verify import Verification
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.binding import Answer
from slipmark.ledger.decisions.citations import Citables
from slipmark.ledger.decisions.filters import DecisionFilter
from slipmark.ledger.decisions.notes import Note
from slipmark.ledger.decisions.queries import Decision, HistoryEvent
from slipmark.ledger.decisions.rejections import Ruling
from slipmark.ledger.decisions.status import Status
from slipmark.ledger.preflight import applicable
from slipmark.ledger.preflight.applicable import ApplicableDecisions
from slipmark.ledger.preflight.check_receipt import ReceiptCheck
from slipmark.ledger.preflight.receipt import PreflightReceipt
from slipmark.ledger.tokens import Token
from slipmark.workflows.hooks.advice import PROMPT_CHARACTERS
from slipmark.workflows.pulls.status import (
    Approval,
    AskApproval,
    PullStatus,
    RequestQuestion,
    StatusQuestion,
)
from slipmark.workflows.service.arguments import Arguments, optional
from slipmark.workflows.service.operations import LONG_TIMEOUT_SECONDS, operation, operations_of
from slipmark.workflows.service.proposing import ProposalRequest as ProposalRequest

LARGEST_PAGE = 5_000
PAGE_WITH_DETAILS = 2_000
MOST_CITED = 25_000
MOST_PATHS = 1_000


class UnauthorizedError(SlipmarkError):
    """The token is missing, unknown or no longer good."""


class ScopeError(SlipmarkError):
    """The token is good, but not for this. It is no RefusedError: nothing was checked."""


class BindingRequest(Arguments):
    topic: str = Field(description="A keyword, a question, the action you plan, or D-12.")
    as_of: str | None = Field(default=None, description="A past time, like 2026-03-01T09:00:00Z.")
    repo: str | None = optional(None, "OWNER/NAME of the repository that you work in.")


class DecisionRequest(Arguments):
    decision: int = Field(description="A decision's number, like 12 or D-12.")

    @field_validator("decision", mode="before", json_schema_input_type=str)
    @classmethod
    def _parse_reference(cls, value: object) -> object:
        return queries.parse_ref(value) if isinstance(value, str) else value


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
    details: bool = optional(False, "Whether a listing gives each decision's `details`.")
    filter: DecisionFilter | None = optional(
        None, "Channels, statuses, owners and a period. Its statuses take the place of `statuses`."
    )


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


class PromptRequest(Arguments):
    prompt: str = Field(max_length=PROMPT_CHARACTERS)
    repo: str | None = None


class FilesRequest(Arguments):
    """`paths` are files, from the repository's top level."""

    paths: list[Annotated[str, Field(max_length=4_096)]] = Field(max_length=MOST_PATHS)
    repo: str | None = None


class NamesRequest(Arguments):
    names: list[str] = Field(max_length=MOST_CITED)


class DecisionPage(BaseModel):
    decisions: list[Decision]
    next_cursor: str | None
    visibility_confirmed: bool = True


class DecisionDetail(BaseModel):
    """One decision, with its history and the open proposals that challenge it."""

    decision: Decision
    history: list[HistoryEvent]
    challengers: list[Decision]


class ProposalResult(BaseModel):
    """`new` is false when the same words were already proposed or already bind.

    `ruled_out_by` says where something that the proposal brings in was ruled out.
    """

    decision: Decision
    may_replace: list[Decision]
    new: bool
    ruled_out_by: list[Ruling] = []


class BanList(BaseModel):
    bans: list[Ban]


class NameList(BaseModel):
    names: list[str]


class NoteList(BaseModel):
    notes: list[Note]


class LedgerApi(Protocol):
    """Each method defines one operation. Its docstring is published in /openapi.json."""

    @operation("POST", "/binding")
    def is_binding(self, request: BindingRequest) -> Answer:
        """Say which decision binds on a topic, now or at a past time. Scope: read."""

    @operation("POST", "/search")
    def search(self, request: SearchRequest) -> DecisionPage:
        """Search or list decisions. Scope: read."""

    @operation("POST", "/waiting")
    def waiting(self, request: PageRequest) -> DecisionPage:
        """List the open proposals, oldest first. Scope: read."""

    @operation("GET", "/decisions/{decision}")
    def detail(self, request: DecisionRequest) -> DecisionDetail:
        """Return one decision, with its history and challengers. Scope: read."""

    @operation("POST", "/citations")
    def citations(self, request: CitationsRequest) -> Citables:
        """Return decisions and their successors, each with its entry hash. Scope: read."""

    @operation("GET", "/bans")
    def bans(self) -> BanList:
        """List the names that binding decisions rule out, with their scopes. Scope: read."""

    @operation("POST", "/hooks/prompt")
    def prompt_notes(self, request: PromptRequest) -> NoteList:
        """Return the few decisions that apply to a prompt, conflicts first. Scope: read."""

    @operation("POST", "/hooks/files")
    def file_notes(self, request: FilesRequest) -> NoteList:
        """Return the decisions that govern these files, the latest first. Scope: read."""

    @operation("GET", "/hooks/names")
    def stored_names(self) -> NameList:
        """List the names in the `ruled_out` of binding decisions. Scope: read."""

    @operation("POST", "/hooks/bans")
    def ratified_bans(self, request: NamesRequest) -> BanList:
        """Return the bans of these stored names that a person ratified. Scope: read."""

    @operation("POST", "/preflight")
    def applicable(self, request: ApplicableRequest) -> ApplicableDecisions:
        """Return the decisions that apply to a planned action, with a receipt. Scope: read."""

    @operation("POST", "/preflight/check")
    def check_receipt(self, request: PreflightReceipt) -> ReceiptCheck:
        """Check a preflight receipt, and list what has changed since. Scope: read."""

    @operation("POST", "/proposals")
    def propose(self, request: ProposalRequest) -> ProposalResult:
        """Propose a decision, which binds only once a person ratifies it. Scope: propose."""

    @operation("POST", "/activity")
    def enter(self, request: Activity) -> ActivityResult:
        """Record an attestation, a document change or a drift run. Scope: attest."""

    @operation("POST", "/status")
    def pull_status(self, request: StatusQuestion) -> PullStatus:
        """Return the gate's result for a pull request. Scope: read or upload."""

    @operation("POST", "/approvals")
    def request_approval(self, request: AskApproval) -> Approval:
        """Ask a person to approve files as they are now. Scope: propose."""

    @operation("POST", "/approvals/status")
    def approval_status(self, request: RequestQuestion) -> Approval:
        """Return the state of a request for approval. Scope: propose."""

    @operation("POST", "/verify", timeout=LONG_TIMEOUT_SECONDS)
    def verify(self) -> Verification:
        """Check that the ledger has not been tampered with. Scope: read."""

    @operation("GET", "/token")
    def current_token(self) -> Token:
        """Return the calling token's name, scopes and expiry."""


OPERATIONS = operations_of(LedgerApi)


def every_decision(
    api: LedgerApi,
    statuses: Sequence[Status] = (),
    as_of: str | None = None,
    *,
    public_only: bool = False,
    details: bool = False,
    wanted: DecisionFilter | None = None,
) -> Iterator[Decision]:
    seen: set[int] = set()
    cursor = None
    while True:
        page = api.search(
            SearchRequest(
                statuses=list(statuses),
                limit=PAGE_WITH_DETAILS if details else LARGEST_PAGE,
                details=details,
                cursor=cursor,
                public_only=public_only,
                as_of=as_of,
                filter=wanted,
            )
        )
        # A decision added meanwhile pushes one that was already listed onto the next page.
        yield from (each for each in page.decisions if each.id not in seen)
        seen.update(each.id for each in page.decisions)
        if not (cursor := page.next_cursor):
            return
