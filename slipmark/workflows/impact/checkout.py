"""Finds what a decision leaves to change in a checkout: code, and reviews to do again."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from slipmark.engines.conflicts.bans import Ban, Finding
from slipmark.engines.gate.attest.superseding import Succession
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.policy import GITHUB_ISSUER
from slipmark.engines.gate.model.records import DIRECTORY, Citation, Record, readable
from slipmark.engines.gate.signing.signers import Signers
from slipmark.errors import InputError
from slipmark.ledger.decisions.citations import Citable
from slipmark.ledger.decisions.queries import ERASED, Decision
from slipmark.ledger.decisions.status import RATIFIED
from slipmark.workflows import conflicts
from slipmark.workflows.attesting import LedgerDecisions
from slipmark.workflows.service.ledger_api import CitationsRequest, DecisionRequest, LedgerApi


@dataclass(frozen=True)
class Review:
    """A verdict that cites decisions which no longer bind. Paths are from the top level."""

    record: str
    by: str
    verdict: str
    paths: list[str]
    relied_on: list[str]


@dataclass(frozen=True)
class Impact:
    """`decision` is the one `asked` about, or the latest that came to replace it.

    `not_searched` says why no code was read, so that an empty `code` is not taken for none left.
    """

    asked: str
    decision: Decision
    replaced: list[Citable]
    bans: list[Ban]
    not_searched: str | None
    scan: conflicts.Scan
    reviews: list[Review]

    @property
    def code(self) -> list[Finding]:
        return self.scan.findings


def find_impact(api: LedgerApi, checkout: Checkout, number: int, repo: str | None) -> Impact:
    """Return the code that uses what a decision ruled out, and the reviews that it outdated."""
    asked = api.detail(DecisionRequest(decision=number)).decision
    if asked.status not in RATIFIED:
        raise InputError(
            f"{asked.ref} is {asked.status}, so it has replaced nothing and rules nothing out. "
            + ("Ask again once it is ratified." if asked.is_open else "Name a ratified decision.")
        )
    decision = _latest(api, asked)
    around = api.citations(CitationsRequest(decisions=decision.replaces)).decisions
    every = [ban for ban in api.bans().bans if ban.decision == decision.ref]
    bans = [ban for ban in every if ban.scope.covers(None, repo)]
    files = conflicts.every_file(checkout)
    return Impact(
        asked=asked.ref,
        decision=decision,
        replaced=[each for each in around if each.superseded_by == decision.id],
        bans=bans,
        not_searched=None if bans else _why_no_names(decision, elsewhere=bool(every)),
        scan=conflicts.scan(checkout, files if bans else {}, bans, repo),
        reviews=[r for root in _gate_roots(checkout, files) for r in _reviews(api, root, decision)],
    )


def _latest(api: LedgerApi, decision: Decision) -> Decision:
    """Return the last visible decision in the chain of those that replaced this one."""
    if not decision.superseded_by:
        return decision
    chain = api.citations(CitationsRequest(decisions=[decision.id])).decisions
    last = next((each for each in chain if not each.superseded_by), decision)
    return api.detail(DecisionRequest(decision=last.id)).decision


def _why_no_names(decision: Decision, *, elsewhere: bool) -> str:
    ref = decision.ref
    if decision.status == "superseded":
        return f"{ref} was replaced by a decision that you cannot see."
    if not decision.binds:
        ending = "has expired" if decision.expired else "was retired"
        return f"{ref} {ending} and nothing replaces it, so it rules nothing out."
    if decision.statement == ERASED:
        return f"The text of {ref} was erased, so what it ruled out is not known."
    if decision.maybe_reversed:
        return f"{ref} may have been reversed, and rules nothing out until an approver answers."
    if elsewhere:
        return f"{ref} applies only in {decision.repo}; run this in a checkout of that."
    return (
        f"No name to search for was found in {ref} or in what it replaced, apart from any that "
        "another binding decision still chooses. Old code may remain: look for it by hand."
    )


def _gate_roots(checkout: Checkout, files: Iterable[str]) -> Iterator[Checkout]:
    """Yield the top level, and each folder under it that keeps records of its own."""
    yield checkout
    marker = f"/{DIRECTORY}/"
    for folder in sorted({path.partition(marker)[0] for path in files if marker in path}):
        if (checkout.root / folder).is_dir():
            yield Checkout(checkout.root / folder, checkout.environment)


def _reviews(api: LedgerApi, root: Checkout, decision: Decision) -> Iterator[Review]:
    records = readable(root.records(DIRECTORY))
    outdated = _outdated(api, records, decision)
    succession = Succession(records, root, Signers(GITHUB_ISSUER))
    for record in records:
        if relied_on := [each.ref for each in record.decisions if each in outdated]:
            left = [each.path for each in record.subjects if not succession.successor(record, each)]
            if paths := list(map(root.from_top, left)):
                yield Review(
                    root.from_top(record.name), record.by, record.verdict, paths, relied_on
                )


def _outdated(api: LedgerApi, records: list[Record], decision: Decision) -> set[Citation]:
    """Return the citations of what the decision replaced, and of itself if it has ended."""
    cited = list({citation for record in records for citation in record.decisions})
    standings = LedgerDecisions(lambda: api).look_up(cited, governing=False).standings
    return {
        citation
        for citation, standing in standings.items()
        if standing.state in ("superseded", "retired")
        and decision.ref in (citation.ref, *standing.replacements)
    }
