"""Random changes to the database, also by someone who covers their tracks."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from slipmark.engines.language.matching import Matcher
from slipmark.ledger.admin import erasure
from slipmark.ledger.audit import replica
from slipmark.ledger.audit import verify as verifying
from slipmark.ledger.audit.rebuild import copy_tables, rebuild
from slipmark.ledger.audit.verify import verify, verify_quickly
from slipmark.ledger.log import entries, merkle
from slipmark.ledger.log.scan import checked_entries
from tests import model
from tests.ledger.audit.test_verify import CHECKED, change_a_cell
from tests.ledger.team import Team

GUARDS = ("entries_never_change", "entries_never_go")


@pytest.fixture
def team(busy):
    return busy


@pytest.fixture
def attack(team):
    """Makes a change behind the ledger's back, each time afresh, and returns the verdict."""

    def run(change):
        intact.backup(db)
        for guard in GUARDS:
            db.execute(f"DROP TRIGGER {guard}")
        change(db)
        for guard in GUARDS:
            db.execute(replica.expected_definitions()[guard].sql)
        return verify(team.ledger)

    path = team.ledger.database.path
    with (
        closing(sqlite3.connect(":memory:")) as intact,
        closing(sqlite3.connect(path, isolation_level=None)) as db,
    ):
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA synchronous=OFF")
        db.backup(intact)
        assert run(lambda db: None).ok
        yield run


def rows_of(db, table):
    return [tuple(row) for row in db.execute(f"SELECT * FROM {table}")]


def refill(db, table, rows):
    db.execute(f"DELETE FROM {table}")
    for row in rows:
        db.execute(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def damage(db, table, how, rng):
    rows = before = rows_of(db, table)
    at = rng.randrange(len(rows))
    if how == "delete":
        refill(db, table, rows[:at] + rows[at + 1 :])
    elif how == "truncate":
        refill(db, table, rows[:at])
    elif how == "reorder":
        rows = rng.sample(rows, len(rows))
        refill(db, table, [(key[0], *row[1:]) for key, row in zip(before, rows, strict=True)])
    if set(rows_of(db, table)) == set(before):
        columns = [column["name"] for column in db.execute(f"PRAGMA table_info({table})")]
        assert change_a_cell(db, table, rng.choice(columns), rng)


def rewrite(db, bodies, fields):
    """A whole new chain, tree and set of tables. Only the signing key is out of reach."""
    db.execute("DELETE FROM entries")
    db.execute("DELETE FROM fields")
    for seq, body in enumerate(bodies, start=1):
        text = entries.canonical(body | {"seq": seq, "prev": entries.head(db).hash})
        leaf = merkle.leaf_hash(text)
        nodes = b"".join(merkle.completed_by(entries.subtrees(db), seq, leaf))
        db.execute("INSERT INTO entries VALUES (?, ?, ?, ?)", (seq, text.decode(), leaf, nodes))
        own = [(seq, *row[1:]) for row in fields if row[0] == body["seq"]]
        db.executemany("INSERT INTO fields VALUES (?, ?, ?, ?)", own)
    with replica.scratch() as rebuilt:
        replica.replay_into(rebuilt, checked_entries(db))
        copy_tables(rebuilt, db)


@pytest.mark.parametrize("how", ["edit", "delete", "reorder", "truncate"])
def test_any_change_to_any_table_is_caught_and_one_outside_the_log_is_fixed(team, attack, how):
    rng = random.Random(how)
    filled = [table for table in CHECKED if team.read(rows_of, table)]
    for table in filled + ["entries", "fields"] * 4:
        found = attack(lambda db, table=table: damage(db, table, how, rng))
        assert not found.ok, table
        assert found.rebuildable == (table not in ("entries", "fields")), table
        if found.rebuildable and rng.random() < 0.3:
            rebuild(team.ledger)
            assert verify(team.ledger).ok, table


@pytest.mark.parametrize(
    "change",
    [
        lambda log: log[:-1],
        lambda log: log[:1],
        lambda log: [*log[:-1], log[-1] | {"at": "2020-01-01T00:00:00.000Z"}],
        lambda log: [log[0], log[2], log[1], *log[3:]],
        lambda log: [log[0], log[2], *log[2:], log[2]],
        lambda log: json.loads(json.dumps(log).replace('"U2"', '"U9"')),
    ],
)
def test_a_log_that_was_rewritten_whole_with_its_tables_fails_against_the_checkpoint(
    attack, change
):
    def forge(db):
        log = [json.loads(body) for _, body, _, _ in rows_of(db, "entries")]
        rewrite(db, change(log), rows_of(db, "fields"))

    assert "a checkpoint was signed for" in attack(forge).error


def test_an_entry_that_was_rehashed_is_the_one_that_is_named(attack):
    def rehash(db):
        body = rows_of(db, "entries")[2][1].replace("C2", "C9")
        sql = "UPDATE entries SET body = ?, hash = ? WHERE seq = 3"
        db.execute(sql, (body, merkle.leaf_hash(body.encode())))

    assert attack(rehash).row == 3


@pytest.mark.parametrize(
    "script",
    [
        "DROP INDEX decisions_by_status",
        "CREATE INDEX extra ON decisions (statement)",
        "CREATE TRIGGER t AFTER INSERT ON votes BEGIN UPDATE decisions SET status = 'settled'; END",
        """CREATE TEMP TABLE t AS SELECT * FROM properties; DROP TABLE properties;
           CREATE TABLE properties AS SELECT * FROM t; DROP TABLE t""",
        "DROP TABLE rule_changes; CREATE VIEW rule_changes AS SELECT 1 AS seq, 2 AS at WHERE 0",
        "ALTER TABLE tokens ADD COLUMN extra TEXT",
        "DROP TABLE links",
        "DELETE FROM search_terms_data WHERE id > 10",
        "DROP TABLE search_terms_config",
    ],
)
def test_a_changed_schema_or_word_index_is_caught_and_fixed(team, attack, script):
    found = attack(lambda db: db.executescript(script))
    assert (found.ok, found.rebuildable) == (False, True)
    rebuild(team.ledger)
    assert team.search("zebra rule")
    assert verify(team.ledger).ok


def test_every_kind_replays_with_all_its_text_erased_and_no_table_keeps_a_copy(team):
    everything = erasure.Target("1", {})
    before = team.read(rows_of, "history")
    erasure.erase(team.ledger, everything, "Asked for")
    assert verify(team.ledger).ok
    assert [row[:5] for row in team.read(rows_of, "history")] == [row[:5] for row in before]
    assert "zebra" not in str([team.read(rows_of, table) for table in CHECKED]).lower()


def test_a_large_ledger_is_checked_quickly_and_says_how_far(team, attack, monkeypatch):
    assert verify_quickly(team.ledger).complete
    monkeypatch.setattr(verifying, "QUICK_ENTRIES", 7)
    found = verify_quickly(team.ledger)
    assert (found.ok, found.complete, found.rows) == (True, False, 7)
    assert f"newest 7 of {team.size()}" in found.checked
    for sql in ("UPDATE entries SET body = body || ' '", "DELETE FROM entries"):
        attack(lambda db, sql=sql: db.execute(f"{sql} WHERE seq = {found.size}"))
        assert verify_quickly(team.ledger).row == found.size


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM search_vectors WHERE decision = 1",
        "UPDATE search_vectors SET decision = 9 WHERE decision = 2",
        "UPDATE search_vectors SET worded_seq = 999 WHERE decision = 2",
        "UPDATE search_vectors SET vector = zeroblob(length(vector)) WHERE decision = 1",
        "UPDATE search_vectors SET vector = substr(vector, 3) WHERE decision = 2",
        "UPDATE search_vectors SET vector = (SELECT max(vector) FROM search_vectors)",
    ],
)
def test_a_changed_vector_is_caught_and_fixed(tmp_path, sql):
    team = Team(tmp_path, Matcher(model.embedder()))
    with team.ledger:
        for statement in ("Use Postgres for billing", "No deploys on Fridays"):
            team.settle(statement)
        team.ledger.index.refresh()
        team.tamper(sql)
        assert "search_vectors" in verify(team.ledger).error
        rebuild(team.ledger)
        team.ledger.index.refresh()
        assert verify(team.ledger).ok
