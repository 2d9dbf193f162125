"""Refit engines/language/weights.json to data/matching: `python -m benchmarks.matching_fit`.

The model is a conditional logit: a case picks one topic, or none, whose log odds are fixed at 0.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from benchmarks.crowd import CACHE, crowded_home, singled_out
from benchmarks.matching_cases import DATA, Case, Company
from engines.language import evidence
from engines.language.embedding import load_embedder
from engines.language.matching import Matcher
from ledger.store import Ledger

_MEASUREMENTS = {
    "query": {
        "model": """bias length action changing action_coverage akin_coverage gap keyword_gap
            lost_head best_word shared_name unknown_name no_amount option_of_kind unmet_kind
            unasked_option keyword_cosine pooled_cosine lacking_nearness density sameness
            one_of_many same_but_named same_with_gap same_and_unasked crowding others_sameness""",
        "words": """bias length action coverage action_coverage akin_coverage topic_coverage gap
            keyword_gap lost_head shared_name unknown_name shared_phrase elsewhere no_amount
            option_of_kind unmet_kind""",
    },
    "rival": {
        "model": """bias changing cosine akin_weight options_of_one_kind unasked_option
            shared_product lacking_nearness density sameness one_of_many same_but_named
            same_and_unasked""",
        "words": """bias changing akin_weight topic_coverage options_of_one_kind unasked_option
            shared_product elsewhere""",
    },
}
_CROWD, _MEMBERS = 100_000, 80
_LONGEST_STEP = 5
_RIDGE = 0.05
_NEWTON_STEPS = 20


@dataclass(frozen=True)
class Example:
    options: list[evidence.Evidence]
    picked: int  # -1 for none of them
    weight: float


def _cases(crowd: Ledger) -> Iterator[tuple[str, Case, float]]:
    """Each with its task, and how much it counts."""
    for company in map(Company, sorted(DATA.glob("*.json"))):
        for task, cases in (("query", company.queries()), ("rival", company.proposals())):
            for case in cases:
                yield task, case, 1.0
                yield task, case.among(3), 0.3
                yield task, case.crowded(crowd), 0.5
                if case.topic is not None:
                    yield task, case.unanswered(), 0.4 if task == "query" else 0.1
    for number, member in singled_out(_CROWD, _MEMBERS).items():
        *queries, proposal = member.asking
        for query in (member.statement, *queries):
            yield "query", Case(query, [], -number, crowd), 0.5
            yield "query", Case(query, [], -number, crowd).unanswered(), 0.5
        yield "rival", Case(proposal, [], -number, crowd), 0.5


def _example(matcher: Matcher, case: Case, weight: float) -> Example | None:
    measured = matcher.evidence(case.text, *case.retrieve())
    if matcher.embedder:
        measured = {topic: found for topic, found in measured.items() if "cosine" in found}
    if not measured or (case.topic is not None and case.topic not in measured):
        return None
    picked = -1 if case.topic is None else list(measured).index(case.topic)
    return Example(list(measured.values()), picked, weight)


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
        step = np.linalg.solve(curvature + _RIDGE * np.eye(len(names)), slope)
        weights -= step / max(1, np.abs(step).max() / _LONGEST_STEP)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


@click.command(help=__doc__)
@click.option("--cache", type=Path, default=CACHE, help="Where the crowd's ledger is kept.")
def main(cache: Path) -> None:
    matchers = {"model": Matcher(load_embedder()), "words": Matcher(None)}
    home = crowded_home(_CROWD, matchers["model"], cache)
    weights: dict[str, dict[str, dict[str, float]]] = {task: {} for task in _MEASUREMENTS}
    for mode, matcher in matchers.items():
        with Ledger(home, matcher=matcher) as crowd:
            crowd.index.refresh()
            found = [(task, _example(matcher, case, w)) for task, case, w in _cases(crowd)]
        for task, names in _MEASUREMENTS.items():
            pooled = [example for each, example in found if example and each == task]
            weights[task][mode] = _fit(pooled, names[mode].split())
    target = Path(evidence.__file__).with_name("weights.json")
    target.write_text(json.dumps(weights, indent=2) + "\n", encoding="utf-8")
    print(f"wrote {target}")


if __name__ == "__main__":
    main()
