"""Finding decisions in chat. A small linear model scores each sentence; a person confirms it."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

from slipmark.engines.language.detection import cues
from slipmark.engines.language.detection.features import CLAUSE, OUTRIGHT, Features, features
from slipmark.engines.language.detection.passages import Message, Passage, passages
from slipmark.engines.language.detection.statements import own_statement, statement
from slipmark.engines.language.detection.thread import Thread, kind_of, read_thread

__all__ = ["FAINT", "THRESHOLDS", "Detection", "Message", "Sensitivity", "detect", "is_assent"]

Sensitivity = Literal["off", "low", "normal", "high"]
THRESHOLDS: Mapping[Sensitivity, float] = {
    "off": math.inf,
    "low": 0.85,
    "normal": 0.7,
    "high": 0.5,
}
# A threshold for those who will have a larger model look again at what is found.
FAINT = 0.1

# The least that a label and a set phrase score, so that people can count on them.
_LABELLED, _OUTRIGHT = 0.95, 0.8
# Sentences beside a decision tend to explain it, so a second card takes more than the first.
_FURTHER = 0.7


@dataclass(frozen=True)
class Detection:
    statement: str
    quote: str  # verbatim, from the message
    score: float


def detect(
    message: Message, context: Sequence[Message] = (), threshold: float = THRESHOLDS["normal"]
) -> list[Detection]:
    """The decisions that a message makes, in order. `context` is what came before, oldest first.

    With a threshold of 0, the likeliest reading is returned, however unlikely it is.
    """
    said, thread = passages(message.text), read_thread(context)
    scores: dict[int, float] = {}
    for at, seen in readings(message.user, said, thread):
        scores[at] = max(scores.get(at, 0.0), _score(said[at], seen))
    found: dict[str, tuple[int, Detection]] = {}
    for at in sorted(scores, key=lambda at: -scores[at]):
        if scores[at] < (max(threshold, _FURTHER) if found else threshold):
            break
        source = at
        if own_statement(said[at]) is None:
            if found:
                continue
            # "That's settled. We use Okta." is one decision, quoted where it is named.
            named = (each for each in scores if scores[each] > 0.5 and own_statement(said[each]))
            source = max(named, key=scores.__getitem__, default=at)
        if worded := _worded(said, source, thread):
            found.setdefault(worded[0].casefold(), (source, Detection(*worded, scores[at])))
    return [detection for _, detection in sorted(found.values(), key=lambda each: each[0])]


def is_assent(text: str) -> bool:
    """Whether a message is a typed approval and nothing else."""
    if len(text) > 200 or not cues.ASSENT.match(text.strip()):
        return False
    return not (cues.RESERVATION.search(text) or cues.HEDGE.search(text))


def readings(
    speaker: str, said: Sequence[Passage], thread: Thread
) -> Iterator[tuple[int, Features]]:
    """The position and features of each sentence that could be a decision."""
    for at, passage in enumerate(said):
        if not passage.is_question and not (_is_labelled(passage) and _is_hedged(passage)):
            yield from ((at, seen) for seen in features(said, at, speaker, thread))


def _is_labelled(passage: Passage) -> bool:
    return passage.listed or cues.labelled(passage.text) is not None


def _is_hedged(passage: Passage) -> bool:
    worded = cues.labelled(passage.text) or passage.text
    return bool(cues.HEDGE.search(passage.text) or cues.UNDECIDED.match(worded.strip()))


def _score(passage: Passage, seen: Features) -> float:
    weights = _weights()
    odds = weights["bias"] + sum(weights.get(name, 0.0) * value for name, value in seen.items())
    score = round(0.5 + math.tanh(odds / 2) / 2, 4)
    outright = OUTRIGHT in seen and CLAUSE not in seen and not passage.marked.has("YOU")
    return max(score, _LABELLED * _is_labelled(passage), _OUTRIGHT * outright)


def _worded(said: Sequence[Passage], at: int, thread: Thread) -> tuple[str, str] | None:
    """A statement and its quote. A closing word may point into its own message."""
    passage = said[at]
    if own_statement(passage) is None:
        for earlier in reversed(said[:at]):
            if kind_of(earlier) == "proposal":
                thread = Thread("proposal", earlier)
                break
        else:
            if thread.kind != "proposal" and (other := _beside(said, at)):
                passage = other
    worded = statement(passage, thread)
    return (worded, passage.text) if worded else None


def _beside(said: Sequence[Passage], at: int) -> Passage | None:
    for other in (*said[at + 1 : at + 2], *said[max(0, at - 1) : at]):
        aside = other.is_question or other.marked.has("THANKS", "IWILL")
        if not aside and own_statement(other):
            return other
    return None


@cache
def _weights() -> dict[str, float]:
    weights: dict[str, float] = json.loads(files(__name__).joinpath("weights.json").read_bytes())
    return weights
