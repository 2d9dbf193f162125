"""The search index: nominates the decisions that a text may be about.

It follows the decisions table lazily, so a write never waits for a model. Whatever is shown is
read from the decisions themselves, and no stored vector is trusted to make one binding.
"""

import json
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import accumulate
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from slipmark.engines.language.embedding import Vectors
from slipmark.engines.language.kinds import mentions, search_terms
from slipmark.engines.language.matching import Corpus, Matcher
from slipmark.engines.language.records import RecordScores
from slipmark.engines.language.words import terms
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions.status import was_ratified
from slipmark.ledger.log import entries
from slipmark.ledger.log.database import Database
from slipmark.ledger.search import records
from slipmark.ledger.search.indexer import EVERY_STATEMENT, Indexer, indexed_through
from slipmark.ledger.search.vectors import Ranked, VectorTable, VisibleVectors

NOMINEES = 16
QUERY_TERMS = 64
RANKED_MATCHES = 4_000

_COMMON_MATCHES = 200
_DRAWN_FROM = 200  # records, of which the ratified are nominated apart
_PILE = 4  # unratified nominees; fewer are not worth a second look at the ledger
_KINDS, _OF_A_KIND = 2, 8  # for a deeper search than the usual
_VIEWERS, _COUNTED_TERMS = 16, 4096  # kept in memory
_RATIFIED = was_ratified("status")

Progress = Callable[[int, int], None]


@dataclass
class _View:
    """What one viewer sees of one state of the index. Each part is read when first needed."""

    state: object
    frequencies: dict[str, int] = field(default_factory=dict)
    vectors: dict[VectorTable, tuple[int, VisibleVectors]] = field(default_factory=dict)
    records: NDArray[np.bool_] | None = None

    def vectors_in(self, table: VectorTable, db: Connection, viewer: Viewer) -> VisibleVectors:
        through, kept = table.through, self.vectors.get(table)
        if kept is None or kept[0] != through:
            kept = through, table.seen_by(partial(_visible_channels, db, viewer))
            self.vectors[table] = kept
        return kept[1]


class SearchIndex:
    def __init__(self, database: Database, matcher: Matcher) -> None:
        self.matcher = matcher
        self._database = database
        embedder = matcher.embedder
        self._indexer = Indexer(database, embedder)
        self._vectors = embedder and VectorTable(embedder.name, embedder.dimensions)
        self._record_vectors = embedder and VectorTable(
            embedder.name, embedder.dimensions, "search_passages"
        )
        self._complete_at: object = None
        self._views: Callable[[Viewer], list[_View]] = lru_cache(_VIEWERS)(lambda _: [_View(None)])

    def refresh(self, progress: Progress | None = None, *, threads: int = 1) -> None:
        """Take in whatever was proposed or reworded since the last time, however long it takes."""
        self._indexer.index_all(progress, threads)
        self._load()

    def catch_up(self) -> bool:
        """`refresh` for a query, which never waits for a large backlog to be embedded.

        False if some statements can be found only by their words for now.
        """
        with self._database.reading() as db:
            state = _state(db)
        if state == self._complete_at:
            return True
        complete = self._indexer.index_some()
        self._load()
        self._complete_at = state if complete else None
        return complete

    def nominate(
        self, db: Connection, viewer: Viewer, text: str, each: int = NOMINEES
    ) -> dict[int, float]:
        """Visible decisions that share words or meaning with the text, each with its `likeness`."""
        view = self._view(db, viewer)
        corpus = _corpus(db, viewer, view.frequencies)
        if not self._vectors or not text.strip():
            return dict.fromkeys(_draw(db, viewer, _by_words(db, viewer, text, corpus), each), 0.0)
        vectors = view.vectors_in(self._vectors, db, viewer)
        by_meaning, apart = vectors.nearest(self.matcher.vector(text))
        found = _draw(db, viewer, _by_words(db, viewer, text, corpus, apart), each)
        for ranked in by_meaning:
            found += _draw(db, viewer, ranked, (each + each // 2) // len(by_meaning))
        if each > NOMINEES:
            # A change names the new option, and the old one may be among thousands of its kind.
            kinds = {kind for said in mentions(text) if said.named for kind in said.kinds}
            for kind in sorted(kinds, key=lambda k: (corpus.frequency(k), k))[:_KINDS]:
                found += vectors.least_alike(_holding(db, kind), _OF_A_KIND)
        return _likeness(db, vectors, list(dict.fromkeys(found)))

    def score_records(
        self, db: Connection, viewer: Viewer, text: str, also: Collection[int]
    ) -> dict[int, RecordScores]:
        """Return the scores of the visible records most like a text, and of any among `also`."""
        view = self._view(db, viewer)
        if view.records is None:
            view.records = records.visible(db, viewer)
        asked = list(dict.fromkeys(terms(text)))[:QUERY_TERMS] if view.records.any() else []
        if not asked:
            return {}
        scores = records.bm25(db, view.records, asked)
        found = [*also, *_draw(db, viewer, records.best(scores, _DRAWN_FROM), records.NOMINEES)]
        meaning = None
        if self._record_vectors and self.matcher.embedder:
            meaning = self.matcher.embedder.name, self.matcher.vector(text)
            vectors = view.vectors_in(self._record_vectors, db, viewer)
            found += _draw(db, viewer, vectors.closest(meaning[1], _DRAWN_FROM), records.NOMINEES)
        by_words = dict(zip(found, scores.take(found, mode="clip").tolist(), strict=True))
        return records.score(db, by_words, asked, meaning)

    def vectors(self, decisions: Collection[int]) -> dict[int, Vectors]:
        """Return the statements' stored vectors, for those decisions that have one."""
        return self._vectors.of(decisions) if self._vectors else {}

    def vector(self, decision: int) -> Vectors | None:
        return self.vectors([decision]).get(decision)

    def corpus(self, db: Connection, viewer: Viewer) -> Corpus:
        """Word statistics of visible decisions alone, so that a score gives nothing away."""
        return _corpus(db, viewer, self._view(db, viewer).frequencies)

    def _view(self, db: Connection, viewer: Viewer) -> _View:
        state, latest = _state(db), self._views(viewer)
        # Read once, since a thread with another snapshot may replace it.
        if (view := latest[0]).state != state:
            view = latest[0] = _View(state)
        return view

    def _load(self) -> None:
        if self._vectors and self._record_vectors:
            with self._database.reading() as db:
                self._vectors.load(db)
                self._record_vectors.load(db)


def _state(db: Connection) -> object:
    """Return a value that changes with each entry in the log, and with the word index."""
    return entries.head(db), indexed_through(db)


def _corpus(db: Connection, viewer: Viewer, known: dict[str, int]) -> Corpus:
    sql = f"SELECT total(statements) FROM search_counts WHERE term = :term AND {viewer.sees()}"
    if len(known) > _COUNTED_TERMS:
        known.clear()

    def frequency(term: str) -> int:
        if (count := known.get(term)) is None:
            row = db.execute(sql, {"term": term, **viewer.parameters()}).fetchone()
            count = known[term] = int(row[0])
        return count

    return Corpus(size=frequency(EVERY_STATEMENT), frequency=frequency)


def _visible_channels(
    db: Connection, viewer: Viewer, channels: list[str | None]
) -> list[str | None]:
    (visible,) = db.execute(
        f"""SELECT json_group_array(value) FROM json_each(:channels) c
            WHERE {viewer.sees("c.value")}""",
        {"channels": json.dumps(channels), **viewer.parameters()},
    ).fetchone()
    return list(json.loads(visible))


def _likeness(db: Connection, vectors: VisibleVectors, found: list[int]) -> dict[int, float]:
    """No pile of proposals makes a ratified decision one of many."""
    likeness = dict(zip(found, vectors.likeness(found), strict=True))
    unratified = _unratified(db, found)
    if len(unratified) >= _PILE:
        ratified = [each for each in found if each not in unratified]
        proposals = _unratified(db, vectors.sample.tolist())
        likeness.update(zip(ratified, vectors.likeness(ratified, proposals), strict=True))
    return likeness


def _unratified(db: Connection, among: list[int]) -> list[int]:
    """As of today, even in a question about the past: only that has an index."""
    sql = """SELECT d.id FROM json_each(?) r
             CROSS JOIN main.decisions d INDEXED BY decisions_by_unratified ON d.id = r.value
             WHERE status IN ('proposed', 'contested', 'rejected')"""
    return [decision for (decision,) in db.execute(sql, (json.dumps(among),))]


def _by_words(
    db: Connection,
    viewer: Viewer,
    text: str,
    corpus: Corpus,
    apart: NDArray[np.uint16] | None = None,
) -> Ranked:
    """Decisions by the rarity of the terms that they share with a text, then by meaning.

    FTS5's own rank is not used, because it counts hidden decisions. Ranking reads every match, so
    only the rarest terms are ranked. The others bring in the newest statements that hold them all
    or, where no term is rare, the least common one.
    """
    frequency = corpus.frequency
    known = sorted(filter(frequency, dict.fromkeys(search_terms(text))), key=frequency)
    known = known[:QUERY_TERMS]
    if not known:
        return np.zeros(0, np.intp)
    ranked = sum(total <= RANKED_MATCHES for total in accumulate(map(frequency, known)))
    rare, common = known[:ranked], known[ranked:]
    matches = [([term], _holding(db, term)) for term in rare]
    for wanted in [common] if rare or len(common) == 1 else [common, common[:1]]:
        if wanted:
            matches.append((wanted, _newest_holding(db, viewer, wanted)))
    rarity = {term: math.log(1 + corpus.size / frequency(term)) for term in known}
    ids, place = np.unique(np.concatenate([found for _, found in matches]), return_inverse=True)
    shares = [np.full(len(found), sum(map(rarity.__getitem__, held))) for held, found in matches]
    scores = np.bincount(place, np.concatenate(shares)) / sum(rarity.values())
    if apart is not None:
        embedded = ids < len(apart)
        scores[embedded] -= apart[ids[embedded]] / 1000
    best_first: Ranked = ids[np.argsort(scores, kind="stable")[::-1]]  # the newer of equals
    return best_first


def _holding(db: Connection, term: str) -> NDArray[np.int64]:
    sql = "SELECT group_concat(rowid) FROM search_terms WHERE search_terms MATCH ?"
    return np.fromstring(db.execute(sql, (f'"{term}"',)).fetchone()[0] or "", np.int64, sep=",")


def _newest_holding(db: Connection, viewer: Viewer, terms: Sequence[str]) -> NDArray[np.int64]:
    (found,) = db.execute(
        f"""SELECT group_concat(id) FROM (
                SELECT id FROM search_terms t CROSS JOIN decisions ON id = t.rowid
                WHERE search_terms MATCH :query AND {viewer.sees()}
                ORDER BY t.rowid DESC LIMIT {_COMMON_MATCHES})""",
        {"query": " AND ".join(f'"{term}"' for term in terms), **viewer.parameters()},
    ).fetchone()
    return np.fromstring(found or "", np.int64, sep=",")


def _draw(db: Connection, viewer: Viewer, ranked: Ranked, each: int) -> list[int]:
    """The first visible ones. The ratified are drawn apart, so no pile of proposals buries one."""
    sql = f"""SELECT json_group_array(iif({_RATIFIED}, d.id, -d.id))
              FROM json_each(:ranked) r CROSS JOIN decisions d ON d.id = r.value
              WHERE {viewer.sees()}"""
    visible: list[int] = []  # the unratified as negative numbers
    ratified: list[int] = []
    start, step = 0, 4 * each
    while start < len(ranked) and (len(ratified) < each or len(visible) < 4 * each):
        some = json.dumps(ranked[start : start + step].tolist())
        visible += json.loads(
            db.execute(sql, {"ranked": some, **viewer.parameters()}).fetchone()[0]
        )
        ratified = [number for number in visible if number > 0]
        start, step = start + step, 2 * step
    return ratified[:each] + [-number for number in visible[: 4 * each] if number < 0][:each]
