"""Every statement's vector in memory, and a quick search for the nearest."""

import threading
from collections.abc import Callable, Collection
from sqlite3 import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.language.embedding import Vectors

# The signs of a vector's parts pick this many, and their exact cosines put those in order.
SHORTLIST = 400
_LOADED_AT_ONCE = 4096


class VectorTable:
    """A decision's row is its number. Safe to share between threads."""

    def __init__(self, model: str, width: int) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._through = 0
        self._size = 0
        self._codes: dict[str | None, int] = {}  # from 1: a row without a vector has 0
        self._matrix = np.zeros((0, width), np.float16)
        self._signs = _signs(self._matrix)
        self._channels = np.zeros(0, np.int32)

    def load(self, db: Connection) -> None:
        """Take in the vectors that were stored since the last time."""
        with self._lock:
            stored = db.execute(
                """SELECT v.worded_seq, decision, channel, vector FROM search_vectors v
                   JOIN decisions ON id = decision
                   WHERE model = ? AND v.worded_seq > ? AND length(vector) = ?
                   ORDER BY v.worded_seq""",
                (self._model, self._through, self._matrix.shape[1] * self._matrix.itemsize),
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
                self._size, self._through = max(self._size, max(decisions) + 1), seqs[-1]

    def of(self, decision: int) -> Vectors | None:
        """None if it has not been embedded. It may be of an earlier wording, or a later one."""
        with self._lock:
            if decision < self._size and self._channels[decision]:
                return np.array(self._matrix[decision], np.float32)
        return None

    def nearest(
        self, query: Vectors, visible: Callable[[list[str | None]], Collection[str | None]]
    ) -> tuple[list[int], NDArray[np.uint16]]:
        """The nearest decisions in visible channels, and in how many signs each row differs."""
        with self._lock:
            apart = np.zeros(self._size, np.uint16)
            for column, signs in zip(self._signs, _signs(query[None]), strict=True):
                apart += np.bitwise_count(column[: self._size] ^ signs)
            shown = np.zeros(len(self._codes) + 1, np.bool_)
            shown[[self._codes[channel] for channel in visible(list(self._codes))]] = True
            allowed = shown.take(self._channels[: self._size])
            reach = np.searchsorted(np.bincount(apart[allowed]).cumsum(), SHORTLIST)
            rows = np.flatnonzero(allowed & (apart <= int(reach)))
            rows = rows[np.argsort(apart[rows], kind="stable")[:SHORTLIST]]
            cosines = self._matrix[rows].astype(np.float32) @ query
        return rows[np.argsort(-cosines, kind="stable")].tolist(), apart

    def _grow(self, highest: int) -> None:
        def grown(old: NDArray[Any]) -> NDArray[Any]:
            new = np.zeros((highest + highest // 4 + 64, *old.shape[1:]), old.dtype)
            new[: self._size] = old[: self._size]
            return new

        self._matrix, self._channels = grown(self._matrix), grown(self._channels)
        self._signs = grown(self._signs.T).T.copy()


def _signs(vectors: NDArray[Any]) -> NDArray[np.uint64]:
    """A column for each vector, 64 signs to a number."""
    packed = np.packbits(vectors.view(f"i{vectors.itemsize}") < 0, axis=1)
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64).T
