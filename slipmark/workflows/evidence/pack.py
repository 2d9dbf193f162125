"""Making a pack from the ledger, and checking one with nothing but a public key."""

import json
from collections.abc import Sequence
from datetime import datetime
from sqlite3 import Connection
from typing import assert_never

from slipmark.errors import InputError, RefusedError
from slipmark.ledger import keys, kinds, statistics
from slipmark.ledger.audit import receipts, trail
from slipmark.ledger.audit.receipts import Receipt
from slipmark.ledger.audit.replica import Progress
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.log import checkpoints, entries
from slipmark.ledger.log.entries import Entry
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.log.signed_notes import Verifier
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.store import Ledger
from slipmark.workflows.evidence import findings
from slipmark.workflows.evidence.model import Findings, Pack, Scope
from slipmark.workflows.evidence.period import Period

MOST_CHANGES = 50_000

# An auditor needs a decision's wording and who stood behind it, not the chat around it.
_OF_A_DECISION = ("statement", "name")


def make(
    ledger: Ledger, period: Period, repos: Sequence[str] = (), progress: Progress | None = None
) -> Pack:
    # The tables choose what goes in, and no receipt would show that a row had been deleted.
    if not (found := verify(ledger, progress=progress)).ok:
        raise RefusedError(f"The ledger does not verify: {found.error}. {found.remedy}")
    scope = Scope(period=period, repos=list(repos), made_at=ledger.clock(), runs=0, runs_refused=0)
    with ledger.reading() as db:
        _require_known(db, scope)
        for repo, passed, count in statistics.count_runs_by_repo(db, period.start, period.end):
            if scope.covers(repo):
                scope.runs += count
                scope.runs_refused += 0 if passed else count
        seqs, size, key = _seqs(db, scope), entries.head(db).size, keys.every(db)[-1]
    receipts.covering(ledger, size)  # so that the checkpoint is today's, and this key's
    made = receipts.several(ledger, sorted(seqs), reveal=True)
    proven = list(map(_disclose, made))
    return Pack(
        revision=findings.REVISION,
        scope=scope,
        key=str(key),
        checkpoint=_checkpoint_of(made[0]),
        findings=findings.find(proven, scope),
        receipts=made,
    )


def check(pack: Pack, trusted: Sequence[Verifier]) -> None:
    """Raises ProofError unless every receipt is valid, and the findings are what they yield."""
    origin = checkpoints.open_checkpoint(pack.checkpoint, trusted).origin
    # A restore keeps the key, under a new name.
    if pack.key not in (str(Verifier(origin, each.public)) for each in trusted):
        raise ProofError(
            "it names a key that you did not give; if the key was changed, ask for the new one"
        )
    proven: dict[int, Entry] = {}
    for receipt in pack.receipts:
        if _checkpoint_of(receipt) != pack.checkpoint:
            raise ProofError("one of its receipts is not under its checkpoint")
        each = receipts.check(receipt, trusted)
        proven[each.seq] = each.entry
    try:
        found = findings.find(sorted(proven.values()), pack.scope, pack.revision)
    except LookupError:
        raise ProofError("a receipt that its findings need is missing") from None
    for part in Findings.model_fields:
        if getattr(found, part) != getattr(pack.findings, part):
            raise ProofError(f"its `{part}` is not what its receipts show")
    for change in found.changes:
        if not (_within(change.at, pack.scope.period) and pack.scope.covers(change.repo)):
            raise ProofError(f"entry {change.entry} is outside its period or repositories")


def _within(moment: datetime, period: Period) -> bool:
    return period.start <= moment < period.end


def _checkpoint_of(receipt: Receipt) -> str:
    return receipt.proof.partition("\n\n")[2]


def _disclose(receipt: Receipt) -> Entry:
    """Take from the receipt the text that the pack withholds, and return what is left."""
    body = json.loads(receipt.entry)
    entry = Entry(body["seq"], body["at"], body["kind"], body["facts"], {})
    shown = {n: each for n, each in receipt.fields.items() if _is_shown(kinds.typed(entry), n)}
    receipt.fields = shown
    return entry._replace(fields={name: each.text for name, each in shown.items()})


def _is_shown(entry: kinds.AnyEntry, field: str) -> bool:
    """Return whether an auditor may read this field of this entry."""
    if kinds.is_about_decision(entry):
        return field in _OF_A_DECISION
    match entry.kind:
        case "run.recorded":
            return field != "report"  # its messages may name a decision that is now private
        case "ledger.created" | "ledger.restored" | "key.rotated" | "rules.changed":
            return True
        case "override.granted" | "override.ended" | "change.landed":
            return True
        case "request.made" | "request.approved" | "request.denied" | "policy.changed":
            return True
        case "request.approval_withdrawn" | "request.lapsed":
            return True
        # The rest are never in a pack.
        case "text.erased" | "workspace.linked" | "channel.seen" | "card.shown":
            return False
        case "token.created" | "token.revoked" | "activity.entered":
            return False
        case "pull.closed" | "pull.reopened" | "pull.thread_opened":
            return False
        case "request.shown":
            return False
        case _:
            assert_never(entry)


def _require_known(db: Connection, scope: Scope) -> None:
    """A mistyped name would otherwise give a clean, empty pack."""
    if not scope.repos:
        return
    known = pull_queries.known_repos(db)
    for repo in scope.repos:
        if not any(repo in (name, f"{name.split('/')[0]}/*") for name in known):
            others = f" It knows {', '.join(known[:10])}." if known else ""
            raise InputError(f"The ledger has nothing about {repo}; check the name.{others}")


def _seqs(db: Connection, scope: Scope) -> set[int]:
    start, end = scope.period.start, scope.period.end
    landed = trail.landings(db, start, end, scope.covers)
    if len(landed) > MOST_CHANGES:
        raise InputError(
            f"{len(landed):,} changes are more than the {MOST_CHANGES:,} that a pack can contain; "
            "shorten the period, or choose repositories with --repo."
        )
    return trail.of_period(db, start, end, landed, scope.covers)
