"""Running locks: getting each one's output, asserting on it, and settling repeated attempts."""

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from slipmark.engines.drift import patterns, process
from slipmark.engines.drift.loading import CrashError, Loaded
from slipmark.engines.drift.pack import Assertion, Lock, Trace, compact_json
from slipmark.engines.drift.report import Attempts, Failure, Result
from slipmark.util.text import counted

EXCERPT = 2_000
_VALUE_SHOWN = 500
_EXPECTED = {
    "contains": "to contain",
    "not_contains": "not to contain",
    "matches": "to match",
    "not_matches": "not to match",
    "equals": "to equal",
    "not_equals": "not to equal",
}


@dataclass(frozen=True)
class Pace:
    """What the caller asked for. It wins over a lock's own setting, and that over the pack's."""

    jobs: int | None = None
    seconds: float | None = None
    repeat: int | None = None
    pass_rate: float | None = None


def run_locks(loaded: Loaded, locks: Sequence[Lock], pace: Pace) -> dict[str, Result]:
    pack, stop = loaded.pack, threading.Event()
    pool = ThreadPoolExecutor(pace.jobs or pack.jobs)
    try:
        started = [
            [
                pool.submit(_attempt, loaded, lock, pace, stop)
                for _ in range(pace.repeat or lock.repeat or pack.repeat)
            ]
            for lock in locks
        ]
        return {
            lock.key: _settle(
                [each.result() for each in attempts],
                pace.pass_rate or lock.pass_rate or pack.pass_rate,
            )
            for lock, attempts in zip(locks, started, strict=True)
        }
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def verdict(loaded: Loaded, lock: Lock, pace: Pace) -> bool | None:
    """The lock as a probe: it passes, it drifts, or it cannot say."""
    # An older commit may not have the pack's folder.
    with suppress(OSError):
        loaded.file.path.parent.mkdir(parents=True, exist_ok=True)
    return {"pass": True, "drift": False}.get(run_locks(loaded, [lock], pace)[lock.key].status)


def _attempt(loaded: Loaded, lock: Lock, pace: Pace, stop: threading.Event) -> Result:
    seconds = pace.seconds or lock.timeout_seconds or loaded.pack.timeout_seconds
    began = time.monotonic()
    if lock.key in loaded.checked:
        result = _call_check(loaded, lock, seconds, stop)
    elif command := lock.target.command:
        folder, environment = loaded.file.path.parent, loaded.file.environment
        ended = process.run(
            command, folder, seconds, stdin=lock.stdin, environment=environment, stop=stop
        )
        if ended.fault:
            result = _error(f"The target {ended.fault}", ended.stdout)
        else:
            result = _judge(lock, ended.stdout, seconds)
    else:
        result = _judge(lock, lock.golden, seconds)
    if lock.trace and not result.trace and result.status != "error":
        result.trace = lock.trace.labelled("declared")
    result.seconds = round(time.monotonic() - began, 3)
    return result


def _call_check(loaded: Loaded, lock: Lock, seconds: float, stop: threading.Event) -> Result:
    try:
        answer = loaded.file.ask(loaded.pack.locks.index(lock), seconds, stop)
    except CrashError as error:
        return _error(f"The check {error}")
    failures = [Failure(**each) for each in answer["failures"]]
    if "skipped" in answer and not failures:
        return Result(status="skipped", message=answer["skipped"])
    output = answer["output"]
    if output is None and lock.assertions and not failures:
        return _error("The check returned nothing for the lock's assertions; return the output.")
    text = output if output is None or isinstance(output, str) else compact_json(output)
    result = _judge(lock, text, seconds, failures)
    if any(answer["trace"].values()):
        result.trace = Trace(**answer["trace"], source="collected")
    return result


def _judge(lock: Lock, output: str | None, seconds: float, found: Sequence[Failure] = ()) -> Result:
    failures = list(found)
    for assertion in lock.assertions:
        try:
            if output is not None and not assertion_passes(
                assertion, output, min(seconds, patterns.SECONDS)
            ):
                value = _cut(assertion.value, _VALUE_SHOWN)
                reason = f'expected the output {_EXPECTED[assertion.type]} "{value}"'
                failures.append(Failure(name=assertion.name, reason=reason))
        except patterns.PatternError as error:
            return _error(f"Assertion `{assertion.name}`: {error}", output or "")
    if not failures:
        return Result(status="pass", message="Every assertion passes.")
    count = counted(len(failures), "assertion")
    return Result(
        status="drift",
        message=lock.drift_message or f"Lock {lock.key} failed {count}.",
        failed_assertions=failures,
        output_excerpt=None if output is None else _cut(output, EXCERPT),
    )


def assertion_passes(assertion: Assertion, output: str, seconds: float = patterns.SECONDS) -> bool:
    kind, value = assertion.type.removeprefix("not_"), assertion.value
    if kind == "matches":
        body, flags = (value, "i") if assertion.ignore_case else patterns.split(value, "")
        found = patterns.finds(body, flags, output, seconds)
    else:
        if assertion.ignore_case:
            value, output = value.lower(), output.lower()
        found = value in output if kind == "contains" else _trim(value) == _trim(output)
    return found == (kind == assertion.type)


def _trim(text: str) -> str:
    return text.strip().strip("\ufeff").strip()


def _cut(text: str, limit: int) -> str:
    if len(text) > limit:
        left_out = f" … {len(text) - limit:,} characters left out … "
        text = text[: limit - limit // 4] + left_out + text[-(limit // 4) :]
    return text.encode(errors="replace").decode()


def _error(message: str, output: str = "") -> Result:
    return Result(status="error", message=message, output_excerpt=_cut(output, EXCERPT) or None)


def _settle(results: list[Result], rate: float) -> Result:
    ran = [each for each in results if each.status != "skipped"]
    if len(results) == 1 or not ran:
        return results[0]
    passes, drifts, errors = (
        [each for each in ran if each.status == status] for status in ("pass", "drift", "error")
    )
    required = max(1, math.ceil(round(rate * len(ran), 9)))
    if len(passes) >= required:
        deciding = passes
    elif len(passes) + len(errors) >= required:
        deciding = errors  # had they run, the lock might have passed
    else:
        deciding = drifts
    update = {
        "attempts": Attempts(total=len(ran), passed=len(passes), required=required),
        "flaky": 0 < len(passes) < len(ran),
        "seconds": round(sum(each.seconds for each in results), 3),
    }
    return deciding[0].model_copy(update=update)
