"""Writes single rows of `decisions`, `history`, `votes` and `cards`, for replay."""

import json
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from sqlite3 import Connection
from typing import Any

from slipmark.ledger.decisions.status import Status
from slipmark.ledger.history import Step
from slipmark.ledger.kinds import decisions as kind
from slipmark.ledger.kinds.decisions import DecisionEntry
from slipmark.ledger.schema import DecisionColumn

_Columns = tuple[DecisionColumn, ...]

# What a new decision's row takes unchanged from its entry.
_PART_TEXTS: _Columns = ("reason", "ruled_out", "details", "owner")
_PART_FACTS: _Columns = ("expires_at", "review_at", "exception_to")
_TEXTS: _Columns = ("statement", "quote", "permalink", "source", "imported_by", *_PART_TEXTS)
_FACTS: _Columns = (
    *("repo", "via", "origin", "channel", "message_ts", "thread_ts", "confidence"),
    *_PART_FACTS,
)

# Stands for NULL in `nullif(?, 0)`, since sqlite3 takes five times as long to bind None.
_NULL = 0

_ALREADY_DATED = (Step.PROPOSED, Step.IMPORTED)

_ADD_STEP = "INSERT OR REPLACE INTO history VALUES (?, ?, ?, ?, ?, ?, nullif(?, 0))"
_ADD_VOTE = "INSERT OR REPLACE INTO votes VALUES (?, ?, ?, ?, ?, nullif(?, 0))"
_ADD_CARD = "INSERT OR REPLACE INTO cards VALUES (?, ?, ?, nullif(?, 0), ?, ?)"
# A replica may delay these, since each writes a table of its own and reads none.
BATCHED_WRITES = frozenset({_ADD_STEP, _ADD_VOTE, _ADD_CARD})


class DecisionWrite(str):
    """SQL that uses only `decisions` and returns no rows, so need not wait for delayed writes."""


_SETTLE = DecisionWrite(
    "UPDATE decisions SET status = 'settled', settled_at = ?1, updated_at = ?1 WHERE id = ?2"
)


def happened_at(entry: DecisionEntry) -> str:
    """Return when it happened, which an import may state itself."""
    if entry.kind == "decision.imported":
        return entry.facts.get("at") or entry.at
    return entry.at


def insert_decision(db: Connection, entry: kind.Proposed | kind.Imported, status: Status) -> None:
    facts, when = entry.facts, happened_at(entry)
    stated: Mapping[str, object] = facts
    texts: Mapping[str, object] = entry.fields
    sql, text_names, fact_names = _inserting(tuple(texts), tuple(stated))
    paths = facts.get("paths")
    db.execute(
        sql,
        (
            facts["decision"],
            status,
            json.dumps(paths) if paths else "[]",
            facts["by"],
            when,
            entry.seq,
            stated.get("author") or texts.get("author") or _NULL,
            *map(texts.__getitem__, text_names),
            *map(stated.__getitem__, fact_names),
        ),
    )


@lru_cache(maxsize=256)
def _inserting(
    texts: tuple[str, ...], facts: tuple[str, ...]
) -> tuple[str, list[DecisionColumn], list[DecisionColumn]]:
    """Return the SQL for an entry with these keys, and the fields and facts that it copies."""
    fact_names = [name for name in _FACTS if name in facts]
    text_names = [name for name in _TEXTS if name in texts]
    copied = [*text_names, *fact_names]
    sql = f"""INSERT INTO decisions (
                  id, status, paths, worded_by, proposed_at, updated_at, worded_seq, revision,
                  author, settled_at{"".join(f", {name}" for name in copied)})
              VALUES (
                  ?1, ?2, ?3, ?4, ?5, ?5, ?6, 1, nullif(?7, 0),
                  iif(?2 = 'settled' OR ?2 = 'superseded' OR ?2 = 'retired', ?5, NULL)
                  {", ?" * len(copied)})"""
    return DecisionWrite(sql), text_names, fact_names


def settle(db: Connection, decision: int, at: str) -> None:
    db.execute(_SETTLE, (at, decision))


def update(db: Connection, decision: int, **columns: Any) -> None:
    db.execute(_updating(*columns), (*columns.values(), decision))


@cache
def _updating(*columns: str) -> str:
    changes = ", ".join(f"{name} = ?" for name in columns)
    return DecisionWrite(f"UPDATE decisions SET {changes} WHERE id = ?")


def note(
    db: Connection,
    entry: DecisionEntry,
    step: Step,
    *,
    decision: int | None = None,
    text: str | None = None,
) -> None:
    """Add a line to a decision's history, with its status as it now stands."""
    decision, when = decision or entry.facts["decision"], happened_at(entry)
    if step not in _ALREADY_DATED:
        update(db, decision, updated_at=when)
    actor = None if entry.kind == "decision.message_changed" else entry.facts.get("by")
    db.execute(
        """INSERT OR REPLACE INTO history
           SELECT id, ?, ?, ?, status, ?, ? FROM decisions WHERE id = ?""",
        (entry.seq, when, str(step), actor, text, decision),
    )


def note_status(
    db: Connection,
    entry: kind.Proposed | kind.Imported | kind.Ratified,
    step: Step,
    status: Status,
    text: str | None = None,
) -> None:
    """Do what `note` does in half the time, for a step that has just set the status and date."""
    facts, when = entry.facts, happened_at(entry)
    db.execute(
        _ADD_STEP,
        (facts["decision"], entry.seq, when, str(step), status, facts["by"], text or _NULL),
    )


def note_on_settled(
    db: Connection, entry: DecisionEntry, step: Step, decisions: Iterable[int]
) -> None:
    for each in decisions:
        if db.execute(
            "SELECT 1 FROM decisions WHERE (id, status) = (?, 'settled')", (each,)
        ).fetchone():
            note(db, entry, step, decision=each)


def vote(
    db: Connection,
    facts: kind.ActionFacts,
    seq: int,
    motion: str,
    *,
    how: str | None = None,
    reason: str | None = None,
) -> None:
    db.execute(
        _ADD_VOTE,
        (facts["decision"], motion, facts["by"], seq, how, reason or _NULL),
    )


def card(db: Connection, facts: kind.CardFacts) -> None:
    db.execute(
        _ADD_CARD,
        (
            facts["decision"],
            facts["channel"],
            facts["ts"],
            facts.get("thread_ts", _NULL),
            facts["revision"],
            facts["shown_ts"],
        ),
    )


def changed_parts(entry: kind.TextSynced | kind.Revised | kind.Kept) -> dict[str, object]:
    """Return the optional parts that an entry sets, with None for those that it clears."""
    facts: Mapping[str, object] = entry.facts
    texts: Mapping[str, object] = entry.fields
    stated: dict[str, object] = {name: texts.get(name) for name in _PART_TEXTS}
    stated |= {name: facts.get(name) for name in _PART_FACTS}
    return {name: stated[name] for name in entry.facts.get("changed", ())}
