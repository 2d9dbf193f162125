"""Refit engines/language/weights.json to data/matching: `python -m benchmarks.matching_fit TASK`.

The task is `query`, which finds the decision that a question is about, or `rival`, which finds the
one that a proposal replaces.
The model is a conditional logit: a case picks one topic, or none, whose log odds are fixed at 0.
Each case is retrieved from a real ledger, so the weights meet what they will meet in use.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np

from benchmarks import matching_fingerprint
from benchmarks.crowd import CACHE, NO_CROWD, Crowd, scratch_ledger, singled_out
from benchmarks.matching import ANSWERS, CARDS, Trial, print_table, shares
from benchmarks.matching_cases import Case, Company, Stage, training_files
from slipmark.engines.language import evidence
from slipmark.engines.language.embedding import Embedder, load_embedder
from slipmark.engines.language.matching import Corpus, Matcher, Passage
from slipmark.ledger.access import PUBLIC, Viewer
from slipmark.ledger.decisions.topics import RIVAL_NOMINEES, Topics
from slipmark.ledger.search.index import NOMINEES
from slipmark.ledger.store import Ledger

_WEIGHTS = Path(evidence.__file__).with_name("weights.json")
_CROWDING = """density sameness one_of_many same_and_elsewhere same_with_gap singled_out
    same_but_not_there crowding"""
_CHANGE = "bias announced hinted other_names gives_it_up twin clash"
_MEASUREMENTS = {
    "query": {
        "model": f"""bias length action_coverage coverage akin_coverage akin_weight gap keyword_gap
            lost_head keyword_lost_head brevity brief_with_gap
            shared_name unknown_name both_name no_amount both_amounts any_option
            options_of_one_kind unmet_kind unasked_option cosine keyword_cosine pooled_cosine
            lacking_nearness nearest_word {_CROWDING}""",
        "words": """bias length action coverage action_coverage akin_coverage topic_coverage gap
            keyword_gap keyword_lost_head
            shared_name unknown_name elsewhere no_amount
            option_of_kind unmet_kind unasked_option""",
    },
    "rival": {
        "model": f"""{_CHANGE} length coverage akin_coverage akin_weight topic_coverage
            shared_product one_amount unasked_option nearness margin runners_up lacking_nearness
            {_CROWDING.removesuffix("crowding")}""",
        "words": f"""{_CHANGE} akin_weight topic_coverage options_of_one_kind unasked_option
            shared_product one_amount elsewhere""",
    },
}
_CROWDS = {
    "query": (Crowd(100_000), Crowd(10_000, "services"), Crowd(1_000)),
    "rival": (Crowd(10_000), Crowd(3_000, "services"), Crowd(1_000)),
}
_MEMBERS = 100
# How much a case counts, beside one asked of its whole company.
_AMONG_FEW, _UNANSWERED, _OF_THE_CROWD, _OF_A_HISTORY = 0.3, 0.15, 0.5, 2.0
_LONGEST_STEP, _SETTLED_STEP = 5, 0.01
_RIDGE = 0.1
_NEWTON_STEPS = 30


@dataclass(frozen=True)
class Lesson:
    company: str
    task: str
    text: str
    topic: int | None
    weight: float


@dataclass(frozen=True)
class Example:
    lesson: Lesson
    options: dict[int, evidence.Evidence]


def _about_company(stage: Stage, task: str) -> Iterator[tuple[Lesson, Viewer]]:
    cases: Iterator[Case] = (case for case, _ in stage.proposals())
    if task == "query":
        stage.fill()
        cases = stage.company.queries()
    # The histories have the most near twins, and the most options that no kind lists.
    weight = 1.0 if any(stage.company.queries()) else _OF_A_HISTORY
    for case in cases:
        lesson = Lesson(stage.company.name, task, case.text, stage.id(case.topic), weight)
        yield lesson, stage.viewer(case)
        if stage.first == 1:
            yield replace(lesson, weight=_AMONG_FEW), stage.viewer(case.among(3), public=False)


def _about_crowd(crowd: Crowd, task: str) -> Iterator[tuple[Lesson, Viewer]]:
    for number, member in singled_out(crowd, _MEMBERS).items():
        *queries, proposal = member.asking
        for text in [proposal] if task == "rival" else [member.statement, *queries]:
            yield Lesson("", task, text, number, _OF_THE_CROWD), PUBLIC


def _retrieved(
    ledger: Ledger, lessons: Iterator[tuple[Lesson, Viewer]]
) -> Iterator[tuple[Lesson, list[Passage], Corpus]]:
    """Each lesson, and then the same had its subject never come up."""
    for lesson, viewer in lessons:
        ledger.index.refresh()
        depth = RIVAL_NOMINEES if lesson.task == "rival" else NOMINEES
        with ledger.reading() as db:
            passages = Topics(db, viewer, ledger.index).passages(lesson.text, depth)
            corpus = ledger.index.corpus(db, viewer)
            yield lesson, passages, corpus
            if lesson.topic is not None and viewer.public:
                rest = [each for each in passages if each.topic != lesson.topic]
                yield replace(lesson, topic=None, weight=_UNANSWERED), rest, corpus


def retrievals(
    matcher: Matcher, task: str, cache: Path
) -> Iterator[tuple[Lesson, list[Passage], Corpus]]:
    """Every company alone, and in one of the crowds."""
    companies, crowds = list(map(Company, training_files(task))), _CROWDS[task]
    for company in companies:
        with scratch_ledger(matcher, NO_CROWD, cache) as ledger:
            yield from _retrieved(ledger, _about_company(Stage(ledger, company), task))
    for turn, crowd in enumerate(crowds):
        with scratch_ledger(matcher, crowd, cache) as ledger:
            yield from _retrieved(ledger, _about_crowd(crowd, task))
            for company in companies[turn :: len(crowds)]:
                yield from _retrieved(ledger, _about_company(Stage(ledger, company), task))


def _examples(matcher: Matcher, task: str, cache: Path) -> Iterator[Example]:
    for lesson, passages, corpus in retrievals(matcher, task, cache):
        measured = matcher.measure(task, lesson.text, passages, corpus)
        if matcher.embedder:
            measured = {topic: found for topic, found in measured.items() if "cosine" in found}
        if measured and lesson.topic in (None, *measured):
            yield Example(lesson, measured)


class Regression:
    """The examples of one task, as arrays. The last option of each is "none of them"."""

    def __init__(self, examples: Sequence[Example], names: Sequence[str]) -> None:
        self._names = names
        width = 1 + max(len(example.options) for example in examples)
        self._values = np.zeros((len(examples), width, len(names)), np.float32)
        self._offered = np.zeros((len(examples), width), np.float32)
        self._picked = np.zeros((len(examples), len(names)))
        for row, example in enumerate(examples):
            options, topic = example.options, example.lesson.topic
            self._values[row, : len(options)] = [[o[n] for n in names] for o in options.values()]
            self._offered[row, : len(options)] = self._offered[row, -1] = 1
            if topic is not None:
                self._picked[row] = [options[topic][name] for name in names]
        self._lessons = [example.lesson for example in examples]
        self._last = np.zeros(len(names))

    def fit(self, without: str | None) -> dict[str, float]:
        """By Newton's method, from where the last fit ended."""
        share = np.array([each.weight * (each.company != without) for each in self._lessons])
        values, weights = self._values, self._last
        for _ in range(_NEWTON_STEPS):
            chances = self._offered * np.exp(values @ weights)
            chances /= chances.sum(axis=1, keepdims=True)
            expected = np.einsum("co,com->cm", chances, values)
            spread = (values - expected[:, None]).reshape(-1, len(weights))
            curvature = (spread * (chances * share[:, None]).reshape(-1, 1)).T @ spread
            slope = share @ (expected - self._picked) + _RIDGE * weights
            step = np.linalg.solve(curvature + _RIDGE * np.eye(len(weights)), slope)
            weights -= step / max(1, np.abs(step).max() / _LONGEST_STEP)
            if np.abs(step).max() < _SETTLED_STEP:
                break
        return dict(zip(self._names, weights.round(2).tolist(), strict=True))


def _weights(
    task: str, regressions: Mapping[str, Regression], without: str | None = None
) -> evidence.Weights:
    fitted = {mode: regression.fit(without) for mode, regression in regressions.items()}
    return {**json.loads(_WEIGHTS.read_bytes()), task: fitted}


def _print_left_out(
    task: str, regressions: Mapping[str, Regression], embedder: Embedder, cache: Path
) -> None:
    outcomes = {}
    for company in map(Company, training_files(task)):
        unseen = Matcher(embedder, _weights(task, regressions, without=company.name))
        with scratch_ledger(unseen, NO_CROWD, cache) as ledger:
            trial = Trial(ledger, company)
            outcomes[company.name] = list(trial.cards() if task == "rival" else trial.outcomes())
    outcomes["all"] = [each for found in outcomes.values() for each in found]
    rows = {name: shares(found) for name, found in outcomes.items()}
    print_table("left out of the fit", rows, CARDS if task == "rival" else ANSWERS)


@click.command(help=__doc__)
@click.argument("task", type=click.Choice(list(_MEASUREMENTS)))
@click.option("--cache", type=Path, default=CACHE, help="Where crowds' ledgers are kept.")
def main(task: str, cache: Path) -> None:
    embedder = load_embedder()
    regressions = {
        mode: Regression(list(_examples(matcher, task, cache)), _MEASUREMENTS[task][mode].split())
        for mode, matcher in (("model", Matcher(embedder)), ("words", Matcher(None)))
    }
    weights = _weights(task, regressions)
    _WEIGHTS.write_text(json.dumps(weights, indent=2) + "\n", encoding="utf-8")
    matching_fingerprint.record(task, [Matcher(embedder, weights), Matcher(None, weights)])
    print(f"wrote {_WEIGHTS}\n", flush=True)
    _print_left_out(task, regressions, embedder, cache)


if __name__ == "__main__":
    main()
