"""The dashboard: one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from slipmark.engines.drift.history import RUNS_KEPT, PastLock, PastRun, RunHistory
from slipmark.util.text import utc_minute

_STATES = {
    "error": "! error",
    "drift": "✗ drift",
    "outdated": "↻ out of date",
    "skipped": "– skipped",
    "pass": "✓ pass",
}
_RECENT = 20
_WIDTH, _HEIGHT, _AXIS, _TOP = 920, 130, 44, 10


class _Bar(NamedTuple):
    run: PastRun
    state: str
    x: float
    y: float
    width: float
    height: float


def render(history: RunHistory) -> str:
    """Return the page for a history whose newest run is first."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # only this command needs it

    templates = Environment(
        loader=PackageLoader("slipmark.engines.drift", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["when"] = _when
    charted = history.runs[:RUNS_KEPT][::-1]
    return templates.get_template("dashboard.html").render(
        project=history.project or "Drift",
        runs=history.runs,
        states=_STATES,
        locks=_locks(history.runs) if history.runs else [],
        charted=charted,
        bars=_bars(charted),
        chart={"left": _AXIS, "right": _WIDTH, "top": _TOP, "floor": _TOP + _HEIGHT},
    )


def _when(run: PastRun) -> str:
    try:
        return utc_minute(datetime.fromisoformat(run.timestamp))
    except (ValueError, OverflowError):
        return run.timestamp


def _locks(runs: list[PastRun]) -> list[tuple[PastLock, list[str | None]]]:
    """Return the latest run's locks, worst first, each with its status in recent runs."""
    latest = runs[0]
    earlier = [
        {lock.key: lock.status for lock in run.locks}
        for run in runs
        if run.pack_id == latest.pack_id
    ][:_RECENT][::-1]
    order = {state: position for position, state in enumerate(_STATES)}
    locks = sorted(latest.locks, key=lambda lock: order.get(lock.status, 0))
    return [(lock, [run.get(lock.key) for run in earlier]) for lock in locks]


def _bars(runs: list[PastRun]) -> Iterator[_Bar]:
    """Yield the trend's stacked bars, from left to right."""
    for position, run in enumerate(runs):
        step = (_WIDTH - _AXIS) / len(runs)
        width = min(step * 0.7, 56)
        x, y = _AXIS + step * position + (step - width) / 2, float(_TOP + _HEIGHT)
        total = max(run.total, run.drifted + run.errored, 1)
        failed = {"drift": run.drifted, "error": run.errored}
        heights = {state: max(4, _HEIGHT * n / total) for state, n in failed.items() if n}
        for state, height in (heights or {"pass": 4}).items():
            y -= height
            yield _Bar(run, state, x, y, width, height)
