"""One run of a pack: run its locks, gather the evidence for each that failed, and diagnose it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from engines.drift.bisection import Bisection
from engines.drift.changes import GitContext
from engines.drift.diagnosis import Evidence, diagnose
from engines.drift.diffs import build_context
from engines.drift.history import History
from engines.drift.loading import Loaded
from engines.drift.pack import Lock
from engines.drift.report import Bisected, Enforced, Outcome, Result, Run
from engines.drift.running import Pace, run_locks
from engines.errors import InputError


@dataclass(frozen=True)
class Inquiry:
    """Where evidence comes from. The diff is the first of: the given `context`, the culprit of a
    bisect, what changed `since` a ref, and what changed since the `history` saw the lock pass.

    Unless the range is already `bisected`, each drifted lock is its own probe. `reports` are the
    files that this run writes.
    """

    context: GitContext | None = None
    since: str | None = None
    history: History | None = None
    bisection: Bisection | None = None
    bisected: Bisected | None = None
    reports: Sequence[Path] = ()
    pace: Pace = field(default_factory=Pace)


def check(loaded: Loaded, inquiry: Inquiry, look_up: Callable[[int], Enforced]) -> Run:
    pack = loaded.pack
    gatherer = _Gatherer(loaded, inquiry)
    decisions = {n: look_up(n) for n in dict.fromkeys(lock.decision for lock in pack.locks) if n}
    ended = {number for number, each in decisions.items() if each.standing == "ended"}
    results = run_locks(loaded, [x for x in pack.locks if x.decision not in ended], inquiry.pace)
    outcomes = []
    for lock in pack.locks:
        decision = decisions.get(lock.decision or 0)
        result = results.get(lock.key) or _outdated(decisions[lock.decision or 0])
        outcome = Outcome(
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
    """The commit that is checked out, and whether anything but our own files differs from it."""
    if not (repository := loaded.repository):
        return None, False
    is_ours = partial(_is_ours, loaded, reports)
    return repository.commit("HEAD"), not all(map(is_ours, repository.uncommitted()))


def _outdated(decision: Enforced) -> Result:
    return Result(
        status="outdated",
        message=f"This lock enforces {decision.ref}. {decision.remark} There is no bug to repair: "
        "a person should update or remove the lock.",
    )


def _is_ours(loaded: Loaded, reports: Sequence[Path], name: str) -> bool:
    path = loaded.file.root / name
    return path == loaded.file.path or path in reports or path.name.endswith(".repair.md")


class _Gatherer:
    def __init__(self, loaded: Loaded, inquiry: Inquiry) -> None:
        self._loaded = loaded
        self._inquiry = inquiry
        self._diff = cache(self._build)
        # Before any lock runs: a bad ref costs no model call, and a target's litter is no change.
        self._since = self._diff(self._base(inquiry.since), None) if inquiry.since else None

    def gather(self, lock: Lock, result: Result, decision: Enforced | None) -> Evidence:
        file, inquiry, bisected, notes = self._loaded.file, self._inquiry, None, []
        if inquiry.bisection and result.status == "drift":
            bisected = inquiry.bisected or inquiry.bisection.search(partial(self._holds, lock))
        try:
            context = inquiry.context or self._of_culprit(bisected) or self._since
            context = context or self._of_history(lock)
        except InputError as error:
            context = None
            notes.append(f"No diff was built: {error}.")
        folder = file.path.parent.relative_to(file.root).as_posix()
        return Evidence(context or GitContext(), bisected, decision, folder, notes)

    def _holds(self, lock: Lock) -> bool | None:
        status = run_locks(self._loaded, [lock], self._inquiry.pace)[lock.key].status
        return {"pass": True, "drift": False}.get(status)

    def _of_culprit(self, bisected: Bisected | None) -> GitContext | None:
        repository = self._loaded.repository
        culprit = bisected.first_failing_commit if bisected else None
        parent = repository.commit(f"{culprit}^") if repository and culprit else None
        return self._diff(parent, culprit) if parent else None

    def _of_history(self, lock: Lock) -> GitContext | None:
        history = self._inquiry.history
        commit = history.last_passing(self._loaded.pack.id, lock.key) if history else None
        return self._diff(self._base(commit), None) if commit else None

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
