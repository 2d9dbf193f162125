"""The index of what decisions say beyond their statements: details, reasons and ruled-out names."""

import json
from collections.abc import Collection, Sequence
from sqlite3 import Connection, Row

import numpy as np
from numpy.typing import NDArray

from slipmark.engines.language import records
from slipmark.engines.language.embedding import Vectors
from slipmark.engines.language.records import RecordScores
from slipmark.ledger.access import Viewer

NOMINEES = 12  # by words, and as many again by meaning

# Those above the model's last vector, and those whose vectors an erasure has emptied.
_UNEMBEDDED = """
    SELECT decision, worded_seq FROM search_passages WHERE model = :model AND passages IS NULL
    UNION ALL SELECT * FROM (
        SELECT decision, worded_seq FROM search_records WHERE worded_seq > (
            SELECT coalesce(max(worded_seq), 0) FROM search_passages WHERE model = :model)
        ORDER BY worded_seq)"""


def passages_of(decision: Row) -> list[str]:
    """Return a decision's passages, or none if it has only a statement."""
    texts = [decision["details"], decision["reason"], *_names(decision["ruled_out"])]
    if not decision["statement"] or not any(texts):
        return []
    return records.passages(decision["statement"], [text for text in texts if text])


def embedded_passages(decision: Row) -> list[str]:
    return passages_of(decision)[: records.EMBEDDED_PASSAGES]


def index_words(db: Connection, decision: Row) -> None:
    """Replace a decision's terms, and drop the vectors of its earlier wordings."""
    number, seq = decision["id"], decision["worded_seq"]
    if db.execute("DELETE FROM search_records WHERE decision = ?", (number,)).rowcount:
        db.execute("DELETE FROM search_record_terms WHERE decision = ?", (number,))
        sql = "DELETE FROM search_passages WHERE decision = ? AND worded_seq != ?"
        db.execute(sql, (number, seq))
    if texts := passages_of(decision):
        db.execute(
            "INSERT INTO search_records VALUES (?, ?, ?, ?)",
            (number, seq, decision["channel"], records.is_whole(decision["details"])),
        )
        db.executemany(
            "INSERT INTO search_record_terms VALUES (?, ?, ?)",
            [(term, number, weight) for term, weight in records.term_weights(texts).items()],
        )


def forget(db: Connection, decision: Row) -> None:
    """Index what an erasure has left of a decision. Its vectors are made again later."""
    index_words(db, decision)
    if passages_of(decision):
        sql = "UPDATE search_passages SET vector = NULL, passages = NULL WHERE decision = ?"
    else:
        sql = "DELETE FROM search_passages WHERE decision = ?"
    db.execute(sql, (decision["id"],))


def unembedded(db: Connection, model: str, limit: int = -1) -> list[Row]:
    """Return each waiting record's decision and worded_seq, in the order to embed them."""
    return db.execute(f"{_UNEMBEDDED} LIMIT :limit", {"model": model, "limit": limit}).fetchall()


def read(db: Connection, decision: int) -> Row:
    row: Row = db.execute("SELECT * FROM decisions WHERE id = ?", (decision,)).fetchone()
    return row


def visible(db: Connection, viewer: Viewer) -> NDArray[np.int64]:
    if db.execute("SELECT max(decision) FROM search_records").fetchone()[0] is None:
        return _numbers(None)
    sql = f"SELECT group_concat(decision) FROM search_records WHERE {viewer.sees()}"
    return _numbers(db.execute(sql, viewer.parameters()).fetchone()[0])


def bm25(db: Connection, among: NDArray[np.int64], terms: Sequence[str]) -> dict[int, float]:
    """Return the score of each record that holds a term, best first. Only `among` are counted."""
    scores, rarities = np.zeros(among.max() + 1), []
    for term in terms:
        postings = db.execute(
            """SELECT group_concat(decision), group_concat(weight) FROM search_record_terms
               WHERE term = ?""",
            (term,),
        )
        holding, weights = map(_numbers, postings.fetchone())
        seen = np.isin(holding, among)
        rarities.append(records.rarity(int(seen.sum()), len(among)))
        scores[holding[seen]] += rarities[-1] * weights[seen] / records.FULL_WEIGHT
    found = np.flatnonzero(scores)
    found = found[np.argsort(-scores[found], kind="stable")]
    scaled = scores[found] / records.query_scale(rarities)
    return dict(zip(found.tolist(), scaled.tolist(), strict=True))


def score(
    db: Connection,
    by_words: dict[int, float],
    terms: Collection[str],
    meaning: tuple[str, Vectors] | None,
) -> dict[int, RecordScores]:
    """Return the scores of these records. `meaning` is a model's name and its query vector."""
    model, query = meaning or (None, None)
    # In a question about the past, `history` lacks a later wording, which must not be scored.
    rows = db.execute(
        """SELECT r.decision, whole, ruled_out, passages FROM json_each(?) n
           CROSS JOIN search_records r ON r.decision = n.value
           CROSS JOIN decisions d ON (d.id, d.worded_seq) = (r.decision, r.worded_seq)
           LEFT JOIN search_passages p
               ON (p.model, p.decision, p.worded_seq) = (?, r.decision, r.worded_seq)
           WHERE EXISTS (SELECT 1 FROM history h WHERE h.decision = d.id AND seq = r.worded_seq)""",
        (json.dumps(list(by_words)), model),
    )
    return {
        decision: RecordScores(
            by_words[decision],
            _cosines(passages, query),
            bool(whole),
            records.names_any(terms, _names(ruled_out)),
        )
        for decision, whole, ruled_out, passages in rows
    }


def _cosines(stored: bytes | None, query: Vectors | None) -> tuple[float, float] | None:
    if not stored or query is None or len(stored) % (2 * len(query)):
        return None
    cosines = np.frombuffer(stored, np.float16).astype(np.float32).reshape(-1, len(query)) @ query
    return float(cosines.max()), float(cosines.mean())


def _names(ruled_out: str | None) -> list[str]:
    # A replaced choice is found through the decision that made it.
    return [each["name"] for each in json.loads(ruled_out or "[]") if "if_replacing" not in each]


def _numbers(joined: str | None) -> NDArray[np.int64]:
    return np.fromstring(joined or "", np.int64, sep=",")
