import threading

import pytest

from benchmarks.crowd import crowd
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.admin import erasure
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.search import indexer
from slipmark.ledger.search.indexer import Indexer
from slipmark.ledger.store import Ledger
from tests.model import embedder

ROWS = [
    ImportRow("", each.statement, status="settled", reason="It costs less" if number % 3 else None)
    for number, each in enumerate(crowd(30))
]


class StopError(Exception):
    pass


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.setattr(indexer, "BATCH", 4)
    with Ledger(tmp_path, create=True, matcher=Matcher(embedder())) as ledger:
        import_decisions(ledger, ROWS, "operator")
        yield ledger


def index_all(ledger, progress=None, threads=3):
    Indexer(ledger.database, embedder()).index_all(progress, threads)


def stored(ledger, column="vector", table="search_vectors"):
    with ledger.reading() as db:
        return dict(map(tuple, db.execute(f"SELECT decision, {column} FROM {table}")))


def alone(text):
    return embedder().encode(text).vector.astype("float16").tobytes()


def test_a_vector_does_not_depend_on_its_batch_or_thread(ledger):
    reported = []
    index_all(ledger, lambda *counts: reported.append(counts))
    assert stored(ledger) == {number: alone(row.statement) for number, row in enumerate(ROWS, 1)}
    records = stored(ledger, "passages", "search_passages")
    assert len(records) == 20
    assert all(blob.startswith(alone(ROWS[n - 1].statement)) for n, blob in records.items())
    assert reported == sorted(reported)
    assert reported[-1] == (50, 50)
    assert verify(ledger).ok


def test_statements_that_were_embedded_ahead_are_not_embedded_again(ledger, monkeypatch):
    read, encode, all_read = [], embedder().encode, threading.Event()

    def counted(text):
        read.append(text)
        if text == "Adopt Okta":
            all_read.set()
        return encode(text)

    monkeypatch.setattr(embedder(), "encode", counted)
    ahead = Indexer(ledger.database, embedder())
    with ahead.embedding_ahead():
        import_decisions(ledger, [ImportRow("", "Adopt Okta")], "operator")
        assert all_read.wait(30)
    ahead.index_all(None)
    assert read.count("Adopt Okta") == read.count(ROWS[0].statement) == 1
    assert stored(ledger)[31] == alone("Adopt Okta")
    assert verify(ledger).ok


@pytest.mark.parametrize("after", [8, 31])
def test_stopped_indexing_leaves_no_gap_or_thread_and_is_finished_later(ledger, after):
    def stop(done, total):
        if done >= after:
            raise StopError

    running = set(threading.enumerate())
    with pytest.raises(StopError):
        index_all(ledger, stop)
    assert set(threading.enumerate()) <= running
    assert verify(ledger).ok
    assert len(stored(ledger, table="search_passages")) < 20
    index_all(ledger)
    assert (len(stored(ledger)), len(stored(ledger, table="search_passages"))) == (30, 20)


def test_no_vector_is_kept_of_a_statement_that_was_erased_while_the_model_ran(ledger):
    def erase_the_fifth(done, total):
        if done == 4:
            with ledger.reading() as db:
                sql = "SELECT seq, name FROM fields WHERE text = ?"
                field = erasure.Field(*db.execute(sql, (ROWS[4].statement,)).fetchone())
            erasure.erase(ledger, erasure.of_fields([field]), "asked to")

    index_all(ledger, erase_the_fifth)
    assert stored(ledger).keys() == set(range(1, 31)) - {5}
    assert verify(ledger).ok
