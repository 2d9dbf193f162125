"""How likely each sentence of a message is to be a decision."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import repeat
from operator import mul

from slipmark.engines.language.detection import cues, lists
from slipmark.engines.language.detection.features import CLAUSE, OUTRIGHT, Features, features
from slipmark.engines.language.detection.parts import is_part
from slipmark.engines.language.detection.passages import Passage
from slipmark.engines.language.detection.ruled_out import rejections
from slipmark.engines.language.detection.statements import own_statement
from slipmark.engines.language.detection.thread import Thread

# The least that a label and a set phrase score, so that people can count on them.
LABELLED, SET_PHRASE = 0.95, 0.8
_IN_A_RECAP = 0.5


def sentence_scores(speaker: str, said: Sequence[Passage], thread: Thread) -> dict[int, float]:
    """Return a probability for each sentence that could be a decision, by its position."""
    scores: dict[int, float] = {}
    for at, seen in readings(speaker, said, thread):
        scores[at] = max(scores.get(at, 0.0), _score(said[at], seen))
    if len(said) > 1:
        _merge_parts(said, scores)
        _raise_recap(speaker, said, scores)
    return scores


def readings(
    speaker: str, said: Sequence[Passage], thread: Thread
) -> Iterator[tuple[int, Features]]:
    """Yield the position and features of each sentence that could be a decision."""
    for at, passage in enumerate(said):
        if not passage.is_question and not (is_labelled(passage) and _is_hedged(passage)):
            yield from ((at, seen) for seen in features(said, at, speaker, thread))


def is_labelled(passage: Passage) -> bool:
    return passage.listed or cues.labelled(passage.text) is not None


def _is_hedged(passage: Passage) -> bool:
    worded = cues.labelled(passage.text) or passage.text
    return bool(cues.HEDGE.search(passage.text) or cues.UNDECIDED.match(worded.strip()))


def _score(passage: Passage, seen: Features) -> float:
    weights = _weights()
    odds = weights["bias"] + sum(map(mul, map(weights.get, seen, repeat(0.0)), seen.values()))
    score = round(0.5 + math.tanh(odds / 2) / 2, 4)
    outright = OUTRIGHT in seen and CLAUSE not in seen and not passage.marked.has("YOU")
    if cues.SWITCH.match(passage.text):
        outright = not passage.marked.has("HEDGE", "IF", "PAST", "OPEN", "SOCIAL", "STATUS", "I")
    return max(score, LABELLED * is_labelled(passage), SET_PHRASE * outright)


def _merge_parts(said: Sequence[Passage], scores: dict[int, float]) -> None:
    """Count "We rejected Kafka" or "Owner: Ana" towards the decision before it, not as another."""
    main = None
    for at, passage in enumerate(said):
        if main is not None and not is_labelled(passage) and is_part(passage.text):
            rejects = "we" in passage.marked.words[:2] and bool(rejections(passage.text))
            chose = rejects and not lists.is_routine(said[main].text, said[main].marked, least=1)
            scores[main] = max(scores[main], scores.pop(at, 0.0), SET_PHRASE * chose)
        elif at in scores and own_statement(passage):
            main = at


def _raise_recap(speaker: str, said: Sequence[Passage], scores: dict[int, float]) -> None:
    """Take the items of a recap for decisions, if enough of them are, unless they are routine."""
    recap = [at for at in scores if said[at].under]
    routine = {at for at in recap if lists.is_routine(said[at].text, said[at].marked)}
    recap = [at for at in recap if at not in routine or scores[at] >= _IN_A_RECAP]
    if len(recap) < 2:
        return
    # An item is read alone too, since long messages are seldom decisions.
    likely = sum(
        max(scores[at], *sentence_scores(speaker, [said[at]], Thread()).values()) >= _IN_A_RECAP
        for at in recap
    )
    headed = said[recap[0]].under != "numbers"
    if likely >= len(recap) * (0.2 if headed else 0.7):
        scores.update({at: max(scores[at], SET_PHRASE) for at in set(recap) - routine})


@cache
def _weights() -> dict[str, float]:
    weights: dict[str, float] = json.loads(files(__package__).joinpath("weights.json").read_bytes())
    return weights
