"""Checks the stored vectors against the decisions, and takes erased words out of the index."""

import random
from collections.abc import Collection
from itertools import groupby
from operator import itemgetter
from sqlite3 import Connection, Row

import numpy as np

from slipmark.engines.language.embedding import Embedder
from slipmark.ledger.audit import record_index_check
from slipmark.ledger.audit.replica import TableDiffersError
from slipmark.ledger.decisions.queries import ref
from slipmark.ledger.search import indexer, records

PREFIX = "search_"
SAMPLED_VECTORS = 32

_BATCH = 256
# A vector is kept at half precision, and a quantised model's result varies with its batch.
_LENGTH_TOLERANCE, _LEAST_LIKENESS = 0.01, 0.9


def check_vectors(db: Connection, embedder: Embedder | None, *, every: bool) -> None:
    """Each must be in its place and of unit length. A loaded model remakes some, or `every` one."""
    misplaced = db.execute(
        """SELECT decision FROM search_vectors v LEFT JOIN decisions d ON id = decision
           WHERE d.id IS NULL OR v.worded_seq NOT IN (
               SELECT seq FROM history WHERE history.decision = d.id AND seq <= d.worded_seq)
           UNION ALL
           SELECT id FROM (SELECT model, max(worded_seq) AS through FROM search_vectors
                           GROUP BY model) m CROSS JOIN decisions d
           WHERE d.worded_seq <= through AND statement IS NOT NULL AND NOT EXISTS (
               SELECT 1 FROM search_vectors v
               WHERE (v.model, v.worded_seq, decision) = (m.model, d.worded_seq, d.id))"""
    ).fetchone()
    if misplaced:
        raise _wrong_vector(misplaced[0])
    (count,) = db.execute("SELECT count(*) FROM search_vectors").fetchone()
    share = 1 if every else SAMPLED_VECTORS / max(count, 1)
    rows = db.execute(
        """SELECT id, model, vector, statement FROM search_vectors v JOIN decisions d
           ON (id, d.worded_seq) = (decision, v.worded_seq) WHERE statement IS NOT NULL"""
    )
    widths: dict[str, int] = {}
    while batch := rows.fetchmany(_BATCH):
        for decision, model, blob, _ in batch:
            if len(blob) % 2 or len(blob) != widths.setdefault(model, len(blob)):
                raise _wrong_vector(decision)
        for _, alike in groupby(batch, key=itemgetter("model")):
            _check_lengths(list(alike))
        if embedder:
            ours = [row for row in batch if row["model"] == embedder.name]
            _remake(embedder, [row for row in ours if random.random() < share])
    record_index_check.check_vectors(db, embedder, every=every)


def forget(db: Connection, erased: Collection[int]) -> None:
    """Call once the decisions table has lost these statements."""
    for decision in erased:
        row = records.read(db, decision)
        indexer.index_words(db, [row])
        records.forget(db, row)
        # An erased earlier wording may still have its vector, where the index lags.
        db.execute(
            """DELETE FROM search_vectors WHERE decision = ?1 AND worded_seq NOT IN (
                   SELECT worded_seq FROM decisions WHERE id = ?1 AND statement IS NOT NULL)""",
            (decision,),
        )
    # FTS5 keeps a deleted row's terms until its segments are merged.
    db.execute("INSERT INTO search_terms (search_terms) VALUES ('optimize')")


def _check_lengths(rows: list[Row]) -> None:
    joined = np.frombuffer(b"".join(row["vector"] for row in rows), np.float16)
    vectors = joined.astype(np.float32).reshape(len(rows), len(joined) // len(rows))
    is_unit = abs(np.einsum("ij,ij->i", vectors, vectors) - 1) < _LENGTH_TOLERANCE
    if not is_unit.all():
        raise _wrong_vector(rows[is_unit.argmin()]["id"])


def _remake(embedder: Embedder, rows: list[Row]) -> None:
    if not rows:
        return
    made = embedder.embed([row["statement"] for row in rows])
    for row, expected in zip(rows, made, strict=True):
        stored = np.frombuffer(row["vector"], np.float16)
        if stored.shape != expected.shape or stored @ expected < _LEAST_LIKENESS:
            raise _wrong_vector(row["id"])


def _wrong_vector(decision: int) -> TableDiffersError:
    return TableDiffersError(f"the table search_vectors does not match the log at {ref(decision)}")
