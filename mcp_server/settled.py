"""Decisions, anchors and edges under the keys that clients written for Settled read."""

import re
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from slipmark.engines.language.words import words
from slipmark.ledger.decisions.queries import Decision
from slipmark.workflows.service.briefs import QUOTE_SHOWN, Brief
from slipmark.workflows.service.ledger_api import DecisionDetail, DecisionPage

_TOPIC_WORDS = 6
_WORD = re.compile(r"\w{3,}")


class Anchor(BaseModel):
    """Where a decision was said. A decision has one at most, so they share an id."""

    id: int
    decision_id: int
    quote: str
    permalink: str
    message_ts: str
    channel_id: str
    author_user: str | None


class Edge(BaseModel):
    """`id` only tells apart the edges of one answer."""

    id: int
    from_id: int
    to_id: int
    type: Literal["supersedes", "contests"]
    created_ts: datetime


class Listed(Brief):
    """A list must stay a plain array, so its last decision carries the way to the next page."""

    topic: str
    owner_user: str | None
    channel_id: str
    confidence: float
    created_ts: datetime
    updated_ts: datetime
    ratify_msg_ts: None
    anchor: Anchor | None
    next_cursor: str | None = Field(default=None, exclude_if=lambda cursor: cursor is None)

    @classmethod
    def page(cls, page: DecisionPage) -> list[Self]:
        listed = [
            cls.of(each, **decision_keys(each), anchor=anchor(each, QUOTE_SHOWN))
            for each in page.decisions
        ]
        if listed:
            listed[-1].next_cursor = page.next_cursor
        return listed


def decision_keys(decision: Decision) -> dict[str, object]:
    keywords = {word for word in _WORD.findall(decision.statement.lower()) if words(word)}
    return {
        "topic": " ".join(sorted(keywords)[:_TOPIC_WORDS]),
        "owner_user": decision.author,
        "channel_id": decision.channel or "",
        # Only a detector can be in doubt: anything else was entered on purpose.
        "confidence": 1.0 if decision.confidence is None else decision.confidence,
        "created_ts": decision.proposed_at,
        "updated_ts": decision.updated_at,
        "ratify_msg_ts": None,
    }


def anchor(decision: Decision, longest: int | None = None) -> Anchor | None:
    if not decision.quote and not decision.permalink:
        return None
    return Anchor(
        id=decision.id,
        decision_id=decision.id,
        quote=(decision.quote or "")[:longest],
        permalink=decision.permalink or "",
        message_ts=decision.message_ts or "",
        channel_id=decision.channel or "",
        author_user=decision.author,
    )


def edges(detail: DecisionDetail) -> list[Edge]:
    it = detail.decision
    links: list[tuple[int, int, Literal["supersedes", "contests"], datetime]] = []
    if it.is_open:
        links += [(it.id, other, "contests", it.proposed_at) for other in it.replaces + it.rivals]
    elif it.status != "rejected":
        settled_at = it.settled_at or it.updated_at
        links += [(it.id, other, "supersedes", settled_at) for other in it.replaces]
    if it.superseded_by:
        links.append((it.superseded_by, it.id, "supersedes", it.ended_at or it.updated_at))
    links += [(other.id, it.id, "contests", other.proposed_at) for other in detail.challengers]
    return [
        Edge(id=number, from_id=source, to_id=target, type=kind, created_ts=at)
        for number, (source, target, kind, at) in enumerate(links, start=1)
    ]
