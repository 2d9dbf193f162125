"""What one viewer sees of the search index, kept in memory until the ledger changes."""

import json
from functools import partial
from sqlite3 import Connection

from slipmark.engines.language.matching import Corpus
from slipmark.ledger.access import Viewer
from slipmark.ledger.search import records
from slipmark.ledger.search.indexer import EVERY_STATEMENT
from slipmark.ledger.search.numbers import Members
from slipmark.ledger.search.vectors import VectorTable, VisibleVectors

_KEPT_TERMS = 4096


class IndexView:
    """Reads each part when it is first needed. Every `db` must show the same state of the log."""

    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self._frequencies: dict[str, int] = {}
        self._vectors: dict[VectorTable, tuple[int, VisibleVectors]] = {}
        self._records: Members | None = None

    def corpus(self, db: Connection) -> Corpus:
        """Return word statistics of visible decisions alone, so that a score gives nothing away."""
        viewer, known = self.viewer, self._frequencies
        sql = f"SELECT total(statements) FROM search_counts WHERE term = :term AND {viewer.sees()}"
        parameters = viewer.parameters()
        if len(known) > _KEPT_TERMS:
            known.clear()

        def frequency(term: str) -> int:
            if (count := known.get(term)) is None:
                row = db.execute(sql, {"term": term, **parameters}).fetchone()
                count = known[term] = int(row[0])
            return count

        return Corpus(size=frequency(EVERY_STATEMENT), frequency=frequency)

    def vectors(self, db: Connection, table: VectorTable) -> VisibleVectors:
        through, kept = table.through, self._vectors.get(table)
        if kept is None or kept[0] != through:
            kept = self._vectors[table] = through, table.seen_by(partial(self._channels, db))
        return kept[1]

    def records(self, db: Connection) -> Members:
        if self._records is None:
            self._records = records.visible(db, self.viewer)
        return self._records

    def _channels(self, db: Connection, among: list[str | None]) -> list[str | None]:
        (visible,) = db.execute(
            f"""SELECT json_group_array(value) FROM json_each(:channels) c
                WHERE {self.viewer.sees("c.value")}""",
            {"channels": json.dumps(among), **self.viewer.parameters()},
        ).fetchone()
        return list(json.loads(visible))
