import json
import random
import sqlite3
from contextlib import closing

import pytest

from slipmark.ledger import kinds
from slipmark.ledger.audit import replica
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.log import entries, merkle
from slipmark.ledger.log.database import LedgerFormatError
from slipmark.ledger.schema import READ_TABLES
from slipmark.ledger.store import Ledger
from tests.needs import ROOT

WORD_TABLES = ["search_counts", "search_terms_content", "search_records", "search_record_terms"]
CHECKED = ["entries", "fields", *READ_TABLES, *WORD_TABLES]
UNCHECKED = {"inbox", "outbox", "marks", "search_vectors", "search_passages", "_sqlite_migrations"}
# These give no access without a token that is in the log.
UNCHECKED |= {"oauth_clients", "oauth_sign_ins", "oauth_grants"}


def bodies(team):
    return team.read(lambda db: [body for (body,) in db.execute("SELECT body FROM entries")])


def forge_last(team, **changes):
    body = json.dumps(json.loads(bodies(team)[-1]) | changes)
    digest = entries.leaf_hash(body.encode())
    seq = team.size()
    nodes = team.read(lambda db: b"".join(merkle.completed_by(entries.subtrees(db), seq, digest)))
    sql = "UPDATE entries SET body = ?, hash = ?, nodes = ? WHERE seq = ?"
    team.tamper(sql, body, digest, nodes, seq)


def test_text_is_only_ever_in_erasable_fields(busy):
    assert {json.loads(body)["kind"] for body in bodies(busy)} == kinds.NAMES
    assert not [body for body in bodies(busy) if "zebra" in body.lower()]


def test_the_manual_names_every_kind_fact_field_and_table(busy):
    manual = (ROOT / "docs" / "ledger.md").read_text()
    for entry in map(json.loads, bodies(busy)):
        for name in (entry["kind"], *entry["facts"], *entry["fields"]):
            assert f"`{name}`" in manual
    assert [table for table in {*READ_TABLES, *UNCHECKED} if f"`{table}`" not in manual] == []


def test_every_table_is_checked_or_is_a_listed_exception(busy):
    sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND sql NOT LIKE '%VIRTUAL%'"
    names = busy.read(lambda db: {name for (name,) in db.execute(sql)})
    assert {n for n in names if not n.startswith("search_terms_")} - set(CHECKED) == UNCHECKED


@pytest.mark.parametrize(
    ("sql", "fault"),
    [
        ("UPDATE decisions SET statement = 'Use Oracle' WHERE id = 1", "at D-1 (statement)"),
        ("UPDATE decisions SET quote = 'Oracle' WHERE id = 1", "at D-1 (quote)"),
        ("UPDATE fields SET text = 'Use Oracle' WHERE name = 'statement'", "changed statement"),
        ("UPDATE fields SET text = CAST(x'ff' AS TEXT) WHERE name = 'quote'", "changed quote"),
        ("DELETE FROM votes", "table votes"),
        ("DELETE FROM fields WHERE name = 'quote'", "lost its quote"),
        ("DELETE FROM entries WHERE seq = 5", "entry 5 is missing"),
        ("DELETE FROM entries", "is missing"),
        ("DELETE FROM search_terms WHERE rowid = 1", "table search_terms"),
        ("DROP TABLE links", "missing or damaged"),
    ],
)
def test_fault_1_a_change_in_sql_fails_verification(busy, sql, fault):
    busy.tamper(sql)
    result = verify(busy.ledger)
    assert not result.ok
    assert fault in result.error


def test_fault_3_moving_a_character_between_values_fails_verification(unchecked):
    unchecked.settle("Use Postgres")
    entry = json.loads(bodies(unchecked)[-1])
    moved = bodies(unchecked)[-1].replace('"U2"', '"U2d"').replace('"decision.', '"ecision.')
    unchecked.tamper("UPDATE entries SET body = ? WHERE seq = ?", moved, entry["seq"])
    assert verify(unchecked.ledger).row == entry["seq"]


def test_fault_3_moving_a_character_into_the_salt_fails_verification(unchecked):
    unchecked.settle("Use Postgres")
    unchecked.tamper("UPDATE fields SET salt = CAST(salt || 'U' AS BLOB), text = substr(text, 2)")
    assert "changed statement" in verify(unchecked.ledger).error


def other_values(value, rng):
    if isinstance(value, bytes):
        return [value[1:], bytes([value[0] ^ 1]) + value[1:]] if value else [b"x"]
    if isinstance(value, str):
        at = rng.randrange(len(value) + 1)
        return [value[:at] + rng.choice('\x00 x"é') + value[at:], value + "x", None]
    return [7, 2**62] if value is None else [value + 1, -1, 2**62, None]


def change_a_cell(db, table, column, rng):
    """Change this column of one row in any way that the table's constraints allow."""
    rows = db.execute(f"SELECT * FROM {table}").fetchall()
    for row in rng.sample(rows, len(rows)):
        where = " AND ".join(f"{name} IS ?" for name in dict(row))
        values = other_values(row[column], rng)
        changes = [("?", value) for value in values if value != row[column]]
        if isinstance(row[column], str):
            changes.append(("CAST(? AS TEXT)", row[column].encode() + b"\xff"))
        for expression, value in rng.sample(changes, len(changes)):
            sql = f"UPDATE {table} SET {column} = {expression} WHERE {where}"
            try:
                return db.execute(sql, (value, *row)).rowcount
            except sqlite3.IntegrityError:
                continue
    return 0


def test_a_change_to_any_column_of_any_checked_table_is_a_result_that_quotes_nothing(busy):
    rng = random.Random(2)
    guard = replica.expected_definitions()["entries_never_change"].sql
    with closing(sqlite3.connect(":memory:")) as intact, busy.ledger.reading() as db:
        db.rollback()
        db.backup(intact)
        for table in CHECKED:
            for column in [row["name"] for row in db.execute(f"PRAGMA table_info({table})")]:
                db.execute("DROP TRIGGER entries_never_change")
                assert change_a_cell(db, table, column, rng) == 1
                db.execute(guard)
                result = verify(busy.ledger)
                assert not result.ok, (table, column)
                assert "zebra" not in result.error.lower()
                intact.backup(db)
    assert verify(busy.ledger).ok


@pytest.mark.parametrize(
    "changes",
    [
        {"kind": []},
        {"facts": []},
        {"facts": {}},
        {"facts": {"decision": 2**70, "by": "U1"}},
        {"facts": {"decision": 1, "by": "\ud800"}},
        {"fields": 1},
        {"prev": entries.NO_ENTRY},
    ],
)
def test_a_rehashed_entry_that_makes_no_sense_is_a_result(unchecked, changes):
    unchecked.settle("Use Postgres")
    forge_last(unchecked, **changes)
    assert verify(unchecked.ledger).row == unchecked.size()


def test_an_unknown_kind_asks_for_an_upgrade(unchecked):
    forge_last(unchecked, kind="review.attested")
    with pytest.raises(LedgerFormatError, match="upgrade Slipmark"):
        verify(unchecked.ledger)


def test_an_index_that_disagrees_with_its_table_fails_verification(busy):
    with closing(sqlite3.connect(busy.ledger.database.path)) as db:
        db.executescript(
            """PRAGMA writable_schema=ON;
               UPDATE sqlite_schema SET sql = replace(sql, '(status,', '(via,')
               WHERE name = 'decisions_by_status'"""
        )
    with Ledger(busy.ledger.home) as reopened:
        assert not verify(reopened).ok


def test_a_word_index_that_lags_or_lost_its_mark_is_no_fault(team):
    decision = team.propose("Use Postgres")
    team.search("Postgres")
    team.edit(decision, "Use Aurora")
    assert verify(team.ledger).ok
    team.tamper("UPDATE marks SET value = '{'")
    assert verify(team.ledger).ok
    assert team.search("Aurora") == [decision]
