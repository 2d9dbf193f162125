"""Train the detector and write its weights: `python -m benchmarks.detection_fit`.

A logistic model over sentences. Labels are given to whole messages, so a decision teaches only
its likeliest sentence, while every sentence of other chat is a counter-example.
"""

import hashlib
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from itertools import chain
from pathlib import Path

import numpy as np

from benchmarks.detection_examples import DATA, Example, read_examples
from slipmark.engines.language import detection
from slipmark.engines.language.detection.features import Features
from slipmark.engines.language.detection.passages import Message, passages
from slipmark.engines.language.detection.scores import readings
from slipmark.engines.language.detection.tags import mark
from slipmark.engines.language.detection.thread import read_thread

WEIGHTS = Path(detection.__file__).parent / "weights.json"
FINGERPRINT = DATA / "fingerprint.txt"

STEPS = 150
RATE = 0.1
DROPOUT = 0.5
# Fixed, not fitted: decisions are far rarer in real chat than among the examples.
BIAS = -3.0
# Added after the fit: only English has examples of help chat and meetings, which make it cautious.
ENGLISH_BIAS = 0.4
# By family of feature.
PENALTY = {"w": 0.25, "o": 0.7, "m": 0.6, "f": 0.15, "p": 2.0, "n": 3.0, "t": 0.3, "r": 1.0}
BABBLE = 1500
STRAYS = 0.1
FEWEST_LINES = 2
SMALLEST_WEIGHT = 0.04

# Length, language and punctuation may count against a decision, and never for one.
_SHAPE_ALONE = re.compile(
    r"m (?:clause|language|names|starts [_#]).*|n among.*|[ow](?: (?:_\w*|\W|\d+))+"
    r"|t (?:\S+ )?(?:nothing|remark) & [a-z]+|r earlier .*|r here (?!we|work).*"
)
_TELLING = ("DECIDED", "HENCE", "GOWITH", "GO", "CLOSE", "START")


def fit(written: Sequence[Example]) -> dict[str, float]:
    examples = [(each, seen) for each in _varied(written) if (seen := _sentences(each))]
    names = _common(examples)
    column = {name: at for at, name in enumerate(names)}
    sentences = [seen for _, said in examples for seen in said]
    cells = [
        (row, column[name], value)
        for row, seen in enumerate(sentences)
        # Sorted, because dropout is drawn by position and a set's order differs between runs.
        for name, value in sorted(seen.items())
        if name in column
    ]
    rows, columns, values = (np.array(each) for each in zip(*cells, strict=True))
    owner = np.repeat(np.arange(len(examples)), [len(said) for _, said in examples])
    label = np.array([each.decision for each, _ in examples])[owner]
    # A line that was expanded many times counts for more than one, but not for that many.
    copies = Counter(each.line for each, _ in examples)
    worth = np.array([copies[each.line] ** -0.35 for each, _ in examples])[owner]
    penalty = np.array([PENALTY[name[0]] for name in names])
    ceiling = np.array([0.0 if _SHAPE_ALONE.fullmatch(name) else np.inf for name in names])

    chance = np.random.RandomState(0)  # the one generator whose stream numpy keeps fixed
    weights, pace, spread = (np.zeros(len(names)) for _ in range(3))
    for step in range(1, STEPS + 1):
        # Features are hidden at random, so that none is relied on to be there.
        shown = values * (chance.random_sample(len(values)) > DROPOUT) / (1 - DROPOUT)
        odds = np.bincount(rows, weights[columns] * shown, len(sentences)) + BIAS
        lead = np.exp(np.clip(2 * odds, -60, 60))
        share = np.where(label, lead / np.bincount(owner, lead)[owner], 1.0)
        error = (0.5 + np.tanh(odds / 2) / 2 - label) * share * worth
        slope = np.bincount(columns, error[rows] * shown, len(names)) + penalty * weights
        # Adam, slowing to a stop.
        pace, spread = 0.9 * pace + 0.1 * slope, 0.99 * spread + 0.01 * slope**2
        move = pace / (1 - 0.9**step) / (np.sqrt(spread / (1 - 0.99**step)) + 1e-8)
        weights = np.minimum(weights - RATE * (1 - step / STEPS) * move, ceiling)
    weights[column["m language en"]] += ENGLISH_BIAS
    fitted = zip(names, weights.round(2).tolist(), strict=True)
    return {"bias": BIAS} | {name: w for name, w in fitted if abs(w) > SMALLEST_WEIGHT}


def _varied(written: Sequence[Example]) -> Iterator[Example]:
    """Each example, and again after other talk from its kind of channel."""
    talk: dict[tuple[str, bool], list[tuple[Message, ...]]] = defaultdict(list)
    for each in {each.line: each for each in written}.values():
        if each.context or not each.decision:
            talk[each.language, each.helping].append(
                each.context or (replace(each.message, user="a"),)
            )
    chance = random.Random(0)
    for each in written:
        yield each
        if each.context or len(each.message.text) > 12:
            # Teams help each other too, and then decide something.
            helping = each.helping or (each.language == "en" and chance.random() < STRAYS)
            earlier = chance.sample(talk[each.language, helping], chance.randint(1, 4))
            if each.context:  # another proposal would take the place of its own
                earlier = [said for said in earlier if read_thread(said).kind == "remark"]
            yield replace(each, context=(*chain(*earlier), *each.context)[-4:])
    yield from _babble(written, chance)


def _babble(written: Sequence[Example], chance: random.Random) -> Iterator[Example]:
    """Scraps of chat spliced together, so that what is merely unfamiliar is not a decision."""
    chat = [each for each in written if not each.decision and each.language == "en"]
    # Cut from its hedge, a scrap of a near miss would be a decision after all.
    plain = [each.message.text for each in chat if "{" not in each.line]
    said = [text.split() for text in plain if not mark(text).has(*_TELLING)]
    for number in range(BABBLE):
        words: list[str] = []
        for source in chance.sample(said, chance.randint(2, 6)):
            start = chance.randrange(len(source)) if words else 0
            words += source[start : start + chance.randint(2, 7)]
        text = re.sub(r"[.?!]", "", " ".join(words))
        yield Example(Message("z", text), chance.choice(chat).context, False, f"babble {number}")
        if number % 3 == 0:
            text = " ".join(f"{each.rstrip('.')}." for each in chance.sample(plain, 4))
            yield Example(Message("z", text), (), False, f"ramble {number}")


def _sentences(example: Example) -> list[Features]:
    said, thread = passages(example.message.text), read_thread(example.context)
    return [seen for _, seen in readings(example.message.user, said, thread)]


def _common(examples: Sequence[tuple[Example, list[Features]]]) -> list[str]:
    lines: dict[str, set[str]] = defaultdict(set)
    for example, said in examples:
        for seen in said:
            for name in seen:
                lines[name].add(example.line)
    return sorted(name for name, found in lines.items() if len(found) >= FEWEST_LINES)


def fingerprint(written: Sequence[Example], weights: bytes) -> str:
    """Return a digest of the weights and of what they were fitted from.

    It covers this file, the examples, and the features of each written line. So a change to the
    engine calls for a new fit only if the model sees something different.
    """
    digest = hashlib.sha256(Path(__file__).read_text("utf-8").encode())
    digest.update(json.dumps([json.loads(weights), [astuple(each) for each in written]]).encode())
    for example in {each.line: each for each in written}.values():
        rounded = [{name: f"{x:.4f}" for name, x in seen.items()} for seen in _sentences(example)]
        digest.update(json.dumps(rounded, sort_keys=True).encode())
    return digest.hexdigest()


def main() -> None:
    examples = read_examples(DATA / "training")
    weights = fit(examples)
    WEIGHTS.write_text(json.dumps(weights, ensure_ascii=False, indent=0) + "\n", "utf-8")
    FINGERPRINT.write_text(fingerprint(examples, WEIGHTS.read_bytes()) + "\n", "utf-8")
    lines = len({each.line for each in examples})
    print(f"{len(weights):,} weights from {len(examples):,} examples ({lines:,} written lines)")


if __name__ == "__main__":
    main()
