"""What only a person can do: make a decision binding, dispute it, or end it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from sqlite3 import Connection

from slipmark.errors import RefusedError
from slipmark.ledger import limits
from slipmark.ledger.access import EVERYTHING, Actor, Viewer, require_member
from slipmark.ledger.decisions import exceptions, queries, reversals
from slipmark.ledger.decisions.proposals import (
    check_replaceable,
    current_wording,
    open_proposal,
    revise,
)
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.replay import RATIFY, RETIRE, scope_motion
from slipmark.ledger.decisions.reversals import Choice
from slipmark.ledger.history import Step
from slipmark.ledger.kinds.base import How
from slipmark.ledger.kinds.decisions import ApprovalFacts, RatificationFacts, WithdrawalFacts
from slipmark.ledger.log.database import now_in
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.rules import ApprovalRule, ApprovalRules
from slipmark.ledger.slack import cards, channels
from slipmark.ledger.store import Ledger, Transaction

UNDO_WINDOW = timedelta(minutes=10)


class ButtonRequiredError(RefusedError):
    """A reaction cannot count here, but the same person's click on Approve would."""


class NotAnApproverError(RefusedError):
    """`approvers` are those who could; none means any other full member."""

    def __init__(self, message: str, approvers: Sequence[str]) -> None:
        super().__init__(message)
        self.approvers = approvers


@dataclass(frozen=True)
class Quorum:
    """Every rule that an action must satisfy, and whom `exclude_author` leaves out."""

    rules: tuple[ApprovalRule, ...]
    authors: frozenset[str]

    def admits(self, person: str) -> bool:
        return any(rule.admits(person, self.authors) for rule in self.rules)

    def missing(self, votes: Collection[str]) -> int:
        return max(rule.missing(votes, self.authors) for rule in self.rules)

    def awaited(self, votes: Collection[str]) -> list[str]:
        """The named approvers who could still move it forward."""
        named = (
            person
            for rule in self.rules
            if rule.missing(votes, self.authors)
            for person in rule.approvers
            if rule.admits(person, self.authors) and person not in votes
        )
        return list(dict.fromkeys(named))

    def require(self, person: str, action: str) -> None:
        if self.admits(person):
            return
        if person in self.authors and any(rule.exclude_author for rule in self.rules):
            why = f"Here someone other than its author must {action}."
        else:
            why = f"Here only named approvers can {action}."
        raise NotAnApproverError(why, self.awaited(()))


@dataclass(frozen=True)
class ApprovalResult:
    """`missing` more people must do the same before it takes effect."""

    decision: Decision
    missing: int


def quorum_for(
    db: Connection, rules: ApprovalRules, decision: int, replaces: Sequence[int] | None = None
) -> Quorum:
    """Return who must approve a decision: its own channel's rule, and those of what it replaces.

    A proposed exception also needs the approvers of the decision that it departs from.
    `replaces` is by default what its wording proposes to replace.
    """
    rows = db.execute(
        """SELECT author, worded_by, channel FROM decisions WHERE id IN (
               SELECT ?1 UNION SELECT value FROM json_each(?2) WHERE ?2 != 'null' UNION
               SELECT exception_to FROM decisions WHERE id = ?1 AND settled_at IS NULL UNION
               SELECT other FROM links WHERE decision = ?1 AND kind = 'replaces' AND ?2 = 'null')
           ORDER BY id != ?1""",
        (decision, json.dumps(replaces)),
    ).fetchall()
    # An id has its rule even before the bot has seen the channel.
    review_channel = channels.find(db, rules.review_channel) or rules.review_channel
    return Quorum(
        rules=tuple(rules.for_channel(row["channel"] or review_channel) for row in rows),
        authors=frozenset(filter(None, (rows[0]["author"], rows[0]["worded_by"]))),
    )


def awaits(db: Connection, rules: ApprovalRules, decision: int, person: str) -> bool:
    """Whether this person may approve it, and has not yet."""
    vote = "SELECT 1 FROM votes WHERE (decision, motion, person) = (?, ?, ?)"
    voted = db.execute(vote, (decision, RATIFY, person)).fetchone()
    return not voted and quorum_for(db, rules, decision).admits(person)


def approve(
    ledger: Ledger,
    actor: Actor,
    decision: int,
    revision: int,
    how: How = "button",
    choice: Choice | None = None,
) -> ApprovalResult:
    """Approve the wording of `revision`. The approval that completes the quorum ratifies it.

    Without a `choice` it replaces what its wording says, and is left unresolved with whatever
    else its card asks about.
    """
    require_member(actor, "ratify a decision")
    with ledger.writing() as tx:
        seen = queries.get(tx.db, actor.viewer, decision)
        if actor.id in seen.ratified_by and seen.binds:
            return ApprovalResult(seen, missing=0)
        open_proposal(tx.db, actor, decision, revision)
        found = queries.get(tx.db, EVERYTHING, decision)
        given = dict.fromkeys([*found.approved_by, actor.id], Choice(found.replaces))
        stored = reversals.choices(tx.db, decision)
        given |= stored
        choice = choice and reversals.completed(tx.db, found, choice)
        # First, or a refusal could name the approvers of a channel that the actor cannot see.
        check_unopposed(tx.db, actor.viewer, found, choice or stored.get(actor.id))
        given[actor.id] = choice or given[actor.id]
        quorum = quorum_for(tx.db, ledger.rules, decision, given[actor.id].replaces)
        quorum.require(actor.id, f"ratify {found.ref}")
        if how == "reaction" and any(rule.require_button for rule in quorum.rules):
            raise ButtonRequiredError(f"Here a reaction does not ratify {found.ref}.")
        missing = quorum.missing(given)
        facts: ApprovalFacts = {
            "decision": decision,
            "by": actor.id,
            "revision": revision,
            "how": how,
            "chose_to_replace": choice.replaces if choice else [],
            "chose_to_keep": choice.keeps if choice else [],
        }
        if not missing:
            _ratify(tx, ledger.rules, found, given, facts, actor.name)
        elif actor.id not in found.approved_by or choice not in (None, stored.get(actor.id)):
            tx.record("decision.approved", facts, {"name": actor.name})
        return ApprovalResult(_changed(tx, actor, decision), missing)


def _ratify(
    tx: Transaction,
    rules: ApprovalRules,
    proposal: Decision,
    given: dict[str, Choice],
    facts: ApprovalFacts,
    name: str | None,
) -> None:
    binding = {each.id for each in reversals.candidates(tx.db, proposal)}
    binding.update(facts["chose_to_replace"])
    outcome = tally(tx.db, rules, proposal.id, given, sorted(binding))
    # Also what it was to replace and has ended since, which an undo could bring back.
    asked = binding.union(proposal.replaces)
    ratified: RatificationFacts = {
        **facts,
        "supersedes": outcome.replaces,
        "kept": outcome.keeps,
        "unresolved": sorted(asked.difference(outcome.replaces, outcome.keeps)),
    }
    tx.record("decision.ratified", ratified, {"name": name})
    reversals.take_over_paths(tx, facts["by"], proposal, outcome.replaces)
    cards.refresh(tx, *outcome.replaces)
    cards.refresh(tx, proposal.id, delay=UNDO_WINDOW.total_seconds() + 1)


def tally(
    db: Connection,
    rules: ApprovalRules,
    decision: int,
    given: dict[str, Choice],
    others: Sequence[int],
) -> Choice:
    """Return which of `others` enough approvers chose to replace, and which to keep."""

    def carried(other: int, *, replacing: bool) -> bool:
        quorum = quorum_for(db, rules, decision, [other] if replacing else [])
        return not quorum.missing(reversals.backers(given, other, replacing=replacing))

    replaces = [each for each in others if carried(each, replacing=True)]
    keeps = [each for each in others if each not in replaces and carried(each, replacing=False)]
    return Choice(replaces, keeps)


def check_unopposed(
    db: Connection, viewer: Viewer, proposal: Decision, choice: Choice | None = None
) -> None:
    """Refuse a proposal that events have overtaken, unless `choice` answers for them.

    `proposal` is read with nothing hidden.
    """
    if proposal.statement == queries.ERASED:
        raise RefusedError(
            f"The wording of {proposal.ref} was erased, so nobody can ratify it. Press Edit to "
            "rewrite it, or Dismiss."
        )
    if proposal.expires_at and timestamp(proposal.expires_at) <= now_in(db):
        raise RefusedError(
            f"{proposal.ref} expired before anyone ratified it. Press Edit to give it a later "
            "date, or Dismiss."
        )
    if proposal.exception_to:
        replaces = choice.replaces if choice else proposal.replaces
        exceptions.check_rule(db, viewer, proposal.channel, proposal.exception_to, replaces)
    for rival in [] if choice else queries.several(db, EVERYTHING, proposal.rivals):
        if not (rival.binds or rival.status == "superseded"):
            continue
        winner = rival.ref if viewer.sees_channel(db, rival.channel) else "another proposal"
        lost = f"{proposal.ref} competed with {winner}, which was ratified."
        today = reversals.binding_today(db, [rival.id])
        if today and viewer.sees_channel(db, today[0].channel):
            raise ButtonRequiredError(f"{lost} Choose whether it replaces {today[0].ref}.")
        raise RefusedError(f"{lost} Press Edit to say whether it replaces that one or both apply.")
    for replaced in choice.replaces if choice else proposal.replaces:
        check_replaceable(db, viewer, proposal, replaced)


def withdraw(
    ledger: Ledger, actor: Actor, decision: int, how: How = "button", at: datetime | None = None
) -> Decision:
    """Take an approval back. Undoing a ratification restores what it replaced.

    `at` is when the person acted, if that may be earlier than now.
    """
    require_member(actor, "take back an approval")
    with ledger.writing() as tx:
        seen = queries.get(tx.db, actor.viewer, decision)
        vote = tx.db.execute(
            "SELECT how FROM votes WHERE decision = ? AND motion = ? AND person = ?",
            (decision, RATIFY, actor.id),
        ).fetchone()
        # Removing a reaction that never counted takes nothing back.
        if how == "reaction" and (vote is None or vote["how"] != "reaction"):
            return seen
        if vote is None:
            raise RefusedError(f"Only someone who approved {seen.ref} can take that back.")
        restores = []
        if not seen.is_open:
            _check_undoable(seen, at or tx.now)
            replaced = queries.get(tx.db, EVERYTHING, decision).replaces
            ended = queries.several(tx.db, EVERYTHING, replaced)
            restores = [each.id for each in ended if each.superseded_by == decision]
        facts: WithdrawalFacts = {"decision": decision, "by": actor.id, "restores": restores}
        tx.record("decision.approval_withdrawn", facts)
        reversals.give_back_paths(tx, actor.id, decision, restores)
        cards.refresh(tx, *restores)
        return _changed(tx, actor, decision)


def contest(ledger: Ledger, actor: Actor, decision: int, revision: int, reason: str) -> Decision:
    require_member(actor, "contest a proposal")
    reason = limits.line("reason", reason, limits.REASON)
    with ledger.writing() as tx:
        open_proposal(tx.db, actor, decision, revision)
        tx.record("decision.contested", {"decision": decision, "by": actor.id}, {"reason": reason})
        return _changed(tx, actor, decision)


def reject(ledger: Ledger, actor: Actor, decision: int, revision: int) -> Decision:
    """Dismiss a proposal: for its approvers and its authors."""
    require_member(actor, "dismiss a proposal")
    with ledger.writing() as tx:
        found = open_proposal(tx.db, actor, decision, revision)
        _require_may_dismiss(tx.db, ledger.rules, actor, found)
        tx.record("decision.rejected", {"decision": decision, "by": actor.id})
        cards.refresh(tx, decision, delay=UNDO_WINDOW.total_seconds() + 1)
        return _changed(tx, actor, decision)


def reopen(ledger: Ledger, actor: Actor, decision: int) -> Decision:
    """Undo a recent dismissal, for anyone who could have dismissed it."""
    require_member(actor, "undo a dismissal")
    with ledger.writing() as tx:
        found = queries.get(tx.db, actor.viewer, decision)
        if found.status != "rejected":
            raise RefusedError(f"{found.ref} is {found.status}, so there is no dismissal to undo.")
        if not can_reopen(found, tx.now):
            raise RefusedError(
                f"{found.ref} was dismissed more than ten minutes ago. Propose it again."
            )
        _require_may_dismiss(tx.db, ledger.rules, actor, found)
        tx.record("decision.reopened", {"decision": decision, "by": actor.id})
        return _changed(tx, actor, decision)


def can_reopen(decision: Decision, now: datetime) -> bool:
    ended = decision.ended_at if decision.status == "rejected" else None
    return ended is not None and now - ended <= UNDO_WINDOW


def dismissed_by(db: Connection, decision: Decision) -> str | None:
    steps = queries.history(db, EVERYTHING, decision.id, [Step.REJECTED])
    return steps[-1].actor if steps and decision.status == "rejected" else None


def _require_may_dismiss(
    db: Connection, rules: ApprovalRules, actor: Actor, proposal: Decision
) -> None:
    quorum = quorum_for(db, rules, proposal.id)
    if actor.id not in quorum.authors and not quorum.admits(actor.id):
        # The refusal names this channel's approvers only: the original's may be hidden.
        Quorum(quorum.rules[:1], quorum.authors).require(actor.id, f"dismiss {proposal.ref}")


def retire(ledger: Ledger, actor: Actor, decision: int, reason: str) -> ApprovalResult:
    """End a settled decision with nothing in its place."""
    require_member(actor, "retire a decision")
    reason = limits.line("reason", reason, limits.REASON)
    with ledger.writing() as tx:
        missing = back_change(tx, ledger.rules, actor, decision, RETIRE, "retire")
        tx.record(
            "decision.retirement_asked" if missing else "decision.retired",
            {"decision": decision, "by": actor.id},
            {"reason": reason, "name": actor.name},
        )
        return ApprovalResult(_changed(tx, actor, decision), missing)


def scope(
    ledger: Ledger, actor: Actor, decision: int, paths: Sequence[str], repo: str | None = None
) -> ApprovalResult:
    """Say which files a decision governs. On a proposal this is an edit."""
    require_member(actor, "change what a decision governs")
    paths, repo = limits.paths(paths), limits.repo(repo)
    with ledger.reading() as db:
        found = queries.get(db, actor.viewer, decision)
        wording = replace(current_wording(db, decision), paths=paths, repo=repo)
    if found.is_open:
        return ApprovalResult(revise(ledger, actor, decision, found.revision, wording), missing=0)
    with ledger.writing() as tx:
        missing = back_change(tx, ledger.rules, actor, decision, scope_motion(paths, repo), "scope")
        tx.record(
            "decision.scope_asked" if missing else "decision.scoped",
            {"decision": decision, "by": actor.id, "paths": paths, "repo": repo},
        )
        return ApprovalResult(_changed(tx, actor, decision), missing)


def back_change(
    tx: Transaction, rules: ApprovalRules, actor: Actor, decision: int, motion: str, verb: str
) -> int:
    """Return how many more must back a change to a settled decision, once this person has."""
    found = queries.get(tx.db, actor.viewer, decision)
    if not found.binds:
        hint = " Press Dismiss on its card to drop it." if found.is_open else ""
        raise RefusedError(f"You cannot {verb} {found.ref}: it is {found.status}.{hint}")
    rule = quorum_for(tx.db, rules, decision).rules[0]
    rows = tx.db.execute(
        "SELECT person FROM votes WHERE decision = ? AND motion = ?", (decision, motion)
    )
    backers = {actor.id, *(row["person"] for row in rows)}
    Quorum((rule,), frozenset()).require(actor.id, f"{verb} {found.ref}")
    return rule.missing_for_change(backers)


def _check_undoable(decision: Decision, at: datetime) -> None:
    if not decision.binds or decision.settled_at is None:
        raise RefusedError(f"{decision.ref} is {decision.status}, so there is nothing to undo.")
    if at - decision.settled_at > UNDO_WINDOW:
        raise RefusedError(
            f"{decision.ref} was ratified more than ten minutes ago, so it still binds. "
            f"Propose a replacement, or use /slipmark retire {decision.ref} REASON."
        )


def _changed(tx: Transaction, actor: Actor, decision: int) -> Decision:
    cards.refresh(tx, decision)
    return queries.get(tx.db, actor.viewer, decision)
