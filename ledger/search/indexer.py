"""Writes the search index: the words and vectors of decisions that are new or reworded.

Vectors are stored in the order of their wordings, so the newest one shows how far the index is.
"""

import json
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from sqlite3 import Connection, Row
from typing import NamedTuple

import numpy as np

from slipmark.engines.language.embedding import Embedder, Vectors, unit
from slipmark.engines.language.kinds import INDEX_VERSION, search_terms
from slipmark.engines.language.records import RECORDS_VERSION
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.database import Database
from slipmark.ledger.search import records
from slipmark.util.parallel import map_in_order

BATCH = 256
EVERY_STATEMENT = ""  # counted like a term, so the corpus size needs no table scan

_WORDS_MARK = "search:words"
_WORDS_VERSION = f"{INDEX_VERSION}:{RECORDS_VERSION}"
_AWAITED_RECORDS = 8  # a query waits for this many to be embedded, and no more
_IN_PASSING = 16  # statements of a large backlog that a query embeds
_BATCH_PASSAGES = 24  # short records share a commit until they have this many
_MOST_AHEAD = 30_000  # vectors, about 50 MB
_POLL_SECONDS = 0.05
_UNEMBEDDED = """FROM decisions WHERE worded_seq > max(:after, (
    SELECT coalesce(max(worded_seq), 0) FROM search_vectors WHERE model = :model))"""


class _Record(NamedTuple):
    decision: int
    worded_seq: int
    passages: list[str]


class Indexer:
    def __init__(self, database: Database, embedder: Embedder | None) -> None:
        self._database = database
        self._vectors = embedder and _VectorWriter(database, embedder)

    def index_all(self, progress: Callable[[int, int], None] | None, threads: int = 1) -> None:
        """Index everything that is new or reworded, running the model on this many threads."""
        self.index_new_words()
        if self._vectors:
            self._vectors.embed_all(progress or (lambda done, total: None), threads)

    def embedding_ahead(self) -> AbstractContextManager[None]:
        """Embed new statements on another thread during a block, for `index_all` to store."""
        return self._vectors.embedding_ahead() if self._vectors else nullcontext()

    def index_some(self) -> bool:
        """Index what a query can wait for. Return False if some vectors are still missing."""
        self.index_new_words()
        if not self._vectors:
            return True
        return self._vectors.embed_some_statements() & self._vectors.embed_some_records()

    def index_new_words(self) -> None:
        stale = "SELECT * FROM decisions WHERE worded_seq > ? ORDER BY worded_seq LIMIT ?"
        while True:
            with self._database.reading() as db:
                if not db.execute(stale, (indexed_through(db), 1)).fetchone():
                    return
            with self._database.writing() as db:
                if rows := db.execute(stale, (indexed_through(db), BATCH)).fetchall():
                    index_words(db, rows)
                    for row in rows:
                        records.index_words(db, row)
                    bookmarks.put(db, _WORDS_MARK, [_WORDS_VERSION, rows[-1]["worded_seq"]])


class _VectorWriter:
    def __init__(self, database: Database, embedder: Embedder) -> None:
        self._database = database
        self._embedder = embedder
        self._lock = threading.Lock()
        self._ahead: dict[str, Vectors] = {}

    @contextmanager
    def embedding_ahead(self) -> Iterator[None]:
        """The vectors wait in memory, because the block may hardly ever release the write lock."""
        stop = threading.Event()

        def embed() -> None:
            after = 0
            while not stop.is_set() and len(self._ahead) < _MOST_AHEAD:
                if batch := self._backlog(_IN_PASSING, after):
                    texts, after = _texts(batch), batch[-1]["worded_seq"]
                    self._ahead.update(zip(texts, self._embedder.embed(texts), strict=True))
                else:
                    stop.wait(_POLL_SECONDS)

        # An error only ends the head start. `embed_all` reports it if it happens again.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(embed)
            try:
                yield
            finally:
                stop.set()

    def embed_all(self, progress: Callable[[int, int], None], threads: int) -> None:
        with self._lock:
            with self._database.reading() as db:
                among = {"model": self._embedder.name, "after": 0}
                (statements,) = db.execute(f"SELECT count(*) {_UNEMBEDDED}", among).fetchone()
                waiting = records.unembedded(db, self._embedder.name)
            done, total = 0, statements + len(waiting)
            batches = self._statement_batches(statements)
            with closing(map_in_order(self._embed_statements, batches, threads)) as embedded:
                for batch, vectors in embedded:
                    self._store_statements(batch, vectors)
                    done = min(done + len(batch), statements)
                    progress(done, total)
        done, groups = statements, self._record_batches(waiting)
        with closing(map_in_order(self._embed_records, groups, threads)) as results:
            while done < total:
                # Locked for one batch at a time, so that a query can embed a new statement.
                with self._lock:
                    group, passage_vectors = next(results)
                    self._store_records(group, passage_vectors)
                done += len(group)
                progress(done, total)

    def embed_some_statements(self) -> bool:
        """Embed a small backlog, or a few of a large one. Return whether that was all of it."""
        waiting = len(self._backlog(BATCH + 1))
        small = waiting <= BATCH
        if waiting and self._lock.acquire(blocking=small):
            try:
                batch = self._backlog(BATCH if small else _IN_PASSING)
                self._store_statements(batch, self._embed_statements(batch))
            finally:
                self._lock.release()
        return small

    def embed_some_records(self) -> bool:
        """Embed a few waiting records, or one of many. Return whether that was all of them."""
        with self._database.reading() as db:
            waiting = records.unembedded(db, self._embedder.name, _AWAITED_RECORDS + 1)
        small = len(waiting) <= _AWAITED_RECORDS
        if waiting and self._lock.acquire(blocking=small):
            try:
                for batch in self._record_batches(waiting if small else waiting[:1]):
                    self._store_records(batch, self._embed_records(batch))
            finally:
                self._lock.release()
        return small

    def _backlog(self, limit: int, after: int = 0) -> list[Row]:
        with self._database.reading() as db:
            return db.execute(
                f"SELECT worded_seq, id, statement {_UNEMBEDDED} ORDER BY worded_seq LIMIT :limit",
                {"model": self._embedder.name, "after": after, "limit": limit},
            ).fetchall()

    def _statement_batches(self, count: int) -> Iterator[list[Row]]:
        after = 0
        while count > 0 and (batch := self._backlog(BATCH, after)):
            yield batch
            count, after = count - len(batch), batch[-1]["worded_seq"]

    def _record_batches(self, waiting: Sequence[Row]) -> Iterator[list[_Record]]:
        batch: list[_Record] = []
        for decision, worded_seq in waiting:
            with self._database.reading() as db:
                batch.append(_Record(decision, worded_seq, _passages(db, decision)))
            if sum(len(each.passages) for each in batch) >= _BATCH_PASSAGES:
                yield batch
                batch = []
        if batch:
            yield batch

    def _embed_statements(self, batch: list[Row]) -> list[Vectors]:
        return [
            self._ahead[text] if text in self._ahead else self._embedder.encode(text).vector
            for text in _texts(batch)
        ]

    def _embed_records(self, batch: list[_Record]) -> list[Vectors]:
        return [self._embedder.embed(each.passages) for each in batch]

    def _store_statements(self, batch: list[Row], vectors: list[Vectors]) -> None:
        with self._database.writing() as db:
            # It may have been reworded or erased while the model ran.
            db.executemany(
                """INSERT OR REPLACE INTO search_vectors SELECT ?, worded_seq, id, ? FROM decisions
                   WHERE worded_seq = ? AND id = ? AND statement IS ?""",
                [
                    (self._embedder.name, _blob(vector), *row)
                    for row, vector in zip(batch, vectors, strict=True)
                ],
            )

    def _store_records(self, batch: list[_Record], vectors: list[Vectors]) -> None:
        """Store the vectors of each record's passages, and the direction of their mean."""
        with self._database.writing() as db:
            for (decision, worded_seq, passages), rows in zip(batch, vectors, strict=True):
                # It may have been reworded or erased while the model ran.
                unchanged = _passages(db, decision) == passages
                blobs = (_blob(unit(rows.sum(axis=0))), _blob(rows)) if unchanged else (None, None)
                db.execute(
                    """INSERT OR REPLACE INTO search_passages SELECT ?, worded_seq, decision, ?, ?
                       FROM search_records WHERE decision = ? AND worded_seq = ?""",
                    (self._embedder.name, *blobs, decision, worded_seq),
                )


def _texts(batch: list[Row]) -> list[str]:
    return [row["statement"] or "" for row in batch]


def _passages(db: Connection, decision: int) -> list[str]:
    return records.embedded_passages(records.read(db, decision))


def _blob(vectors: Vectors) -> bytes:
    return vectors.astype(np.float16).tobytes()


def indexed_through(db: Connection) -> int:
    """The last entry whose wording is in the word index."""
    with suppress(ValueError, TypeError):  # an unreadable mark only means indexing again
        version, seq = bookmarks.get(db, _WORDS_MARK)
        if version == _WORDS_VERSION:
            return int(seq)
    return 0


def index_words(db: Connection, decisions: Sequence[Row]) -> None:
    """Index the words of these decisions' statements, in place of any earlier ones."""
    channels = {row["id"]: row["channel"] or "" for row in decisions}
    earlier = db.execute(
        "SELECT t.rowid, terms FROM json_each(?) n CROSS JOIN search_terms t ON t.rowid = n.value",
        (json.dumps(list(channels)),),
    )
    dropped = [
        (term, channels[decision])
        for decision, words in earlier
        for term in {EVERY_STATEMENT, *words.split()}
    ]
    place = "WHERE term = ? AND channel = ?"
    db.executemany(f"UPDATE search_counts SET statements = statements - 1 {place}", dropped)
    db.executemany(f"DELETE FROM search_counts {place} AND statements = 0", dropped)
    worded = {row["id"]: search_terms(row["statement"] or "") for row in decisions}
    db.executemany(
        "INSERT OR REPLACE INTO search_terms (rowid, terms) VALUES (?, ?)",
        [(decision, " ".join(words)) for decision, words in worded.items()],
    )
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for decision, words in worded.items():
        counts[channels[decision]].update({EVERY_STATEMENT, *words})
    for channel, counted in counts.items():
        add_counts(db, channel, counted)


def add_counts(db: Connection, channel: str, counts: Counter[str]) -> None:
    """Add to the number of a channel's statements that have each term."""
    # One statement, since binding three values for each term would take longer than the work.
    db.execute(
        """INSERT INTO search_counts SELECT key, ?, value FROM json_each(?) WHERE true
           ON CONFLICT DO UPDATE SET statements = statements + excluded.statements""",
        (channel, json.dumps(counts, ensure_ascii=False)),
    )
