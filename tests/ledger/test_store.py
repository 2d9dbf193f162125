import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from slipmark.errors import RefusedError, SlipmarkError
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.decisions import approvals
from slipmark.ledger.log.database import LedgerFormatError
from slipmark.ledger.store import Ledger, NoLedgerError
from tests.ledger.team import BEN, CAN
from tests.needs import ROOT

pytestmark = pytest.mark.usefixtures("real_migrations")

# Answers each line, "action|folder|decision", with won or lost.
RACER = """
import sys
from pathlib import Path
from slipmark.errors import RefusedError
from slipmark.ledger.decisions import approvals
from slipmark.ledger.access import Actor
from slipmark.ledger.store import Ledger

print("ready", flush=True)
for line in sys.stdin:
    action, home, decision = line.rstrip().split("|")
    with Ledger(Path(home), create=True) as ledger:
        try:
            if action != "create":
                getattr(approvals, action)(ledger, Actor("U2", "member"), int(decision), 1)
            print("won", flush=True)
        except RefusedError:
            print("lost", flush=True)
"""


@pytest.fixture(scope="module")
def race():
    """Hands three waiting processes an order each, at once, and returns their answers."""

    def run(*orders):
        busy = list(zip(racers, orders, strict=False))
        for racer, order in busy:
            print(*order, sep="|", file=racer.stdin, flush=True)
        return [racer.stdout.readline().strip() for racer, _ in busy]

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
    with ExitStack() as stack:
        command = [sys.executable, "-c", RACER]
        racers = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(3)]
        assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 3
        yield run


def test_fault_4_of_two_racing_threads_exactly_one_wins(team):
    start = threading.Barrier(2)

    def attempt(act, person, decision):
        start.wait()
        try:
            act(team.ledger, person, decision, 1)
        except RefusedError:
            return False
        return True

    with ThreadPoolExecutor(2) as pool:
        for number in range(25):
            decision = team.propose(f"Option{number}")
            acts = (approvals.approve, approvals.reject)
            ratified, rejected = pool.map(attempt, acts, (BEN, CAN), [decision] * 2)
            assert ratified != rejected
            assert team.get(decision).status == ("settled" if ratified else "rejected")


def test_fault_4_of_two_racing_processes_exactly_one_wins(team, race):
    for number in range(10):
        decision = team.propose(f"Option{number}")
        answers = race(*((act, team.ledger.home, decision) for act in ("approve", "reject")))
        assert sorted(answers) == ["lost", "won"]
        assert team.get(decision).status == ("settled" if answers[0] == "won" else "rejected")


def test_of_two_racing_replacements_exactly_one_binds(team, race):
    team.settle("db: Postgres")
    rivals = [team.propose("db: Aurora"), team.propose("db: Spanner")]
    assert sorted(race(*(("approve", team.ledger.home, d) for d in rivals))) == ["lost", "won"]
    assert sorted(team.statuses(1, *rivals)) == ["contested", "settled", "superseded"]


def test_several_processes_create_one_ledger_at_once(tmp_path, race):
    for number in range(8):
        home = tmp_path / str(number)
        assert race(*[("create", home, 0)] * 3) == ["won"] * 3
        with Ledger(home) as ledger:
            result = verify(ledger)
        assert (result.ok, result.rows) == (True, 1)


def test_a_read_never_creates_a_ledger(tmp_path):
    with pytest.raises(NoLedgerError, match="SLIPMARK_HOME"):
        Ledger(tmp_path / "none")
    assert not list(tmp_path.iterdir())
    (tmp_path / "ledger.db").touch()
    with pytest.raises(NoLedgerError):
        Ledger(tmp_path)


def test_a_new_ledger_is_private_and_durable(team):
    assert team.ledger.database.path.stat().st_mode & 0o077 == 0
    with team.ledger.reading() as db:
        names = ("journal_mode", "synchronous", "secure_delete")
        assert [db.execute(f"PRAGMA {name}").fetchone()[0] for name in names] == ["wal", 2, 1]


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SlipmarkError, match="cannot create"):
        Ledger(tmp_path / "file" / "home", create=True)


def newer(path):
    Ledger(path.parent, create=True).close()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            """INSERT INTO _sqlite_migrations (migration_set, name, applied_at)
               VALUES ('slipmark', '999_future', '2030-01-01')"""
        )


def foreign(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE decisions (topic)")


def cut_short(path):
    Ledger(path.parent, create=True).close()
    path.write_bytes(path.read_bytes()[:6000])


@pytest.mark.parametrize("create", [False, True])
@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (newer, "newer Slipmark .*999_future"),
        (foreign, "another program"),
        (cut_short, "damaged"),
        (lambda path: path.write_text("statement,status\n" * 100), "not a ledger"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_and_left_unchanged(tmp_path, make, fault, create):
    path = tmp_path / "ledger.db"
    make(path)
    before = path.read_bytes()
    with pytest.raises(LedgerFormatError, match=fault):
        Ledger(tmp_path, create=create)
    assert path.read_bytes() == before
    assert not (tmp_path / "ledger.db-wal").exists()


def test_a_failed_change_leaves_nothing_behind(team):
    size = team.size()
    with pytest.raises(KeyError), team.ledger.writing() as tx:
        tx.record("decision.proposed", {"decision": 1})
    assert team.size() == size
