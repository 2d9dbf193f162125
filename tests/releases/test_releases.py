"""What any release stored opens whole, gives the same answers, and can be carried on."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import slipmark
from tests.releases.record import PLAN, ask, run
from tests.slipmark.running import write_rows

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    for file in (tmp_path / "home").iterdir():
        file.chmod(0o700 if file.is_dir() else 0o600)
    subprocess.run(["git", "init", "--quiet", tmp_path / "project"], check=True)
    return tmp_path


def cut_to(now, then):
    """An answer without the keys that later releases added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: cut_to(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(cut_to, now, then))
    return now


def test_this_release_has_its_sample():
    assert slipmark.version() in [archive.stem for archive in ARCHIVES]


def test_the_answers_are_the_same(stored):
    for question, then in json.loads((stored / "answers.json").read_text()).items():
        assert cut_to(ask(stored, question), then) == then, question


def test_the_ledger_goes_on_and_an_old_receipt_holds(stored):
    rows = write_rows(stored / "rows.jsonl", [{"statement": "Ship weekly", "status": "settled"}])
    assert run(stored, f"import ../{rows.name}").returncode == 0
    assert ask(stored, "ledger verify")["code"] == 0
    assert ask(stored, "binding ship")["json"]["statement"] == "Ship weekly"
    assert run(stored, "ledger check-receipt ../receipt.json --key ../key.txt").returncode == 0


def test_a_backup_restores(stored):
    shutil.rmtree(stored / "home")
    assert run(stored, "ledger restore ../ledger.backup").returncode == 0
    then = json.loads((stored / "answers.json").read_text())["decisions --all-channels"]
    assert cut_to(ask(stored, "decisions --all-channels"), then) == then


def test_a_document_reverts_to_its_first_bytes_and_the_gate_notices(stored):
    assert run(stored, "doc revert plan.md v0").returncode == 0
    assert (stored / "project" / "plan.md").read_bytes() == PLAN.encode()
    failures = ask(stored, "verify")["json"]["failures"]
    assert {each["status"] for each in failures} == {"hash_mismatch", "against_changed"}


def test_a_drift_history_keeps_its_runs(stored):
    history = stored / "project" / "history.json"
    then = json.loads(history.read_text())["runs"]
    assert run(stored, "pack.json --history history.json").returncode == 1
    assert cut_to(json.loads(history.read_text())["runs"][1:], then) == then
    assert run(stored, "dashboard --from history.json --out page.html").returncode == 0
    assert "greets" in (stored / "project" / "page.html").read_text()
