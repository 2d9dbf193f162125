"""Checkpoints, receipts and exports, as an auditor gets them."""

import json
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from examples import check_export
from slipmark.ledger import tokens
from slipmark.ledger.admin import erasure
from slipmark.ledger.log import entries
from tests.ledger.team import CAN, Team


@pytest.fixture
def team(home):
    team = Team(home)
    team.rule(required=2)
    for statement in ("db: Use Postgres", "mail: Use Postmark"):
        decision = team.propose("draft " + statement, quote="said in passing")
        team.edit(decision, statement)
        team.approve(decision)
        team.approve(decision, CAN)
    with team.ledger:
        yield team


@pytest.fixture
def save(run, tmp_path):
    def save(name, *command):
        ran = run("ledger", *command)
        assert ran.code == 0, ran.err
        (tmp_path / name).write_bytes(ran.out.encode())
        return tmp_path / name

    return save


def cut(team, size):
    team.tamper("DELETE FROM entries WHERE seq > ?", size)
    with closing(sqlite3.connect(team.ledger.database.path)) as db, db:
        db.execute("DELETE FROM fields WHERE seq > ?", (size,))


def test_the_key_is_private_and_outside_the_database(team, home):
    secret = (home / "ledger.key").read_text().strip().split("+", 4)[4].encode()
    assert stat.S_IMODE((home / "ledger.key").stat().st_mode) == 0o600
    assert [each.name for each in home.iterdir() if secret in each.read_bytes()] == ["ledger.key"]


@pytest.mark.parametrize("left", [0, 1, -1])
def test_fault_2_a_cut_log_fails_verification_and_takes_no_more(team, run, home, left):
    size, kept = left % team.size(), (home / "ledger.checkpoint").read_bytes()
    cut(team, size)
    found = run("ledger", "verify", "--json")
    assert (found.code, found.json["row"]) == (1, size + 1)
    assert "cut short" in run("token", "create", "ci").error
    assert "accepts no more entries" in run("ledger", "rebuild").error
    assert run("ledger", "checkpoint").code != 0
    assert run("ledger", "key", "--rotate").code != 0
    assert run("ledger", "backup", "copy").code == 1
    assert (home / "ledger.checkpoint").read_bytes() == kept


def test_a_database_that_was_rolled_back_is_caught_though_its_tables_agree(run, home):
    run("token", "create", "first")
    older = (home / "ledger.db").read_bytes()
    run("token", "revoke", "first")
    (home / "ledger.db").write_bytes(older)
    assert "rolled back" in run("ledger", "verify").out
    (home / "ledger.checkpoint").unlink()
    assert "ledger.checkpoint is missing" in run("ledger", "verify").out
    assert "accepts no more entries" in run("token", "create", "second").error


def test_a_deleted_database_is_not_quietly_started_again(run, home):
    run("token", "create", "first")
    (home / "ledger.db").unlink()
    assert "cut short" in run("token", "create", "second").error


def test_a_server_misses_an_entry_that_it_has_not_signed_yet(team):
    team.ledger.sign_each_write = False
    tokens.create(team.ledger, "first")
    cut(team, team.size() - 1)
    with pytest.raises(Exception, match="now missing or changed"):
        tokens.create(team.ledger, "second")


def test_only_a_checkpoint_kept_elsewhere_shows_that_the_whole_folder_went_back(run, save, home):
    run("token", "create", "first")
    early = save("early", "checkpoint")
    shutil.copytree(home, "older")
    run("token", "revoke", "first")
    late = save("late", "checkpoint")
    assert run("ledger", "verify", "--checkpoint", early, "--checkpoint", late).code == 0
    shutil.copytree("older", home, dirs_exist_ok=True)
    assert run("ledger", "verify", "--checkpoint", early).code == 0
    assert "cut short" in run("ledger", "verify", "--checkpoint", late).out
    run("token", "create", "other")
    run("token", "create", "more")
    forked = run("ledger", "verify", "--checkpoint", late)
    assert (forked.code, "rewritten" in forked.out) == (1, True)


@pytest.mark.parametrize(
    "saved",
    [
        lambda note: note.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda note: note.encode("utf-16"),
        lambda note: f"*Checkpoint at entry 9*\n```{note.strip()}```\nSave it.".encode(),
        lambda note: json.dumps({"checkpoint": note}).encode(),
    ],
)
def test_a_checkpoint_is_read_as_people_save_it(team, run, tmp_path, saved):
    (tmp_path / "saved").write_bytes(saved(run("ledger", "checkpoint").out))
    assert "extends the checkpoint" in run("ledger", "verify", "--checkpoint", "saved").out


def test_a_forged_or_foreign_checkpoint_fails_and_a_wrong_file_is_named(team, run, save, tmp_path):
    saved = save("saved", "checkpoint")
    saved.write_text(saved.read_text().replace(f"\n{team.size()}\n", "\n3\n"))
    assert run("ledger", "verify", "--checkpoint", saved).code == 1
    with Team(tmp_path / "other").ledger as other:
        saved.write_text(other.checkpoint().note)
    assert "another key" in run("ledger", "verify", "--checkpoint", saved).out
    saved.write_text("hello")
    assert "contains no checkpoint" in run("ledger", "verify", "--checkpoint", saved).error
    assert "cannot read" in run("ledger", "verify", "--checkpoint", "absent").error


def test_a_receipt_proves_one_decision_offline_and_shows_no_other(team, run, save, monkeypatch):
    receipt, key = save("receipt", "receipt", "D-1"), save("key", "key")
    assert "Postmark" not in receipt.read_text()
    assert "in passing" not in receipt.read_text()
    bare = save("bare", "receipt", "D-1", "--no-text")
    assert "Postgres" not in bare.read_text()
    monkeypatch.setenv("SLIPMARK_HOME", "nowhere")
    [proven] = run("ledger", "check-receipt", receipt, "--key", key, "--json").json["ratified"]
    assert (proven["statement"], proven["by"]) == ("db: Use Postgres", ["U2", "U3"])
    said = run("ledger", "check-receipt", bare, "--key", key.read_text().strip()).out
    assert "D-1 was ratified by U2, U3" in said


@pytest.mark.parametrize(
    ("old", "new"), [("Postgres", "Oracle"), ("U3", "U9"), ("index ", "index 1"), ("/", "+")]
)
def test_a_changed_receipt_does_not_hold(team, run, save, old, new):
    receipt, key = save("receipt", "receipt", "D-1"), save("key", "key")
    receipt.write_text(receipt.read_text().replace(old, new))
    assert run("ledger", "check-receipt", receipt, "--key", key).code == 1


def test_a_wording_that_was_edited_away_cannot_borrow_the_ratification(team, run, save):
    real = json.loads(save("receipt", "receipt", "D-1").read_text())
    draft = run("ledger", "receipt", json.loads(real[0]["entry"])["seq"] - 1).json
    assert draft["fields"]["statement"]["text"].startswith("draft")
    mixed = save("mixed", "key")
    mixed.write_text(json.dumps([draft, *real[1:]]))
    checked = run("ledger", "check-receipt", mixed, "--key", save("key", "key"), "--json")
    assert (checked.json["ok"], checked.json["ratified"]) == (True, [])


def test_no_receipt_is_given_for_what_is_absent_or_was_tampered_with(team, run):
    assert [run("ledger", "receipt", each).code for each in ("D-9", "999", "0", "x")] == [
        1,
        1,
        1,
        2,
    ]
    team.tamper("UPDATE fields SET text = 'Use Oracle' WHERE name = 'statement'")
    assert "not as it was signed" in run("ledger", "receipt", "D-1").err


def test_after_a_rotation_old_and_new_proofs_hold_under_their_keys(team, run, save, home):
    old_key, old, early = save("k1", "key"), save("r1", "receipt", "D-1"), save("c", "checkpoint")
    secret = (home / "ledger.key").read_text()
    handover = run("ledger", "key", "--rotate", "--json").json["handover"]
    assert handover.count("— ") == 2
    assert secret not in (home / "ledger.key").read_text()
    team.settle("cache: Use Redis", "C2")
    new, both = save("r2", "receipt", "D-3"), save("both", "key", "--all")
    assert run("ledger", "check-receipt", new, "--key", old_key).code == 1
    assert [run("ledger", "check-receipt", r, "--key", both).code for r in (old, new)] == [0, 0]
    assert run("ledger", "verify", "--checkpoint", early).code == 0


def test_a_lost_key_stops_writers_until_it_is_rotated(team, run, home):
    (home / "ledger.key").unlink()
    assert "--rotate" in run("token", "create", "ci").error
    assert run("ledger", "verify").code == 0
    assert run("ledger", "key", "--rotate").code == 0
    assert [run("token", "create", "ci").code, run("ledger", "verify").code] == [0, 0]


def test_the_standalone_script_accepts_an_export_and_no_damaged_one(team, run, save, tmp_path):
    early, key = save("early", "checkpoint"), run("ledger", "key").out
    erasure.erase(team.ledger, erasure.of_decision(team.ledger, 2), "Asked for")
    assert run("ledger", "export", "whole").code == 0
    assert check_export.main(str(save("bare", "export", "--no-text")), key) == 0
    assert check_export.main("whole", key, str(early)) == 0
    text = (tmp_path / "whole").read_text()
    lines = text.splitlines()
    assert len(lines) == team.read(entries.head).size + 1
    silent = [json.dumps(json.loads(line) | {"fields": {}}) for line in lines]
    for damaged in (
        lines[:-1],
        lines[:3] + lines[4:],
        [*lines[:2], lines[3], lines[2], *lines[4:]],
        silent,
        text.replace("Postgres", "Oracle").splitlines(),
        [*lines[:-1], lines[-1].replace("operator", "nobody")],
        [lines[0].replace(f"\\n{team.size()}\\n", f"\\n{team.size() - 1}\\n"), *lines[1:-1]],
        [],
    ):
        (tmp_path / "damaged").write_text("\n".join(damaged))
        assert check_export.main("damaged", key) == 1
