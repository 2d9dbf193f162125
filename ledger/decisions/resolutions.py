"""Saying afterwards whether one binding decision replaced another, and undoing that."""

from collections import defaultdict
from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from slipmark.errors import InputError, RefusedError
from slipmark.ledger import kinds
from slipmark.ledger.access import EVERYTHING, Actor, Viewer, reaches_audience, require_member
from slipmark.ledger.decisions import approvals, old_pairs, pairs, queries, reversals
from slipmark.ledger.decisions.approvals import UNDO_WINDOW, ApprovalResult
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.reversals import Choice
from slipmark.ledger.kinds.decisions import Answered, AnswerFacts
from slipmark.ledger.log.entries import entry_at, timestamp
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger


class Question(NamedTuple):
    """Did the binding decision `later` replace one of the binding decisions `earlier`?"""

    later: int
    earlier: list[int]


def answer(ledger: Ledger, actor: Actor, decision: int, choice: Choice) -> ApprovalResult:
    """Say which binding decisions this binding one replaced, and which stand beside it.

    It takes the approvals that ratifying it with that choice would have taken.
    """
    require_member(actor, "say whether a decision was replaced")
    with ledger.writing() as tx:
        db = tx.db
        _require_binding(queries.get(db, actor.viewer, decision))
        found = queries.get(db, EVERYTHING, decision)
        for each in choice.replaces:
            _check_replaced(db, found, queries.get(db, actor.viewer, each))
        states = pairs.states(db, decision)
        visible = queries.several(db, actor.viewer, choice.keeps)
        keeps = [each.id for each in visible if each.binds and states.get(each.id) != "kept"]
        choice = reversals.completed(db, found, Choice(choice.replaces, keeps))
        if not (choice.replaces or choice.keeps):
            raise RefusedError(f"The question about {found.ref} has already been answered.")
        quorum = approvals.quorum_for(db, ledger.rules, decision, choice.replaces)
        quorum.require(actor.id, f"say what {found.ref} replaces")
        given = reversals.choices(db, decision) | {actor.id: choice}
        others = [*choice.replaces, *choice.keeps]
        outcome = approvals.tally(db, ledger.rules, decision, given, others)
        facts: AnswerFacts = {
            "decision": decision,
            "by": actor.id,
            "chose_to_replace": choice.replaces,
            "chose_to_keep": choice.keeps,
            "supersedes": outcome.replaces,
            "kept": outcome.keeps,
        }
        tx.record("decision.answered", facts, {"name": actor.name})
        reversals.take_over_paths(tx, actor.id, found, outcome.replaces)
        cards.refresh(tx, decision, *others)
        cards.refresh(tx, decision, delay=UNDO_WINDOW.total_seconds() + 1)
        first = others[0]
        missing = quorum.missing(reversals.backers(given, first, replacing=bool(choice.replaces)))
        return ApprovalResult(queries.get(db, actor.viewer, decision), missing)


def undo(ledger: Ledger, actor: Actor, decision: int, seq: int) -> Decision:
    """Take back the answer in entry `seq`, which restores what it replaced."""
    require_member(actor, "take back an answer")
    with ledger.writing() as tx:
        found = queries.get(tx.db, actor.viewer, decision)
        answered = undoable(tx.db, ledger, found)
        if not answered or answered.seq != seq:
            raise RefusedError(
                f"That answer about {found.ref} can no longer be undone: it is more than ten "
                "minutes old, or something has changed since. Propose a new decision instead."
            )
        restores, kept = answered.facts.get("supersedes", []), answered.facts.get("kept", [])
        own = reversals.choices(tx.db, decision).get(actor.id, Choice())
        if not (set(own.replaces) & set(restores) or set(own.keeps) & set(kept)):
            raise RefusedError(f"Only someone who gave that answer about {found.ref} can undo it.")
        tx.record(
            "decision.answer_undone",
            {"decision": decision, "by": actor.id, "entry": seq, "restores": restores},
        )
        reversals.give_back_paths(tx, actor.id, decision, restores)
        cards.refresh(tx, decision, *restores, *kept)
        return queries.get(tx.db, actor.viewer, decision)


def undoable(db: Connection, ledger: Ledger, decision: Decision) -> Answered | None:
    """Return the latest answer that took effect for a decision, if it can still be undone."""
    (seq,) = db.execute(
        "SELECT max(seq) FROM pairs WHERE cause = ? AND undone_seq IS NULL AND at > ?",
        (decision.id, timestamp(ledger.clock() - UNDO_WINDOW)),
    ).fetchone()
    entry = kinds.typed(entry_at(db, seq)) if seq and decision.binds else None
    return entry if entry and entry.kind == "decision.answered" else None


def open_questions(db: Connection, viewer: Viewer) -> list[Question]:
    """Return the unresolved pairs and then those never asked about, by their later decision."""
    earlier: dict[int, list[int]] = defaultdict(list)
    for pair in [*pairs.unresolved(db, viewer), *old_pairs.unanswered(db, viewer)]:
        earlier[pair.later].append(pair.earlier)
    return [Question(*each) for each in earlier.items()]


def awaiting(db: Connection, ledger: Ledger, actor: Actor) -> Iterator[Question]:
    """Yield the open questions that this person may answer, and has not."""
    for later, earlier in open_questions(db, actor.viewer):
        given = reversals.choices(db, later).get(actor.id, Choice())
        unanswered = set(earlier).difference(given.replaces, given.keeps)
        if unanswered and approvals.quorum_for(db, ledger.rules, later, earlier).admits(actor.id):
            yield Question(later, earlier)


def _require_binding(decision: Decision) -> None:
    if not decision.binds:
        hint = " Use the buttons on its card." if decision.is_open else ""
        raise RefusedError(
            f"{decision.ref} is {decision.status}, and both decisions must be binding.{hint}"
        )


def _check_replaced(db: Connection, decision: Decision, replaced: Decision) -> None:
    if replaced.id == decision.id:
        raise InputError(f"{decision.ref} cannot replace itself. Name two different decisions.")
    if replaced.superseded_by == decision.id:
        raise RefusedError(f"{decision.ref} has already replaced {replaced.ref}.")
    _require_binding(replaced)
    if not reaches_audience(db, decision.channel, replaced.channel):
        raise RefusedError(
            f"{decision.ref} is private, so people who follow {replaced.ref} could not see what "
            f"replaced it. Propose the change where {replaced.ref} was decided."
        )
