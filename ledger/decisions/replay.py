"""What the entries about decisions do to the read tables. `ledger/replay.py` gives the rules."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from sqlite3 import Connection
from typing import Any, Literal, assert_never

from slipmark.ledger.decisions import pair_replay, pairs
from slipmark.ledger.decisions.status import OPEN, RATIFIED, Status
from slipmark.ledger.history import Step
from slipmark.ledger.kinds import decisions as kind
from slipmark.ledger.kinds.decisions import DecisionEntry
from slipmark.ledger.schema import DecisionColumn

# The motions that a person can vote for. A change of scope is SCOPE followed by the paths.
RATIFY, CONTEST, RETIRE, SCOPE = "ratify", "contest", "retire", "scope:"
KEEP_UNTIL = "keep:"  # followed by the new dates
# An answer about another decision is PAIR followed by its id, and its `how` is REPLACE or KEEP.
PAIR, REPLACE, KEEP = "pair:", "replace", "keep"

_Columns = tuple[DecisionColumn, ...]

# What a new decision's row takes unchanged from its entry.
_PART_TEXTS: _Columns = ("reason", "ruled_out", "details", "owner")
_PART_FACTS: _Columns = ("expires_at", "review_at", "exception_to")
_TEXTS: _Columns = ("statement", "quote", "permalink", "source", "imported_by", *_PART_TEXTS)
_FACTS: _Columns = (
    *("repo", "via", "origin", "channel", "message_ts", "thread_ts", "confidence"),
    *_PART_FACTS,
)

_ENDINGS = {"rejected": Step.REJECTED, "retired": Step.RETIRED, "superseded": Step.SUPERSEDED}
_SOURCE_STEPS = {"edited": Step.SOURCE_EDITED, "deleted": Step.SOURCE_DELETED}
_ALREADY_DATED = (Step.PROPOSED, Step.IMPORTED, Step.RATIFIED)


def apply(db: Connection, entry: DecisionEntry | kind.CardShown) -> None:
    match entry.kind:
        case "decision.proposed":
            _proposed(db, entry)
        case "card.shown":
            _card_shown(db, entry)
        case "decision.ratified":
            _ratified(db, entry)
        case "decision.imported":
            _imported(db, entry)
        case "decision.revised":
            _revised(db, entry)
        case "decision.text_synced":
            _text_synced(db, entry)
        case "decision.status_synced":
            _status_synced(db, entry)
        case "decision.approved":
            _approved(db, entry)
        case "decision.approval_withdrawn":
            _approval_withdrawn(db, entry)
        case "decision.contested":
            _contested(db, entry)
        case "decision.rejected":
            _rejected(db, entry)
        case "decision.reopened":
            _reopened(db, entry)
        case "decision.answered":
            _answered(db, entry)
        case "decision.answer_undone":
            _answer_undone(db, entry)
        case "decision.retirement_asked":
            _retirement_asked(db, entry)
        case "decision.retired":
            _retired(db, entry)
        case "decision.scope_asked":
            _scope_asked(db, entry)
        case "decision.scoped":
            _scoped(db, entry)
        case "decision.keep_asked":
            _keep_asked(db, entry)
        case "decision.kept":
            _kept(db, entry)
        case "decision.message_changed":
            _message_changed(db, entry)
        case _:
            assert_never(entry)


def _card_shown(db: Connection, entry: kind.CardShown) -> None:
    facts = entry.facts
    db.execute(
        "INSERT OR REPLACE INTO cards VALUES (?, ?, ?, ?, ?, ?)",
        [facts.get(k) for k in ("decision", "channel", "ts", "thread_ts", "revision", "shown_ts")],
    )
    if permalink := entry.fields.get("permalink"):
        _update(db, facts["decision"], permalink=permalink)


def _proposed(db: Connection, entry: kind.Proposed) -> None:
    _insert_decision(db, entry, "proposed")
    _link(db, entry)
    _note(db, entry, Step.PROPOSED, text=entry.fields.get("statement"))


def _imported(db: Connection, entry: kind.Imported) -> None:
    facts = entry.facts
    _insert_decision(db, entry, facts["status"])
    _link(db, entry)
    for person in facts.get("ratified_by", ()):
        db.execute(
            "INSERT INTO votes VALUES (?, ?, ?, ?, 'import', NULL)",
            (facts["decision"], RATIFY, person, entry.seq),
        )
    _note(db, entry, Step.IMPORTED, text=entry.fields.get("statement"))
    if facts.get("waits"):  # for review from now, however old it is
        _update(db, facts["decision"], updated_at=entry.at)
    _leave_unresolved(db, entry)
    _supersede(db, entry)


def _revised(db: Connection, entry: kind.Revised) -> None:
    facts, decision = entry.facts, entry.facts["decision"]
    former_rivals = _rivals(db, decision)
    _update(
        db,
        decision,
        statement=entry.fields.get("statement"),
        paths=json.dumps(facts.get("paths", [])),
        repo=facts.get("repo"),
        revision=facts["revision"],
        worded_by=facts["by"],
        worded_seq=entry.seq,
        **_changed_parts(entry),
    )
    db.execute("DELETE FROM votes WHERE decision = ?", (decision,))
    db.execute("DELETE FROM links WHERE decision = ?", (decision,))
    db.execute("DELETE FROM links WHERE other = ? AND kind = 'rival'", (decision,))
    _link(db, entry)
    _review_disputes(db, entry, [decision, *former_rivals])
    _note(db, entry, Step.EDITED, text=entry.fields.get("statement"))


def _text_synced(db: Connection, entry: kind.TextSynced) -> None:
    facts, statement = entry.facts, entry.fields.get("statement")
    _update(
        db,
        facts["decision"],
        statement=statement,
        paths=json.dumps(facts.get("paths", [])),
        repo=facts.get("repo"),
        revision=facts["revision"],
        worded_seq=entry.seq,
        **_changed_parts(entry),
    )
    if permalink := entry.fields.get("permalink"):
        _update(db, facts["decision"], permalink=permalink)
    _note(db, entry, Step.TEXT_SYNCED, text=statement)


def _status_synced(db: Connection, entry: kind.StatusSynced) -> None:
    decision, status = entry.facts["decision"], entry.facts.get("status")
    db.execute("DELETE FROM links WHERE decision = ? AND kind = 'replaces'", (decision,))
    for other in entry.facts.get("replaces", ()):
        db.execute("INSERT INTO links VALUES (?, 'replaces', ?)", (decision, other))
    if status:
        _update(db, decision, status=status, superseded_by=None, ended_at=None)
    if status and status not in RATIFIED:
        db.execute("DELETE FROM votes WHERE decision = ?", (decision,))
        _update(db, decision, settled_at=None)
    if status is None:
        _note(db, entry, Step.LINKS_SYNCED)
    elif status in OPEN:
        _note(db, entry, Step.REOPENED_BY_IMPORT)
    elif status == "settled":
        _update(db, decision, settled_at=entry.at)
        _note(db, entry, Step.SETTLED_BY_IMPORT)
    else:
        # As at a first import, a retired or superseded record is taken to have been binding once.
        db.execute(
            "UPDATE decisions SET settled_at = coalesce(settled_at, proposed_at) "
            "WHERE id = ? AND ?",
            (decision, status in RATIFIED),
        )
        _update(db, decision, ended_at=entry.at)
        _note(db, entry, Step.ENDED_BY_IMPORT)
    _supersede(db, entry)


def _changed_parts(entry: kind.TextSynced | kind.Revised | kind.Kept) -> dict[str, object]:
    """Return the optional parts that an entry sets, with None for those that it clears."""
    facts: Mapping[str, object] = entry.facts
    texts: Mapping[str, object] = entry.fields
    stated: dict[str, object] = {name: texts.get(name) for name in _PART_TEXTS}
    stated |= {name: facts.get(name) for name in _PART_FACTS}
    return {name: stated[name] for name in entry.facts.get("changed", ())}


def _approved(db: Connection, entry: kind.Approved) -> None:
    _vote(db, entry.facts, entry.seq, RATIFY, how=entry.facts.get("how"))
    _choose(db, entry)
    _note(db, entry, Step.APPROVED)


def _ratified(db: Connection, entry: kind.Ratified) -> None:
    decision = entry.facts["decision"]
    _vote(db, entry.facts, entry.seq, RATIFY, how=entry.facts.get("how"))
    _update(db, decision, status="settled", settled_at=entry.at, updated_at=entry.at)
    _choose(db, entry)
    _note(db, entry, Step.RATIFIED)
    _leave_unresolved(db, entry)
    _apply_outcome(db, entry)


def _leave_unresolved(db: Connection, entry: kind.Ratified | kind.Imported) -> None:
    unresolved = entry.facts.get("unresolved", ())
    pair_replay.add(db, entry, entry.facts["decision"], "may_reverse", unresolved)
    _note_on_settled(db, entry, Step.MAYBE_REVERSED, unresolved)


def _answered(db: Connection, entry: kind.Answered) -> None:
    facts = entry.facts
    _choose(db, entry)
    step = Step.KEPT_BOTH if facts.get("kept") else Step.ANSWERED
    _note(db, entry, Step.REPLACED_ANOTHER if facts.get("supersedes") else step)
    _note_on_settled(db, entry, Step.KEPT_BOTH, facts.get("kept", ()))
    _apply_outcome(db, entry)


def _answer_undone(db: Connection, entry: kind.AnswerUndone) -> None:
    facts = entry.facts
    db.execute(
        """DELETE FROM votes WHERE decision = ?1 AND person = ?2
           AND motion IN (SELECT ?3 || other FROM pairs WHERE decision = ?1 AND seq = ?4)""",
        (facts["decision"], facts["by"], PAIR, facts["entry"]),
    )
    pair_replay.undo(db, entry, facts["entry"])
    _note(db, entry, Step.ANSWER_UNDONE)
    _restore(db, entry)


def _choose(db: Connection, entry: kind.Approved | kind.Ratified | kind.Answered) -> None:
    facts = entry.facts
    for other in facts.get("chose_to_replace", ()):
        _vote(db, facts, entry.seq, f"{PAIR}{other}", how=REPLACE)
    for other in facts.get("chose_to_keep", ()):
        _vote(db, facts, entry.seq, f"{PAIR}{other}", how=KEEP)


def _apply_outcome(db: Connection, entry: kind.Ratified | kind.Answered) -> None:
    decision = entry.facts["decision"]
    pair_replay.add(db, entry, decision, "kept", entry.facts.get("kept", ()))
    for other in entry.facts.get("supersedes", ()):
        linked = "SELECT 1 FROM links WHERE (decision, kind, other) = (?, 'replaces', ?)"
        # A link says it already, and earlier releases added no row.
        if (
            other in pairs.states(db, decision)
            or not db.execute(linked, (decision, other)).fetchone()
        ):
            pair_replay.add(db, entry, decision, "replaces", [other])
    _supersede(db, entry)


def _approval_withdrawn(db: Connection, entry: kind.ApprovalWithdrawn) -> None:
    facts, decision = entry.facts, entry.facts["decision"]
    db.execute(
        "DELETE FROM votes WHERE decision = ? AND (motion, person) = (?, ?)",
        (decision, RATIFY, facts["by"]),
    )
    # Whoever still approves keeps the answer that they gave with their approval.
    db.execute(
        """DELETE FROM votes WHERE decision = ?1 AND motion NOT IN (?2, ?3) AND NOT (
               motion LIKE ?4 AND person IN (
                   SELECT person FROM votes WHERE decision = ?1 AND motion = ?2))""",
        (decision, RATIFY, CONTEST, PAIR + "%"),
    )
    _update(db, decision, status="proposed", settled_at=None)
    _review_disputes(db, entry, [decision])
    _note(db, entry, Step.APPROVAL_WITHDRAWN)
    pair_replay.undo(db, entry)
    _restore(db, entry)
    for restored in facts.get("restores", ()):
        pair_replay.inherit(db, entry, restored, decision)


def _restore(db: Connection, entry: kind.ApprovalWithdrawn | kind.AnswerUndone) -> None:
    for restored in entry.facts.get("restores", ()):
        _update(db, restored, status="settled", superseded_by=None, ended_at=None)
        _note(db, entry, Step.RESTORED, decision=restored)


def _contested(db: Connection, entry: kind.Contested) -> None:
    _vote(db, entry.facts, entry.seq, CONTEST, reason=entry.fields.get("reason"))
    _update(db, entry.facts["decision"], status="contested")
    _note(db, entry, Step.CONTESTED, text=entry.fields.get("reason"))


def _rejected(db: Connection, entry: kind.Rejected) -> None:
    _end(db, entry, entry.facts["decision"], "rejected")


def _reopened(db: Connection, entry: kind.Reopened) -> None:
    decision = entry.facts["decision"]
    _update(db, decision, status="proposed", ended_at=None)
    _review_disputes(db, entry, [decision, *_rivals(db, decision)])
    _note(db, entry, Step.REOPENED)


def _retirement_asked(db: Connection, entry: kind.RetirementAsked) -> None:
    _vote(db, entry.facts, entry.seq, RETIRE, reason=entry.fields.get("reason"))
    _note(db, entry, Step.RETIREMENT_ASKED, text=entry.fields.get("reason"))


def _retired(db: Connection, entry: kind.Retired) -> None:
    _vote(db, entry.facts, entry.seq, RETIRE, reason=entry.fields.get("reason"))
    _end(db, entry, entry.facts["decision"], "retired", entry.fields.get("reason"))


def scope_motion(paths: Iterable[str], repo: str | None) -> str:
    return SCOPE + json.dumps([repo, list(paths)])


def _scope_asked(db: Connection, entry: kind.ScopeAsked) -> None:
    paths = entry.facts.get("paths", [])
    _vote(db, entry.facts, entry.seq, scope_motion(paths, entry.facts.get("repo")))
    _note(db, entry, Step.SCOPE_ASKED, text=" ".join(paths))


def _scoped(db: Connection, entry: kind.Scoped) -> None:
    decision, paths = entry.facts["decision"], entry.facts.get("paths", [])
    db.execute("DELETE FROM votes WHERE decision = ? AND motion LIKE ?", (decision, SCOPE + "%"))
    _update(db, decision, paths=json.dumps(paths), repo=entry.facts.get("repo"))
    _note(db, entry, Step.SCOPED, text=" ".join(paths))


def keep_motion(facts: kind.KeepFacts) -> str:
    return KEEP_UNTIL + json.dumps([facts.get("expires_at"), facts.get("review_at")])


def _keep_asked(db: Connection, entry: kind.KeepAsked) -> None:
    _vote(db, entry.facts, entry.seq, keep_motion(entry.facts))
    _note(db, entry, Step.KEEP_ASKED, text=_new_date(entry.facts))


def _kept(db: Connection, entry: kind.Kept) -> None:
    decision, motion = entry.facts["decision"], keep_motion(entry.facts)
    db.execute("DELETE FROM votes WHERE decision = ? AND motion = ?", (decision, motion))
    _update(db, decision, **_changed_parts(entry))
    _note(db, entry, Step.KEPT, text=_new_date(entry.facts))


def _new_date(facts: kind.KeepFacts) -> str:
    expires_at = facts.get("expires_at")
    return f"until {expires_at}" if expires_at else f"next review at {facts.get('review_at')}"


def _message_changed(db: Connection, entry: kind.MessageChanged) -> None:
    _update(db, entry.facts["decision"], message_state=entry.facts["state"])
    _note(db, entry, _SOURCE_STEPS[entry.facts["state"]])


def _when(entry: DecisionEntry) -> str:
    """Return when it happened, which an import may state itself."""
    if entry.kind == "decision.imported":
        return entry.facts.get("at") or entry.at
    return entry.at


def _insert_decision(db: Connection, entry: kind.Proposed | kind.Imported, status: Status) -> None:
    """Insert only the columns that have a value, since sqlite3 is slow to bind None."""
    facts, fields, when = entry.facts, entry.fields, _when(entry)
    stated: Mapping[str, object] = facts
    texts: Mapping[str, object] = fields
    columns: dict[DecisionColumn, object] = {
        "id": facts["decision"],
        "status": status,
        "paths": json.dumps(paths) if (paths := facts.get("paths")) else "[]",
        "worded_by": facts["by"],
        "proposed_at": when,
        "updated_at": when,
        "worded_seq": entry.seq,
        **{name: texts[name] for name in _TEXTS if name in texts},
        **{name: stated[name] for name in _FACTS if name in stated},
    }
    if author := facts.get("author") or fields.get("author"):
        columns["author"] = author
    if status in ("settled", "superseded", "retired"):
        columns["settled_at"] = when
    db.execute(_inserting(*columns), tuple(columns.values()))


@cache
def _inserting(*columns: str) -> str:
    return (
        f"INSERT INTO decisions (revision, {', '.join(columns)}) VALUES (1{', ?' * len(columns)})"
    )


def _update(db: Connection, decision: int, **columns: Any) -> None:
    db.execute(_updating(*columns), (*columns.values(), decision))


@cache
def _updating(*columns: str) -> str:
    return f"UPDATE decisions SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?"


def _note(
    db: Connection,
    entry: DecisionEntry,
    step: Step,
    *,
    decision: int | None = None,
    text: str | None = None,
) -> None:
    """Add a line to a decision's history, with its status as it now stands."""
    decision, when = decision or entry.facts["decision"], _when(entry)
    if step not in _ALREADY_DATED:
        _update(db, decision, updated_at=when)
    actor = None if entry.kind == "decision.message_changed" else entry.facts.get("by")
    db.execute(
        """INSERT OR REPLACE INTO history
           SELECT id, ?, ?, ?, status, ?, ? FROM decisions WHERE id = ?""",
        (entry.seq, when, str(step), actor, text, decision),
    )


def _note_on_settled(
    db: Connection, entry: DecisionEntry, step: Step, decisions: Iterable[int]
) -> None:
    for each in decisions:
        if db.execute(
            "SELECT 1 FROM decisions WHERE (id, status) = (?, 'settled')", (each,)
        ).fetchone():
            _note(db, entry, step, decision=each)


def _vote(
    db: Connection,
    facts: kind.ActionFacts,
    seq: int,
    motion: str,
    *,
    how: str | None = None,
    reason: str | None = None,
) -> None:
    db.execute(
        "INSERT OR REPLACE INTO votes VALUES (?, ?, ?, ?, ?, ?)",
        (facts["decision"], motion, facts["by"], seq, how, reason),
    )


def _link(db: Connection, entry: kind.WordingEntry) -> None:
    facts, decision = entry.facts, entry.facts["decision"]
    if facts.keys().isdisjoint(("replaces", "may_replace", "rivals")):
        return
    rivals = facts.get("rivals", ())
    links = [
        *((decision, "replaces", other) for other in facts.get("replaces", ())),
        *((decision, "may_replace", other) for other in facts.get("may_replace", ())),
        *((decision, "rival", other) for other in rivals),
        *((other, "rival", decision) for other in rivals),
    ]
    db.executemany("INSERT INTO links VALUES (?, ?, ?)", links)
    if rivals:
        _review_disputes(db, entry, [decision, *rivals])


def _rivals(db: Connection, decision: int) -> list[int]:
    rows = db.execute("SELECT other FROM links WHERE decision = ? AND kind = 'rival'", (decision,))
    return [other for (other,) in rows]


def _review_disputes(db: Connection, entry: DecisionEntry, decisions: Iterable[int]) -> None:
    """A proposal is contested while a person objects, or a rival or its replacement stands."""
    for decision in decisions:
        status, disputed = db.execute(
            """SELECT status,
                      EXISTS (SELECT 1 FROM votes WHERE decision = d.id AND motion = ?)
                   OR EXISTS (SELECT 1 FROM links JOIN decisions rival ON rival.id = other
                              WHERE decision = d.id AND kind = 'rival'
                                AND rival.status NOT IN ('rejected', 'retired'))
               FROM decisions d WHERE id = ?""",
            (CONTEST, decision),
        ).fetchone()
        if status == ("proposed" if disputed else "contested"):
            _update(db, decision, status="contested" if disputed else "proposed")
            step = Step.RIVAL_PROPOSED if disputed else Step.RIVAL_GONE
            _note(db, entry, step, decision=decision)


def _supersede(
    db: Connection, entry: kind.StatusSynced | kind.Ratified | kind.Imported | kind.Answered
) -> None:
    reason = entry.fields.get("reason") if entry.kind == "decision.imported" else None
    for replaced in entry.facts.get("supersedes", ()):
        _update(db, replaced, superseded_by=entry.facts["decision"])
        _end(db, entry, replaced, "superseded", reason)
        pair_replay.inherit(db, entry, entry.facts["decision"], replaced)


def _end(
    db: Connection,
    entry: DecisionEntry,
    decision: int,
    status: Literal["rejected", "retired", "superseded"],
    reason: str | None = None,
) -> None:
    _update(db, decision, status=status, ended_at=_when(entry))
    _note(db, entry, _ENDINGS[status], decision=decision, text=reason)
    _review_disputes(db, entry, _rivals(db, decision))
