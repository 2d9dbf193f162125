"""Tables and postings are compared a part at a time. No row may fall between the parts."""

import random
import sqlite3
from contextlib import closing

import pytest

from slipmark.ledger.audit import batched_writes, replica, word_index_check
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.log.entries import BrokenLogError, Entry

WORDS = [
    "Kafka",
    "queue",
    "İzmir",
    "Straße",
    "決定事項",
    "C++",
    "on-call",
    "the",
    "٣٤",
    "ﬁle",
    "🙂",
]
COUNT = 9


@pytest.fixture
def team(unchecked, monkeypatch):
    monkeypatch.setattr(replica, "_ROWS", 2)
    monkeypatch.setattr(word_index_check, "_HELD_AT_ONCE", 4)
    rng = random.Random(0)
    statements = ["It is", *(" ".join(rng.choices(WORDS, k=8)) for _ in range(COUNT - 1))]
    rows = [ImportRow("", each, channel=rng.choice([None, "C1", "C2"])) for each in statements]
    import_decisions(unchecked.ledger, rows, "operator")
    unchecked.ledger.index.refresh()
    assert verify(unchecked.ledger).ok
    return unchecked


def test_a_changed_row_is_found_wherever_it_is(team):
    for decision in range(1, COUNT + 1):
        team.tamper("UPDATE history SET actor = 'U9' WHERE decision = ?", decision)
        assert f"at D-{decision} (actor)" in verify(team.ledger).error
        team.tamper("UPDATE history SET actor = 'operator'")


def test_rows_that_are_written_together_match_those_written_live(unchecked):
    rows = [
        ImportRow("", f"Use plan {n}", status="settled", ratified_by=["U123", "U456"])
        for n in range(batched_writes.ROWS + 3)
    ]
    import_decisions(unchecked.ledger, rows, "operator")
    assert verify(unchecked.ledger).ok


@pytest.mark.parametrize("bad", ["many", [], 2**70])
@pytest.mark.parametrize("size", [9, batched_writes.ROWS + 9])
def test_the_entry_with_a_bad_value_is_named_although_its_row_was_written_later(bad, size):
    card = {"channel": "C1", "ts": "1.0", "shown_ts": "1.0"}
    log = [
        Entry(n, "", "card.shown", card | {"decision": n, "revision": bad if n == 5 else 1}, {})
        for n in range(1, size)
    ]
    with replica.scratch() as rebuilt, pytest.raises(BrokenLogError, match="entry 5 cannot"):
        replica.replay_into(rebuilt, log)


def test_an_added_row_is_found_before_among_and_after_the_others(team):
    for decision in (-1, 3, 4, COUNT + 1):
        team.tamper("INSERT INTO history VALUES (?, 99, '', '', '', NULL, NULL)", decision)
        assert "table history" in verify(team.ledger).error
        team.tamper("DELETE FROM history WHERE seq = 99")


@pytest.mark.parametrize("hidden", ["", "oracle"])
def test_a_statement_that_its_words_no_longer_find_is_noticed(team, hidden):
    sql = "SELECT terms FROM search_terms WHERE rowid = 5"
    (terms,) = team.read(lambda db: db.execute(sql).fetchone())
    team.tamper("UPDATE search_terms SET terms = ? WHERE rowid = 5", hidden)
    team.tamper("UPDATE search_terms_content SET c0 = ? WHERE id = 5", terms)
    assert "search_postings" in verify(team.ledger).error


def test_a_row_that_is_missing_from_an_index_is_noticed(team):
    index = "CREATE INDEX decisions_by_status ON decisions (status, updated_at)"
    with closing(sqlite3.connect(team.ledger.database.path)) as db:
        db.executescript(
            f"""DROP INDEX decisions_by_status; {index} WHERE id > 1;
                PRAGMA writable_schema=ON;
                UPDATE sqlite_schema SET sql = '{index}' WHERE name = 'decisions_by_status'"""
        )
    found = verify(team.ledger)
    assert (found.error, found.rebuildable) == ("a table or an index is missing or damaged", True)
