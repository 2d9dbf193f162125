"""How often the matcher is right: `python -m benchmarks.matching [MORE.json ...]`.

It measures the engine alone, with retrieval done in memory. The companies in data/matching are
fictional, model-written and model-labelled. The weights were fitted to them, so each is judged
here by weights refitted without it. Files named on the command line get the shipped weights.
"""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from benchmarks.matching_cases import DATA, Case, Company
from benchmarks.matching_fit import examples, fit
from engines.language.embedding import load_embedder
from engines.language.matching import Matcher

COLUMNS = (
    "right",
    "wrongly binding",
    "in candidates",
    "right, ledger of 3",
    "right, ledger of 3,000",
    "wrongly binding, of 3,000",
    "binding, answer removed",
    "in may_replace",
    "preselected",
    "wrongly preselected",
    "offer for a new subject",
)


def outcomes(matcher: Matcher, company: Company, crowd: int = 3000) -> Iterable[tuple[str, bool]]:
    for case in company.queries():
        answer, candidates = _ask(matcher, case)
        yield "right", answer == case.binding
        yield "wrongly binding", answer not in (None, case.binding)
        small = case.among(3)
        yield "right, ledger of 3", _ask(matcher, small)[0] == small.binding
        answer = _ask(matcher, case.crowded(crowd))[0]
        yield "right, ledger of 3,000", answer == case.binding
        yield "wrongly binding, of 3,000", answer not in (None, case.binding)
        if case.binding is not None:
            yield "in candidates", case.binding in candidates
            yield "binding, answer removed", _ask(matcher, case.unanswered())[0] is not None
    for case in company.proposals():
        rivals = matcher.rivals(case.text, *case.retrieve(matcher))[:3]
        confident = {rival.topic for rival in rivals if rival.confident}
        yield "wrongly preselected", bool(confident - {case.topic})
        if case.binding is not None and company.was_ratified(case):
            yield "in may_replace", case.topic in [rival.topic for rival in rivals]
            yield "preselected", case.topic in confident
        elif case.topic is None:
            yield "offer for a new subject", bool(rivals)


def _ask(matcher: Matcher, case: Case) -> tuple[int | None, list[int]]:
    passages, corpus = case.retrieve(matcher)
    judgement = matcher.judge(case.text, passages, corpus)
    settled = {passage.topic for passage in passages if passage.standing == "settled"}
    candidates = [match.topic for match in judgement.matches if match.topic in settled][:5]
    return candidates[0] if judgement.verdict == "binding" else None, candidates


def _row(label: str, results: list[tuple[str, bool]]) -> str:
    asked = Counter(column for column, _ in results)
    met = Counter(column for column, outcome in results if outcome)
    shares = (f"{met[column] / asked[column]:.1%}" if asked[column] else "" for column in COLUMNS)
    return f"| {label} | {asked['right']} | {' | '.join(shares)} |"


def main(paths: list[str]) -> None:
    companies = [Company(path) for path in sorted(DATA.glob("*.json"))]
    matchers = {"model": Matcher(load_embedder()), "words": Matcher(None)}
    print(f"| set | queries | {' | '.join(COLUMNS)} |\n|---|{'--:|' * (len(COLUMNS) + 1)}")
    for mode, matcher in matchers.items():
        for path in map(Path, paths):
            print(_row(f"{path.name}, {mode}", list(outcomes(matcher, Company(path)))))
    learnt = {company: examples(matchers, company) for company in companies}
    for mode, matcher in matchers.items():
        results: list[tuple[str, bool]] = []
        for company in companies:
            matcher.weights = fit([learnt[other] for other in companies if other is not company])
            results += outcomes(matcher, company)
        print(_row(f"each company held out, {mode}", results))


if __name__ == "__main__":
    main(sys.argv[1:])
