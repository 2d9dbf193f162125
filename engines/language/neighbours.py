"""How a topic stands among the others that a search brought.

In a large ledger something is near to any query. What gives it away is that it is one of many
statements on one pattern, and that the query does not say which of them is meant.
"""

from collections.abc import Mapping
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from engines.language.embedding import Vectors
from engines.language.evidence import Evidence
from engines.language.reading import Wording

_NEAREST = 3
# These are cosines.
_UNRELATED, _CROWDED, _ALIKE = 0.15, 0.45, 0.5


class Glance(NamedTuple):
    """A cheap first look at a passage."""

    promise: float
    cosine: float
    wording: Wording
    vector: Vectors | None  # unless the model cannot compare it with the query


class Neighbours:
    def __init__(self, asked: Wording, best: Mapping[int, Glance]) -> None:
        """`best` has the most promising passage of each topic."""
        vectors = {topic: each.vector for topic, each in best.items() if each.vector is not None}
        self._density = dict(zip(vectors, _densities(list(vectors.values())), strict=True))
        self._shared = {topic: asked.terms & each.wording.terms for topic, each in best.items()}
        self._cosines = {topic: best[topic].cosine - self.sameness(topic) for topic in vectors}

    def sameness(self, topic: int) -> float:
        """Zero unless several other topics are worded much like this one."""
        return max(self._density.get(topic, 0) - _ALIKE, 0)

    def around(self, topic: int, own: Evidence) -> Evidence:
        others = [other for other in self._cosines if other != topic]
        sameness = self.sameness(topic)
        # Every asked word that it holds, some other topic holds too.
        one_of_many = any(self._shared[topic] <= self._shared[other] for other in others)
        return {
            "density": self._density[topic],
            "sameness": sameness,
            "one_of_many": sameness * one_of_many,
            "same_but_named": sameness * own["shared_name"],
            "same_with_gap": sameness * own["gap"],
            "same_and_unasked": sameness * (1 - own["topic_coverage"]),
            # Being near says little when everything is.
            "crowding": _highest([self._cosines[other] for other in others]),
            "others_sameness": _highest([self.sameness(other) + _UNRELATED for other in others]),
        }


def _densities(vectors: list[Vectors]) -> list[float]:
    """Each vector's mean cosine to its nearest few."""
    if not vectors:
        return []
    cosines = np.array(vectors) @ np.array(vectors).T
    np.fill_diagonal(cosines, _UNRELATED)
    padded = np.hstack([cosines, np.full((len(vectors), _NEAREST), _UNRELATED)])
    densities: list[float] = np.sort(padded)[:, -_NEAREST:].mean(axis=1).round(4).tolist()
    return densities


def _highest(values: list[float]) -> float:
    return min(sum(nlargest(_NEAREST, values + [_UNRELATED] * _NEAREST)) / _NEAREST, _CROWDED)
