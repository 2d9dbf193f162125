import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.needs import shared

NOW = "2026-12-24T10:00:00+00:00"


@pytest.fixture
def database(tmp_path):
    (tmp_path / "old").mkdir()
    return shutil.copyfile(shared("data/settled/settled-sample.db"), tmp_path / "old" / "ledger")


def log(db, actor, action, decision, **payload):
    [previous] = db.execute("SELECT hash FROM audit_log ORDER BY id DESC").fetchone()
    text = json.dumps(payload)
    digest = hashlib.sha256(f"{previous}{actor}{action}{decision}{text}{NOW}".encode()).hexdigest()
    row = (NOW, actor, action, decision, text, previous, digest)
    db.execute("INSERT INTO audit_log VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)


def everything(run):
    return sorted(run("decisions", "--all-channels", "--json").json, key=lambda each: each["id"])


def test_the_sample_arrives_whole_and_private_unless_named(run, database):
    ran = run("import", database, "--public", "C_PLATFORM")
    assert "demo seeder" in ran.out
    found = everything(run)
    statuses = "superseded superseded settled contested contested settled proposed"
    assert [each["status"] for each in found] == statuses.split()
    assert [each["superseded_by"] for each in found[:3]] == [2, 3, None]
    assert found[3]["rivals"] == [5]
    assert {each["channel"] for each in run("decisions", "--json").json} == {"C_PLATFORM"}
    assert run("import", database, "--json").json["already_present"] == 7
    assert list(database.parent.iterdir()) == [database]
    assert run("ledger", "verify").code == 0


def test_ratifiers_are_kept_even_from_a_database_still_in_use(run, database):
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute(
            "INSERT INTO decisions VALUES (8, '', 'Use Go', 'settled', 'U1', 'C1', 1, ?1, ?1, '')",
            (NOW,),
        )
        log(db, "U1", "propose", 8, statement="Use Go")
        log(db, "U2", "ratify", 8)
        log(db, "U2", "unratify", 8, restored=[])
        log(db, "U33", "ratify", 8)
        assert "Skipped 7: Settled's demo data" in run("import", database, "--skip-demo").out
    [found] = everything(run)
    assert (found["status"], found["ratified_by"]) == ("settled", ["U33"])
    assert run("ledger", "verify").code == 0


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ("UPDATE decisions SET statement = 'Use Oracle' WHERE id = 3", "3 has another statement"),
        ("UPDATE decisions SET status = 'settled' WHERE id = 7", "but proposed in the log"),
        ("DROP TRIGGER audit_no_update; UPDATE audit_log SET actor = 'X' WHERE id = 4", "row 4"),
        ("DROP TRIGGER audit_no_delete; DELETE FROM audit_log WHERE id = 7", "not in the log"),
    ],
)
def test_an_altered_database_binds_nothing(run, home, database, change, told):
    with closing(sqlite3.connect(database)) as db:
        db.executescript(change)
    assert told in run("import", database).error
    assert not home.exists()
    assert told in run("import", database, "--as-proposals").out
    assert "settled" not in {each["status"] for each in everything(run)}


def test_another_database_is_refused(run, ledger, home):
    assert "not Settled's" in run("import", home / "ledger.db").error
