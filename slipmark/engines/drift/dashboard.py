"""The dashboard: one HTML file, with no script and nothing to fetch."""

from datetime import datetime
from html import escape
from importlib.resources import files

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


def render(history: RunHistory) -> str:
    project = escape(history.project or "Drift")
    body = _sections(history.runs) if history.runs else "<p>No runs have been recorded.</p>"
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{project} · Slipmark drift</title>
<style>
{files("slipmark.engines.drift").joinpath("dashboard.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<main>
<p class="quiet">Slipmark drift</p>
<h1>{project}</h1>
{body}
</main>
</body>
</html>
"""


def _sections(runs: list[PastRun]) -> str:
    latest = runs[0]
    totals = [
        ("Locks", latest.total, ""),
        ("Passed", latest.passed, "pass"),
        ("Drifted", latest.drifted, "drift"),
        ("Errored", latest.errored, "error"),
    ]
    tiles = "".join(
        f'<div class="card {state if count else ""}"><dt>{name}</dt><dd>{count}</dd></div>'
        for name, count, state in totals
    )
    earlier = [
        {lock.key: lock.status for lock in run.locks}
        for run in runs
        if run.pack_id == latest.pack_id
    ][:_RECENT][::-1]
    order = {state: position for position, state in enumerate(_STATES)}
    locks = sorted(latest.locks, key=lambda lock: order.get(lock.status, 0))
    cards = "\n".join(_card(lock, [run.get(lock.key) for run in earlier]) for lock in locks)
    return f"""<p class="quiet">Latest run of {escape(latest.pack_id)}: {_when(latest)}</p>
<dl class="totals">{tiles}</dl>
<h2>Trend</h2>
<div class="card">{_trend(runs[:RUNS_KEPT][::-1])}
<p class="quiet">Share of locks in each run, oldest first:
<span class="key drift">drifted</span> <span class="key error">errored</span>
<span class="key pass">none failed</span></p></div>
<h2>Locks</h2>
{cards}
<h2>Runs</h2>
<div class="card">{_table(runs)}</div>"""


def _when(run: PastRun) -> str:
    try:
        moment = datetime.fromisoformat(run.timestamp)
        return utc_minute(moment)
    except (ValueError, OverflowError):
        return escape(run.timestamp)


def _trend(runs: list[PastRun]) -> str:
    floor, step = _TOP + _HEIGHT, (_WIDTH - _AXIS) / len(runs)
    width = min(step * 0.7, 56)
    shapes = [
        f'<line x1="{_AXIS}" x2="{_WIDTH}" y1="{y}" y2="{y}"/>'
        f'<text x="{_AXIS - 8}" y="{y + 4}" text-anchor="end">{label}</text>'
        for label, y in (("100%", _TOP), ("50%", _TOP + _HEIGHT // 2), ("0%", floor))
    ]
    for position, run in enumerate(runs):
        x, y = _AXIS + step * position + (step - width) / 2, float(floor)
        total = max(run.total, run.drifted + run.errored, 1)
        failed = {"drift": run.drifted, "error": run.errored}
        heights = {state: max(4, _HEIGHT * n / total) for state, n in failed.items() if n}
        title = f"{_when(run)}: {run.drifted} drifted and {run.errored} errored of {run.total}"
        for state, height in (heights or {"pass": 4}).items():
            y -= height
            shapes.append(
                f'<rect class="{state}" x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" '
                f'height="{height:.1f}"><title>{title}</title></rect>'
            )
    ends = [(runs[-1], _WIDTH, "end"), (runs[0], _AXIS, "start")][: len(runs)]
    shapes += [
        f'<text x="{x}" y="{floor + 20}" text-anchor="{anchor}">{_when(run)}</text>'
        for run, x, anchor in ends
    ]
    return (
        f'<svg viewBox="0 0 {_WIDTH} {floor + 26}" role="img" '
        f'aria-label="Failing locks in each run">{"".join(shapes)}</svg>'
    )


def _state(status: str | None) -> str:
    return status if status in _STATES else "unknown"


def _card(lock: PastLock, recent: list[str | None]) -> str:
    facts = [f"<code>{escape(lock.key)}</code>", escape(lock.scope)]
    facts += [f"severity {escape(lock.severity)}"] if lock.severity else []
    marks = "".join(f'<i class="{_state(s)}" title="{escape(s or "not run")}"></i>' for s in recent)
    held = f"Passed {recent.count('pass')} of the last {len(recent)} runs"
    parts = [
        f"<header><h3>{escape(lock.name or lock.key)}</h3>"
        f'<span class="badge">{escape(_STATES.get(lock.status, lock.status))}</span></header>',
        f'<div class="facts quiet"><span>{" · ".join(filter(None, facts))}</span>'
        f'<span class="recent" role="img" aria-label="{held}">{marks}</span></div>',
    ]
    if lock.summary:
        parts.append(f"<p>{escape(lock.summary)}</p>")
    if lock.confidence is not None:
        share = f"{min(1, max(0, lock.confidence)):.0%}"
        parts.append(
            f'<div class="confidence"><span>Confidence: {escape(lock.confidence_tier or "")} '
            f'({share})</span><div class="bar"><div style="width:{share}"></div></div></div>'
        )
    if lock.confidence_explanation:
        parts.append(f'<p class="quiet">{escape(lock.confidence_explanation)}</p>')
    if lock.signatures:
        keys = " ".join(f"<code>{escape(key)}</code>" for key in lock.signatures)
        parts.append(f'<p class="quiet">Signatures: {keys}</p>')
    if lock.repair_prompt:
        prompt = escape(lock.repair_prompt)
        parts.append(f"<details><summary>Repair prompt</summary><pre>{prompt}</pre></details>")
    return f'<article class="card {_state(lock.status)}">{"".join(parts)}</article>'


def _table(runs: list[PastRun]) -> str:
    names = ("When", "Pack", "Commit", "Passed", "Drifted", "Errored", "Total")
    rows = []
    for run in runs:
        commit = escape((run.commit or "–")[:10]) + (" + edits" if run.dirty else "")
        counts = (run.passed, run.drifted, run.errored, run.total)
        cells = "".join(f"<td>{c}</td>" for c in (_when(run), escape(run.pack_id), commit, *counts))
        rows.append(f'<tr title="{escape(run.id)}">{cells}</tr>')
    head = "".join(f'<th scope="col">{name}</th>' for name in names)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
