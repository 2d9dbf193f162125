"""What git alone can tell of a default branch. It knows neither who pushed nor when."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from slipmark.ledger.limits import storable
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.merges import NewCommit, record_landing
from slipmark.ledger.pulls.model import Run
from slipmark.ledger.store import Ledger
from slipmark.workflows.github.merges import FORCED, Bookmark, keep, start_watching
from slipmark.workflows.pulls.checker import Checker
from slipmark.workflows.pulls.mirror import Mirror, Step

SQUASH_CANDIDATES = 50


def follow_default_branch(ledger: Ledger, checker: Checker, name: str) -> str | None:
    """Enter what is new, and return the tip. Nothing is fetched unless the branch has moved."""
    bookmark = start_watching(ledger, name)
    tip = checker.tips_of(name, "HEAD").get("HEAD")
    if tip is None or tip == bookmark.tip:
        return tip
    if bookmark.tip:
        listed = checker.tips_of(name, "refs/pull/*/head")
        numbered = {commit: ref.split("/")[-2] for ref, commit in listed.items()}
        heads = {commit: int(n) for commit, n in numbered.items() if n.isdecimal() and len(n) < 10}
        with checker.base_of(name, None) as (mirror, tip):
            arrivals = list(_newest_first(ledger, mirror, name, bookmark, tip, heads))
        for arrival in reversed(arrivals):
            record_landing(ledger, arrival)
    keep(ledger, name, Bookmark(first=bookmark.first, until=ledger.clock(), tip=tip))
    return tip


def _newest_first(
    ledger: Ledger, mirror: Mirror, name: str, seen: Bookmark, new: str, heads: Mapping[str, int]
) -> Iterator[NewCommit]:
    now, old = ledger.clock(), str(seen.tip)
    if not mirror.leads_to(old, new):
        yield NewCommit(name, new, now, title=FORCED, event=timestamp(seen.until))
        return
    its_own: set[str] = set()
    for step in mirror.first_parents(old, new):
        if step.commit in its_own:
            continue
        arrival = NewCommit(name, step.commit, now, title=storable(step.subject))
        if run := _merged(ledger, mirror, name, step):
            if run.commit == step.commit:
                its_own |= {each.commit for each in mirror.first_parents(str(run.base), run.commit)}
            # A merge commit can bring changes of its own, which no run has seen.
            as_checked = run.commit == step.commit or mirror.only_merges(step, run.commit)
            yield replace(arrival, number=run.number, head=run.commit if as_checked else None)
        else:
            numbers = (heads.get(each) for each in step.parents[1:])
            yield replace(arrival, number=next(filter(None, numbers), None))


def _merged(ledger: Ledger, mirror: Mirror, name: str, step: Step) -> Run | None:
    """A run of the pull request that a commit merges, is the head of, or squashes."""
    for candidate in (*step.parents[1:], step.commit):
        run = _first_run(ledger, name, candidate)
        # A run that began after its commit had landed checked no change at all.
        if run and not mirror.leads_to(candidate, str(run.base)):
            return run
    with ledger.reading() as db:
        candidates = pull_queries.latest_runs(db, name, SQUASH_CANDIDATES)
    return next((run for run in candidates if mirror.only_merges(step, run.commit)), None)


def _first_run(ledger: Ledger, name: str, commit: str) -> Run | None:
    with ledger.reading() as db:
        return next(
            (run for run in pull_queries.runs_of_commit(db, name, commit) if run.at_head), None
        )
