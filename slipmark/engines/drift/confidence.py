"""How sure a diagnosis may be. Each kind of evidence adds to it, and the best kind caps it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from slipmark.engines.drift.ranking import (
    Clues,
    Suspect,
    has_rival,
    keywords_in,
    traced_modules,
    watched_in,
)
from slipmark.engines.drift.report import Breakdown, Mode, Tier

HIGH = 0.70
MEDIUM = 0.40

_TRACES = {
    "collected": "the trace collected from the failing check",
    "supplied": "a trace supplied in the git context, which Slipmark did not observe,",
    "declared": "a trace declared in the pack, which was not observed,",
}


@dataclass(frozen=True)
class Cap:
    value: float
    name: str = ""
    reason: str = ""


NO_EVIDENCE = Cap(0.40, "no_evidence_cap_0.40", "there is no relevant diff, trace or bisect")
TRACE_ONLY = Cap(0.69, "trace_only_cap_0.69", "no relevant diff or bisect ties it to a change")
RIVAL_FILES = Cap(0.69, "rival_files_cap_0.69", "several changed files could each be the cause")
DRIFTS_ANYWAY = Cap(0.69, "drifts_anyway_cap_0.69", "the lock also drifts without the changes")
UNCAPPED = Cap(0.99)


@dataclass(frozen=True)
class Confidence:
    value: float
    tier: Tier
    mode: Mode
    breakdown: Breakdown
    explanation: str
    symbols: list[str]


def half_up(value: float) -> float:
    return math.floor(value * 100 + 0.5) / 100


def weigh(
    clues: Clues, suspects: Sequence[Suspect], modules: Sequence[str], bisected: bool
) -> Confidence | None:
    """`modules` are those declared or ranked before the trace was consulted."""
    lock, trace, files = clues.lock, clues.trace, clues.context.changed_files
    if not (clues.matches or files or trace or bisected):
        return None
    symbols = list(dict.fromkeys(name for file in files for name in watched_in(lock, file)))
    words = _keywords(clues) if suspects else set()
    owned = any(match.signature.key in lock.failure_signatures for match in clues.matches)
    agrees = trace and (trace.observations or set(traced_modules(trace, modules)) & set(modules))
    parts = {
        "signature_match": 0.30 * clues.matches[0].score if clues.matches else 0,
        "lock_ownership_match": 0.15 * owned,
        "git_diff_match": 0.25 * suspects[0].ranked.score if suspects else 0,
        "diff_keyword_alignment": min(0.20, 0.05 * len(words)),
        "execution_trace_match": 0.25 if agrees else 0.15 * bool(trace),
        "bisect_match": 0.30 * (bisected or bool(clues.isolated)),
        "symbol_match": min(0.20, 0.12 * len(symbols)),
    }
    total, cap = sum(parts.values()), _cap(clues, suspects, bisected)
    value = half_up(min(total, cap.value))
    applied = [cap.name] if cap.name and total > cap.value else []
    tier: Tier = "high" if value >= HIGH else "medium" if value >= MEDIUM else "low"
    mode: Mode = "suggest_patch" if tier == "high" else "minimal_fix"
    if tier == "low" or cap is NO_EVIDENCE:
        mode = "investigate_first"

    sentences = [f"Confidence is {tier}: {_grounds(clues, suspects, symbols, bisected, agrees)}."]
    if applied:
        sentences.append(f"It is capped at {cap.value:.0%} because {cap.reason}.")
    if cap is NO_EVIDENCE and clues.matches:
        sentences.append("A signature describes the symptom, not its cause, so investigate first.")
    rounded = {name: half_up(part) for name, part in parts.items()}
    breakdown = Breakdown(**rounded, caps_applied=applied)
    return Confidence(value, tier, mode, breakdown, " ".join(sentences), symbols)


def _keywords(clues: Clues) -> set[str]:
    found = keywords_in(clues.pack, clues.context.diff_summary)
    for file in clues.context.changed_files:
        if not (file.edit and file.edit.cosmetic):
            found |= keywords_in(clues.pack, file.path, file.diff_excerpt)
    return found


def _cap(clues: Clues, suspects: Sequence[Suspect], bisected: bool) -> Cap:
    if bisected or clues.isolated:
        return UNCAPPED
    if not suspects:
        return TRACE_ONLY if clues.trace else NO_EVIDENCE
    if clues.tried and clues.tried.verdict == "drifts_anyway":
        return DRIFTS_ANYWAY
    # Whoever writes a git context has chosen its files. One that we built lists every change.
    built = suspects[0].file.edit is not None
    return RIVAL_FILES if built and has_rival(clues, suspects) else UNCAPPED


def _grounds(
    clues: Clues, suspects: Sequence[Suspect], symbols: list[str], bisected: bool, agrees: object
) -> str:
    grounds = []
    if bisected:
        grounds.append("a bisect found the first failing commit")
    if clues.isolated:
        grounds.append("trials showed which file's change breaks the lock")
    elif suspects:
        grounds.append("a changed file is tied to the lock")
    elif clues.context.changed_files:
        grounds.append("no changed file is tied to the lock")
    if symbols:
        grounds.append(f"the diff changes the watched {', '.join(symbols)}")
    if clues.trace:
        verdict = "fits the lock" if agrees else "names none of the lock's modules"
        grounds.append(f"{_TRACES[clues.trace.source]} {verdict}")
    grounds.append(f"the failure matches {'a' if clues.matches else 'no'} known signature")
    return "; ".join(grounds)
