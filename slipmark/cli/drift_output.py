"""A pack run and a bisect, as the terminal shows them."""

import shlex
from pathlib import Path

from slipmark.cli.output import say
from slipmark.engines.drift.prompt import line
from slipmark.engines.drift.report import Bisected, LockOutcome, Run
from slipmark.util.text import clipped, counted

_STATUS_SYMBOLS = {"pass": "✓", "drift": "✗", "error": "!", "skipped": "–", "outdated": "↻"}
_OUTPUT_SHOWN = 200
_DETAIL = " " * 6


def show_run(run: Run, prompts: bool, emitted: list[Path]) -> None:
    say()
    say(f"Slipmark — pack `{run.pack_id}`")
    say(f"  {run.tally}")
    say()
    for outcome in run.outcomes:
        _show_outcome(outcome)
        if prompts and outcome.analysis and outcome.analysis.repair_prompt:
            say()
            say("----- repair prompt -----")
            for row in outcome.analysis.repair_prompt.splitlines():
                say(row)
            say("----- end prompt -----")
            say()
    if emitted:
        say()
    for path in emitted:
        say(f"Wrote {path}")
        if path.name.endswith(".repair.md"):
            say(f'  claude -p "$(cat {shlex.quote(str(path))})"')


def _show_outcome(outcome: LockOutcome) -> None:
    result, analysis = outcome.result, outcome.analysis
    state = "out of date" if result.status == "outdated" else result.status
    say(f"  {_STATUS_SYMBOLS[result.status]} {outcome.key} — {state}")
    details = []
    if analysis:
        details += [
            f"cause: {line(analysis.likely_cause_summary)}",
            f"confidence: {analysis.sureness} · severity: {analysis.severity} · "
            f"mode: {analysis.prompt_mode}",
        ]
    elif result.status != "pass":
        details.append(result.message)
    details += [f"failed: {each.name}: {each.reason}" for each in result.failed_assertions]
    if result.output_excerpt is not None:
        output = line(result.output_excerpt) or "(empty)"
        details.append(f"output: {clipped(output, _OUTPUT_SHOWN)}")
    if result.attempts and (result.flaky or analysis):
        details.append(f"{'flaky' if result.flaky else 'steady'}: {result.attempts}")
    if analysis and analysis.bisect and analysis.bisect.first_failing_commit:
        probes = counted(analysis.bisect.evaluated, "probe")
        details.append(f"first failing commit: {analysis.bisect.first_failing_commit} ({probes})")
    if analysis and analysis.analysis_status != "error":
        details += [f"note: {note}" for note in analysis.notes]
    for detail in details:
        say(_DETAIL + detail)


def show_bisect(commits: str, command: str, found: Bisected) -> None:
    say()
    say(f"Slipmark bisect — range `{commits}`, probe `{command}`")
    if found.verdict == "passes":
        say(f"  ✓ no regression: the newest commit passes ({counted(found.evaluated, 'probe')})")
        return
    if found.verdict == "found":
        say(f"  ✗ first failing commit: {found.first_failing_commit}")
    elif found.verdict == "predates":
        say("  ✗ the fault predates the range: the commit before it fails too. Start earlier.")
    else:
        say("  ✗ commits were skipped, so the first to fail could be any of:")
        for commit in found.suspects:
            say(_DETAIL + commit)
    say(f"  last good commit: {found.last_passing_commit or 'none was seen to pass'}")
    say(f"  probes evaluated: {found.evaluated}")
