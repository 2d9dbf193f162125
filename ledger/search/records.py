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
from slipmark.ledger.search.numbers import Members, Numbers, read_members, read_numbers
from slipmark.ledger.search.vectors import widen

NOMINEES = 12  # by words, and as many again by meaning

_WEIGHTS = records.FULL_WEIGHT + 1  # so that a decision and a weight can be read as one number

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


def visible(db: Connection, viewer: Viewer) -> Members:
    if db.execute("SELECT max(decision) FROM search_records").fetchone()[0] is None:
        return np.zeros(1, np.bool_)
    sql = f"SELECT group_concat(decision) FROM search_records WHERE {viewer.sees()}"
    return read_members(db.execute(sql, viewer.parameters()))


def bm25(db: Connection, shown: Members, terms: Sequence[str]) -> NDArray[np.float64]:
    """Return the scores by decision number. Only the records that are `shown` are counted."""
    scores, rarities, count = np.zeros(len(shown)), [], np.count_nonzero(shown)
    sql = "SELECT group_concat(decision * ? + weight) FROM search_record_terms WHERE term = ?"
    for term in terms:
        holding, weights = np.divmod(read_numbers(db.execute(sql, (_WEIGHTS, term))), _WEIGHTS)
        seen = shown.take(holding, mode="clip")
        rarities.append(records.rarity(int(np.count_nonzero(seen)), int(count)))
        scores[holding[seen]] += rarities[-1] * weights[seen] / records.FULL_WEIGHT
    return scores / records.query_scale(rarities)


def best(scores: NDArray[np.float64], count: int) -> Numbers:
    """Return the decisions with the highest scores above zero, best first."""
    found = np.flatnonzero(scores)
    if len(found) > count:
        found = found[scores[found] >= np.partition(scores[found], -count)[-count]]
    return found[np.argsort(-scores[found], kind="stable")[:count]]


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
    cosines = (widen(np.frombuffer(stored, np.float16)).reshape(-1, len(query)) @ query).tolist()
    return max(cosines), sum(cosines) / len(cosines)


def _names(ruled_out: str | None) -> list[str]:
    # A replaced choice is found through the decision that made it.
    return [each["name"] for each in json.loads(ruled_out or "[]") if "if_replacing" not in each]
