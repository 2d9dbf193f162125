"""The `LedgerApi` of a team's server, over HTTP."""

import json
from typing import TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from slipmark.config.settings import TeamServer
from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.ledger.activity import Activity, ActivityResult
from slipmark.ledger.audit.verify import Verification
from slipmark.ledger.decisions.binding import Answer
from slipmark.ledger.decisions.citations import Citables
from slipmark.ledger.preflight.applicable import ApplicableDecisions
from slipmark.ledger.preflight.check_receipt import ReceiptCheck
from slipmark.ledger.preflight.receipt import PreflightReceipt
from slipmark.ledger.tokens import Token
from slipmark.web.wire import ERRORS, Uploaded
from slipmark.workflows.addresses import is_loopback
from slipmark.workflows.pulls.status import (
    Approval,
    AskApproval,
    PullStatus,
    RequestQuestion,
    StatusQuestion,
)
from slipmark.workflows.service.ledger_api import (
    ApplicableRequest,
    CitationsRequest,
    DecisionDetail,
    DecisionPage,
    PageRequest,
    ProposalRequest,
    ProposalResult,
    SearchRequest,
)

CONNECT_SECONDS = 5
ANSWER_SECONDS = 30
VERIFY_SECONDS = 600

Reply = TypeVar("Reply", bound=BaseModel)


class RemoteLedger:
    def __init__(self, server: TeamServer) -> None:
        self._url = server.url
        self._http = httpx2.Client(
            headers={"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"},
            # A redirect could carry the token and the topic to another host.
            follow_redirects=False,
            trust_env=not is_loopback(server.url),
        )

    def is_binding(self, topic: str, as_of: str | None = None) -> Answer:
        return self._ask(Answer, "binding", {"topic": topic, "as_of": as_of})

    def search(self, search: SearchRequest) -> DecisionPage:
        return self._ask(DecisionPage, "search", dict(search))

    def waiting(self, paging: PageRequest) -> DecisionPage:
        return self._ask(DecisionPage, "waiting", dict(paging))

    def detail(self, decision: int) -> DecisionDetail:
        return self._ask(DecisionDetail, f"decisions/{decision}")

    def citations(self, cited: CitationsRequest) -> Citables:
        return self._ask(Citables, "citations", dict(cited))

    def applicable(self, plan: ApplicableRequest) -> ApplicableDecisions:
        return self._ask(ApplicableDecisions, "preflight", dict(plan))

    def check_receipt(self, receipt: PreflightReceipt) -> ReceiptCheck:
        return self._ask(ReceiptCheck, "preflight/check", receipt.model_dump())

    def propose(self, proposal: ProposalRequest) -> ProposalResult:
        return self._ask(ProposalResult, "proposals", dict(proposal))

    def enter(self, done: Activity) -> ActivityResult:
        return self._ask(ActivityResult, "activity", done.model_dump(mode="json"))

    def pull_status(self, asked: StatusQuestion) -> PullStatus:
        return self._ask(PullStatus, "status", asked.model_dump())

    def request_approval(self, asked: AskApproval) -> Approval:
        return self._ask(Approval, "approvals", asked.model_dump())

    def approval_status(self, asked: RequestQuestion) -> Approval:
        return self._ask(Approval, "approvals/status", asked.model_dump())

    def upload(self, body: object) -> Uploaded:
        return self._ask(Uploaded, "ingest", body, VERIFY_SECONDS)

    def verify(self) -> Verification:
        return self._ask(Verification, "verify", {}, VERIFY_SECONDS)

    def token(self) -> Token:
        return self._ask(Token, "token")

    def close(self) -> None:
        self._http.close()

    def _ask(
        self, reply: type[Reply], path: str, body: object = None, seconds: float = ANSWER_SECONDS
    ) -> Reply:
        try:
            response = self._http.request(
                "GET" if body is None else "POST",
                f"{self._url}/api/{path}",
                content=None if body is None else json.dumps(body),
                timeout=httpx2.Timeout(seconds, connect=CONNECT_SECONDS),
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise UnavailableError(
                f"cannot reach {self._url} ({str(error) or type(error).__name__}), so nothing was "
                "checked; check SLIPMARK_URL, and that the server is running"
            ) from None
        if not response.is_success:
            raise self._error(response)
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            raise SlipmarkError(
                f"{self._url} did not answer as this release of Slipmark does; check SLIPMARK_URL, "
                "and that both sides run the same release"
            ) from None

    def _error(self, response: httpx2.Response) -> SlipmarkError:
        status = response.status_code
        if 300 <= status < 400:
            target = response.headers.get("location", "elsewhere").partition("/api/")[0][:200]
            return SlipmarkError(
                f"{self._url} redirects to {target}, and the token is never sent on; if that is "
                "your team's server, set SLIPMARK_URL to it"
            )
        try:
            told = response.json()
            error = ERRORS[told["error"]][0](str(told["message"]))
        except (ValueError, KeyError, TypeError):
            family = UnavailableError if status >= 500 or status == 429 else SlipmarkError
            error = family(
                f"{self._url} answered HTTP {status}, and not as Slipmark does; check "
                "SLIPMARK_URL, and that the server is running behind it"
            )
        wait = response.headers.get("retry-after", "")
        if isinstance(error, UnavailableError) and wait.isdecimal():
            error.retry_after = float(wait)
        return error
