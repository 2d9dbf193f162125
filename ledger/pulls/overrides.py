"""A person lets a refused pull request through, for a reason, on exactly what they saw."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from sqlite3 import Connection

from slipmark.errors import InputError, RefusedError
from slipmark.ledger import limits
from slipmark.ledger.access import Actor, require_member
from slipmark.ledger.kinds.pulls import OverrideEndFacts, OverrideFacts
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.pulls import notifications, pull_queries
from slipmark.ledger.pulls.model import Ending, Override, Pull, PullRef, Run
from slipmark.ledger.store import Ledger, Transaction, next_number


@dataclass(frozen=True)
class Authority:
    """What Slack and the settings say about one person and one repository.

    `aliases` are their user id and their groups' ids; `logins` their GitHub names, in lower case.
    """

    admin: bool
    aliases: frozenset[str]
    logins: frozenset[str]
    overriders: Collection[str]

    def may_override(self) -> bool:
        return self.admin or not self.aliases.isdisjoint(self.overriders)

    def wrote(self, pull: Pull) -> bool:
        return (pull.run.author or "").lower() in self.logins


def check_may_override(
    db: Connection, actor: Actor, authority: Authority, ref: PullRef, now: datetime
) -> Pull:
    require_member(actor, "override the gate")
    pull = pull_queries.get_pull(db, actor.viewer, ref, now)
    if not authority.may_override():
        raise RefusedError(
            "Only workspace admins and this repository's overriders can override the gate. "
            "Ask one of them, or fix the failures."
        )
    if authority.wrote(pull):
        raise RefusedError(f"You are the author of {ref}, so someone else must override it.")
    if not pull.open or pull.state != "refused":
        state = pull.state if pull.open else "closed"
        raise RefusedError(f"{ref} is {state}, so there is nothing to override.")
    return pull


def grant(
    ledger: Ledger,
    actor: Actor,
    authority: Authority,
    ref: PullRef,
    fingerprint: str,
    reason: str,
    expires_at: datetime | None = None,
) -> Override:
    """`fingerprint` is that of the pull request as the person was shown it."""
    reason = limits.line("reason", reason, limits.REASON)
    with ledger.writing() as tx:
        pull = check_may_override(tx.db, actor, authority, ref, tx.now)
        if pull.fingerprint != fingerprint:
            raise RefusedError(
                f"{ref} has changed since you opened this form. Close it, press Override "
                "again, and read the failures and denials as they are now."
            )
        if expires_at and expires_at <= tx.now:
            raise InputError("That expiry has passed; choose a later one.")
        number = next_number(tx.db, "overrides")
        facts: OverrideFacts = {
            "repo": ref.repo,
            "number": ref.number,
            "override": number,
            "run": pull.run.id,
            "by": actor.id,
            "covers": sorted({each.key for each in pull.run.failures}),
            "denials": pull.denials,
            "expires_at": timestamp(expires_at) if expires_at else None,
        }
        entry = tx.record("override.granted", facts, {"reason": reason, "name": actor.name})
        notifications.tell(tx, ref, "overridden", entry.seq)
        return pull_queries.override(tx.db, number)


def revoke(ledger: Ledger, actor: Actor, authority: Authority, ref: PullRef) -> None:
    require_member(actor, "revoke an override")
    with ledger.writing() as tx:
        pull = pull_queries.get_pull(tx.db, actor.viewer, ref, tx.now)
        if not pull.open or not pull.overrides:
            raise RefusedError(f"{ref} has no override that could be revoked.")
        if not authority.may_override() and any(each.by != actor.id for each in pull.overrides):
            raise RefusedError("Only someone who could override the gate can revoke an override.")
        for override in pull.overrides:
            _end(tx, override, "revoked", actor)


def expire(ledger: Ledger) -> None:
    """Enter the expiry of those whose time has come. Readers already treat them as ended."""
    due = "ended IS NULL AND expires_at <= ?"
    with ledger.reading() as db:
        if not pull_queries.overrides(db, due, timestamp(ledger.clock())):
            return
    with ledger.writing() as tx:
        for override in pull_queries.overrides(tx.db, due, timestamp(tx.now)):
            _end(tx, override, "expired")


def lapse_changed(tx: Transaction, before: Pull, run: Run) -> list[Override]:
    """End, for good, each override that the run has outdated, and return the others."""
    in_force = []
    for override in before.overrides:
        if _is_outdated(set(override.covers), before.run, run):
            _end(tx, override, "lapsed", quietly=run.passed)
        else:
            in_force.append(override)
    return in_force


def _is_outdated(covers: set[str], before: Run, run: Run) -> bool:
    """Whether all that it covers is gone, or any of it has changed or come back after a fix."""
    old, new = ({each.key: each for each in found.failures} for found in (before, run))
    gone = {old[key].path for key in covers & old.keys() - new.keys()}
    appeared = new.keys() - old.keys()
    return covers.isdisjoint(new) or any(key in covers or new[key].path in gone for key in appeared)


def _end(
    tx: Transaction,
    override: Override,
    ending: Ending,
    actor: Actor | None = None,
    *,
    quietly: bool = False,
) -> None:
    ref = override.pull
    facts: OverrideEndFacts = {
        "repo": ref.repo,
        "number": ref.number,
        "override": override.id,
        "ending": ending,
        "by": actor.id if actor else None,
    }
    entry = tx.record("override.ended", facts, {"name": actor.name if actor else None})
    pull = pull_queries.find_pull(tx.db, ref, tx.now)
    if not quietly and pull and pull.open:
        notifications.tell(tx, ref, ending, entry.seq)
