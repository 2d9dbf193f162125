"""How well a topic fits a text: a few measurements, and the fitted weights that add them up."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from slipmark.engines.language.embedding import Vectors, unit
from slipmark.engines.language.reading import ROOT_LETTERS, Meaning, Wording
from slipmark.engines.language.words import is_unspaced

Evidence = dict[str, float]
# By task ("query", "rival"), then by what was read ("model", "words"), then by measurement.
Weights = Mapping[str, Mapping[str, Mapping[str, float]]]

_SAME_ROOT = 0.8
_ELSEWHERE = 0.2  # on the scale of a cosine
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
    """Whether the texts share a word, a kind or some meaning, whatever else the ledger holds."""
    shared = max(evidence["best_word"], evidence["akin_weight"])
    return shared > 0.3 or evidence.get("cosine", 0) > 0.22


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
        self._kinds = {
            kind: max(1 - math.log1p(frequency(kind)) / scale, 0.05) for kind in wording.kinds
        }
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

    def akin_in(self, topic: Sequence[Wording], found: Sequence[float]) -> list[float]:
        """`found`, also counting the words that mention a kind of thing which the topic does."""
        kinds = frozenset().union(*(text.kinds for text in topic))
        akin = {word for each in self.wording.mentions if each.kinds & kinds for word in each.words}
        words = self.wording.words
        return [1.0 if word in akin else hit for word, hit in zip(words, found, strict=True)]

    def promise(self, text: Wording) -> float:
        """A cheap first measure of a text's words, on the scale of a cosine."""
        asked = self.wording
        if asked.foreign or text.foreign:
            return self.coverage(self.found_in([text])) / 2
        found = [float(word in text.terms) for word in asked.words]
        shared = asked.kinds & text.kinds
        coverage = self.coverage(self.akin_in([text], found) if shared else found)
        option = self._rarest(shared & text.named_kinds)
        return (coverage + option) / 2 - _ELSEWHERE * _is_elsewhere(text, asked)

    def _rarest(self, kinds: frozenset[str]) -> float:
        return max(map(self._kinds.__getitem__, kinds), default=0.0)

    def coverage(self, found: Sequence[float]) -> float:
        return sum(map(float.__mul__, self._weights, found)) / self._total

    def by_words(
        self, topic: Sequence[Wording], found: Sequence[float], akin: Sequence[float]
    ) -> Evidence:
        asked = self.wording
        # How much each word of the query says, if the topic holds it, and if it holds nothing like.
        held, lacking = {}, {}
        for word, weight, hit, near in zip(asked.words, self._weights, found, akin, strict=True):
            held[word], lacking[word] = weight * hit, weight * (1 - near)
        spelt = [word for word, hit in zip(asked.words, found, strict=True) if hit == 1]
        names = asked.names.union(*(text.names for text in topic))
        products = {w for text in topic for m in text.mentions if m.named for w in m.words}
        coverage, akin_coverage = self.coverage(found), self.coverage(akin)
        heaviest = max(self._weights)
        amount = any(text.gives_amount for text in topic)
        # A plan carries details that no decision mentions; a keyword has no word to spare.
        action, keyword = asked.form == "action", asked.form == "keyword"
        # "Webhook timeout" is not about webhook retries, though "Jira board" is about Jira.
        lost_heads = [
            lacking.get(head, 0)
            for word, head in asked.compounds
            if not lacking.get(word) and word not in products and word not in names
        ]
        # One shared word is enough to bring two short texts near.
        brevity = 1 / max(min(len(text.words) for text in topic), 2)
        return {
            "bias": 1.0,
            "length": math.log(1 + min(self._total, _LONG)),
            "action": action,
            "coverage": coverage,
            "action_coverage": action * coverage,
            "akin_coverage": akin_coverage,
            "akin_weight": math.log1p(akin_coverage * self._total),
            "topic_coverage": max(_share(text, asked.terms) for text in topic),
            "gap": max(map(float.__sub__, self._weights, held.values())) / heaviest,
            "keyword_gap": keyword * max(lacking.values()) / heaviest,
            "lost_head": (not action) * max(lost_heads, default=0),
            "keyword_lost_head": keyword * max(lost_heads, default=0),
            "brevity": brevity,
            "brief_with_gap": brevity * max(lacking.values()) / heaviest,
            "best_word": max(held.values()),
            "shared_name": max((held[word] for word in spelt if word in names), default=0),
            "shared_product": max((held[word] for word in spelt if word in products), default=0),
            "unknown_name": (not action) * max((lacking.get(w, 0) for w in asked.names), default=0),
            "both_name": bool(asked.names) and any(text.names for text in topic),
            "elsewhere": all(_is_elsewhere(text, asked) for text in topic),
            "not_there": bool(asked.particulars.difference(*(text.terms for text in topic))),
            "no_amount": asked.asks_amount and not amount,
            "both_amounts": asked.gives_amount and amount,
            "one_amount": asked.gives_amount != amount,
            "unfit": asked.vague or _numbered_otherwise(asked, topic),
        } | self._by_kinds(topic)

    def _by_kinds(self, topic: Sequence[Wording]) -> Evidence:
        asked = self.wording
        kinds = frozenset().union(*(text.kinds for text in topic))
        named = frozenset().union(*(text.named_kinds for text in topic))
        unmet = [self._rarest(each.kinds) for each in asked.mentions if not each.kinds & kinds]
        return {
            "any_option": bool(asked.kinds & named),
            "option_of_kind": self._rarest(asked.kinds & named),
            "options_of_one_kind": self._rarest(asked.named_kinds & named),
            "unmet_kind": max(unmet, default=0),
            "unasked_option": all(
                any(each.named and not each.kinds & asked.kinds for each in text.mentions)
                for text in topic
            ),
        }

    def by_meaning(
        self, asked: Meaning, topic: Sequence[Vectors], akin: Sequence[float]
    ) -> Evidence:
        vectors = np.array(topic)
        cosine = float((vectors @ asked.vector).max())
        nearness = (asked.word_vectors @ vectors.T).max(axis=1).tolist()
        weighed = list(zip(nearness, self._weights, akin, strict=True))
        lacking = sum(near * weight * (1 - hit) for near, weight, hit in weighed)
        telling = max(self._weights) / 2
        return {
            "cosine": cosine,
            "keyword_cosine": (self.wording.form == "keyword") * cosine,
            "pooled_cosine": float(asked.vector @ unit(vectors.sum(axis=0))),
            # Whether the words that the topic lacks are at least near to what it says.
            "lacking_nearness": lacking / self._total,
            "nearest_word": max(nearness),
            "furthest_word": min(near for near, weight, _ in weighed if weight > telling),
        }


def _is_elsewhere(text: Wording, asked: Wording) -> bool:
    """Whether it names some project or place, and none that was asked about."""
    return bool(text.particulars) and text.particulars.isdisjoint(asked.terms)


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
