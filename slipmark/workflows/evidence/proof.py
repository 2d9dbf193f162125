"""What a run's proof page says. Its readers may be outsiders, so it quotes no decision."""

import hmac
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from sqlite3 import Connection
from typing import cast

from slipmark.errors import NotFoundError
from slipmark.ledger import keys, kinds
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.audit import receipts, trail
from slipmark.ledger.audit.receipts import Receipt
from slipmark.ledger.decisions import queries
from slipmark.ledger.kinds.pulls import (
    ChangeLanded,
    OverrideEnded,
    RequestEvent,
    RequestMade,
    RunRecorded,
)
from slipmark.ledger.log.entries import entry_at, head
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.answers import RequestHistory
from slipmark.ledger.pulls.model import (
    ConflictSite,
    Denial,
    Failure,
    File,
    Override,
    PullRef,
    Review,
    Run,
    State,
)
from slipmark.ledger.store import Ledger
from slipmark.workflows.pulls.repos import Repos

_WITHHELD = "This concerns a decision that is not public."


@dataclass(frozen=True)
class Verdict:
    """`name` is what a Slack approver was called then; `files` are what they were shown."""

    review: Review
    name: str | None
    files: list[File]
    quorum: int


@dataclass(frozen=True)
class OverrideSummary:
    override: Override
    in_force: bool
    ended_by: str | None


@dataclass(frozen=True)
class Proof:
    """`state` is today's or, once the run was merged or replaced, the last that it had.

    `newer` is the pull request's latest run, where that is another.
    """

    run: Run
    state: State
    failures: list[Failure]
    warnings: list[ConflictSite]
    covered: set[str]
    verdicts: list[Verdict]
    excuses: list[OverrideSummary]
    denials: list[Denial]
    newer: Run | None
    landing: ChangeLanded | None
    closed: bool
    messages_erased: bool
    verdicts_erased: bool
    hides_a_decision: bool
    seqs: list[int]
    key: str


def find(ledger: Ledger, repos: Repos, repo: str, number: int, secret: str) -> Proof:
    with ledger.reading() as db:
        run = pull_queries.run(db, number)
        if run is None or run.repo != repo.lower() or not _opens(run, secret, repos):
            raise NotFoundError(
                "There is no proof page at this address. Check that the link is whole, or ask "
                "whoever sent it for a new one."
            )
        return _proof(db, run, ledger.clock())


def receipts_for(ledger: Ledger, proof: Proof) -> list[Receipt]:
    made = receipts.several(ledger, proof.seqs, reveal=True)
    if proof.hides_a_decision:
        for each in made:
            each.fields.pop("report", None)
    return made


def _opens(run: Run, secret: str, repos: Repos) -> bool:
    if run.secret:
        return hmac.compare_digest(run.secret.encode(), secret.encode(errors="replace"))
    # A repository that was public then may not be now.
    repo = repos.find(run.repo)
    return not secret and repo is not None and not repo.private


def _proof(db: Connection, run: Run, now: datetime) -> Proof:
    latest, closed = pull_queries.latest_run_and_closed(db, run)
    landing = pull_queries.landing_of(db, run)
    overrides, in_force = _overrides(db, run, now)
    if landing:
        in_force = [each for each in overrides if each.id in landing.facts.get("overrides", ())]
    hidden, kept = _hidden(db, run), kinds.read(db, run.seq, RunRecorded).fields
    seqs = [*trail.of_run(db, run), *(seq for o in overrides for seq in trail.of_override(o))]
    denials, denial_seqs = _denials(db, run, landing)
    return Proof(
        denials=denials,
        run=run,
        state=pull_queries.state_of(run, in_force),
        failures=[_without(each, hidden) for each in run.failures],
        warnings=[each for each in run.warnings if each.decision not in hidden],
        covered={key for each in in_force for key in each.covers},
        verdicts=_verdicts(db, run, hidden),
        excuses=[
            OverrideSummary(each, each.is_in_force(now), _ended_by(db, each)) for each in overrides
        ],
        newer=pull_queries.run(db, latest) if latest != run.id else None,
        landing=landing,
        closed=closed,
        messages_erased=not kept.get("report"),
        verdicts_erased=not kept.get("verdicts"),
        hides_a_decision=bool(hidden),
        seqs=sorted({*seqs, *denial_seqs, *([landing.seq] if landing else [])}),
        key=str(keys.every(db)[-1]),
    )


def _overrides(db: Connection, run: Run, now: datetime) -> tuple[list[Override], list[Override]]:
    """Return the overrides that applied to the run or lapsed with it, and those in force after."""
    if not run.at_head:
        counted = [pull_queries.override(db, each) for each in run.overrides]
        return counted, counted
    following = _following(db, run)
    found = [
        each
        for each in pull_queries.overrides_beside(db, run)
        if (following is None or each.seq < following.seq)
        and (each.ended_seq is None or each.ended_seq > run.seq)
    ]
    if following is None:
        return found, [each for each in found if each.is_in_force(now)]
    return found, [
        each
        for each in found
        if (each.ended_seq is None or each.ended_seq > following.seq)
        and (each.expires_at is None or each.expires_at > following.at)
    ]


def _following(db: Connection, run: Run) -> Run | None:
    return next((each for each in pull_queries.runs_after(db, run) if each.at_head), None)


def _denials(
    db: Connection, run: Run, landing: ChangeLanded | None
) -> tuple[list[Denial], list[int]]:
    """Return the pull request's denials until the run was merged or replaced, and their entries."""
    if not run.number:
        return [], []
    ending = landing or (_following(db, run) if run.at_head else run)
    before = ending.seq if ending else head(db).size + 1
    pull, history = PullRef(run.repo, run.number), RequestHistory()
    seqs = sorted(seq for seq in trail.of_denials(db, pull) if seq < before)
    for seq in seqs:
        history.add(cast("RequestMade | RequestEvent", entry_at(db, seq)))
    merged_at = datetime.fromisoformat(landing.facts["at"]) if landing else None
    return history.denials(pull, before, merged_at), seqs


def _ended_by(db: Connection, override: Override) -> str | None:
    if override.ended_seq is None:
        return None
    entry = kinds.read(db, override.ended_seq, OverrideEnded)
    return entry.fields.get("name") or entry.facts.get("by")


def _hidden(db: Connection, run: Run) -> set[int]:
    """Hidden and unknown decisions are treated alike, so that neither tells of the other."""
    named = {*run.decisions, *(number for each in run.reviews for number in each.decisions)}
    named |= run.named_decisions
    for failure in run.failures:
        named |= _named_by(failure)
    return named - {each.id for each in queries.several(db, PUBLIC, sorted(named))}


def _named_by(failure: Failure) -> set[int]:
    if failure.decision is None:
        return set()
    return {failure.decision, *queries.refs_in(f"{failure.message} {failure.remedy}")}


def _without(failure: Failure, hidden: Collection[int]) -> Failure:
    if _named_by(failure).isdisjoint(hidden):
        return failure
    return failure.model_copy(update={"message": _WITHHELD, "remedy": "slipmark verify"})


def _verdicts(db: Connection, run: Run, hidden: Collection[int]) -> list[Verdict]:
    found = []
    for review in run.reviews:
        name, files = None, [File(path=p, sha256=review.hashes.get(p, "")) for p in review.paths]
        quorum = 1
        if review.request:
            made, approved = trail.approval(db, run, review)
            quorum = made.facts.get("quorum") or 1
            name, files = approved.fields.get("name"), [File(**f) for f in made.facts["files"]]
        public = [each for each in review.decisions if each not in hidden]
        found.append(Verdict(review.model_copy(update={"decisions": public}), name, files, quorum))
    return found
