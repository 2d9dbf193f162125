"""A summary of what the matcher measures, kept at each fit so that a test notices stale weights."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.matching_cases import DATA, Case, Company, training_files
from slipmark.engines.language.kinds import search_terms
from slipmark.engines.language.matching import Corpus, Matcher

STORED = DATA.parent / "matching_fingerprint.json"
_SAMPLE = DATA / "dashly.json"


def digest(task: str) -> str:
    """Return a hash of the companies that a task's weights are fitted to."""
    texts = (path.read_text(encoding="utf-8") for path in training_files(task))
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]


def means(matcher: Matcher, task: str) -> dict[str, float]:
    """Return the mean of each weighted measurement, over one company's right answers."""
    company = Company(_SAMPLE)
    cases = company.proposals() if task == "rival" else company.queries()
    names = matcher.weights[task]["model" if matcher.embedder else "words"]
    values = defaultdict(list)
    for case in cases:
        if case.topic is not None:
            measured = matcher.measure(task, case.text, case.ledger, _corpus(case))
            for name in names if case.topic in measured else ():
                values[name].append(measured[case.topic][name])
    return {name: round(fmean(found), 3) for name, found in values.items()}


def record(task: str, matchers: Sequence[Matcher], path: Path = STORED) -> None:
    stored = json.loads(path.read_bytes()) if path.exists() else {}
    found = {"model" if each.embedder else "words": means(each, task) for each in matchers}
    stored[task] = {"companies": digest(task), **found}
    path.write_text(json.dumps(stored, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def _corpus(case: Case) -> Corpus:
    held = Counter(term for each in case.ledger for term in set(search_terms(each.text)))
    return Corpus(len(case.ledger), held.__getitem__)
