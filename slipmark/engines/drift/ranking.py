"""Ranking the signatures, changed files and modules that could explain a drift."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from slipmark.engines.drift import patterns
from slipmark.engines.drift.changes import ChangedFile, GitContext
from slipmark.engines.drift.pack import Lock, Pack, Signature, Trace
from slipmark.engines.drift.report import RankedFile, RankedModule, Result, Tried
from slipmark.engines.drift.symbols import declared_in

FILES_KEPT = 10
MODULES_KEPT = 8

_BESIDE_THE_FEATURE = re.compile(
    r"(?:^|/)(?:(?:docs?|tests?)/|(?:readme|changelog|licen[cs]e)[^/]*$)", re.IGNORECASE
)


@dataclass(frozen=True)
class Match:
    signature: Signature
    score: float

    @property
    def label(self) -> str:
        return self.signature.label or f"Signature `{self.signature.key}`"


@dataclass(frozen=True)
class Suspect:
    """`weight` is the score before its cap, so that strong suspects stay in order.

    It is `tied` when more than keywords point to it, and nothing points away.
    """

    file: ChangedFile
    weight: float
    reasons: list[str]
    tied: bool = False

    @property
    def ranked(self) -> RankedFile:
        score = min(0.98, self.weight)
        return RankedFile(path=self.file.path, score=score, reason="; ".join(self.reasons))


@dataclass(frozen=True)
class Clues:
    """`folder` is the pack's, within the repository. With `culprit`, the diff is that commit's."""

    pack: Pack
    lock: Lock
    context: GitContext
    trace: Trace | None
    matches: Sequence[Match]
    folder: str = ""
    culprit: bool = False
    tried: Tried | None = None

    @property
    def isolated(self) -> str | None:
        return self.tried.file if self.tried else None


def match_signatures(pack: Pack, lock: Lock, result: Result) -> list[Match]:
    failed = {each.name.lower() for each in result.failed_assertions}
    said = [result.message, *(f"{each.name} {each.reason}" for each in result.failed_assertions)]
    text = " ".join(said).lower()
    matches = []
    for signature in pack.signatures:
        score = 0.45 * sum(name.lower() in failed for name in signature.assertion_names)
        score += 0.18 * sum(
            patterns.finds(*patterns.split(p, "i"), text) for p in signature.patterns
        )
        score += 0.22 * (signature.key in lock.failure_signatures)
        if score:
            matches.append(Match(signature, min(0.99, score)))
    return sorted(matches, key=lambda match: -match.score)


def keywords_in(pack: Pack, *texts: str | None) -> set[str]:
    text = "\n".join(filter(None, texts)).lower()
    return {word.lower() for word in pack.diff_keywords if word and word.lower() in text}


def watched_in(lock: Lock, file: ChangedFile) -> list[str]:
    if not lock.watched_symbols:
        return []
    changed = file.edit.symbols if file.edit else declared_in(file.diff_excerpt or "")
    return [name for name in dict.fromkeys(lock.watched_symbols) if name in changed]


def module_hit(modules: Sequence[str], path: str) -> str | None:
    letters = re.sub(r"[\W_]", "", path.lower())
    names = ((module, module.lower().replace("_", "")) for module in modules)
    return next((module for module, name in names if name and name in letters), None)


def owns(glob: str, path: str) -> bool:
    """`**` and `?` cross slashes, and `*` does not."""
    wild = {"**": ".*", "*": "[^/]*", "?": "."}
    parts = re.findall(r"\*\*|.", re.sub(r"\*{3,}", "**", glob), re.DOTALL)
    body = "".join(wild.get(part) or re.escape(part) for part in parts)
    return patterns.finds(f"^{body}$", "s", path)


def rank_files(clues: Clues) -> list[Suspect]:
    suspects = filter(None, (_suspect(clues, file) for file in clues.context.changed_files))
    return sorted(suspects, key=lambda suspect: -suspect.weight)[:FILES_KEPT]


def has_rival(clues: Clues, suspects: Sequence[Suspect]) -> bool:
    """Whether a second file could be the cause. One that the pack never names still could."""
    others = (file for file in clues.context.changed_files if file is not suspects[0].file)
    return any(each.tied for each in suspects[1:]) or not all(_cleared(clues, f) for f in others)


def _cleared(clues: Clues, file: ChangedFile) -> bool:
    trace = clues.trace
    if trace and trace.source == "collected" and trace.files and not _ran(trace, file):
        return True
    return bool((file.edit and file.edit.cosmetic) or _BESIDE_THE_FEATURE.search(file.path))


def _suspect(clues: Clues, file: ChangedFile) -> Suspect | None:
    pack, lock, edit = clues.pack, clues.lock, file.edit
    if edit and edit.cosmetic:
        return None
    paths = {file.path, file.path.removeprefix(f"{clues.folder}/")} if edit else {file.path}
    signals: dict[str, float] = {}
    if file.path == clues.isolated:
        signals["in a trial, its change turned a pass into this drift"] = 1
    if any(owns(glob, path) for glob in lock.likely_files for path in paths):
        signals["among the lock's likely files"] = 0.45
    if module := module_hit(lock.likely_modules, file.path):
        signals[f"in the module {module}"] = 0.20
    # The summary is shared by every file, so it adds to a file's own keywords but ranks none.
    own = keywords_in(pack, file.path, file.diff_excerpt)
    if watched := watched_in(lock, file):
        signals[f"changes {', '.join(watched)}"] = 0.30 if edit else 0
    ran = _ran(clues.trace, file)
    if ran:
        signals["the changed part was used by the failing check"] = 0.45
    if clues.culprit:
        signals["changed by the first failing commit"] = 0
    if not signals and not own:
        return None
    tied = any(signals.values())
    if words := own | keywords_in(pack, clues.context.diff_summary):
        signals[f"mentions {', '.join(sorted(words))}"] = min(0.15, 0.04 * len(words))
    weight = sum(signals.values())
    weight += min(0.20, 0.22 * clues.matches[0].score) if clues.matches else 0
    weight += min(0.08, math.log10((file.additions or 0) + (file.deletions or 0) + 1) / 20)
    if clues.isolated and file.path != clues.isolated:
        return Suspect(file, min(weight, 1) / 2, [*signals, "but trials blamed another file"])
    if ran is False and not clues.isolated:
        return Suspect(file, weight / 2, [*signals, "but no changed function in it ran"])
    return Suspect(file, weight, list(signals), tied)


def _ran(trace: Trace | None, file: ChangedFile) -> bool | None:
    """Whether the failing check used what changed in the file. None where that is not known."""
    if not (trace and trace.source == "collected" and trace.files and file.edit):
        return None
    if file.edit.functions_only:
        return file.path in trace.files and not file.edit.symbols.isdisjoint(trace.symbols)
    return file.path in trace.files or None


def rank_modules(clues: Clues) -> list[RankedModule]:
    modules = {
        name: RankedModule(name=name, score=0.40, reason="declared by the lock")
        for name in clues.lock.likely_modules
    }

    def credit(name: str, gain: float, entry: float, cap: float, reason: str) -> None:
        if known := modules.get(name):
            known.score = min(cap, known.score + gain)
            known.reason += "" if reason in known.reason else f"; {reason}"
        else:
            modules[name] = RankedModule(name=name, score=entry, reason=reason)

    def best() -> list[RankedModule]:
        return sorted(modules.values(), key=lambda module: -module.score)[:MODULES_KEPT]

    for file in clues.context.changed_files:
        if hit := module_hit(clues.lock.likely_modules, file.path):
            credit(hit, 0.25, 0, 0.95, "has a changed file")
    for match in clues.matches:
        for name in clues.pack.signature_to_modules.get(match.signature.key, []):
            credit(name, 0.15, 0.45, 0.95, f"linked to {match.signature.key}")
    modules = {module.name: module for module in best()}
    if clues.trace:
        for name in traced_modules(clues.trace, list(modules)):
            credit(name, 0.20, 0.50, 0.97, f"in the {clues.trace.source} trace")
    return best()


def traced_modules(trace: Trace, known: Sequence[str]) -> list[str]:
    """A collected trace has import names, like shop.reply_composer for reply_composer."""
    collected = trace.source == "collected"
    names = ((collected and module_hit(known, name)) or name for name in trace.modules)
    return list(dict.fromkeys(names))
