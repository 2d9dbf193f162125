"""The search for the first failing candidate, over a line of them or a graph with merges."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Candidate = TypeVar("Candidate")

MOST_CANDIDATES = 20_000


@dataclass(frozen=True)
class Found(Generic[Candidate]):
    """With no `suspects` the newest passed. With several, skipped ones hide which came first.

    `last_passing` is None where nothing older was seen to pass: the fault may be older still.
    """

    first_failing: Candidate | None
    last_passing: Candidate | None
    suspects: list[Candidate]
    evaluated: int


def bisect(
    candidates: Iterable[Candidate],
    probe: Callable[[Candidate], bool | None],
    parents: Callable[[Candidate], Iterable[Candidate]] | None = None,
) -> Found[Candidate]:
    """Find the first of `candidates`, given oldest first, that fails. None is probed twice.

    `probe` returns True for a pass, False for a failure and None to skip. Without `parents`
    each candidate follows the one before it; with it, they must be hashable.
    """
    items = list(candidates)
    if not 0 < len(items) <= MOST_CANDIDATES:
        raise ValueError(f"give between 1 and {MOST_CANDIDATES:,} candidates, oldest first")
    lineages = _lineages(items, parents)
    verdicts: dict[int, bool | None] = {}
    suspects = (1 << len(items)) - 1
    failing = None
    chosen: int | None = len(items) - 1
    while chosen is not None:
        verdict = verdicts[chosen] = probe(items[chosen])
        if verdict is not None and not verdict:
            failing = chosen
            suspects &= lineages[chosen]
        elif verdict:
            suspects &= ~lineages[chosen]
        chosen = _most_telling(suspects, lineages, verdicts)
    left = _members(suspects)
    before = lineages[failing] if failing is not None else -1
    passed = [index for index, verdict in verdicts.items() if verdict and before >> index & 1]
    return Found(
        first_failing=items[failing] if failing is not None and left == [failing] else None,
        last_passing=items[max(passed)] if passed else None,
        suspects=[items[index] for index in left],
        evaluated=len(verdicts),
    )


def _lineages(
    items: Sequence[Candidate], parents: Callable[[Candidate], Iterable[Candidate]] | None
) -> list[int]:
    """Each candidate with its ancestors, as a set of bits."""
    if parents is None:
        return [(2 << index) - 1 for index in range(len(items))]
    lineages: dict[Candidate, int] = {}
    for index, item in enumerate(items):
        lineage = 1 << index
        for parent in parents(item):
            lineage |= lineages.get(parent, 0)
        lineages[item] = lineage
    return [lineages[item] for item in items]


def _members(bits: int) -> list[int]:
    return [index for index, bit in enumerate(reversed(f"{bits:b}")) if bit == "1"]


def _most_telling(
    suspects: int, lineages: list[int], verdicts: dict[int, bool | None]
) -> int | None:
    """The one that halves the suspects, keeping away from skipped ones, which come in runs."""
    members = _members(suspects)
    depth = {index: f"{lineages[index] & suspects:b}".count("1") for index in members}
    known = sorted({0, len(members), *(depth[index] for index in members if index in verdicts)})

    def distance(index: int) -> int:
        above = bisect_left(known, depth[index])
        return min(known[above] - depth[index], depth[index] - known[above - 1])

    return max((index for index in members if index not in verdicts), key=distance, default=None)
