"""What the API and its client agree on. It loads no web library, so the client stays light."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from slipmark.errors import InputError, NotFoundError, RefusedError, SlipmarkError, UnavailableError
from slipmark.workflows.service.arguments import Arguments
from slipmark.workflows.service.ledger_api import ScopeError, UnauthorizedError
from slipmark.workflows.service.operations import LONG_TIMEOUT_SECONDS, Operation
from slipmark.workflows.service.quotas import QuotaError

API_PREFIX = "/api"
BODY_BYTES = 256 * 1024
UPLOAD_BYTES = 5 * 1024 * 1024
OIDC_AUDIENCE = "slipmark"


class TooLargeError(InputError):
    pass


class WrongHostError(SlipmarkError):
    pass


class WrongOriginError(SlipmarkError):
    pass


class UploadRequest(Arguments):
    """Of the report only `ok` is read. The records sent beside it are not read at all."""

    model_config = ConfigDict(extra="ignore")

    report: dict[str, Any]
    repo: str | None = None
    pr: int | None = Field(default=None, ge=1, lt=10**9)
    commit: str | None = Field(default=None, pattern=r"^[0-9a-f]{40}$")
    head: str | None = Field(default=None, pattern=r"^[0-9a-f]{40}$")
    upload_id: str | None = Field(default=None, max_length=200)


class Uploaded(BaseModel):
    run_id: int | str
    seq: int
    entry_hash: str
    url: str | None
    state: str | None = None
    note: str | None = None


# Not a method of `LedgerApi`: only a server takes uploads, and it has its own way to authenticate.
UPLOAD = Operation(
    "upload",
    "Have the server check a commit and record the run. Scope: upload.\n\n"
    f"The bearer may also be a GitHub Actions OIDC token with the audience `{OIDC_AUDIENCE}`.",
    "POST",
    "/ingest",
    UploadRequest,
    Uploaded,
    status=201,
    timeout=LONG_TIMEOUT_SECONDS,
)


def looks_like_jwt(secret: str) -> bool:
    return secret.startswith("eyJ") and secret.count(".") == 2


# An error's kind on the wire, its class and its HTTP status. Subclasses come before their bases.
ERRORS: dict[str, tuple[type[SlipmarkError], int]] = {
    "unauthorized": (UnauthorizedError, 401),
    "scope": (ScopeError, 403),
    "origin": (WrongOriginError, 403),
    "host": (WrongHostError, 421),
    "too_large": (TooLargeError, 413),
    "input": (InputError, 400),
    "not_found": (NotFoundError, 404),
    "refused": (RefusedError, 409),
    "quota": (QuotaError, 429),
    "unavailable": (UnavailableError, 503),
    "failed": (SlipmarkError, 500),
}
