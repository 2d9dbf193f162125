"""Refit engines/language/weights.json to data/matching: `python -m benchmarks.matching_fit`.

The model is a conditional logit: a case picks one topic, or none, whose log odds are fixed at 0.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.matching_cases import DATA, Case, Company
from engines.language import evidence
from engines.language.embedding import load_embedder
from engines.language.matching import Matcher

_MEASUREMENTS = {
    ("query", "model"): "bias length action coverage action_coverage keyword_gap best_word "
    "shared_name unknown_name cosine near_coverage near_gap near_best_word crowding",
    ("query", "words"): "bias length action coverage action_coverage topic_coverage gap "
    "keyword_gap shared_name unknown_name shared_phrase",
    ("rival", "model"): "bias cosine changing_cosine near_topic_coverage crowding",
    ("rival", "words"): "bias coverage changing_coverage topic_coverage",
}
_RIDGE = 0.03
_NEWTON_STEPS = 12


@dataclass(frozen=True)
class Example:
    options: list[evidence.Evidence]
    picked: int  # -1 for none of them
    weight: float


Examples = dict[tuple[str, str], list[Example]]


def examples(matchers: Mapping[str, Matcher], company: Company) -> Examples:
    cases: dict[str, list[tuple[Case, float]]] = {"query": [], "rival": []}
    for case in company.queries():
        cases["query"] += [(case, 1.0), (case.among(2), 0.3), (case.crowded(), 0.3)]
        if case.topic is not None:
            cases["query"].append((case.unanswered(), 0.2))
    for case in company.proposals():
        if case.topic is not None:
            cases["rival"].append((case.unanswered().among(1), 0.3))
        cases["rival"] += [(case, 1.0), (case.among(2), 0.3), (case.crowded(), 0.3)]
    return {
        (task, mode): [
            example
            for case, weight in cases[task]
            if (example := _example(matchers[mode], case, weight))
        ]
        for task, mode in _MEASUREMENTS
    }


def _example(matcher: Matcher, case: Case, weight: float) -> Example | None:
    measured = matcher.evidence(case.text, *case.retrieve(matcher))
    if matcher.embedder:
        measured = {topic: found for topic, found in measured.items() if "cosine" in found}
    if not measured or (case.topic is not None and case.topic not in measured):
        return None
    picked = -1 if case.topic is None else list(measured).index(case.topic)
    return Example(list(measured.values()), picked, weight)


def fit(companies: Sequence[Examples]) -> evidence.Weights:
    weights: dict[str, dict[str, dict[str, float]]] = {"query": {}, "rival": {}}
    for (task, mode), names in _MEASUREMENTS.items():
        pooled = [example for company in companies for example in company[task, mode]]
        weights[task][mode] = _fit(pooled, names.split())
    return weights


def _fit(pooled: Sequence[Example], names: Sequence[str]) -> dict[str, float]:
    width = 1 + max(len(example.options) for example in pooled)
    values = np.zeros((len(pooled), width, len(names)))
    offered = np.zeros((len(pooled), width))
    for row, example in enumerate(pooled):
        values[row, : len(example.options)] = [[o[n] for n in names] for o in example.options]
        offered[row, : len(example.options)] = offered[row, -1] = 1
    picked = values[np.arange(len(pooled)), [example.picked for example in pooled]]
    share = np.array([example.weight for example in pooled])
    weights = np.zeros(len(names))
    for _ in range(_NEWTON_STEPS):
        chances = offered * np.exp(values @ weights)
        chances /= chances.sum(axis=1, keepdims=True)
        expected = np.einsum("co,com->cm", chances, values)
        spread = (values - expected[:, None]).reshape(-1, len(names))
        curvature = (spread * (chances * share[:, None]).reshape(-1, 1)).T @ spread
        slope = share @ (expected - picked) + _RIDGE * weights
        weights -= np.linalg.solve(curvature + _RIDGE * np.eye(len(names)), slope)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def main() -> None:
    matchers = {"model": Matcher(load_embedder()), "words": Matcher(None)}
    weights = fit([examples(matchers, Company(path)) for path in sorted(DATA.glob("*.json"))])
    target = Path(evidence.__file__).with_name("weights.json")
    target.write_text(json.dumps(weights, indent=2) + "\n", encoding="utf-8")
    print(f"wrote {target}")


if __name__ == "__main__":
    main()
