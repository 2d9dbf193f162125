"""Reading decisions, as one viewer may see them."""

import json
import re
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from sqlite3 import Connection, Row
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict

from slipmark.errors import InputError, NotFoundError
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import pairs
from slipmark.ledger.decisions.parts import RuledOut, read_ruled_out
from slipmark.ledger.decisions.replay import CONTEST, RATIFY
from slipmark.ledger.decisions.status import (
    OPEN,
    STATUSES,
    Status,
    binds,
    ended_at,
    has_expired,
    status_among,
    status_now,
)
from slipmark.ledger.history import Step, is_step
from slipmark.ledger.kinds.decisions import MessageState, Via
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.schema import DecisionColumn
from slipmark.ledger.store import next_number

WAITS_FOR = timedelta(days=30)
ERASED = "(erased)"

_COLUMNS = ", ".join(f"d.{name}" for name in get_args(DecisionColumn) if name != "details")
_NO_PARTNERS = pairs.Partners()
_REFERENCE = re.compile(r"\s*(?:D-?|#)?([0-9]{1,15})\s*", re.IGNORECASE)
_MENTION = re.compile(r"(?<![\w-])D-([0-9]{1,15})(?![\w-])", re.IGNORECASE)


class Objection(BaseModel):
    by: str
    reason: str | None


class Decision(BaseModel):
    """A decision. It gives the ids of other decisions only where the reader can see them.

    `unresolved_with` are the binding decisions that it may have reversed, or been reversed by,
    the latest first. `maybe_reversed` says that one is later than it, even if that one is hidden.
    `quote_note` says why the quote may not match the statement or its message.
    `details` can be long, so it is null in answers and listings: ask for the decision by its id.
    """

    model_config = ConfigDict(frozen=True)

    id: int
    ref: str
    status: Status
    statement: str
    quote: str | None
    reason: str | None
    permalink: str | None
    channel: str | None
    author: str | None
    ratified_by: list[str]
    settled_at: datetime | None
    replaces: list[int]
    superseded_by: int | None
    paths: list[str]
    repo: str | None
    revision: int
    approved_by: list[str]
    objections: list[Objection]
    rivals: list[int]
    may_replace: list[int]
    unresolved_with: list[int] = []
    maybe_reversed: bool = False
    quote_note: str | None = None
    via: Via
    source: str | None
    imported_by: str | None
    message_ts: str | None
    thread_ts: str | None
    message_state: MessageState | None
    confidence: float | None
    proposed_at: datetime
    updated_at: datetime
    ended_at: datetime | None
    # An older server sends none of these.
    ruled_out: list[RuledOut] = []
    details: str | None = None
    owner: str | None = None
    expires_at: datetime | None = None
    review_at: datetime | None = None
    exception_to: int | None = None

    @property
    def binds(self) -> bool:
        return binds(self.status)

    @property
    def is_unresolved(self) -> bool:
        return self.maybe_reversed or bool(self.unresolved_with)

    @property
    def expired(self) -> bool:
        """Whether it ended by reaching `expires_at`."""
        reached = self.expires_at and self.ended_at and self.ended_at >= self.expires_at
        return self.status == "retired" and bool(reached)

    @property
    def is_open(self) -> bool:
        return self.status in OPEN


class HistoryEvent(BaseModel):
    """One step in a decision's history; `seq` is its entry in the log.

    `actor_name` names an agent. `detail` says which paths and other decisions the step was about.
    """

    seq: int
    at: datetime
    event: str
    status: Status
    actor: str | None
    text: str | None
    actor_name: str | None = None
    detail: str | None = None


def ref(decision: int) -> str:
    return f"D-{decision}"


def parse_ref(text: str) -> int:
    found = _REFERENCE.fullmatch(text)
    if not found:
        raise InputError("Name the decision by its number, like D-12.")
    return int(found[1])


def refs_in(text: str) -> list[int]:
    return list(dict.fromkeys(int(number) for number in _MENTION.findall(text)))


def get(db: Connection, viewer: Viewer, decision: int) -> Decision:
    found = several(db, viewer, [decision])
    if not found:
        why = f"There is no {ref(decision)} that you can see. Check the number, or search by topic."
        raise NotFoundError(viewer.qualified(why))
    return found[0]


def several(db: Connection, viewer: Viewer, ids: Sequence[int]) -> list[Decision]:
    """The visible ones among these, in the order given."""
    if not ids:
        return []
    found = _select(db, viewer, "id IN (SELECT value FROM json_each(:ids))", ids=json.dumps(ids))
    by_id = {decision.id: decision for decision in found}
    return [by_id[each] for each in ids if each in by_id]


def with_details(db: Connection, decision: Decision) -> Decision:
    """Return the decision with its `details`, which no other query reads."""
    (details,) = db.execute("SELECT details FROM decisions WHERE id = ?", (decision.id,)).fetchone()
    return decision.model_copy(update={"details": details})


def newest(
    db: Connection,
    viewer: Viewer,
    statuses: Collection[Status] = (),
    *,
    limit: int | None = None,
    offset: int = 0,
) -> list[Decision]:
    """Most recently changed first. No `statuses` means all of them."""
    return _select(
        db,
        viewer,
        status_among(":statuses"),
        "ORDER BY updated_at DESC, id DESC LIMIT :limit OFFSET :offset",
        statuses=json.dumps(list(statuses or STATUSES)),
        limit=-1 if limit is None else limit,
        offset=offset,
    )


def waiting(db: Connection, viewer: Viewer, now: datetime) -> dict[int, Status]:
    """The status of each open proposal that someone touched lately, oldest first."""
    rows = db.execute(
        f"""SELECT id, status FROM decisions INDEXED BY decisions_by_waiting
            WHERE status IN ('proposed', 'contested') AND updated_at > :since AND {viewer.sees()}
            ORDER BY id""",
        {"since": timestamp(now - WAITS_FOR), **viewer.parameters()},
    )
    return dict(map(tuple, rows))


def changed_since(db: Connection, viewer: Viewer, since: datetime, limit: int) -> list[Decision]:
    """Return the decisions that changed after a time, the latest first."""
    return _select(
        db,
        viewer,
        f"d.status IN {STATUSES} AND updated_at > :since",
        "ORDER BY updated_at DESC, id DESC LIMIT :limit",
        since=timestamp(since),
        limit=limit,
    )


def from_message(db: Connection, viewer: Viewer, channel: str, ts: str) -> list[Decision]:
    condition = "channel = :channel AND message_ts = :ts"
    return _select(db, viewer, condition, "ORDER BY id", channel=channel, ts=ts)


def challengers(db: Connection, viewer: Viewer, decision: int) -> list[Decision]:
    """Open proposals that would replace this decision, or that competed with it."""
    return _select(
        db,
        viewer,
        """+status IN ('proposed', 'contested') AND id IN (
               SELECT decision FROM links WHERE other = :other AND kind != 'may_replace')""",
        "ORDER BY id",
        other=decision,
    )


def counts(db: Connection, viewer: Viewer, via: Via | None = None) -> dict[Status, int]:
    rows = db.execute(
        f"""SELECT status, sum(decisions) FROM (
                SELECT channel, via, status, decisions FROM tallies
                UNION ALL SELECT channel, via, d.status, -1 FROM decisions d WHERE {has_expired()}
                UNION ALL SELECT channel, via, 'retired', 1 FROM decisions d WHERE {has_expired()})
            WHERE via = coalesce(:via, via) AND {viewer.sees()} GROUP BY status""",
        {"via": via, **viewer.parameters()},
    )
    return dict.fromkeys(STATUSES, 0) | dict(map(tuple, rows))


def history(
    db: Connection, viewer: Viewer, decision: int, steps: Collection[Step] = ()
) -> list[HistoryEvent]:
    """Return a decision's steps, oldest first: all of them, or only those among `steps`.

    All of them end with its expiry, if it has expired. That step has the `seq` of the one before.
    """
    found = get(db, viewer, decision)
    # An act on a hidden decision can touch this one. Who did it is that channel's business.
    rows = db.execute(
        f"""SELECT seq, at, event, h.status, text,
                   iif({viewer.sees("cause.channel")}, actor, NULL) AS actor
            FROM history h JOIN entries USING (seq)
            JOIN decisions cause ON cause.id = json_extract(body, '$.facts.decision')
            WHERE decision = :decision AND {is_step(*steps) if steps else 1} ORDER BY seq""",
        {"decision": decision, **viewer.parameters()},
    )
    events = [HistoryEvent.model_validate(dict(row)) for row in rows]
    if found.expired and found.ended_at and not steps:
        seq, at = events[-1].seq, found.ended_at
        events.append(
            HistoryEvent(seq=seq, at=at, event="expired", status="retired", actor=None, text=None)
        )
    return events


def next_id(db: Connection) -> int:
    return next_number(db, "decisions")


def with_origin(db: Connection, origin: str) -> int | None:
    row = db.execute("SELECT id FROM decisions WHERE origin = ?", (origin,)).fetchone()
    return row["id"] if row else None


def _select(
    db: Connection, viewer: Viewer, condition: str, order: str = "", **parameters: Any
) -> list[Decision]:
    rows = db.execute(
        f"""SELECT {_COLUMNS}, {status_now()} AS status_now, {ended_at()} AS ended,
                (SELECT id FROM decisions r
                 WHERE r.id = d.exception_to AND {viewer.sees("r.channel")}) AS rule,
                d.ruled_out IS NOT NULL AND EXISTS (SELECT 1 FROM history h
                    WHERE h.decision = d.id AND {is_step(Step.RATIFIED)}) AS confirmed,
                (SELECT id FROM decisions s
                 WHERE s.id = d.superseded_by AND {viewer.sees("s.channel")}) AS successor,
                (SELECT json_group_array(json_array(kind, other))
                 FROM links JOIN decisions o ON o.id = other
                 WHERE decision = d.id AND {viewer.sees("o.channel")}) AS links,
                (SELECT json_group_array(json_array(seq, motion, person, votes.reason))
                 FROM votes WHERE decision = d.id) AS votes,
                d.revision > 1 AND d.statement IS NOT (SELECT text FROM history
                    WHERE decision = d.id ORDER BY seq LIMIT 1) AS reworded,
                EXISTS (SELECT 1 FROM pairs WHERE decision = d.id) AS paired
            FROM decisions d WHERE {condition} AND {viewer.sees("d.channel")} {order}""",
        {**parameters, **viewer.parameters()},
    ).fetchall()
    paired = [row["id"] for row in rows if row["paired"]]
    partners = pairs.partners(db, viewer, paired) if paired else {}
    return [_decision(row, partners.get(row["id"], _NO_PARTNERS)) for row in rows]


def _decision(row: Row, partners: pairs.Partners) -> Decision:
    links, votes = json.loads(row["links"]), sorted(json.loads(row["votes"]))
    proposed = [other for kind, other in links if kind == "replaces"]
    replaces = partners.replaces(proposed) if row["settled_at"] else proposed
    approvers = [person for _, motion, person, _ in votes if motion == RATIFY]
    return Decision.model_validate(
        dict(row)
        | {
            "ref": ref(row["id"]),
            "status": row["status_now"],
            "ended_at": row["ended"],
            "statement": row["statement"] or ERASED,
            "paths": json.loads(row["paths"]),
            "superseded_by": row["successor"],
            "exception_to": row["rule"],
            "ruled_out": read_ruled_out(row["ruled_out"], replaces, confirmed=row["confirmed"]),
            "replaces": replaces,
            "unresolved_with": partners.unresolved,
            "quote_note": _quote_note(row),
            "maybe_reversed": partners.maybe_reversed,
            "rivals": [other for kind, other in links if kind == "rival"],
            "may_replace": [other for kind, other in links if kind == "may_replace"],
            "approved_by": approvers,
            "ratified_by": approvers if row["settled_at"] else [],
            "objections": [
                {"by": person, "reason": reason}
                for _, motion, person, reason in votes
                if motion == CONTEST
            ],
            "confidence": None if row["confidence"] is None else row["confidence"] / 100,
        }
    )


def _quote_note(row: Row) -> str | None:
    notes = []
    if row["reworded"] and row["quote"] and row["quote"] != row["statement"]:
        notes.append("The statement was edited since the quote; go by the statement.")
    if row["message_state"]:
        notes.append(f"The source message was {row['message_state']} later.")
    return " ".join(notes) or None
