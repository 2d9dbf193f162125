"""The search index: nominates the decisions that a text may be about.

It follows the decisions table lazily, so a write never waits for a model. It only nominates:
whatever is shown or scored afterwards is read from the decisions themselves.
"""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import accumulate
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from engines.language.embedding import Embedder
from engines.language.matching import Corpus, Matcher
from engines.language.words import TERMS_VERSION, terms
from ledger.access import Viewer
from ledger.log import marks
from ledger.log.database import Database

NOMINEES = 20
QUERY_TERMS = 64
RANKED_MATCHES = 2_000

_WORDS_MARK = "search:words"
_BATCH = 256
_EVERY_STATEMENT = ""  # counted like a term, so the corpus size needs no table scan
_RATIFIED = "status IN ('settled', 'superseded', 'retired')"

Progress = Callable[[int, int], None]


class SearchIndex:
    def __init__(self, database: Database, matcher: Matcher) -> None:
        self.matcher = matcher
        self._database = database
        self._lock = threading.Lock()
        self._vectors = _Vectors()

    def refresh(self, progress: Progress | None = None) -> None:
        """Take in whatever was proposed or reworded since the last time."""
        with self._lock:
            self._index_words()
            if self.matcher.embedder:
                self._embed(self.matcher.embedder, progress)

    def nominate(
        self, db: Connection, viewer: Viewer, text: str, each: int = NOMINEES
    ) -> list[int]:
        """Visible decisions that share words or meaning with the text.

        Ratified ones are drawn apart from the rest, so no pile of proposals can bury one.
        """
        queries = _word_queries(text, self.corpus(db, viewer))
        near = self._near(db, viewer, text, each * 20)
        parameters = {"near": json.dumps(near), "each": each, **viewer.parameters()}
        found: list[int] = []
        for kind in (_RATIFIED, f"NOT {_RATIFIED}"):
            wanted = f"{kind} AND {viewer.sees()}"
            for query, order in queries:
                by_words = f"""SELECT id FROM search_terms t CROSS JOIN decisions ON id = t.rowid
                               WHERE search_terms MATCH :query AND {wanted}
                               ORDER BY {order} LIMIT :each"""
                found += [row["id"] for row in db.execute(by_words, {"query": query, **parameters})]
            by_meaning = f"""SELECT d.id FROM json_each(:near) n CROSS JOIN decisions d
                             ON d.id = n.value WHERE {wanted} ORDER BY n.key LIMIT :each"""
            found += [row["id"] for row in db.execute(by_meaning, parameters)]
        return list(dict.fromkeys(found))

    def corpus(self, db: Connection, viewer: Viewer) -> Corpus:
        """Word statistics of visible decisions alone, so that a score gives nothing away."""
        sql = f"SELECT total(statements) FROM search_counts WHERE term = :term AND {viewer.sees()}"
        parameters = viewer.parameters()

        @cache
        def frequency(term: str) -> int:
            return int(db.execute(sql, {"term": term, **parameters}).fetchone()[0])

        return Corpus(size=frequency(_EVERY_STATEMENT), frequency=frequency)

    def _near(self, db: Connection, viewer: Viewer, text: str, count: int) -> list[int]:
        embedder = self.matcher.embedder
        if embedder is None or not text.strip():
            return []
        query = self.matcher.vector(text)
        with self._lock:
            channels = self._vectors.channels
            visible = db.execute(
                f"SELECT key FROM json_each(:channels) WHERE {viewer.sees('json_each.value')}",
                {"channels": json.dumps(list(channels)), **viewer.parameters()},
            )
            return self._vectors.nearest(query, [code for (code,) in visible], count)

    def _index_words(self) -> None:
        stale = "SELECT * FROM decisions WHERE worded_seq > ? ORDER BY worded_seq LIMIT ?"
        while True:
            with self._database.reading() as db:
                if not db.execute(stale, (indexed_through(db), 1)).fetchone():
                    return
            with self._database.writing() as db:
                for row in db.execute(stale, (indexed_through(db), _BATCH)).fetchall():
                    index_words(db, row["id"], row["channel"], terms(row["statement"] or ""))
                    marks.put(db, _WORDS_MARK, [TERMS_VERSION, row["worded_seq"]])

    def _embed(self, embedder: Embedder, progress: Progress | None) -> None:
        stale = """FROM decisions WHERE worded_seq > (
                       SELECT coalesce(max(worded_seq), 0) FROM search_vectors WHERE model = ?)"""
        with self._database.reading() as db:
            rows = db.execute(
                f"SELECT worded_seq, id, statement {stale} ORDER BY worded_seq", (embedder.name,)
            ).fetchall()
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            vectors = embedder.embed([row["statement"] or "" for row in batch]).astype(np.float16)
            with self._database.writing() as db:
                # Another process may have stored a newer wording while the model ran.
                db.executemany(
                    """INSERT INTO search_vectors VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
                       SET worded_seq = excluded.worded_seq, vector = excluded.vector
                       WHERE excluded.worded_seq > worded_seq""",
                    [
                        (embedder.name, row["worded_seq"], row["id"], vector.tobytes())
                        for row, vector in zip(batch, vectors, strict=True)
                    ],
                )
            if progress:
                progress(start + len(batch), len(rows))
        with self._database.reading() as db:
            self._vectors.load(db, embedder.name)


def _word_queries(text: str, corpus: Corpus) -> list[tuple[str, str]]:
    """FTS5 queries for a text, each with its ordering.

    Ranking reads every match, so only the rarest words are ranked. The others bring in the
    newest statements that hold them all or, where no word is rare, the least common one.
    """
    known = sorted(filter(corpus.frequency, dict.fromkeys(terms(text))), key=corpus.frequency)
    known = known[:QUERY_TERMS]
    ranked = sum(total <= RANKED_MATCHES for total in accumulate(map(corpus.frequency, known)))
    quoted = [f'"{term}"' for term in known]
    rare, common = quoted[:ranked], quoted[ranked:]
    queries = [(" AND ".join(common), "t.rowid DESC")] if common else []
    if rare:
        return [(" OR ".join(rare), "rank, id DESC"), *queries]
    return [*queries, (common[0], "t.rowid DESC")] if len(common) > 1 else queries


def indexed_through(db: Connection) -> int:
    """The last entry whose wording is in the word index."""
    with suppress(ValueError, TypeError):  # an unreadable mark only means indexing again
        version, seq = marks.get(db, _WORDS_MARK)
        if version == TERMS_VERSION:
            return int(seq)
    return 0


def index_words(db: Connection, decision: int, channel: str | None, words: list[str]) -> None:
    before = db.execute("SELECT terms FROM search_terms WHERE rowid = ?", (decision,)).fetchone()
    if before:
        dropped = [(term, channel or "") for term in {_EVERY_STATEMENT, *before[0].split()}]
        place = "WHERE term = ? AND channel = ?"
        db.executemany(f"UPDATE search_counts SET statements = statements - 1 {place}", dropped)
        db.executemany(f"DELETE FROM search_counts {place} AND statements = 0", dropped)
    db.execute(
        "INSERT OR REPLACE INTO search_terms (rowid, terms) VALUES (?, ?)",
        (decision, " ".join(words)),
    )
    db.executemany(
        """INSERT INTO search_counts VALUES (?, ?, 1)
           ON CONFLICT DO UPDATE SET statements = statements + 1""",
        [(term, channel or "") for term in {_EVERY_STATEMENT, *words}],
    )


class _Vectors:
    """Every statement's vector in memory, at the row of its decision's number."""

    def __init__(self) -> None:
        self.channels: dict[str | None, int] = {}
        self._through = 0
        self._size = 0
        self._matrix: NDArray[np.float32] = np.zeros((0, 0), np.float32)
        self._channel_codes: NDArray[np.int32] = np.zeros(0, np.int32)

    def load(self, db: Connection, model: str) -> None:
        rows = db.execute(
            """SELECT v.worded_seq, decision, channel, vector FROM search_vectors v
               JOIN decisions ON id = decision
               WHERE model = ? AND v.worded_seq > ? ORDER BY v.worded_seq""",
            (model, self._through),
        )
        for seq, decision, channel, blob in rows:
            vector = np.frombuffer(blob, np.float16)
            if decision >= len(self._matrix):
                self._grow(decision + decision // 4 + 64, len(vector))
            self._matrix[decision] = vector
            self._channel_codes[decision] = self.channels.setdefault(channel, len(self.channels))
            self._size = max(self._size, decision + 1)
            self._through = seq

    def nearest(self, query: NDArray[np.float32], channels: list[int], count: int) -> list[int]:
        visible = np.flatnonzero(np.isin(self._channel_codes[: self._size], channels))
        if not len(visible):
            return []
        distances = -(self._matrix[: self._size] @ query)[visible]
        best = np.argpartition(distances, min(count, len(visible)) - 1)[:count]
        return [int(row) for row in visible[best[np.argsort(distances[best])]]]

    def _grow(self, rows: int, width: int) -> None:
        matrix, codes = np.zeros((rows, width), np.float32), np.full(rows, -1, np.int32)
        if self._size:
            matrix[: self._size] = self._matrix[: self._size]
            codes[: self._size] = self._channel_codes[: self._size]
        self._matrix, self._channel_codes = matrix, codes
