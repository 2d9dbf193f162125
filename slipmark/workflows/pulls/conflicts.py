"""Conflicts in the server's check of a pull request, and re-checks when the bans change.

A run is read outside the workspace and outlives an erasure, so it stores only the file, the line
and the decision's number.
"""

from collections.abc import Sequence
from functools import cache

from slipmark.engines.conflicts.bans import Ban
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.policy.report import UNREAD, WAYS_FORWARD, Report
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import bans as ban_queries
from slipmark.ledger.decisions.queries import parse_ref
from slipmark.ledger.limits import storable
from slipmark.ledger.pulls import runs
from slipmark.ledger.pulls.model import CONFLICT, ConflictSite, Failure, Findings, short_hash
from slipmark.ledger.store import Ledger
from slipmark.workflows.gate_conflicts import check_conflicts, unread_message

MOST_WARNINGS = 100


def public_bans(ledger: Ledger) -> list[Ban]:
    with ledger.reading() as db:
        return ban_queries.every(db, PUBLIC)


def conflict_findings(
    checkout: Checkout, report: Report, bans: Sequence[Ban], repo: str, commit: str
) -> Findings:
    """Return the failures, warnings and notes of `decisions.conflicts`."""
    found = check_conflicts(checkout.root, checkout.environment, report, bans, repo)
    refusing: dict[ConflictSite, str] = {}
    warning: dict[ConflictSite, str] = {}
    for each in found.conflicts:
        site = ConflictSite(
            path=storable(each.path), line=each.line, decision=parse_ref(each.decision)
        )
        (refusing if each.refuses else warning)[site] = each.path
    failures = [
        Failure(
            status=CONFLICT,
            **dict(site),
            bound_to=checkout.known_state(path) or commit,
            message=storable(site.message),
            remedy=WAYS_FORWARD[CONFLICT],
        )
        for site, path in refusing.items()
    ]
    failures += [
        Failure(
            status=UNREAD,
            path=storable(path),
            bound_to=checkout.known_state(path) or commit,
            message=storable(unread_message(path)),
            remedy=WAYS_FORWARD[UNREAD],
        )
        for path in found.unread
    ]
    warnings, notes = [each for each in warning if each not in refusing], list(found.notes)
    if rest := warnings[MOST_WARNINGS:]:
        notes.append(f"Warnings that only `slipmark conflicts` lists: {len(rest):,}.")
    return Findings(
        failures=failures,
        warnings=warnings[:MOST_WARNINGS],
        notes=notes,
        bans=_fingerprint(bans, repo),
    )


class BanWatcher:
    """Queues the open pull requests that were checked against other bans than today's."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._version: object = None
        self._bans: list[Ban] = []
        self._fingerprint = cache(lambda repo: _fingerprint(self._bans, repo))

    def recheck_outdated(self) -> None:
        with self._ledger.reading() as db:
            checked = runs.checked_for_conflicts(db)
            # Inferring names reads every decision, so it is done only after a change.
            if checked and (version := runs.public_decisions_version(db)) != self._version:
                self._bans, self._version = ban_queries.every(db, PUBLIC), version
                self._fingerprint.cache_clear()
        outdated = [ref for ref, bans in checked.items() if bans != self._fingerprint(ref.repo)]
        runs.recheck_after_new_bans(self._ledger, outdated)


def _fingerprint(bans: Sequence[Ban], repo: str) -> str:
    """Return a hash of all that decides what conflicts in a repository."""
    here = (each for each in bans if each.scope.covers(None, repo))
    return short_hash(
        sorted(repr((b.decision, b.name, b.ratified, b.scope, b.exceptions)) for b in here)
    )
