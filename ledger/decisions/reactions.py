"""What a ✅ or ❌ counts for, on a decision's card or on the message that it came from.

A reaction names no revision, so it counts only if the person must have seen today's wording.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from sqlite3 import Connection

from slipmark.errors import RefusedError
from slipmark.ledger.access import EVERYTHING, Actor
from slipmark.ledger.decisions import approvals, queries
from slipmark.ledger.decisions.approvals import ButtonRequiredError
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger


@dataclass(frozen=True)
class Vote:
    """A ✅ (`approving`) or ❌ that was added to a message (`present`) or removed from it.

    `at` is Slack's time for it, if known. `may_predate_edit` says that the message was edited
    at some time, and that this reaction may be older.
    """

    channel: str
    ts: str
    approving: bool
    present: bool
    at: str | None
    may_predate_edit: bool = False


@dataclass(frozen=True)
class Target:
    """The decisions that a vote is on. `doubt` says why the voter may not have seen them."""

    decisions: list[Decision]
    thread: str | None
    doubt: str | None


def find_target(db: Connection, vote: Vote) -> Target | None:
    """Return what a vote is on, or None if it counts for nothing, like ❌ on a source message."""
    if card := cards.at(db, vote.channel, vote.ts):
        decision = queries.get(db, EVERYTHING, card.decision)
        after_edit = vote.at is not None and Decimal(vote.at) > Decimal(card.shown_ts)
        seen = decision.revision == 1 or (card.revision == decision.revision and after_edit)
        doubt = None if seen else f"{decision.ref} was edited, and your reaction may be older."
        return Target([decision], card.thread_ts, doubt)
    found = queries.from_message(db, EVERYTHING, vote.channel, vote.ts)
    if not found or not vote.approving:
        return None
    # Slack shows a private reply only in a thread that exists, and an import's source has no card.
    own_thread = vote.ts if cards.in_thread(db, vote.channel, vote.ts) else None
    return Target(found, found[0].thread_ts or own_thread, _doubt_on_source(found, vote))


def apply_vote(ledger: Ledger, actor: Actor, vote: Vote, target: Target) -> None:
    """Approve or dismiss, or take either back. A ✅ in doubt raises ButtonRequiredError."""
    decision = target.decisions[0]
    if not vote.present:
        if vote.approving and not target.doubt and actor.id in decision.approved_by:
            at = datetime.fromtimestamp(float(vote.at), UTC) if vote.at else None
            approvals.withdraw(ledger, actor, decision.id, "reaction", at)
        elif not vote.approving:
            with ledger.reading() as db:
                theirs = approvals.dismissed_by(db, decision) == actor.id
            if theirs:
                approvals.reopen(ledger, actor, decision.id)
    elif not vote.approving:
        if target.doubt and decision.is_open:
            raise RefusedError(f"{target.doubt} Press Dismiss if you still mean it.")
        approvals.reject(ledger, actor, decision.id, decision.revision)
    elif target.doubt:
        raise ButtonRequiredError(target.doubt)
    elif not decision.binds:
        approvals.approve(ledger, actor, decision.id, decision.revision, "reaction")


def _doubt_on_source(found: list[Decision], vote: Vote) -> str | None:
    if len(found) > 1:
        return "That message contains several decisions, so ✅ on it ratifies none."
    if found[0].replaces:
        return f"{found[0].ref} would replace a decision, which the message does not show."
    if found[0].ruled_out or found[0].expires_at or found[0].exception_to:
        return f"{found[0].ref} adds {_added(found[0])}, which the message does not show as such."
    if found[0].revision > 1 or found[0].message_state:
        return f"The message and {found[0].ref} no longer say the same."
    if vote.may_predate_edit:
        return "That message was edited, and your reaction may be older."
    words = found[0].statement.rstrip(".!").casefold()
    if found[0].via == "shortcut" and words not in (found[0].quote or "").casefold():
        return f"{found[0].ref} is not in the message's own words."
    return None


def _added(decision: Decision) -> str:
    added = {
        "ruled-out options": decision.ruled_out,
        "an end date": decision.expires_at,
        "an exception": decision.exception_to,
    }
    return " and ".join(what for what, value in added.items() if value)
