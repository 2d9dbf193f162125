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
_HEIGHT, _TOP, _WIDEST_BAR = 130, 10, 8.0


class _Bar(NamedTuple):
    """`x` and `width` are percentages, so that the chart narrows and its text does not shrink."""

    run: PastRun
    state: str
    x: float
    y: float
    width: float
    height: float


class _Pack(NamedTuple):
    latest: PastRun
    charted: list[PastRun]
    bars: list[_Bar]
    locks: list[tuple[PastLock, list[str | None]]]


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
    packs = _packs(history.runs)
    return templates.get_template("dashboard.html").render(
        project=history.project or "Drift",
        runs=history.runs,
        states=_STATES,
        packs=packs,
        totals=_totals([pack.latest for pack in packs]),
        chart={"top": _TOP, "floor": _TOP + _HEIGHT},
    )


def _packs(runs: list[PastRun]) -> list[_Pack]:
    """Return each pack's part of the page, with the packs that fail now first."""
    by_pack: dict[str, list[PastRun]] = {}
    for run in runs:
        by_pack.setdefault(run.pack_id, []).append(run)
    packs = []
    for own in by_pack.values():
        charted = own[:RUNS_KEPT][::-1]
        packs.append(_Pack(own[0], charted, list(_bars(charted)), _locks(own)))
    return sorted(packs, key=lambda pack: not pack.latest.drifted + pack.latest.errored)


def _totals(latest: list[PastRun]) -> dict[str, int]:
    statuses = [lock.status for run in latest for lock in run.locks]
    return {
        "locks": sum(run.total for run in latest),
        "passed": sum(run.passed for run in latest),
        "drifted": sum(run.drifted for run in latest),
        "errored": sum(run.errored for run in latest),
        "outdated": statuses.count("outdated"),
        "skipped": statuses.count("skipped"),
    }


def _when(run: PastRun) -> str:
    try:
        return utc_minute(datetime.fromisoformat(run.timestamp))
    except (ValueError, OverflowError):
        return run.timestamp


def _locks(runs: list[PastRun]) -> list[tuple[PastLock, list[str | None]]]:
    """Return one pack's latest locks, worst first, each with its status in recent runs."""
    earlier = [{lock.key: lock.status for lock in run.locks} for run in runs[:_RECENT][::-1]]
    order = {state: position for position, state in enumerate(_STATES)}
    locks = sorted(runs[0].locks, key=lambda lock: order.get(lock.status, 0))
    return [(lock, [run.get(lock.key) for run in earlier]) for lock in locks]


def _bars(runs: list[PastRun]) -> Iterator[_Bar]:
    """Yield the trend's stacked bars, from left to right."""
    for position, run in enumerate(runs):
        step = 100 / len(runs)
        width = min(step * 0.7, _WIDEST_BAR)
        x, y = step * position + (step - width) / 2, float(_TOP + _HEIGHT)
        total = max(run.total, run.drifted + run.errored, 1)
        failed = {"drift": run.drifted, "error": run.errored}
        heights = {state: max(4, _HEIGHT * n / total) for state, n in failed.items() if n}
        for state, height in (heights or {"pass": 4}).items():
            y -= height
            yield _Bar(run, state, x, y, width, height)
