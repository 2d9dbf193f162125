"""What the API and its client agree on. It loads no web library, so the client stays light."""

from pydantic import BaseModel

from slipmark.errors import InputError, NotFoundError, RefusedError, SlipmarkError, UnavailableError
from slipmark.workflows.service.arguments import Arguments
from slipmark.workflows.service.ledger_api import ScopeError, UnauthorizedError
from slipmark.workflows.service.quotas import QuotaError

BODY_BYTES = 256 * 1024
UPLOAD_BYTES = 5 * 1024 * 1024
OIDC_AUDIENCE = "slipmark"


class TooLargeError(InputError):
    pass


class WrongHostError(SlipmarkError):
    pass


class WrongOriginError(SlipmarkError):
    pass


class Question(Arguments):
    topic: str
    as_of: str | None = None


class Uploaded(BaseModel):
    run_id: int | str
    seq: int
    entry_hash: str
    url: str | None
    state: str | None = None
    note: str | None = None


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
