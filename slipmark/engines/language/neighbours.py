"""How a topic stands among the others that a search brought.

In a large ledger something is near to any query. What gives it away is that it is one of many
statements on one pattern, and that the query does not say which of them is meant.
Open proposals are not counted as neighbours: anyone can pile them up around a decision.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from slipmark.engines.language.embedding import Vectors
from slipmark.engines.language.evidence import Evidence
from slipmark.engines.language.reading import Wording

_NEAREST = 3
# These are cosines.
_UNRELATED, _CROWDED = 0.15, 0.45
# From where a statement begins to be one of many look-alikes, to where it plainly is.
_AMONG_THE_FOUND, _IN_THE_LEDGER = (0.5, 0.67), (0.42, 0.55)


class NeighbourScores(NamedTuple):
    """A cheap first look at a passage."""

    promise: float
    cosine: float
    wording: Wording
    vector: Vectors | None  # unless the model cannot compare it with the query
    likeness: float = 0.0


class Neighbours:
    def __init__(
        self, asked: Wording, best: Mapping[int, NeighbourScores], proposed: Collection[int]
    ) -> None:
        """`best` has the most promising passage of each topic."""
        vectors = {topic: each.vector for topic, each in best.items() if each.vector is not None}
        self._counted = [topic for topic in vectors if topic not in proposed]
        densities = _densities(list(vectors.values()), [topic in proposed for topic in vectors])
        self._density = dict(zip(vectors, densities, strict=True))
        self._shared = {topic: asked.terms & each.wording.terms for topic, each in best.items()}
        self._sharing = Counter(map(self._shared.__getitem__, self._counted))
        self._sameness = {
            topic: max(
                _along(density, *_AMONG_THE_FOUND), _along(best[topic].likeness, *_IN_THE_LEDGER)
            )
            for topic, density in self._density.items()
        }
        self._cosines = _leading({t: best[t].cosine - self.handicap(t) for t in self._counted})

    def handicap(self, topic: int) -> float:
        """On the scale of a cosine. Zero unless several others are worded much like this one."""
        return self._sameness.get(topic, 0) / 4

    def around(self, topic: int, own: Evidence) -> Evidence:
        sameness, shared = self._sameness[topic], self._shared[topic]
        # Every asked word that it has, some other topic has too.
        holding = sum(count for terms, count in self._sharing.items() if shared <= terms)
        one_of_many = holding > (topic in self._counted)
        return {
            "density": self._density[topic],
            "sameness": sameness,
            "one_of_many": sameness * one_of_many,
            "same_with_gap": sameness * own["gap"],
            "singled_out": sameness * (not one_of_many) * own["best_word"],
            "same_but_not_there": sameness * own["not_there"],
            "same_and_elsewhere": sameness * own["elsewhere"],
            # Being near says little when everything is.
            "crowding": _highest(self._cosines, topic),
        }


def pairwise_cosines(vectors: Vectors) -> Vectors:
    """Return the cosine of each unit row with each other."""
    # For a matrix product, BLAS wakes a thread on every core, which then spins for milliseconds.
    cosines: Vectors = np.vecdot(vectors[:, None], vectors)
    return cosines


def _along(value: float, start: float, end: float) -> float:
    return 0 if value <= start else 1 if value >= end else (value - start) / (end - start)


def _densities(vectors: list[Vectors], ignored: Sequence[bool]) -> list[float]:
    """Each vector's mean cosine to its nearest few."""
    if not vectors:
        return []
    cosines = np.full((len(vectors), len(vectors) + _NEAREST), _UNRELATED)
    cosines[:, :-_NEAREST] = np.where(ignored, _UNRELATED, pairwise_cosines(np.array(vectors)))
    np.fill_diagonal(cosines, _UNRELATED)
    cosines.sort()
    densities: list[float] = (cosines[:, -_NEAREST:].sum(axis=1) / _NEAREST).round(4).tolist()
    return densities


def _leading(values: Mapping[int, float]) -> dict[int, float]:
    return {topic: values[topic] for topic in nlargest(_NEAREST + 1, values, values.__getitem__)}


def _highest(values: Mapping[int, float], besides: int) -> float:
    others = [value for topic, value in values.items() if topic != besides]
    return min(sum(sorted(others + [_UNRELATED] * _NEAREST)[-_NEAREST:]) / _NEAREST, _CROWDED)
