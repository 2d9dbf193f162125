"""What the entries about decisions do to the read tables. `ledger/replay.py` gives the rules."""

import json
from collections.abc import Iterable
from sqlite3 import Connection
from typing import Literal, assert_never

from slipmark.ledger.decisions import pair_replay, pairs
from slipmark.ledger.decisions import row_replay as rows
from slipmark.ledger.decisions.status import OPEN, RATIFIED, Status
from slipmark.ledger.history import Step
from slipmark.ledger.kinds import decisions as kind
from slipmark.ledger.kinds.decisions import DecisionEntry

# The motions that a person can vote for. A change of scope is SCOPE followed by the paths.
RATIFY, CONTEST, RETIRE, SCOPE = "ratify", "contest", "retire", "scope:"
KEEP_UNTIL = "keep:"  # followed by the new dates
# An answer about another decision is PAIR followed by its id, and its `how` is REPLACE or KEEP.
PAIR, REPLACE, KEEP = "pair:", "replace", "keep"

# Most entries have none of these, and replay faster for skipping the steps that read them.
_LINK_FACTS = ("replaces", "may_replace", "rivals")
_PAIR_FACTS = ("chose_to_replace", "chose_to_keep", "unresolved", "kept", "supersedes")

_ENDINGS = {"rejected": Step.REJECTED, "retired": Step.RETIRED, "superseded": Step.SUPERSEDED}
_SOURCE_STEPS = {"edited": Step.SOURCE_EDITED, "deleted": Step.SOURCE_DELETED}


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
    rows.card(db, entry.facts)
    if permalink := entry.fields.get("permalink"):
        rows.update(db, entry.facts["decision"], permalink=permalink)


def _proposed(db: Connection, entry: kind.Proposed) -> None:
    rows.insert_decision(db, entry, "proposed")
    _link_and_note(db, entry, Step.PROPOSED, "proposed")


def _imported(db: Connection, entry: kind.Imported) -> None:
    facts = entry.facts
    rows.insert_decision(db, entry, facts["status"])
    _link_and_note(db, entry, Step.IMPORTED, facts["status"])
    for person in facts.get("ratified_by", ()):
        db.execute(
            "INSERT INTO votes VALUES (?, ?, ?, ?, 'import', NULL)",
            (facts["decision"], RATIFY, person, entry.seq),
        )
    if facts.get("waits"):  # for review from now, however old it is
        rows.update(db, facts["decision"], updated_at=entry.at)
    _leave_unresolved(db, entry)
    _supersede(db, entry)


def _link_and_note(
    db: Connection, entry: kind.Proposed | kind.Imported, step: Step, status: Status
) -> None:
    if entry.facts.keys().isdisjoint(_LINK_FACTS):
        rows.note_status(db, entry, step, status, entry.fields.get("statement"))
    else:
        _link(db, entry)  # a rival changes its status
        rows.note(db, entry, step, text=entry.fields.get("statement"))


def _revised(db: Connection, entry: kind.Revised) -> None:
    facts, decision = entry.facts, entry.facts["decision"]
    former_rivals = _rivals(db, decision)
    rows.update(
        db,
        decision,
        statement=entry.fields.get("statement"),
        paths=json.dumps(facts.get("paths", [])),
        repo=facts.get("repo"),
        revision=facts["revision"],
        worded_by=facts["by"],
        worded_seq=entry.seq,
        **rows.changed_parts(entry),
    )
    db.execute("DELETE FROM votes WHERE decision = ?", (decision,))
    db.execute("DELETE FROM links WHERE decision = ?", (decision,))
    db.execute("DELETE FROM links WHERE other = ? AND kind = 'rival'", (decision,))
    _link(db, entry)
    _review_disputes(db, entry, [decision, *former_rivals])
    rows.note(db, entry, Step.EDITED, text=entry.fields.get("statement"))


def _text_synced(db: Connection, entry: kind.TextSynced) -> None:
    facts, statement = entry.facts, entry.fields.get("statement")
    rows.update(
        db,
        facts["decision"],
        statement=statement,
        paths=json.dumps(facts.get("paths", [])),
        repo=facts.get("repo"),
        revision=facts["revision"],
        worded_seq=entry.seq,
        **rows.changed_parts(entry),
    )
    if permalink := entry.fields.get("permalink"):
        rows.update(db, facts["decision"], permalink=permalink)
    rows.note(db, entry, Step.TEXT_SYNCED, text=statement)


def _status_synced(db: Connection, entry: kind.StatusSynced) -> None:
    decision, status = entry.facts["decision"], entry.facts.get("status")
    db.execute("DELETE FROM links WHERE decision = ? AND kind = 'replaces'", (decision,))
    for other in entry.facts.get("replaces", ()):
        db.execute("INSERT INTO links VALUES (?, 'replaces', ?)", (decision, other))
    if status:
        rows.update(db, decision, status=status, superseded_by=None, ended_at=None)
    if status and status not in RATIFIED:
        db.execute("DELETE FROM votes WHERE decision = ?", (decision,))
        rows.update(db, decision, settled_at=None)
    if status is None:
        rows.note(db, entry, Step.LINKS_SYNCED)
    elif status in OPEN:
        rows.note(db, entry, Step.REOPENED_BY_IMPORT)
    elif status == "settled":
        rows.update(db, decision, settled_at=entry.at)
        rows.note(db, entry, Step.SETTLED_BY_IMPORT)
    else:
        # As at a first import, a retired or superseded record is taken to have been binding once.
        db.execute(
            "UPDATE decisions SET settled_at = coalesce(settled_at, proposed_at) "
            "WHERE id = ? AND ?",
            (decision, status in RATIFIED),
        )
        rows.update(db, decision, ended_at=entry.at)
        rows.note(db, entry, Step.ENDED_BY_IMPORT)
    _supersede(db, entry)


def _approved(db: Connection, entry: kind.Approved) -> None:
    rows.vote(db, entry.facts, entry.seq, RATIFY, how=entry.facts.get("how"))
    _choose(db, entry)
    rows.note(db, entry, Step.APPROVED)


def _ratified(db: Connection, entry: kind.Ratified) -> None:
    facts = entry.facts
    rows.vote(db, facts, entry.seq, RATIFY, how=facts.get("how"))
    rows.settle(db, facts["decision"], entry.at)
    rows.note_status(db, entry, Step.RATIFIED, "settled")
    if not facts.keys().isdisjoint(_PAIR_FACTS):
        _choose(db, entry)
        _leave_unresolved(db, entry)
        _apply_outcome(db, entry)


def _leave_unresolved(db: Connection, entry: kind.Ratified | kind.Imported) -> None:
    unresolved = entry.facts.get("unresolved", ())
    pair_replay.add(db, entry, entry.facts["decision"], "may_reverse", unresolved)
    rows.note_on_settled(db, entry, Step.MAYBE_REVERSED, unresolved)


def _answered(db: Connection, entry: kind.Answered) -> None:
    facts = entry.facts
    _choose(db, entry)
    step = Step.KEPT_BOTH if facts.get("kept") else Step.ANSWERED
    rows.note(db, entry, Step.REPLACED_ANOTHER if facts.get("supersedes") else step)
    rows.note_on_settled(db, entry, Step.KEPT_BOTH, facts.get("kept", ()))
    _apply_outcome(db, entry)


def _answer_undone(db: Connection, entry: kind.AnswerUndone) -> None:
    facts = entry.facts
    db.execute(
        """DELETE FROM votes WHERE decision = ?1 AND person = ?2
           AND motion IN (SELECT ?3 || other FROM pairs WHERE decision = ?1 AND seq = ?4)""",
        (facts["decision"], facts["by"], PAIR, facts["entry"]),
    )
    pair_replay.undo(db, entry, facts["entry"])
    rows.note(db, entry, Step.ANSWER_UNDONE)
    _restore(db, entry)


def _choose(db: Connection, entry: kind.Approved | kind.Ratified | kind.Answered) -> None:
    facts = entry.facts
    for other in facts.get("chose_to_replace", ()):
        rows.vote(db, facts, entry.seq, f"{PAIR}{other}", how=REPLACE)
    for other in facts.get("chose_to_keep", ()):
        rows.vote(db, facts, entry.seq, f"{PAIR}{other}", how=KEEP)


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
    rows.update(db, decision, status="proposed", settled_at=None)
    _review_disputes(db, entry, [decision])
    rows.note(db, entry, Step.APPROVAL_WITHDRAWN)
    pair_replay.undo(db, entry)
    _restore(db, entry)
    for restored in facts.get("restores", ()):
        pair_replay.inherit(db, entry, restored, decision)


def _restore(db: Connection, entry: kind.ApprovalWithdrawn | kind.AnswerUndone) -> None:
    for restored in entry.facts.get("restores", ()):
        rows.update(db, restored, status="settled", superseded_by=None, ended_at=None)
        rows.note(db, entry, Step.RESTORED, decision=restored)


def _contested(db: Connection, entry: kind.Contested) -> None:
    rows.vote(db, entry.facts, entry.seq, CONTEST, reason=entry.fields.get("reason"))
    rows.update(db, entry.facts["decision"], status="contested")
    rows.note(db, entry, Step.CONTESTED, text=entry.fields.get("reason"))


def _rejected(db: Connection, entry: kind.Rejected) -> None:
    _end(db, entry, entry.facts["decision"], "rejected")


def _reopened(db: Connection, entry: kind.Reopened) -> None:
    decision = entry.facts["decision"]
    rows.update(db, decision, status="proposed", ended_at=None)
    _review_disputes(db, entry, [decision, *_rivals(db, decision)])
    rows.note(db, entry, Step.REOPENED)


def _retirement_asked(db: Connection, entry: kind.RetirementAsked) -> None:
    rows.vote(db, entry.facts, entry.seq, RETIRE, reason=entry.fields.get("reason"))
    rows.note(db, entry, Step.RETIREMENT_ASKED, text=entry.fields.get("reason"))


def _retired(db: Connection, entry: kind.Retired) -> None:
    rows.vote(db, entry.facts, entry.seq, RETIRE, reason=entry.fields.get("reason"))
    _end(db, entry, entry.facts["decision"], "retired", entry.fields.get("reason"))


def scope_motion(paths: Iterable[str], repo: str | None) -> str:
    return SCOPE + json.dumps([repo, list(paths)])


def _scope_asked(db: Connection, entry: kind.ScopeAsked) -> None:
    paths = entry.facts.get("paths", [])
    rows.vote(db, entry.facts, entry.seq, scope_motion(paths, entry.facts.get("repo")))
    rows.note(db, entry, Step.SCOPE_ASKED, text=" ".join(paths))


def _scoped(db: Connection, entry: kind.Scoped) -> None:
    decision, paths = entry.facts["decision"], entry.facts.get("paths", [])
    db.execute("DELETE FROM votes WHERE decision = ? AND motion LIKE ?", (decision, SCOPE + "%"))
    rows.update(db, decision, paths=json.dumps(paths), repo=entry.facts.get("repo"))
    rows.note(db, entry, Step.SCOPED, text=" ".join(paths))


def keep_motion(facts: kind.KeepFacts) -> str:
    return KEEP_UNTIL + json.dumps([facts.get("expires_at"), facts.get("review_at")])


def _keep_asked(db: Connection, entry: kind.KeepAsked) -> None:
    rows.vote(db, entry.facts, entry.seq, keep_motion(entry.facts))
    rows.note(db, entry, Step.KEEP_ASKED, text=_new_date(entry.facts))


def _kept(db: Connection, entry: kind.Kept) -> None:
    decision, motion = entry.facts["decision"], keep_motion(entry.facts)
    db.execute("DELETE FROM votes WHERE decision = ? AND motion = ?", (decision, motion))
    rows.update(db, decision, **rows.changed_parts(entry))
    rows.note(db, entry, Step.KEPT, text=_new_date(entry.facts))


def _new_date(facts: kind.KeepFacts) -> str:
    expires_at = facts.get("expires_at")
    return f"until {expires_at}" if expires_at else f"next review at {facts.get('review_at')}"


def _message_changed(db: Connection, entry: kind.MessageChanged) -> None:
    rows.update(db, entry.facts["decision"], message_state=entry.facts["state"])
    rows.note(db, entry, _SOURCE_STEPS[entry.facts["state"]])


def _link(db: Connection, entry: kind.WordingEntry) -> None:
    facts, decision = entry.facts, entry.facts["decision"]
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
    found = db.execute("SELECT other FROM links WHERE decision = ? AND kind = 'rival'", (decision,))
    return [other for (other,) in found]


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
            rows.update(db, decision, status="contested" if disputed else "proposed")
            step = Step.RIVAL_PROPOSED if disputed else Step.RIVAL_GONE
            rows.note(db, entry, step, decision=decision)


def _supersede(
    db: Connection, entry: kind.StatusSynced | kind.Ratified | kind.Imported | kind.Answered
) -> None:
    reason = entry.fields.get("reason") if entry.kind == "decision.imported" else None
    for replaced in entry.facts.get("supersedes", ()):
        rows.update(db, replaced, superseded_by=entry.facts["decision"])
        _end(db, entry, replaced, "superseded", reason)
        pair_replay.inherit(db, entry, entry.facts["decision"], replaced)


def _end(
    db: Connection,
    entry: DecisionEntry,
    decision: int,
    status: Literal["rejected", "retired", "superseded"],
    reason: str | None = None,
) -> None:
    rows.update(db, decision, status=status, ended_at=rows.happened_at(entry))
    rows.note(db, entry, _ENDINGS[status], decision=decision, text=reason)
    _review_disputes(db, entry, _rivals(db, decision))
