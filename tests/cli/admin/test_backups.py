import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock

from slipmark.ledger import tokens
from slipmark.ledger.admin import erasure
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.queues import OUTBOX
from slipmark.ledger.pulls import notifications, overrides, requests
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from tests.jobs import next_job
from tests.ledger.admin.test_erasure import files_holding
from tests.ledger.pulls.sample import ADMIN, PULL, failure, need, override, pull, record
from tests.ledger.team import BEN, Team


@pytest.fixture
def team(home, run):
    """Backed up with D-1 and D-2. Then D-1 was replaced, D-2 erased and a token revoked."""
    team = Team(home)
    (home / ".env").write_text("SLIPMARK_PORT=9000\n")
    (home / "app.pem").write_text("the App's key")
    team.settle("db: Postgres")
    team.settle("who: Quokka leaves", "C2")
    team.secret = tokens.create(team.ledger, "ci")
    with team.ledger.database.writing() as db:
        bookmarks.put(db, "slack:heard", [1, 2])
    Path("early").write_text(run("ledger", "checkpoint").out)
    Path("key").write_text(run("ledger", "key").out)
    assert run("ledger", "backup", "copy").code == 0
    team.settle("db: Aurora")
    tokens.revoke(team.ledger, "ci")
    erasure.erase(team.ledger, erasure.of_decision(team.ledger, 2), "Asked for")
    team.hide("C2")
    Path("late").write_text(run("ledger", "checkpoint").out)
    with team.ledger:
        yield team


@pytest.fixture
def elsewhere(team, tmp_path, monkeypatch):
    monkeypatch.setenv("SLIPMARK_HOME", str(tmp_path / "new"))
    return tmp_path / "new"


def origin(run):
    return run("ledger", "checkpoint", "--json").json["origin"]


def test_a_new_machine_gets_the_ledger_the_key_and_the_settings(elsewhere, run):
    said = run("ledger", "restore", "copy").out
    assert all(each in said for each in ("revoked tokens", "erased text", "reversed decisions"))
    assert (elsewhere / ".env").read_text() == "SLIPMARK_PORT=9000\n"
    assert (elsewhere / "app.pem").read_text() == "the App's key"
    assert all(
        each.stat().st_mode & 0o077 == 0 for each in (Path("copy"), elsewhere / "ledger.key")
    )
    assert run("binding", "D-1").code == 0
    assert run("ledger", "verify", "--checkpoint", "early").code == 0
    said = run("ledger", "verify", "--checkpoint", "late").out
    assert ("a restore left behind" in said, "restore BACKUP" in said) == (True, False)
    Path("receipt").write_text(run("ledger", "receipt", "D-1").out)
    assert run("ledger", "check-receipt", "receipt", "--key", "key").code == 0


def test_no_name_is_signed_for_two_histories(team, run, tmp_path, monkeypatch):
    names = {origin(run)}
    for machine in ("a", "b"):
        monkeypatch.setenv("SLIPMARK_HOME", str(tmp_path / machine))
        run("ledger", "restore", "copy")
        names.add(origin(run))
    assert len(names) == 3


def test_nothing_old_is_sent_or_read_from_slack_again(elsewhere, run):
    assert run("ledger", "restore", "copy", "--json").json["jobs_dropped"] > 0
    with Ledger(elsewhere) as ledger, ledger.reading() as db:
        assert (OUTBOX.backlog(db), bookmarks.get(db, "slack:heard")) == (0, None)


def test_going_back_takes_consent_and_redoes_what_kept_people_safe(team, run, home):
    refused = run("ledger", "restore", "copy")
    assert (refused.code, "--accept-loss" in refused.err) == (1, True)
    assert team.statuses(1, 3) == ["superseded", "settled"]
    done = run("ledger", "restore", "copy", "--accept-loss", "--json").json
    assert done["reverted"] == [
        {"decision": 1, "was": "superseded", "now": "settled"},
        {"decision": 3, "was": "settled", "now": None},
    ]
    assert (done["revoked_again"], done["unread"]) == ([1], 0)
    assert tokens.authenticate(team.ledger, team.secret) is None
    assert files_holding(home, "quokka") == []
    assert "C2" not in team.read(channels.public_channels)
    assert team.propose("cache: Redis") == 4
    assert run("ledger", "verify").code == 0
    assert "ledger.restored" in run("ledger", "export").out
    assert (home / done["set_aside"]).exists()
    run("ledger", "redact", "D-1", "--reason", "Asked for")
    assert files_holding(home, "postgres") == []


def test_an_override_or_approval_that_was_taken_back_does_not_return(team, run):
    record(team, failure(), needs=[need()])
    requests.decide(team.ledger, BEN, ADMIN, 1, approve=True)
    override(team)
    run("ledger", "backup", "copy")
    overrides.revoke(team.ledger, BEN, ADMIN, PULL)
    requests.decide(team.ledger, BEN, ADMIN, 1, approve=False)
    assert run("ledger", "restore", "copy", "--accept-loss", "--json").json["ended_again"] == 2
    assert (pull(team).state, team.read(requests.get, 1).status) == ("refused", "lapsed")
    assert team.read(next_job, notifications.RECHECK).payload["number"] == PULL.number
    assert run("ledger", "verify").code == 0


def test_a_number_that_a_witnessed_entry_may_have_issued_is_not_used_again(elsewhere, run):
    assert run("ledger", "restore", "copy", "--checkpoint", "late").code == 1
    assert not (elsewhere / "ledger.db").exists()
    done = run("ledger", "restore", "copy", "--checkpoint", "late", "--accept-loss", "--json").json
    assert done["next_decision"] == 3 + done["unread"] > 3
    Path("rows").write_text(json.dumps({"statement": "Use Redis"}))
    run("import", "rows")
    assert run("decisions", "--json").json[0]["id"] == done["next_decision"]
    again = run("ledger", "restore", "copy", "--accept-loss", "--last-decision", "D-70", "--json")
    assert again.json["next_decision"] == 71


@pytest.mark.parametrize("damage", [lambda db: db.write_bytes(b"x" * 9000), Path.unlink])
def test_a_ruined_database_is_replaced_and_the_kept_checkpoint_tells_the_loss(
    team, run, home, damage
):
    team.ledger.close()
    damage(home / "ledger.db")
    done = run("ledger", "restore", "copy", "--accept-loss", "--json").json
    assert done["unread"] == done["lost"] > 0
    assert done["next_decision"] > 3
    assert run("ledger", "verify").code == 0


def test_a_bare_copy_restores_under_a_new_key(elsewhere, team, run, home):
    team.ledger.close()
    shutil.copy(home / "ledger.db", "bare")
    assert run("ledger", "restore", "bare", "--json").json["new_key"]
    assert run("ledger", "verify", "--checkpoint", "late").code == 0
    assert run("token", "create", "more").code == 0


def test_a_cut_log_can_be_accepted_where_there_is_no_backup(team, run, home):
    team.tamper("DELETE FROM entries WHERE seq = ?", team.size())
    ran = run("ledger", "restore", home / "ledger.db", "--accept-loss", "--json")
    assert ran.code == 0, ran.err
    done = ran.json
    assert (done["lost"], done["mended"], done["new_key"]) == (1, ["channels"], False)
    assert run("ledger", "verify").code == 0


def test_a_copy_that_cannot_be_trusted_changes_nothing(team, run):
    head = run("ledger", "verify", "--json").json["head"]
    Path("half").write_bytes(Path("copy").read_bytes()[:50_000])
    Path("empty").touch()
    with closing(sqlite3.connect("copy")) as db, db:
        db.execute("UPDATE fields SET text = 'Oracle' WHERE name = 'statement'")
    for name in ("copy", "half", "empty", "key"):
        refused = run("ledger", "restore", name, "--accept-loss")
        assert (refused.code, "Nothing was changed" in refused.err) == (1, True)
    assert "not a file" in run("ledger", "restore", "absent").error
    assert run("ledger", "verify", "--json").json["head"] == head


def test_another_ledger_is_not_replaced_unasked_nor_one_that_is_served(elsewhere, run):
    run("token", "create", "theirs")
    assert "another ledger" in run("ledger", "restore", "copy").err
    with FileLock(elsewhere / "serve.lock"):
        assert "stop it" in run("ledger", "restore", "copy", "--accept-loss").error
    assert run("ledger", "restore", "copy", "--accept-loss").code == 0
    assert run("ledger", "verify", "--checkpoint", "early").code == 0


def test_a_backup_replaces_only_a_backup_and_stays_out_of_the_data_folder(team, run, home):
    assert run("ledger", "backup", "copy", "--json").json["entries"] == team.size()
    assert "not a backup" in run("ledger", "backup", "key").error
    assert "outside" in run("ledger", "backup", home / "copy").error
    assert "is a folder" in run("ledger", "backup", ".").error
    assert "cannot write" in run("ledger", "backup", "no/such/folder").error
