"""Entries about the ledger itself, its workspace, its tokens and what agents report."""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

from slipmark.ledger.kinds.base import EntryOf, NameField, NoFields, ReasonField


class LedgerFacts(TypedDict):
    ledger: str
    key: str


class KeyFacts(TypedDict):
    by: str
    key: str


class RestoreFacts(KeyFacts):
    lost: int
    issued: dict[str, int]


class ErasureFacts(TypedDict):
    by: str
    erased: Sequence[tuple[int, str]]  # an entry's position, and the name of one of its fields
    decision: int | None


class WorkspaceFacts(TypedDict):
    workspace: str


class ChannelFacts(TypedDict):
    channel: str
    private: bool


class TokenGrant(TypedDict):
    by: str
    owner: str | None
    scopes: Sequence[str]
    repos: Sequence[str]
    expires_at: str | None


class TokenFacts(TokenGrant):
    token: int
    sha256: str


class RevocationFacts(TypedDict):
    token: int
    by: str


class SubjectFact(TypedDict):
    path: str
    sha256: str
    before: NotRequired[str]


class ActivityFacts(TypedDict):
    by: str
    kind: str
    outcome: str
    subjects: list[SubjectFact]
    digest: str | None
    decisions: list[int]
    failing: list[str]
    repo: str | None


LedgerCreated = EntryOf[Literal["ledger.created"], LedgerFacts, NoFields]
LedgerRestored = EntryOf[Literal["ledger.restored"], RestoreFacts, NoFields]
KeyRotated = EntryOf[Literal["key.rotated"], KeyFacts, NoFields]
TextErased = EntryOf[Literal["text.erased"], ErasureFacts, ReasonField]
WorkspaceLinked = EntryOf[Literal["workspace.linked"], WorkspaceFacts, NoFields]
ChannelSeen = EntryOf[Literal["channel.seen"], ChannelFacts, NameField]
TokenCreated = EntryOf[Literal["token.created"], TokenFacts, NameField]
TokenRevoked = EntryOf[Literal["token.revoked"], RevocationFacts, NoFields]
# The caller chooses the names of an activity's fields.
ActivityEntered = EntryOf[Literal["activity.entered"], ActivityFacts, Mapping[str, str]]

GeneralEntry = (
    LedgerCreated
    | LedgerRestored
    | KeyRotated
    | TextErased
    | WorkspaceLinked
    | ChannelSeen
    | TokenCreated
    | TokenRevoked
    | ActivityEntered
)
