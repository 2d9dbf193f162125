"""Answers cut to what an agent needs, since every word takes up its context."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from slipmark.ledger.decisions.binding import Answer
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.ledger.decisions.queries import Decision, Objection
from slipmark.ledger.decisions.status import Status

QUOTE_SHOWN = 500


def _empty(value: object) -> bool:
    return not value


class Brief(BaseModel):
    """A decision without its bookkeeping."""

    id: int
    ref: str
    status: Status
    statement: str
    quote: str | None
    permalink: str | None
    channel: str | None
    author: str | None
    ratified_by: list[str]
    settled_at: datetime | None
    replaces: list[int]
    superseded_by: int | None
    paths: list[str]
    repo: str | None = Field(default=None, exclude_if=_empty)
    reason: str | None = Field(default=None, exclude_if=_empty)
    ruled_out: list[RuledOut] = Field(default=[], exclude_if=_empty)
    owner: str | None = Field(default=None, exclude_if=_empty)
    expires_at: datetime | None = Field(default=None, exclude_if=_empty)
    review_at: datetime | None = Field(default=None, exclude_if=_empty)
    exception_to: int | None = Field(default=None, exclude_if=_empty)
    source: str | None = Field(default=None, exclude_if=_empty)
    objections: list[Objection] = Field(default=[], exclude_if=_empty)
    unresolved_with: list[int] = Field(default=[], exclude_if=_empty)
    maybe_reversed: bool = Field(default=False, exclude_if=_empty)
    quote_note: str | None = Field(default=None, exclude_if=_empty)
    message_state: str | None = Field(default=None, exclude_if=_empty)

    @classmethod
    def of(cls, decision: Decision, **more: object) -> Self:
        quote = decision.quote and decision.quote[:QUOTE_SHOWN]
        return cls.model_validate(dict(decision) | {"quote": quote} | more)


class BriefCandidate(Brief):
    score: float


class BriefRetired(Brief):
    ended_at: datetime | None
    retired_because: str | None


class BriefAnswer(Answer):
    """The binding decision is whole; those around it are brief."""

    candidates: list[BriefCandidate]  # type: ignore[assignment]
    replaced: list[Brief]  # type: ignore[assignment]
    pending: list[Brief]  # type: ignore[assignment]
    rule: Brief | None  # type: ignore[assignment]
    exceptions: list[Brief]  # type: ignore[assignment]
    rejected: list[Brief]  # type: ignore[assignment]
    retired: BriefRetired | None  # type: ignore[assignment]

    @classmethod
    def of(cls, answer: Answer) -> Self:
        shortened = {
            "candidates": [BriefCandidate.of(each) for each in answer.candidates],
            "replaced": [Brief.of(each) for each in answer.replaced],
            "pending": [Brief.of(each) for each in answer.pending],
            "rule": answer.rule and Brief.of(answer.rule),
            "exceptions": [Brief.of(each) for each in answer.exceptions],
            "rejected": [Brief.of(each) for each in answer.rejected],
            "retired": answer.retired and BriefRetired.of(answer.retired),
            "anchor_quote": answer.anchor_quote and answer.anchor_quote[:QUOTE_SHOWN],
        }
        return cls.model_validate(dict(answer) | shortened)

    def __bool__(self) -> bool:
        # Otherwise `if is_binding(topic):` would always be true.
        return self.binding
