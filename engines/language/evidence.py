"""How well a topic fits a text: a few measurements, and the fitted weights that add them up."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from engines.language.reading import ROOT_LETTERS, Meaning, Wording
from engines.language.words import is_unspaced

Evidence = dict[str, float]
# By task ("query", "rival"), then by what was read ("model", "words"), then by measurement.
Weights = Mapping[str, Mapping[str, Mapping[str, float]]]

_SAME_ROOT = 0.8
_UNRELATED, _CROWDED = 0.15, 0.45  # cosines
# Three statements say little about which words are common, so a small ledger is padded.
_PADDING = 20
_LONG = 6  # telling words; the weights were not fitted to much longer texts


@cache
def fitted_weights() -> Weights:
    """Written by `python -m benchmarks.matching_fit`."""
    weights: Weights = json.loads(files(__package__).joinpath("weights.json").read_bytes())
    return weights


def log_odds(evidence: Evidence, weights: Mapping[str, Mapping[str, float]]) -> float:
    """Of the topic being the one meant, against nothing in the ledger being meant."""
    chosen = weights["model" if "cosine" in evidence else "words"]
    odds = sum(weight * evidence[name] for name, weight in chosen.items())
    # At best an even chance: worth showing, and never binding.
    return -math.log1p(math.exp(-odds)) if evidence["unfit"] else odds


def has_common_ground(evidence: Evidence) -> bool:
    """Whether the texts share a telling word or some meaning, whatever else the ledger holds."""
    return evidence["best_word"] > 0.3 or evidence.get("cosine", 0) > 0.22


class Probe:
    """A query or a proposal, each word weighted by how rare it is in one ledger."""

    def __init__(self, wording: Wording, size: int, frequency: Callable[[str], int]) -> None:
        self.wording = wording
        scale = math.log(size + _PADDING)
        self._weights = [
            weight * max(1 - math.log1p(frequency(word)) / scale, 0.05)
            for word, weight in zip(wording.words, wording.weights, strict=True)
        ]
        self._total = sum(self._weights)
        self._unspaced = any(map(is_unspaced, wording.words))

    def found_in(self, topic: Sequence[Wording]) -> list[float]:
        """For each word, 0 to 1: how nearly some text of the topic spells it."""
        words = self.wording.words
        found = [max([_spelling(word, text) for text in topic]) for word in words]
        if self._unspaced:
            # A bigram that straddles two words is found if both of those are.
            seen = {c for word, hit in zip(words, found, strict=True) if hit for c in word}
            for at, word in enumerate(words):
                if is_unspaced(word):
                    found[at] = max(found[at], (sum(c in seen for c in word) / len(word)) ** 2)
        return found

    def coverage(self, found: Sequence[float]) -> float:
        return sum(map(float.__mul__, self._weights, found)) / self._total

    def by_words(self, topic: Sequence[Wording], found: Sequence[float]) -> Evidence:
        asked = self.wording
        rows = list(zip(asked.words, self._weights, found, strict=True))
        names = asked.names.union(*(text.names for text in topic))
        coverage = self.coverage(found)
        gap = max(weight * (1 - hit) for _, weight, hit in rows) / max(self._weights)
        unknown_name = max(w * (1 - hit) * (word in asked.names) for word, w, hit in rows)
        # A plan carries details that no decision mentions; a keyword has no word to spare.
        action, keyword = asked.form == "action", asked.form == "keyword"
        return {
            "bias": 1.0,
            "length": math.log(1 + min(self._total, _LONG)),
            "action": action,
            "coverage": coverage,
            "changing_coverage": asked.changing * coverage,
            "action_coverage": action * coverage,
            "topic_coverage": max(_share(text, asked.terms) for text in topic),
            "gap": gap,
            "keyword_gap": keyword * gap,
            "best_word": max(weight * hit for _, weight, hit in rows),
            "shared_name": max(w * (hit == 1 and word in names) for word, w, hit in rows),
            "unknown_name": (not action) * unknown_name,
            "unfit": asked.vague or _numbered_otherwise(asked, topic),
            "shared_phrase": any(asked.pairs & text.pairs for text in topic),
        }

    def by_meaning(
        self,
        asked: Meaning,
        topic: Sequence[Meaning],
        found: Sequence[float],
        others: Sequence[float],
    ) -> Evidence:
        """`others` are the cosines of the other topics, highest first."""
        likeness = [asked.word_vectors @ text.word_vectors.T for text in topic]
        near = np.concatenate(likeness, axis=1).max(axis=1, initial=0)
        # The same word counts for less in another sense, but never for little.
        near = np.maximum(near, _SAME_ROOT * np.array(found))
        weights = np.array(self._weights)
        cosine = max(float(asked.vector @ text.vector) for text in topic)
        return {
            "cosine": cosine,
            "changing_cosine": self.wording.changing * cosine,
            # Being near says little when everything is, as happens in a large ledger.
            "crowding": min(sum([*others, *[_UNRELATED] * 3][:3]) / 3, _CROWDED),
            "near_topic_coverage": max(
                float(each.max(axis=0).sum()) / (each.shape[1] or 1) for each in likeness
            ),
            "near_coverage": float(weights @ near) / self._total,
            "near_gap": float((weights * (1 - near)).max() / weights.max()),
            "near_best_word": float((weights * near).max()),
        }


def _numbered_otherwise(asked: Wording, topic: Sequence[Wording]) -> bool:
    """Whether the query says "service 13" and the topic knows only of "service 12"."""
    held = {label for text in topic for label, _ in text.labels}
    return any(
        label in held and not any(number in text.terms for text in topic)
        for label, number in asked.labels
    )


def _share(text: Wording, terms: frozenset[str]) -> float:
    pairs = zip(text.words, text.weights, strict=True)
    return sum(weight for word, weight in pairs if word in terms) / (sum(text.weights) or 1)


def _spelling(word: str, text: Wording) -> float:
    if word in text.terms:
        return 1.0
    for other in text.by_root.get(word[:ROOT_LETTERS], ()):
        shorter, longer = sorted((len(word), len(other)))
        shared = next((at for at in range(shorter) if word[at] != other[at]), shorter)
        if shared >= max(shorter - 1, longer / 2 + 0.5) or (text.foreign and shared >= 5):
            return _SAME_ROOT * word.isalpha()
    return 0.0
