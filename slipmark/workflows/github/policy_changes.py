"""Enters each change of a repository's policy file that reaches its default branch."""

from collections.abc import Iterator

from slipmark.engines.gate.model.policy import POLICY_PATH
from slipmark.ledger.log import bookmarks
from slipmark.ledger.pulls.merges import PolicyChange, record_policy
from slipmark.ledger.store import Ledger
from slipmark.workflows.pulls.checker import Checker
from slipmark.workflows.pulls.mirror import Mirror


def follow_policy(
    ledger: Ledger, checker: Checker, name: str, branch: str | None, tip: str
) -> None:
    """Compare the branch with what it was at the last call. Call it once `tip` has landed."""
    key, changes = f"policy:{name}", []
    with ledger.reading() as db:
        seen = bookmarks.get(db, key)
    if seen == tip:
        return
    if seen:
        with checker.base_of(name, branch) as (mirror, fetched):
            tip = tip if mirror.leads_to(tip, fetched) else fetched
            changes = list(_changes(mirror, seen, tip))
    with ledger.writing() as tx:
        for change in changes:
            record_policy(tx, name, change)
        bookmarks.put(tx.db, key, tip)


def _changes(mirror: Mirror, old: str, new: str) -> Iterator[PolicyChange]:
    """Return them oldest first. After a force push, only the two ends are compared."""
    commits, touching = [new], {new}
    if mirror.leads_to(old, new):
        commits = [each.commit for each in reversed(mirror.first_parents(old, new))]
        touching = {each.commit for each in mirror.first_parents(old, new, POLICY_PATH)}
    before = mirror.text_at(old, POLICY_PATH)
    for position, commit in enumerate(commits):
        if commit in touching and (after := mirror.text_at(commit, POLICY_PATH)) != before:
            yield PolicyChange(commits[position:], before, after)
            before = after
