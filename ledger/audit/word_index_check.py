"""Checks the index of statements' words against the decisions."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, zip_longest
from sqlite3 import Connection

from slipmark.engines.language.kinds import search_terms
from slipmark.ledger.audit import replica
from slipmark.ledger.audit.replica import TableDiffersError
from slipmark.ledger.search import indexer

_HELD_AT_ONCE = 25_000  # statements, whose postings wait in memory

_Statement = tuple[int, str | None, list[str]]  # a decision, its channel and its terms


def check_words(db: Connection, rebuilt: Connection) -> None:
    """Compare each statement's terms, each term's count, and the decisions that a term finds.

    Listing the postings here takes a fifth of the time of building a second FTS5 index.
    """
    rebuilt.execute("CREATE TABLE postings (term TEXT PRIMARY KEY, decisions TEXT)")
    statements = _matched_with_stored(db, _expected(db, rebuilt))
    while _add_postings(rebuilt, islice(statements, _HELD_AT_ONCE)):
        pass
    replica.compare(db, rebuilt, {"search_counts": "term, channel"})
    stored = db.execute("SELECT term, group_concat(doc) FROM search_postings GROUP BY term")
    expected = rebuilt.execute("SELECT * FROM postings ORDER BY term")
    if any(tuple(a) != tuple(b) for a, b in zip_longest(stored, expected, fillvalue=())):
        raise _differs("search_postings")


def _expected(db: Connection, rebuilt: Connection) -> Iterator[_Statement]:
    """The index may lag: a newer wording is taken as it stands, for it is about to be redone."""
    through = indexer.indexed_through(db)
    rows = replica.rows(rebuilt, "decisions", "id", "id, channel, statement, worded_seq")
    for decision, channel, statement, worded_seq in rows:
        if worded_seq <= through:
            yield decision, channel, search_terms(statement or "")
        elif stale := db.execute(
            "SELECT terms FROM search_terms WHERE rowid = ?", (decision,)
        ).fetchone():
            yield decision, channel, str(stale[0]).split()


def _matched_with_stored(db: Connection, statements: Iterator[_Statement]) -> Iterator[_Statement]:
    stored = replica.rows(db, "search_terms_content", "id")
    for statement in statements:
        if next(stored, None) != (statement[0], " ".join(statement[2])):
            raise _differs("search_terms_content")
        yield statement
    if next(stored, None):
        raise _differs("search_terms_content")


def _add_postings(rebuilt: Connection, statements: Iterator[_Statement]) -> bool:
    """Add these statements to the expected counts and postings. Return False if there were none."""
    postings: dict[str, list[str]] = defaultdict(list)
    counted: dict[str, list[str]] = defaultdict(list)
    for decision, channel, words in statements:
        number = str(decision)
        for word in words:
            postings[word].append(number)
        counted[channel or ""].extend({indexer.EVERY_STATEMENT, *words})
    for channel, terms in counted.items():
        indexer.add_counts(rebuilt, channel, Counter(terms))
    rebuilt.executemany(
        """INSERT INTO postings VALUES (?, ?)
           ON CONFLICT DO UPDATE SET decisions = decisions || ',' || excluded.decisions""",
        ((term, ",".join(numbers)) for term, numbers in postings.items()),
    )
    return bool(counted)


def _differs(table: str) -> TableDiffersError:
    return TableDiffersError(f"the table {table} does not match the log")
