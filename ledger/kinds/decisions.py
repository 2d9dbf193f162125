"""Entries about a decision and its card."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from slipmark.ledger.decisions.status import Status
from slipmark.ledger.kinds.base import (
    EntryOf,
    How,
    NameField,
    NoFields,
    ReasonAndName,
    ReasonField,
    Text,
)

Via = Literal["detector", "shortcut", "command", "agent", "import"]
MessageState = Literal["edited", "deleted"]


class ActionFacts(TypedDict):
    decision: int
    by: str


class ScopeFacts(ActionFacts):
    paths: Sequence[str]
    repo: str | None


class LinkFacts(TypedDict):
    replaces: Sequence[int]
    may_replace: Sequence[int]
    rivals: Sequence[int]


class PartFacts(TypedDict):
    expires_at: str | None
    review_at: str | None
    exception_to: int | None


class PartFields(TypedDict):
    reason: Text
    ruled_out: Text  # a JSON list
    details: Text
    owner: Text


class WordingFacts(ScopeFacts, LinkFacts, PartFacts):
    """What a proposal, an import and an edit all state."""


class WordingFields(PartFields):
    statement: Text


class NewDecisionFacts(WordingFacts):
    via: Via
    origin: str | None
    channel: str | None
    message_ts: str | None
    author: str | None  # an id; a name is a field


class NewDecisionFields(WordingFields):
    quote: Text
    permalink: Text
    author: Text
    imported_by: Text


class ProposalFacts(NewDecisionFacts):
    thread_ts: str | None
    confidence: int | None


class ImportFacts(NewDecisionFacts):
    status: Status
    at: str | None
    ratified_by: Sequence[str]
    waits: Literal[True] | None
    key: str | None  # a digest of `source`, by which a sync knows a row whose text was erased
    supersedes: Sequence[int]
    unresolved: Sequence[int]


class ImportFields(NewDecisionFields):
    source: Text


class RevisionFacts(WordingFacts):
    revision: int
    changed: Sequence[str]  # the keys of PartFacts and PartFields that it sets or clears


class TextSyncFacts(ScopeFacts, PartFacts):
    revision: int
    changed: Sequence[str]
    origin: str
    author: str | None
    status: Status  # that the new wording has once the sync is done


class TextSyncFields(WordingFields):
    permalink: Text
    author: Text
    imported_by: Text


class StatusSyncFacts(ActionFacts):
    revision: int
    status: Status | None  # None if only the replacements change
    replaces: Sequence[int]
    supersedes: Sequence[int]


class ChoiceFacts(ActionFacts):
    """One person's answer to whether the decision replaces others."""

    chose_to_replace: Sequence[int]
    chose_to_keep: Sequence[int]


class OutcomeFacts(TypedDict):
    """The answers that have enough approvals, and so take effect."""

    supersedes: Sequence[int]
    kept: Sequence[int]


class ApprovalFacts(ChoiceFacts):
    revision: int
    how: How


class RatificationFacts(ApprovalFacts, OutcomeFacts):
    unresolved: Sequence[int]


class AnswerFacts(ChoiceFacts, OutcomeFacts):
    pass


class WithdrawalFacts(ActionFacts):
    restores: Sequence[int]


class AnswerUndoFacts(WithdrawalFacts):
    entry: int


class KeepFacts(ActionFacts):
    changed: Sequence[str]  # which of the two dates it moves
    expires_at: str | None
    review_at: str | None


class MessageFacts(TypedDict):
    decision: int
    state: MessageState


class CardFacts(TypedDict):
    decision: int
    channel: str
    ts: str
    thread_ts: str | None
    revision: int
    shown_ts: str


class CardFields(TypedDict):
    permalink: Text


Proposed = EntryOf[Literal["decision.proposed"], ProposalFacts, NewDecisionFields]
Imported = EntryOf[Literal["decision.imported"], ImportFacts, ImportFields]
Revised = EntryOf[Literal["decision.revised"], RevisionFacts, WordingFields]
TextSynced = EntryOf[Literal["decision.text_synced"], TextSyncFacts, TextSyncFields]
StatusSynced = EntryOf[Literal["decision.status_synced"], StatusSyncFacts, NoFields]
Approved = EntryOf[Literal["decision.approved"], ApprovalFacts, NameField]
Ratified = EntryOf[Literal["decision.ratified"], RatificationFacts, NameField]
ApprovalWithdrawn = EntryOf[Literal["decision.approval_withdrawn"], WithdrawalFacts, NoFields]
Contested = EntryOf[Literal["decision.contested"], ActionFacts, ReasonField]
Rejected = EntryOf[Literal["decision.rejected"], ActionFacts, NoFields]
Reopened = EntryOf[Literal["decision.reopened"], ActionFacts, NoFields]
Answered = EntryOf[Literal["decision.answered"], AnswerFacts, NameField]
AnswerUndone = EntryOf[Literal["decision.answer_undone"], AnswerUndoFacts, NoFields]
RetirementAsked = EntryOf[Literal["decision.retirement_asked"], ActionFacts, ReasonAndName]
Retired = EntryOf[Literal["decision.retired"], ActionFacts, ReasonAndName]
ScopeAsked = EntryOf[Literal["decision.scope_asked"], ScopeFacts, NoFields]
Scoped = EntryOf[Literal["decision.scoped"], ScopeFacts, NoFields]
KeepAsked = EntryOf[Literal["decision.keep_asked"], KeepFacts, NoFields]
Kept = EntryOf[Literal["decision.kept"], KeepFacts, NoFields]
MessageChanged = EntryOf[Literal["decision.message_changed"], MessageFacts, NoFields]
CardShown = EntryOf[Literal["card.shown"], CardFacts, CardFields]

WordingEntry = Proposed | Imported | Revised
# Every kind whose name begins with "decision.".
DecisionEntry = (
    WordingEntry
    | TextSynced
    | StatusSynced
    | Approved
    | Ratified
    | ApprovalWithdrawn
    | Contested
    | Rejected
    | Reopened
    | Answered
    | AnswerUndone
    | RetirementAsked
    | Retired
    | ScopeAsked
    | Scoped
    | KeepAsked
    | Kept
    | MessageChanged
)
