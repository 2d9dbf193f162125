"""The history file: the latest runs, newest first."""

import json
import re
import secrets
import string
import tempfile
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from filelock import FileLock
from pydantic import ConfigDict, Field

from slipmark.engines.drift.files import FILE_BYTES, Written, parse_json, read_bytes, write_whole
from slipmark.engines.drift.report import LockOutcome, Run

RUNS_KEPT = 50

Count = Annotated[int, Field(ge=0, le=10**9)]


class _Kept(Written):
    """Keys that another tool added are written back as they were."""

    model_config = ConfigDict(extra="allow")
    lenient = True


class PastLock(_Kept):
    key: str
    name: str = ""
    scope: str = ""
    status: str
    confidence: float | None = None
    confidence_tier: str | None = None
    severity: str | None = None
    signatures: list[str] = Field(default=[])
    confidence_explanation: str | None = None
    repair_prompt: str | None = None
    summary: str | None = Field(default=None, exclude_if=lambda value: value is None)


class PastRun(_Kept):
    """`dirty` means that the files differed from `commit`."""

    id: str
    timestamp: str
    pack_id: str = ""
    total: Count
    passed: Count
    drifted: Count
    errored: Count = 0
    commit: str | None = Field(default=None, exclude_if=lambda value: value is None)
    dirty: bool = Field(default=False, exclude_if=lambda value: not value)
    locks: list[PastLock] = Field(default=[])


class RunHistory(_Kept):
    project: str = ""
    generated_at: str = ""
    runs: list[PastRun]

    def last_passing(self, pack: str, key: str) -> str | None:
        for run in self.runs:
            held = any(lock.key == key and lock.status == "pass" for lock in run.locks)
            # With uncommitted changes, it was not the commit that passed.
            clean = not run.dirty and re.fullmatch(r"[0-9a-f]{7,64}", run.commit or "")
            if run.pack_id == pack and held and clean:
                return run.commit
        return None

    def add(self, run: PastRun, project: str | None) -> None:
        self.project = self.project or project or run.pack_id
        self.generated_at = run.timestamp
        self.runs = [run, *self.runs]
        while len(self.runs) > RUNS_KEPT:
            self.drop_oldest()

    def drop_oldest(self) -> None:
        """Spare each pack's latest run, so that a busy pack cannot hide another's drift."""
        latest = {run.pack_id: at for at, run in reversed(list(enumerate(self.runs)))}
        spare = set(range(len(self.runs))) - set(latest.values())
        self.runs.pop(max(spare, default=-1))


def read_history(path: Path, *, may_be_new: bool = False) -> RunHistory:
    if may_be_new and (not path.exists() or not path.stat().st_size):
        return RunHistory(runs=[])
    return RunHistory.parse(parse_json(read_bytes(path), path), path)


def add_to_history(path: Path, run: PastRun, project: str | None) -> RunHistory:
    path = path.resolve()
    # Not beside the history, where it would show as an untracked file.
    guard = Path(tempfile.gettempdir(), f"slipmark-{sha256(bytes(path)).hexdigest()[:32]}.lock")
    with FileLock(guard):
        history = read_history(path, may_be_new=True)
        history.add(run, project)
        while len(text := json.dumps(history.model_dump(), indent=2) + "\n") > FILE_BYTES:
            history.drop_oldest()
        write_whole(path, text)
    return history


def as_past(run: Run, now: datetime, commit: str | None, dirty: bool) -> PastRun:
    now = now.astimezone(UTC)
    tag = "".join(secrets.choice(string.digits + string.ascii_lowercase) for _ in range(5))
    return PastRun(
        id=f"run_{now:%Y%m%d%H%M%S}_{tag}",
        timestamp=now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        pack_id=run.pack_id,
        total=run.total,
        passed=run.passed,
        drifted=run.drifted,
        errored=run.errored,
        commit=commit,
        dirty=dirty,
        locks=[_past_lock(outcome) for outcome in run.outcomes],
    )


def _past_lock(outcome: LockOutcome) -> PastLock:
    result = outcome.result
    lock = PastLock(key=outcome.key, name=outcome.name, scope=outcome.scope, status=result.status)
    if analysis := outcome.analysis:
        lock.confidence = analysis.confidence
        lock.confidence_tier = analysis.confidence_tier
        lock.severity = analysis.severity
        lock.signatures = analysis.likely_failure_signatures
        lock.confidence_explanation = analysis.confidence_explanation
        lock.repair_prompt = analysis.repair_prompt
        lock.summary = analysis.likely_cause_summary
    elif result.status != "pass":
        lock.summary = result.message
    elif result.flaky and result.attempts:
        lock.summary = f"Flaky: {result.attempts}."
    return lock
