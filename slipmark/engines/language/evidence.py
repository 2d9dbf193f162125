"""How well a topic fits a text: a few measurements, and the fitted weights that add them up."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import accumulate, chain
from operator import mul, sub
from typing import NamedTuple

import numpy as np

from slipmark.engines.language.embedding import Vectors
from slipmark.engines.language.reading import NO_WORDS, ROOT_LETTERS, Meaning, Wording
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
    odds: float = sum(map(mul, chosen.values(), map(evidence.__getitem__, chosen)))
    # At best an even chance: worth showing, and never binding.
    return -math.log1p(math.exp(-odds)) if evidence["unfit"] else odds


def has_common_ground(evidence: Evidence) -> bool:
    """Whether the texts share a word, a kind or some meaning, whatever else the ledger contains."""
    shared = max(evidence["best_word"], evidence["akin_weight"])
    return shared > 0.3 or evidence.get("cosine", 0) > 0.22


class Found(NamedTuple):
    """A topic's texts, and for each word of a query, 0 to 1, how nearly they hold it."""

    texts: Sequence[Wording]
    spelt: list[float]
    akin: list[float]  # also counting the words that mention a kind of thing which the topic does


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
        self._heaviest = max(self._weights)
        self._unspaced = any(map(is_unspaced, wording.words))
        self._promises: dict[tuple[frozenset[str], ...], float] = {}

    def find_in(self, topic: Sequence[Wording]) -> Found:
        spelt = self._spelt_in(topic)
        return Found(topic, spelt, self._akin(_union([text.kinds for text in topic]), spelt))

    def _spelt_in(self, topic: Sequence[Wording]) -> list[float]:
        words = self.wording.words
        found = [_spelling(word, topic[0]) for word in words]
        for text in topic[1:]:
            found = [
                max(hit, _spelling(word, text)) for word, hit in zip(words, found, strict=True)
            ]
        if self._unspaced:
            # A bigram that straddles two words is found if both of those are.
            seen = {c for word, hit in zip(words, found, strict=True) if hit for c in word}
            for at, word in enumerate(words):
                if is_unspaced(word):
                    found[at] = max(found[at], (sum(c in seen for c in word) / len(word)) ** 2)
        return found

    def _akin(self, kinds: frozenset[str], found: list[float]) -> list[float]:
        asked = self.wording
        if asked.kinds.isdisjoint(kinds):
            return found
        akin = {word for each in asked.mentions if each.kinds & kinds for word in each.words}
        return [1.0 if word in akin else hit for word, hit in zip(asked.words, found, strict=True)]

    def promise(self, text: Wording) -> float:
        """A cheap first measure of a text's words, on the scale of a cosine."""
        asked = self.wording
        if asked.foreign or text.foreign:
            return self._coverage(self._spelt_in([text])) / 2
        # Most of the texts that a search brings have the same few things in common with it.
        kinds = asked.kinds & text.kinds
        shared = asked.terms & text.terms, kinds, kinds and kinds & text.named_kinds
        if (promise := self._promises.get(shared)) is None:
            terms, kinds, named = shared
            found = self._akin(kinds, [float(word in terms) for word in asked.words])
            promise = self._promises[shared] = (self._coverage(found) + self._rarest(named)) / 2
        return promise - _ELSEWHERE * _is_elsewhere(text, asked)

    def _rarest(self, kinds: frozenset[str]) -> float:
        return max(map(self._kinds.__getitem__, kinds)) if kinds else 0.0

    def _coverage(self, found: Sequence[float]) -> float:
        total: float = sum(map(mul, self._weights, found))
        return total / self._total

    def by_words(self, found: Found) -> Evidence:
        asked, weights, heaviest = self.wording, self._weights, self._heaviest
        topic, spelt, akin = found
        # How much each word of the query says, if the topic has it, and if it has nothing like it.
        held = list(map(mul, weights, spelt))
        lacking = {w: x * (1 - near) for w, x, near in zip(asked.words, weights, akin, strict=True)}
        exact = {w: x for w, x, hit in zip(asked.words, weights, spelt, strict=True) if hit == 1}
        named = _union([text.names for text in topic]) if exact or asked.names else NO_WORDS
        products = _union([text.products for text in topic])
        coverage, akin_coverage = self._coverage(spelt), self._coverage(akin)
        amount = any(text.gives_amount for text in topic)
        # A plan carries details that no decision mentions; a keyword has no word to spare.
        action, keyword = asked.form == "action", asked.form == "keyword"
        # "Webhook timeout" is not about webhook retries, though "Jira board" is about Jira.
        lost_head = 0.0
        for word, head in asked.compounds:
            if not (lacking.get(word) or word in products or word in asked.names or word in named):
                lost_head = max(lost_head, lacking.get(head, 0))
        # One shared word is enough to bring two short texts near.
        brevity = 1 / max(min([len(text.words) for text in topic]), 2)
        most_lacking = max(lacking.values())
        return {
            "bias": 1.0,
            "length": math.log(1 + min(self._total, _LONG)),
            "action": action,
            "coverage": coverage,
            "action_coverage": action * coverage,
            "akin_coverage": akin_coverage,
            "akin_weight": math.log1p(akin_coverage * self._total),
            "topic_coverage": max([_share(text, asked.terms) for text in topic]),
            "gap": max(map(sub, weights, held)) / heaviest,
            "keyword_gap": keyword * most_lacking / heaviest,
            "lost_head": (not action) * lost_head,
            "keyword_lost_head": keyword * lost_head,
            "brevity": brevity,
            "brief_with_gap": brevity * most_lacking / heaviest,
            "best_word": max(held),
            "shared_name": _highest(exact, asked.names | named),
            "shared_product": _highest(exact, products),
            "unknown_name": (not action) * _highest(lacking, asked.names),
            "both_name": bool(asked.names and named),
            "elsewhere": all(_is_elsewhere(text, asked) for text in topic),
            "not_there": not asked.particulars <= _union([text.terms for text in topic]),
            "no_amount": asked.asks_amount and not amount,
            "both_amounts": asked.gives_amount and amount,
            "one_amount": asked.gives_amount != amount,
            "unfit": asked.vague or _numbered_otherwise(asked, topic),
        } | self._by_kinds(topic)

    def _by_kinds(self, topic: Sequence[Wording]) -> Evidence:
        asked = self.wording
        kinds = _union([text.kinds for text in topic])
        named = _union([text.named_kinds for text in topic])
        unmet = [self._rarest(each.kinds) for each in asked.mentions if not each.kinds & kinds]
        return {
            "any_option": bool(asked.kinds & named),
            "option_of_kind": self._rarest(asked.kinds & named),
            "options_of_one_kind": self._rarest(asked.named_kinds & named),
            "unmet_kind": max(unmet) if unmet else 0,
            "unasked_option": bool(named)
            and all(
                any(each.named and not each.kinds & asked.kinds for each in text.mentions)
                for text in topic
            ),
        }

    def by_meaning(
        self, asked: Meaning, topics: Sequence[tuple[Sequence[Vectors], Found]]
    ) -> list[Evidence]:
        """Measure several topics at once, each from the vectors of its texts."""
        vectors = np.array(list(chain.from_iterable(texts for texts, _ in topics)))
        starts = [0, *accumulate(len(texts) for texts, _ in topics[:-1])]
        cosines = np.maximum.reduceat(np.vecdot(vectors, asked.vector), starts)
        sums = np.array([sum(texts[1:], texts[0]) for texts, _ in topics])
        pooled = np.vecdot(sums, asked.vector) / np.sqrt(np.vecdot(sums, sums)).clip(min=1e-9)
        nearness = np.maximum.reduceat(np.vecdot(vectors[:, None], asked.word_vectors), starts)
        weights = np.array(self._weights)
        # Whether the words that the topic lacks are at least near to what it says.
        lacking = np.vecdot(nearness * weights, 1 - np.array([found.akin for _, found in topics]))
        columns = {
            "cosine": cosines,
            "keyword_cosine": (self.wording.form == "keyword") * cosines,
            "pooled_cosine": pooled,
            "lacking_nearness": lacking / self._total,
            "nearest_word": nearness.max(axis=1),
            "furthest_word": nearness[:, weights > self._heaviest / 2].min(axis=1),
        }
        rows = np.array(list(columns.values())).T.tolist()
        return [dict(zip(columns, row, strict=True)) for row in rows]


def _union(sets: Sequence[frozenset[str]]) -> frozenset[str]:
    return sets[0] if len(sets) == 1 else NO_WORDS.union(*sets)


def _highest(weights: Mapping[str, float], words: frozenset[str]) -> float:
    return 0 if words.isdisjoint(weights) else max(weights.get(word, 0) for word in words)


def _is_elsewhere(text: Wording, asked: Wording) -> bool:
    """Whether it names some project or place, and none that was asked about."""
    return bool(text.particulars) and text.particulars.isdisjoint(asked.terms)


def _numbered_otherwise(asked: Wording, topic: Sequence[Wording]) -> bool:
    """Whether the query says "service 13" and the topic knows only of "service 12"."""
    if not asked.labels:
        return False
    held = {label for text in topic for label, _ in text.labels}
    return any(
        label in held and not any(number in text.terms for text in topic)
        for label, number in asked.labels
    )


def _share(text: Wording, terms: frozenset[str]) -> float:
    if terms.isdisjoint(text.words):
        return 0.0
    pairs = zip(text.words, text.weights, strict=True)
    return sum(weight for word, weight in pairs if word in terms) / (sum(text.weights) or 1)


def _spelling(word: str, text: Wording) -> float:
    if word in text.terms:
        return 1.0
    root = word[:ROOT_LETTERS]
    if root not in text.spaced_terms:
        return 0.0
    for other in (term for term in text.terms if term[:ROOT_LETTERS] == root and term.isalpha()):
        shorter, longer = sorted((len(word), len(other)))
        shared = next((at for at in range(shorter) if word[at] != other[at]), shorter)
        if shared >= max(shorter - 1, longer / 2 + 0.5) or (text.foreign and shared >= 5):
            return _SAME_ROOT * word.isalpha()
    return 0.0
