"""Writes the search index: the words and vectors of decisions that are new or reworded."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from sqlite3 import Connection, Row

import numpy as np

from slipmark.engines.language.embedding import Embedder
from slipmark.engines.language.kinds import INDEX_VERSION, search_terms
from slipmark.engines.language.records import RECORDS_VERSION
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.database import Database
from slipmark.ledger.search import records

BATCH = 256

_WORDS_MARK = "search:words"
_WORDS_VERSION = f"{INDEX_VERSION}:{RECORDS_VERSION}"
_AWAITED_RECORDS = 8  # a query waits for this many to be embedded, and no more
_IN_PASSING = 16  # statements of a large backlog that a query embeds
EVERY_STATEMENT = ""  # counted like a term, so the corpus size needs no table scan
_UNEMBEDDED = """FROM decisions WHERE worded_seq > (
                     SELECT coalesce(max(worded_seq), 0) FROM search_vectors WHERE model = ?)"""


class Indexer:
    def __init__(self, database: Database, embedder: Embedder | None) -> None:
        self._database = database
        self._embedder = embedder
        self._embedding = threading.Lock()

    def index_all(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Take in whatever was proposed or reworded since the last time, however long it takes."""
        self._index_words()
        if embedder := self._embedder:
            with self._embedding:
                with self._database.reading() as db:
                    count = db.execute(f"SELECT count(*) {_UNEMBEDDED}", (embedder.name,))
                    statements, done = count.fetchone()[0], 0
                    waiting = records.unembedded(db, embedder.name)
                total = statements + len(waiting)
                while done < statements and (batch := self._backlog(embedder, BATCH)):
                    self._embed(embedder, batch)
                    done = min(done + len(batch), statements)
                    if progress:
                        progress(done, total)
            for done, each in enumerate(waiting, statements + 1):
                # Locked for one at a time, so that a query can embed a new statement meanwhile.
                with self._embedding:
                    records.embed(self._database, embedder, *each)
                if progress:
                    progress(done, total)

    def index_some(self) -> bool:
        """`index_all` for a query, which never waits for a large backlog to be embedded.

        False if some statements can be found only by their words for now.
        """
        self._index_words()
        embedder = self._embedder
        if embedder is None:
            return True
        waiting = len(self._backlog(embedder, BATCH + 1))
        small = waiting <= BATCH
        if waiting and self._embedding.acquire(blocking=small):
            try:
                self._embed(embedder, self._backlog(embedder, BATCH if small else _IN_PASSING))
            finally:
                self._embedding.release()
        small &= self._catch_up_records(embedder)
        return small

    def _catch_up_records(self, embedder: Embedder) -> bool:
        """Embed a few waiting records, or one of many. Return whether that was all of them."""
        with self._database.reading() as db:
            waiting = records.unembedded(db, embedder.name, _AWAITED_RECORDS + 1)
        small = len(waiting) <= _AWAITED_RECORDS
        if waiting and self._embedding.acquire(blocking=small):
            try:
                for each in waiting if small else waiting[:1]:
                    records.embed(self._database, embedder, *each)
            finally:
                self._embedding.release()
        return small

    def _index_words(self) -> None:
        stale = "SELECT * FROM decisions WHERE worded_seq > ? ORDER BY worded_seq LIMIT ?"
        while True:
            with self._database.reading() as db:
                if not db.execute(stale, (indexed_through(db), 1)).fetchone():
                    return
            with self._database.writing() as db:
                for row in db.execute(stale, (indexed_through(db), BATCH)).fetchall():
                    words = search_terms(row["statement"] or "")
                    index_words(db, row["id"], row["channel"], words)
                    records.index_words(db, row)
                    bookmarks.put(db, _WORDS_MARK, [_WORDS_VERSION, row["worded_seq"]])

    def _backlog(self, embedder: Embedder, limit: int) -> list[Row]:
        with self._database.reading() as db:
            sql = f"SELECT worded_seq, id, statement {_UNEMBEDDED} ORDER BY worded_seq LIMIT ?"
            return db.execute(sql, (embedder.name, limit)).fetchall()

    def _embed(self, embedder: Embedder, batch: Sequence[Row]) -> None:
        vectors = embedder.embed([row["statement"] or "" for row in batch])
        with self._database.writing() as db:
            # It may have been reworded or erased while the model ran.
            db.executemany(
                """INSERT OR REPLACE INTO search_vectors
                   SELECT ?, worded_seq, id, ? FROM decisions WHERE id = ? AND worded_seq = ?""",
                [
                    (embedder.name, vector.astype(np.float16).tobytes(), decision, seq)
                    for (seq, decision, _), vector in zip(batch, vectors, strict=True)
                ],
            )


def indexed_through(db: Connection) -> int:
    """The last entry whose wording is in the word index."""
    with suppress(ValueError, TypeError):  # an unreadable mark only means indexing again
        version, seq = bookmarks.get(db, _WORDS_MARK)
        if version == _WORDS_VERSION:
            return int(seq)
    return 0


def index_words(db: Connection, decision: int, channel: str | None, words: list[str]) -> None:
    before = db.execute("SELECT terms FROM search_terms WHERE rowid = ?", (decision,)).fetchone()
    if before:
        dropped = [(term, channel or "") for term in {EVERY_STATEMENT, *before[0].split()}]
        place = "WHERE term = ? AND channel = ?"
        db.executemany(f"UPDATE search_counts SET statements = statements - 1 {place}", dropped)
        db.executemany(f"DELETE FROM search_counts {place} AND statements = 0", dropped)
    add_words(db, [(decision, channel, words)])


def add_words(db: Connection, worded: Sequence[tuple[int, str | None, list[str]]]) -> None:
    """For decisions whose earlier words, if they had any, are no longer counted."""
    db.executemany(
        "INSERT OR REPLACE INTO search_terms (rowid, terms) VALUES (?, ?)",
        [(decision, " ".join(words)) for decision, _, words in worded],
    )
    counts = Counter(
        (term, channel or "") for _, channel, words in worded for term in {EVERY_STATEMENT, *words}
    )
    db.executemany(
        """INSERT INTO search_counts VALUES (?, ?, ?)
           ON CONFLICT DO UPDATE SET statements = statements + excluded.statements""",
        [(*key, count) for key, count in counts.items()],
    )
