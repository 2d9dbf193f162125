"""Every statement's vector in memory, and a quick search for the nearest."""

import threading
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from sqlite3 import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slipmark.engines.language.embedding import Vectors
from slipmark.engines.language.neighbours import pairwise_cosines
from slipmark.ledger.search.numbers import Members, Numbers

# The signs of a vector's parts pick some rows to compare, and exact cosines put those in order.
COMPARED = SHORTLIST = 300
_LOADED_AT_ONCE = 4096
_COLUMN_ROWS = 32
_OUT_OF_REACH = np.uint16(1 << 15)
_EXPLAINING, _RIDGE = 50, 1.0
_SEVERAL, _TYPICAL = 6, 16
# Places between 0 and 1 by the golden ratio, which no pattern in the rows keeps step with.
_SPREAD = np.sort(np.arange(1024) * (5**0.5 - 1) / 2 % 1)

Signs = NDArray[np.uint64]


class VectorTable:
    """A decision's row is its number. Safe to share between threads."""

    def __init__(self, model: str, width: int, table: str = "search_vectors") -> None:
        self._model, self._table = model, table
        self._lock = threading.Lock()
        self.through = 0  # the entry of the last wording loaded
        self._size = 0
        self._codes: dict[str | None, int] = {}  # from 1: a row without a vector has 0
        self._matrix = np.zeros((0, width), np.float16)
        self._signs = _signs(self._matrix)
        self._channels = np.zeros(0, np.int32)

    def load(self, db: Connection) -> None:
        """Take in the vectors that were stored since the last time."""
        with self._lock:
            stored = db.execute(
                f"""SELECT v.worded_seq, decision, channel, vector FROM {self._table} v
                   JOIN decisions ON id = decision
                   WHERE model = ? AND v.worded_seq > ? AND length(vector) = ?
                   ORDER BY v.worded_seq""",
                (self._model, self.through, self._matrix.shape[1] * self._matrix.itemsize),
            )
            while rows := stored.fetchmany(_LOADED_AT_ONCE):
                seqs, decisions, channels, blobs = map(list, zip(*rows, strict=True))
                if max(decisions) >= len(self._matrix):
                    self._grow(db.execute("SELECT max(id) FROM decisions").fetchone()[0])
                vectors = np.frombuffer(b"".join(blobs), np.float16).reshape(len(rows), -1)
                codes = [self._codes.setdefault(each, len(self._codes) + 1) for each in channels]
                at = np.array(decisions)
                self._matrix[at], self._signs[:, at] = vectors, _signs(vectors)
                self._channels[at] = codes
                self._size, self.through = max(self._size, max(decisions) + 1), seqs[-1]

    def of(self, decisions: Collection[int]) -> dict[int, Vectors]:
        """Return the vectors of those that have one. It may be of an earlier or later wording."""
        with self._lock:
            rows = np.array([each for each in decisions if each < self._size], np.intp)
            rows = rows[self._channels[rows] > 0]
            return dict(zip(rows.tolist(), widen(self._matrix.take(rows, axis=0)), strict=True))

    def seen_by(
        self, visible: Callable[[list[str | None]], Collection[str | None]]
    ) -> "VisibleVectors":
        """`visible` picks the channels, of those it is given, that one viewer may see."""
        with self._lock:
            codes, size = dict(self._codes), self._size
            matrix, signs, channels = self._matrix, self._signs, self._channels[:size].copy()
        shown = np.zeros(len(codes) + 1, np.bool_)
        shown[[codes[channel] for channel in visible(list(codes))]] = True
        return VisibleVectors(matrix, signs[:, :size], shown.take(channels), channels > 0)

    def _grow(self, highest: int) -> None:
        def grown(old: NDArray[Any]) -> NDArray[Any]:
            new = np.zeros((highest + highest // 4 + 64, *old.shape[1:]), old.dtype)
            new[: self._size] = old[: self._size]
            return new

        self._matrix, self._channels = grown(self._matrix), grown(self._channels)
        self._signs = grown(self._signs.T).T.copy()


class VisibleVectors:
    """One viewer's rows. The others have no effect on any result."""

    def __init__(
        self,
        matrix: NDArray[np.float16],
        signs: Signs,
        shown: NDArray[np.bool_],
        embedded: NDArray[np.bool_],
    ) -> None:
        self._shown, self._embedded = shown, np.append(embedded, False)
        self._matrix, self._signs = matrix, signs
        self._hidden = ~shown * _OUT_OF_REACH
        self._rows = rows = np.flatnonzero(shown)
        # Decisions from all over the ledger, or the whole of a small one.
        large = len(rows) > len(_SPREAD)
        self._sample = rows[(_SPREAD * len(rows)).astype(np.intp)] if large else rows
        self._sample_signs = self._signs_of(self._sample)

    def visible(self, decisions: Numbers) -> Numbers | None:
        """Return the visible ones, in order, or None if some have no vector to tell by."""
        if not self._embedded.take(decisions, mode="clip").all():
            return None
        return decisions[self._shown.take(decisions)]

    def nearest(self, query: Vectors) -> tuple[list[Numbers], NDArray[np.uint16]]:
        """One or two lists of the nearest decisions, and in how many signs each row differs.

        Thousands of statements on one pattern can all be nearer than the one that answers. So a
        large ledger is searched again, for the part of the query that they do not account for.
        """
        rows, apart = self._shortlist(query)
        found = [rows]
        if len(self._rows) > SHORTLIST:
            some = rows[:: max(SHORTLIST // _EXPLAINING, 1)]
            rest = _unexplained(query, widen(self._matrix[some]))
            rows, apart = self._shortlist(rest)
            found.append(rows)
        return found, apart

    def closest(self, query: Vectors, count: int) -> Numbers:
        """Return the nearest decisions, from one search."""
        return self._shortlist(query)[0][:count]

    def likeness(self, decisions: Sequence[int], without: Members | None = None) -> list[float]:
        """For each, roughly the cosine that several others reach in the rest of the sample."""
        sample = self._sample_signs
        if without is not None:
            sample = sample[:, ~without.take(self._sample, mode="clip")]
        if sample.shape[1] <= _SEVERAL or not decisions:
            return [0.0] * len(decisions)
        ours = self._signs_of(np.minimum(decisions, len(self._hidden) - 1))
        apart = _apart(sample[:, None], ours[:, :, None])
        reach = np.partition(apart, _SEVERAL)[:, _SEVERAL]
        cosines = np.cos(np.pi * reach / self._matrix.shape[1])
        embedded = (np.array(decisions) < len(self._hidden)) & ours.any(axis=0)
        found: list[float] = (cosines * embedded).tolist()
        return found

    def least_alike(self, decisions: NDArray[np.int64], count: int) -> list[int]:
        """Those visible ones that are furthest from a sample of the rest."""
        rows = decisions[decisions < len(self._hidden)]
        rows = rows[self._hidden[rows] == 0]
        if len(rows) > count:
            signs = self._signs_of(rows)
            sample = np.unique((_SPREAD[:: len(_SPREAD) // _TYPICAL] * len(rows)).astype(np.intp))
            apart = _apart(signs[:, None], signs[:, sample, None])
            apart[np.arange(len(sample)), sample] = _OUT_OF_REACH
            rows = rows[np.argsort(~apart.min(axis=0), kind="stable")[:count]]
        found: list[int] = rows.tolist()
        return found

    def _signs_of(self, rows: Numbers) -> Signs:
        # `take` would first copy every column, and indexing alone would order them badly.
        return np.ascontiguousarray(self._signs[:, rows])

    def _shortlist(self, query: Vectors) -> tuple[Numbers, NDArray[np.uint16]]:
        apart = _apart(self._signs, _signs(query[None]))
        rows = self._rows
        if len(rows) > COMPARED:
            visibly = apart | self._hidden
            # Each column has a row within its least, so enough are within the least of enough.
            width = max(COMPARED, len(visibly) // _COLUMN_ROWS)
            least = visibly[: len(visibly) // width * width].reshape(-1, width).min(axis=0)
            reach = np.partition(least, COMPARED - 1)[COMPARED - 1]
            rows = np.flatnonzero(visibly <= min(reach, _OUT_OF_REACH - 1))
            rows = rows[np.argsort(apart[rows], kind="stable")[:COMPARED]]
        vectors = widen(self._matrix.take(rows, axis=0))
        best = np.argsort(-np.vecdot(vectors, query), kind="stable")[:SHORTLIST]
        return rows[best], apart


def widen(halves: NDArray[np.float16]) -> Vectors:
    """Return finite half-precision numbers as single ones, seven times as fast as `astype`."""
    bits = halves.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x70000000  # the copies of the sign
    singles = bits.view(np.float32)
    singles *= 2.0**112  # the difference between the two exponent biases
    return singles


def _unexplained(query: Vectors, others: Vectors) -> Vectors:
    """What a ridge regression on `others` leaves: little of what many of them have in common."""
    overlaps = pairwise_cosines(others) + _RIDGE * np.eye(len(others), dtype=np.float32)
    explained: Vectors = np.linalg.solve(overlaps, others @ query).astype(np.float32) @ others
    return query - explained


def _apart(signs: Signs, others: Signs) -> NDArray[np.uint16]:
    """Return in how many signs each pair of columns differs."""
    differing = signs[0] ^ others[0]
    apart: NDArray[np.uint16] = np.bitwise_count(differing).astype(np.uint16)
    counts = (
        np.bitwise_count(np.bitwise_xor(a, b, out=differing))
        for a, b in zip(signs[1:], others[1:], strict=True)
    )
    # Bytes are added fastest, and one can count the signs of three numbers.
    for count in counts:
        for following in islice(counts, 2):
            count += following
        apart += count
    return apart


def _signs(vectors: NDArray[Any]) -> Signs:
    """A column for each vector, 64 signs to a number."""
    count, width = vectors.shape
    negative = np.zeros((count, width + -width % 64), np.bool_)
    negative[:, :width] = vectors.view(f"i{vectors.itemsize}") < 0
    return np.packbits(negative, axis=1).view(np.uint64).T
