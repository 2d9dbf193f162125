"""The type checker is what keeps writers and readers in step, so these tests run it."""

import re
import shutil
import subprocess
import sys
from typing import get_args

import pytest

from slipmark.ledger import kinds
from slipmark.ledger.history import Step
from slipmark.ledger.kinds.decisions import DecisionEntry, Proposed
from slipmark.ledger.kinds.general import LedgerCreated
from slipmark.ledger.log.entries import BrokenLogError
from slipmark.ledger.schema import DecisionColumn
from tests.needs import ROOT

PAUSED = 'EntryOf[Literal["decision.paused"], ActionFacts, NoFields]'
LOCKED = 'EntryOf[Literal["pull.locked"], PullFacts, NoFields]'

# Each is a file, a piece of it, and what replaces that piece.
CHANGES = [
    ("ledger/kinds/decisions.py", "    | Scoped\n", f"    | Scoped | {PAUSED}\n"),
    ("ledger/kinds/pulls.py", "    | PullClosed\n", f"    | PullClosed | {LOCKED}\n"),
    ("ledger/kinds/decisions.py", "    rivals: ", "    colour: str | None\n    rivals: "),
    ("ledger/schema.py", '    "revision",\n', '    "revision", "colour",\n'),
    ("ledger/history.py", "    SCOPED = ", '    PAUSED = "paused"\n    SCOPED = '),
    ("ledger/pulls/merges.py", 'fields.get("people")', 'fields.get("poeple")'),
    ("ledger/slack/channels.py", '{"workspace": team}', '{"worksapce": team}'),
]


def test_mypy_names_the_code_that_a_change_to_the_record_leaves_behind(tmp_path):
    shutil.copytree(
        ROOT / "slipmark", tmp_path / "slipmark", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name, old, new in CHANGES:
        path = tmp_path / "slipmark" / name
        assert old in path.read_text(encoding="utf-8"), name
        path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    expected = {
        "ledger/decisions/replay.py": "decision.paused",
        "ledger/kinds/__init__.py": "decision.paused",
        "ledger/audit/receipts.py": "decision.paused",
        "workflows/evidence/findings.py": "decision.paused",
        "ledger/pulls/replay.py": "pull.locked",
        "ledger/admin/restore_impact.py": "pull.locked",
        "workflows/evidence/pack.py": "pull.locked",
        "ledger/decisions/proposals.py": "colour",
        "ledger/decisions/imports.py": "colour",
        "ledger/decisions/point_in_time.py": "colour",
        "ledger/history.py": "PAUSED",
        "ledger/pulls/merges.py": "poeple",
        "ledger/slack/channels.py": "No overload variant",
    }
    # Without installed libraries, mypy takes seconds.
    options = ["--no-site-packages", "--ignore-missing-imports", "--no-incremental"]
    command = [sys.executable, "-m", "mypy", f"--config-file={ROOT / 'pyproject.toml'}", *options]
    files = [f"slipmark/{name}" for name in expected]
    report = subprocess.run([*command, *files], cwd=tmp_path, capture_output=True, text=True)
    for name, word in expected.items():
        assert re.search(rf"^slipmark/{name}:\d+: error: .*{word}", report.stdout, re.M), name


def test_the_listed_columns_are_those_of_the_table(team):
    with team.ledger.reading() as db:
        columns = {row["name"] for row in db.execute("PRAGMA table_info(decisions)")}
    assert columns == set(get_args(DecisionColumn))


def test_a_kind_is_a_decision_entry_exactly_when_its_name_says_so():
    declared = kinds.names(DecisionEntry)
    assert declared == {name for name in kinds.NAMES if name.startswith("decision.")}


def test_an_entry_of_another_kind_than_expected_is_refused(team):
    with team.ledger.reading() as db:
        assert kinds.read(db, 1, Proposed, LedgerCreated).kind == "ledger.created"
        with pytest.raises(BrokenLogError, match="entry 1 is not of the kind expected"):
            kinds.read(db, 1, Proposed)


def test_released_history_steps_keep_their_stored_words():
    released = (
        "proposed,imported,edited,approved,ratified,approval withdrawn,contested,rival proposed,"
        "rival gone,rejected,superseded,restored,retirement asked,retired,new scope asked,scoped,"
        "source edited,source deleted"
    )
    assert set(released.split(",")) <= set(Step)
