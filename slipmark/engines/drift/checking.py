"""One run of a pack: run its locks, gather the evidence for each that failed, and diagnose it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from slipmark.engines.drift.bisection import Bisection
from slipmark.engines.drift.changes import GitContext
from slipmark.engines.drift.diagnosis import Evidence, diagnose
from slipmark.engines.drift.diffs import build_context
from slipmark.engines.drift.history import RunHistory
from slipmark.engines.drift.loading import Loaded
from slipmark.engines.drift.pack import Lock
from slipmark.engines.drift.report import Bisected, Enforced, LockOutcome, Result, Run
from slipmark.engines.drift.running import Pace, run_locks, verdict
from slipmark.engines.drift.trials import Trials
from slipmark.errors import InputError

LOCKS_TRIED = 10


@dataclass(frozen=True)
class CheckRequest:
    """Where evidence comes from. The diff is the first of: the given `context`, the culprit of a
    bisect, what changed `since` a ref, and what changed since the `history` saw the lock pass.

    Unless the range is already `bisected`, each drifted lock is its own probe. `reports` are the
    files that this run writes.
    """

    context: GitContext | None = None
    since: str | None = None
    history: RunHistory | None = None
    bisection: Bisection | None = None
    bisected: Bisected | None = None
    trials: bool = True
    reports: Sequence[Path] = ()
    pace: Pace = field(default_factory=Pace)


def check(loaded: Loaded, inquiry: CheckRequest, look_up: Callable[[int], Enforced]) -> Run:
    pack = loaded.pack
    gatherer = _Gatherer(loaded, inquiry)
    decisions = {n: look_up(n) for n in dict.fromkeys(lock.decision for lock in pack.locks) if n}
    ended = {number for number, each in decisions.items() if each.standing == "ended"}
    results = run_locks(loaded, [x for x in pack.locks if x.decision not in ended], inquiry.pace)
    held = all(result.status != "drift" for result in results.values())
    if inquiry.bisection and not inquiry.bisected and held:
        inquiry.bisection.require_newest_checked_out()
    outcomes = []
    for lock in pack.locks:
        decision = decisions.get(lock.decision or 0)
        result = results.get(lock.key) or _outdated(decisions[lock.decision or 0])
        outcome = LockOutcome(
            key=lock.key, name=lock.name, scope=lock.scope, result=result, decision=decision
        )
        if result.status in ("drift", "error"):
            outcome.analysis = diagnose(pack, lock, result, gatherer.gather(lock, result, decision))
        outcomes.append(outcome)
    counts = Counter(outcome.result.status for outcome in outcomes)
    doubtful = [each for each in decisions.values() if each.standing in ("unknown", "unratified")]
    return Run(
        pack_id=pack.id,
        total=len(outcomes),
        passed=counts["pass"],
        drifted=counts["drift"],
        errored=counts["error"],
        skipped=counts["skipped"],
        outdated=counts["outdated"],
        outcomes=outcomes,
        warnings=[f"{each.ref}: {each.remark}" for each in doubtful],
    )


def checked_commit(loaded: Loaded, reports: Sequence[Path]) -> tuple[str | None, bool]:
    """The commit that is checked out, and whether a tracked file, other than ours, differs."""
    if not (repository := loaded.repository):
        return None, False
    edited = repository.uncommitted(untracked=False)
    return repository.commit("HEAD"), not all(_is_ours(loaded, reports, name) for name in edited)


def _outdated(decision: Enforced) -> Result:
    return Result(
        status="outdated",
        message=f"This lock enforces {decision.ref}. {decision.remark} There is no bug to repair: "
        "a person should update or remove the lock.",
    )


def _is_ours(loaded: Loaded, reports: Sequence[Path], name: str) -> bool:
    path = loaded.file.root / name
    return path == loaded.file.path or path in reports or name.endswith((".repair.md", ".pyc"))


class _Gatherer:
    def __init__(self, loaded: Loaded, inquiry: CheckRequest) -> None:
        self._loaded = loaded
        self._inquiry = inquiry
        self._diff = cache(self._build)
        self._trials_left = LOCKS_TRIED if inquiry.trials else 0
        # Before any lock runs: a bad ref costs no model call, and a target's litter is no change.
        self._since = self._base(inquiry.since) if inquiry.since else None
        if self._since:
            self._diff(self._since, None)

    def gather(self, lock: Lock, result: Result, decision: Enforced | None) -> Evidence:
        loaded, inquiry = self._loaded, self._inquiry
        folder = loaded.file.path.parent.relative_to(loaded.file.root).as_posix()
        evidence = Evidence(inquiry.context or GitContext(), decision=decision, folder=folder)
        if inquiry.bisection and result.status == "drift":
            probe = partial(verdict, loaded, lock, inquiry.pace)
            evidence.bisected = inquiry.bisected or inquiry.bisection.search(probe)
        try:
            span = None if inquiry.context else self._span(lock, evidence.bisected)
            evidence.context = self._diff(*span) if span else evidence.context
        except InputError as error:
            evidence.notes = [f"No diff was built: {error}."]
            return evidence
        # A golden lock reads no file, and a flaky one would blame any.
        steady = (lock.target.command or lock.key in loaded.checked) and not result.flaky
        if span and steady and result.status == "drift" and self._trials_left:
            self._trials_left -= 1
            evidence.tried = Trials(loaded, evidence.context, span[1]).isolate(lock, inquiry.pace)
        return evidence

    def _span(self, lock: Lock, bisected: Bisected | None) -> tuple[str, str | None] | None:
        """The commits to compare. The second is None for the files as they are now."""
        repository, history = self._loaded.repository, self._inquiry.history
        culprit = bisected.first_failing_commit if bisected else None
        if repository and culprit and (parent := repository.commit(f"{culprit}^")):
            return parent, culprit
        if self._since:
            return self._since, None
        passed = history.last_passing(self._loaded.pack.id, lock.key) if history else None
        return (self._base(passed), None) if passed else None

    def _base(self, ref: str) -> str:
        repository = self._loaded.repository
        if not repository:
            raise InputError(f"the pack is not in a git repository, so `{ref}` means nothing there")
        if not (commit := repository.commit(ref)):
            raise InputError(
                f"`{ref}` is not a commit in this repository; check the name, or fetch it "
                "(in GitHub Actions, check out with fetch-depth: 0)"
            )
        return commit

    def _build(self, base: str, until: str | None) -> GitContext:
        assert self._loaded.repository
        is_ours = partial(_is_ours, self._loaded, self._inquiry.reports)
        return build_context(self._loaded.repository, base, until, is_ours)
