"""The search index: nominates the decisions that a text may be about.

It follows the decisions table lazily, so a write never waits for a model. Whatever is shown is
read from the decisions themselves, and no stored vector is trusted to make one binding.
"""

import json
import math
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from itertools import accumulate, compress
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
from slipmark.ledger.search.indexer import Indexer, indexed_through
from slipmark.ledger.search.numbers import Members, Numbers, read_members, read_numbers
from slipmark.ledger.search.vectors import VectorTable, VisibleVectors
from slipmark.ledger.search.view import IndexView

NOMINEES = 16
QUERY_TERMS = 64
RANKED_MATCHES = 4_000

_COMMON_MATCHES = 200
_DRAWN_FROM = 200  # records, of which the ratified are nominated apart
_AMONG = 4  # an unratified nominee is among this many times as many as are drawn
_PILE = 4  # unratified nominees; fewer are not worth a second look at the ledger
_KINDS, _OF_A_KIND = 2, 8  # for a deeper search than the usual
_VIEWERS = 16  # whose views are kept, at up to 1.5 MB each
_RATIFIED = was_ratified("status")

Progress = Callable[[int, int], None]


class _Snapshot:
    """What is kept in memory about one state of the log and the word index."""

    def __init__(self, state: object) -> None:
        self.state = state
        self.view = lru_cache(_VIEWERS)(IndexView)
        self._unratified: Members | None = None

    def unratified(self, db: Connection) -> Members:
        """As of today, even in a question about the past: only that has an index."""
        if self._unratified is None:
            sql = """SELECT group_concat(id) FROM main.decisions INDEXED BY decisions_by_unratified
                     WHERE status IN ('proposed', 'contested', 'rejected')"""
            self._unratified = read_members(db.execute(sql))
        return self._unratified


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
        self._latest = _Snapshot(None)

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
        snapshot = self._snapshot(db)
        view = snapshot.view(viewer)
        corpus = view.corpus(db)
        if not self._vectors or not text.strip():
            ranked = _by_words(db, viewer, text, corpus)
            return dict.fromkeys(_draw_from_table(db, viewer, ranked, each), 0.0)
        vectors, draw = view.vectors(db, self._vectors), self._drawing(db, snapshot, view)
        by_meaning, apart = vectors.nearest(self.matcher.vector(text))
        found = draw(_by_words(db, viewer, text, corpus, vectors, apart), each)
        for ranked in by_meaning:
            found += draw(ranked, (each + each // 2) // len(by_meaning))
        if each > NOMINEES:
            # A change names the new option, and the old one may be among thousands of its kind.
            kinds = {kind for said in mentions(text) if said.named for kind in said.kinds}
            for kind in sorted(kinds, key=lambda k: (corpus.frequency(k), k))[:_KINDS]:
                found += vectors.least_alike(_holding(db, kind), _OF_A_KIND)
        return _likeness(vectors, list(dict.fromkeys(found)), snapshot.unratified(db))

    def score_records(
        self, db: Connection, viewer: Viewer, text: str, also: Collection[int]
    ) -> dict[int, RecordScores]:
        """Return the scores of the visible records most like a text, and of any among `also`."""
        snapshot = self._snapshot(db)
        view = snapshot.view(viewer)
        asked = list(dict.fromkeys(terms(text)))[:QUERY_TERMS] if view.records(db).any() else []
        if not asked:
            return {}
        scores, draw = records.bm25(db, view.records(db), asked), self._drawing(db, snapshot, view)
        found = [*also, *draw(records.best(scores, _DRAWN_FROM), records.NOMINEES)]
        meaning = None
        if self._record_vectors and self.matcher.embedder:
            meaning = self.matcher.embedder.name, self.matcher.vector(text)
            vectors = view.vectors(db, self._record_vectors)
            found += draw(vectors.closest(meaning[1], _DRAWN_FROM), records.NOMINEES)
        by_words = dict(zip(found, scores.take(found, mode="clip").tolist(), strict=True))
        return records.score(db, by_words, asked, meaning)

    def vectors(self, decisions: Collection[int]) -> dict[int, Vectors]:
        """Return the statements' stored vectors, for those decisions that have one."""
        return self._vectors.of(decisions) if self._vectors else {}

    def vector(self, decision: int) -> Vectors | None:
        return self.vectors([decision]).get(decision)

    def corpus(self, db: Connection, viewer: Viewer) -> Corpus:
        """Word statistics of visible decisions alone, so that a score gives nothing away."""
        return self._snapshot(db).view(viewer).corpus(db)

    def _snapshot(self, db: Connection) -> _Snapshot:
        state, latest = _state(db), self._latest
        if latest.state != state:
            latest = self._latest = _Snapshot(state)
        return latest

    def _drawing(
        self, db: Connection, snapshot: _Snapshot, view: IndexView
    ) -> Callable[[Numbers, int], list[int]]:
        """Return `_draw_from_table`, or what does the same from memory if that has the answer."""
        from_table = partial(_draw_from_table, db, view.viewer)
        if not self._vectors or _shows_the_past(db):
            return from_table
        vectors, unratified = view.vectors(db, self._vectors), snapshot.unratified(db)

        def draw(ranked: Numbers, each: int) -> list[int]:
            if (visible := vectors.visible(ranked)) is None:
                return from_table(ranked, each)
            return _draw(visible, unratified.take(visible, mode="clip"), each)

        return draw

    def _load(self) -> None:
        if self._vectors and self._record_vectors:
            with self._database.reading() as db:
                self._vectors.load(db)
                self._record_vectors.load(db)


def _state(db: Connection) -> object:
    """Return a value that changes with each entry in the log, and with the word index."""
    return entries.head(db), indexed_through(db)


def _shows_the_past(db: Connection) -> bool:
    """Return whether `point_in_time` has put a view in place of the decisions table."""
    return bool(db.execute("SELECT 1 FROM temp.sqlite_master WHERE name = 'decisions'").fetchall())


def _likeness(vectors: VisibleVectors, found: list[int], unratified: Members) -> dict[int, float]:
    """No pile of proposals makes a ratified decision one of many."""
    proposals = list(compress(found, unratified.take(np.array(found, np.intp), mode="clip")))
    if len(proposals) < _PILE:
        return dict(zip(found, vectors.likeness(found), strict=True))
    ratified = [each for each in found if each not in proposals]
    likeness = [*vectors.likeness(proposals), *vectors.likeness(ratified, unratified)]
    return dict.fromkeys(found, 0.0) | dict(zip(proposals + ratified, likeness, strict=True))


def _by_words(
    db: Connection,
    viewer: Viewer,
    text: str,
    corpus: Corpus,
    vectors: VisibleVectors | None = None,
    apart: NDArray[np.uint16] | None = None,
) -> Numbers:
    """Decisions by the rarity of the terms that they share with a text, then by meaning.

    FTS5's own rank is not used, because it counts hidden decisions. Ranking reads every match, so
    only the rarest terms are ranked. The others bring in the newest statements that have them all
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
            matches.append((wanted, _newest_holding(db, viewer, wanted, vectors)))
    rarity = {term: math.log(1 + corpus.size / frequency(term)) for term in known}
    shares = [sum(map(rarity.__getitem__, held)) for held, _ in matches]
    ids, place = np.unique(np.concatenate([found for _, found in matches]), return_inverse=True)
    totals = np.bincount(place, np.repeat(shares, [len(found) for _, found in matches]))
    scores = totals / sum(rarity.values())
    if apart is not None:
        embedded = ids < len(apart)
        scores[embedded] -= apart[ids[embedded]] / 1000
    best_first: Numbers = ids[np.argsort(scores, kind="stable")[::-1]]  # the newer of equals
    return best_first


def _holding(db: Connection, term: str) -> Numbers:
    sql = "SELECT group_concat(rowid) FROM search_terms WHERE search_terms MATCH ?"
    return read_numbers(db.execute(sql, (f'"{term}"',)))


def _newest_holding(
    db: Connection, viewer: Viewer, terms: Sequence[str], vectors: VisibleVectors | None
) -> Numbers:
    def newest(source: str, condition: str) -> Numbers:
        sql = f"""SELECT group_concat(number) FROM (
                      SELECT t.rowid AS number FROM search_terms t {source}
                      WHERE search_terms MATCH :query AND {condition}
                      ORDER BY t.rowid DESC LIMIT {_COMMON_MATCHES})"""
        query = " AND ".join(f'"{term}"' for term in terms)
        return read_numbers(db.execute(sql, {"query": query, **viewer.parameters()}))

    # Reading each one's row takes longer than the search, and is needed only if some are hidden.
    if vectors and not _shows_the_past(db):
        found = newest("", "1")
        visible = vectors.visible(found)
        if visible is not None and (len(visible) == len(found) or len(found) < _COMMON_MATCHES):
            return visible
    return newest("CROSS JOIN decisions ON id = t.rowid", viewer.sees())


def _draw(visible: Numbers, unratified: NDArray[np.bool_], each: int) -> list[int]:
    """The first ones. The ratified are drawn apart, so no pile of proposals buries one."""
    others = visible[: _AMONG * each][unratified[: _AMONG * each]]
    return [*visible[~unratified][:each].tolist(), *others[:each].tolist()]


def _draw_from_table(db: Connection, viewer: Viewer, ranked: Numbers, each: int) -> list[int]:
    """`_draw` among the visible ones, reading no more rows than it needs."""
    sql = f"""SELECT group_concat(iif({_RATIFIED}, d.id, -d.id))
              FROM json_each(:ranked) r CROSS JOIN decisions d ON d.id = r.value
              WHERE {viewer.sees()}"""
    found = ranked[:0]  # the unratified as negative numbers
    start, step = 0, _AMONG * each
    while start < len(ranked) and ((found > 0).sum() < each or len(found) < _AMONG * each):
        some = json.dumps(ranked[start : start + step].tolist())
        found = np.append(
            found, read_numbers(db.execute(sql, {"ranked": some, **viewer.parameters()}))
        )
        start, step = start + step, 2 * step
    return _draw(abs(found), found < 0, each)
