"""From a failed lock and its evidence to an analysis. It reads no file and runs nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from slipmark.engines.drift.changes import ChangedFile, GitContext
from slipmark.engines.drift.confidence import weigh
from slipmark.engines.drift.pack import Lock, Pack
from slipmark.engines.drift.patterns import PatternError
from slipmark.engines.drift.prompt import repair_prompt
from slipmark.engines.drift.ranking import Clues, Match, match_signatures, rank_files, rank_modules
from slipmark.engines.drift.report import (
    Analysis,
    Bisected,
    Enforced,
    RepairPlan,
    Result,
    Severity,
    Tried,
)

CHANGES_LISTED = 200
_FILES_SHOWN = {"high": None, "medium": 2, "low": 0}


@dataclass
class Evidence:
    """`folder` is the pack's, within the repository."""

    context: GitContext = field(default_factory=GitContext)
    bisected: Bisected | None = None
    decision: Enforced | None = None
    folder: str = ""
    tried: Tried | None = None
    notes: Sequence[str] = ()


def diagnose(pack: Pack, lock: Lock, result: Result, evidence: Evidence) -> Analysis:
    try:
        if result.status == "error":
            analysis = _crash(pack, lock, result)
        else:
            analysis = _drift(pack, lock, result, evidence)
    except PatternError as error:
        return Analysis(
            analysis_status="error",
            likely_cause_summary=f"The drift could not be analysed. {error}",
            notes=["analysis_error"],
        )
    context, bisected = evidence.context, evidence.bisected
    analysis.changed_files = _listed(context.changed_files, analysis)
    analysis.current_git_commit = context.current_commit
    analysis.previous_passing_git_commit = context.last_passing_commit
    analysis.bisect = bisected
    if bisected and bisected.first_failing_commit:
        analysis.current_git_commit = bisected.first_failing_commit
        analysis.previous_passing_git_commit = bisected.last_passing_commit
    analysis.notes = [*evidence.notes, *_notes(result, evidence)]
    analysis.repair_prompt = repair_prompt(pack, lock, result, analysis, evidence.decision)
    return analysis


def _crash(pack: Pack, lock: Lock, result: Result) -> Analysis:
    return Analysis(
        analysis_status="unavailable",
        likely_cause_summary=result.message,
        severity=_severity(lock, []),
        repair_plan=_plan(pack, lock, "Get the lock to run to its end, so it can be judged.", []),
        confidence_explanation="The lock did not finish, so its behaviour was not diagnosed.",
    )


def _drift(pack: Pack, lock: Lock, result: Result, evidence: Evidence) -> Analysis:
    context, supplied = evidence.context, evidence.context.execution_trace
    trace = result.trace or (supplied.labelled("supplied") if supplied else None)
    culprit = evidence.bisected.first_failing_commit if evidence.bisected else None
    matches = match_signatures(pack, lock, result)
    its_diff = bool(culprit) and context.current_commit == culprit
    clues = Clues(pack, lock, context, trace, matches, evidence.folder, its_diff, evidence.tried)
    suspects, modules = rank_files(clues), rank_modules(clues)
    untraced = rank_modules(Clues(pack, lock, context, None, matches))
    known = [*lock.likely_modules, *(module.name for module in untraced)]
    confidence = weigh(clues, suspects, known, bool(culprit))

    goals = [pack.signature_goals.get(match.signature.key) for match in matches]
    goal = " ".join(filter(None, goals)) or " ".join(lock.invariants)
    areas = [module.name for module in modules[:5]]
    analysis = Analysis(
        analysis_status="partial" if trace or matches else "unavailable",
        likely_cause_summary="",
        likely_failure_signatures=[match.signature.key for match in matches],
        ranked_modules=modules,
        repair_plan=_plan(pack, lock, goal or "Make the failed assertions pass again.", areas),
        severity=_severity(lock, matches),
        execution_trace=trace,
        isolated_file=clues.isolated,
        confidence_explanation="There is no signature, diff, trace or bisect to go on.",
    )
    if context.changed_files or culprit:
        analysis.analysis_status = "ready"
    if confidence:
        analysis.confidence = confidence.value
        analysis.confidence_tier = confidence.tier
        analysis.confidence_breakdown = confidence.breakdown
        analysis.confidence_explanation = confidence.explanation
        analysis.prompt_mode = confidence.mode
        analysis.changed_watched_symbols = confidence.symbols
        analysis.ranked_files = [each.ranked for each in suspects[: _FILES_SHOWN[confidence.tier]]]
    analysis.likely_cause_summary = _summary(analysis, matches, culprit)
    return analysis


def _summary(analysis: Analysis, matches: Sequence[Match], culprit: str | None) -> str:
    sentences = [f"{matches[0].label.rstrip('.')}." if matches else "No known signature matches."]
    if culprit:
        sentences.append(f"It first fails at commit {culprit[:10]}.")
    for file in analysis.ranked_files[:1]:
        sentences.append(f"The likeliest file is {file.path} ({file.score:.0%} relevance).")
    if matches[1:]:
        sentences.append(f"Also possible: {', '.join(match.label for match in matches[1:])}.")
    return " ".join(sentences)


def _severity(lock: Lock, matches: Sequence[Match]) -> Severity:
    keys = " ".join(match.signature.key for match in matches).lower()
    if lock.scope in ("tenancy", "billing") or re.search("auth|tenant|rls|boundary", keys):
        return "critical"
    return "high" if lock.scope in ("ai", "messaging") else "medium"


def _plan(pack: Pack, lock: Lock, goal: str, areas: list[str]) -> RepairPlan:
    others = [each for each in pack.locks if each.scope == lock.scope and each is not lock]
    sharing = [each for each in pack.locks if set(each.likely_modules) & set(areas)]
    constraints = [*pack.base_constraints, *pack.scope_constraints.get(lock.scope, [])]
    return RepairPlan(
        goal=goal,
        likely_fix_areas=areas,
        constraints=list(dict.fromkeys(constraints)),
        regression_risks=[
            f"{each.key} depends on the same modules." for each in sharing if each is not lock
        ][:10],
        rerun_locks=[lock.key, *(each.key for each in others)],
    )


def _listed(files: Sequence[ChangedFile], analysis: Analysis) -> list[ChangedFile]:
    """A diff that we built can be vast, so only the ranked files keep their excerpts."""
    ranked = {file.path for file in analysis.ranked_files}
    return [
        file.model_copy(update={"diff_excerpt": None})
        if file.edit and file.path not in ranked
        else file
        for position, file in enumerate(files)
        if position < CHANGES_LISTED or file.path in ranked
    ]


def _notes(result: Result, evidence: Evidence) -> list[str]:
    notes = []
    if result.flaky and result.attempts:
        notes.append(
            f"{result.attempts.passed} of {result.attempts.total} attempts passed, so the failure "
            "is intermittent: one passing run does not show that it is fixed."
        )
    if (count := len(evidence.context.changed_files)) > CHANGES_LISTED:
        notes.append(f"{count:,} files changed, and not all are listed.")
    if evidence.tried and evidence.tried.verdict == "drifts_anyway":
        notes.append(
            "In a trial, the lock drifted with none of these changes applied. Suspect what is not "
            "in the diff: the model, a service, the environment, or a change to the lock itself."
        )
    elif evidence.tried and evidence.tried.verdict == "undecided":
        notes.append("Trials in a scratch clone blamed no file, so the ranking is by names alone.")
    inconclusive = {
        "passes": "The bisect found no culprit: the newest commit of its range passes.",
        "predates": "The bisect found no culprit: the fault is older than its range.",
        "undecided": "The bisect found no single culprit, because commits had to be skipped.",
    }
    if evidence.bisected and evidence.bisected.verdict in inconclusive:
        notes.append(inconclusive[evidence.bisected.verdict])
    return notes
