"""Checks the index of details, reasons and ruled-out names against the decisions."""

import random
from sqlite3 import Connection, Row

import numpy as np

from slipmark.engines.language.embedding import Embedder, unit
from slipmark.ledger.audit import replica
from slipmark.ledger.audit.replica import TableDiffersError
from slipmark.ledger.decisions.queries import ref
from slipmark.ledger.search import indexer, records

SAMPLED_RECORDS = 4

_WORD_TABLES = {"search_records": "decision", "search_record_terms": "term, decision"}
# A vector is kept at half precision, and another processor rounds the model's sums otherwise.
_LENGTH_TOLERANCE, _LEAST_LIKENESS = 0.01, 0.9


def check_words(db: Connection, rebuilt: Connection) -> None:
    """Compare the terms with the log's. Those of a newer wording are about to be redone."""
    through = indexer.indexed_through(db)
    indexed = """SELECT * FROM decisions
                 WHERE worded_seq <= ? AND coalesce(details, reason, ruled_out) IS NOT NULL"""
    for row in rebuilt.execute(indexed, (through,)):
        records.index_words(rebuilt, row)
    for table in _WORD_TABLES:
        stale = db.execute(
            f"""SELECT t.* FROM decisions d CROSS JOIN {table} t ON decision = id
                WHERE d.worded_seq > ?""",
            (through,),
        )
        places = ", ".join("?" * len(stale.description))
        rebuilt.executemany(f"INSERT INTO {table} VALUES ({places})", stale)
    replica.compare(db, rebuilt, _WORD_TABLES)


def check_vectors(db: Connection, embedder: Embedder | None, *, every: bool) -> None:
    """Check each record's vectors for place, number and length. A loaded model remakes some."""
    misplaced = db.execute(
        """SELECT decision FROM search_passages p WHERE NOT EXISTS (
               SELECT 1 FROM search_records r
               WHERE (r.decision, r.worded_seq) = (p.decision, p.worded_seq))
           UNION ALL
           SELECT decision FROM (SELECT model, max(worded_seq) AS through FROM search_passages
                                 GROUP BY model) m CROSS JOIN search_records r
           JOIN decisions d ON (d.id, d.worded_seq) = (r.decision, r.worded_seq)
           WHERE r.worded_seq <= through AND NOT EXISTS (
               SELECT 1 FROM search_passages p
               WHERE (p.model, p.decision) = (m.model, r.decision))"""
    ).fetchone()
    if misplaced:
        raise _wrong_vectors(misplaced[0])
    (count,) = db.execute("SELECT count(*) FROM search_passages").fetchone()
    share = 1 if every else SAMPLED_RECORDS / max(count, 1)
    rows = db.execute(
        """SELECT * FROM search_passages p JOIN decisions d
           ON (id, d.worded_seq) = (decision, p.worded_seq)
           WHERE coalesce(vector, passages) IS NOT NULL"""
    )
    for row in rows:
        remake = embedder and row["model"] == embedder.name and random.random() < share
        if not _is_valid(row, embedder if remake else None):
            raise _wrong_vectors(row["id"])


def _is_valid(row: Row, embedder: Embedder | None) -> bool:
    texts = records.embedded_passages(row)
    mean, joined = row["vector"] or b"", row["passages"] or b""
    if not joined or len(mean) % 2 or len(joined) != len(mean) * len(texts):
        return False
    stored = np.frombuffer(joined, np.float16).astype(np.float32).reshape(len(texts), -1)
    lengths = [*(stored**2).sum(axis=1), unit(stored.sum(axis=0)) @ np.frombuffer(mean, np.float16)]
    if not all(abs(each - 1) < _LENGTH_TOLERANCE for each in lengths):
        return False
    made = embedder.embed(texts) if embedder else stored
    return made.shape == stored.shape and bool((made * stored).sum(axis=1).min() >= _LEAST_LIKENESS)


def _wrong_vectors(decision: int) -> TableDiffersError:
    return TableDiffersError(f"the table search_passages does not match the log at {ref(decision)}")
