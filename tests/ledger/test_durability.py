"""Whatever happens to a writer or its disk, all that it acknowledged is there and verifies."""

import itertools
import multiprocessing
import os
import random
import resource
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from slipmark.errors import UnavailableError
from slipmark.ledger import keys, tokens
from slipmark.ledger.audit import receipts
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.store import Ledger

FORK = multiprocessing.get_context("fork")
NOBODY = 65534

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
    pytest.mark.usefixtures("real_migrations"),
]


class Child:
    """Runs a generator in a process of its own, and passes on what it yields."""

    def __init__(self, work, *arguments):
        self.pipe, theirs = FORK.Pipe(duplex=False)
        self.process = FORK.Process(target=lambda: [theirs.send(each) for each in work(*arguments)])
        self.process.start()
        theirs.close()

    def rest(self):
        said = []
        with self.pipe, suppress(EOFError):
            while True:
                said.append(self.pipe.recv())
        self.process.join()
        return said


def write(home, label, count=None, rotate=False):
    with Ledger(home, create=True) as ledger:
        for number in itertools.islice(itertools.count(), count):
            tokens.create(ledger, f"{label}-{number}")
            yield f"{label}-{number}"
            if rotate:
                keys.rotate(ledger)


def stored(home):
    with Ledger(home) as ledger:
        assert verify(ledger).error is None
        with ledger.reading() as db:
            return {token.name for token in tokens.all_tokens(db)}


def test_four_processes_write_at_once(tmp_path):
    children = [Child(write, tmp_path, label, 25) for label in "abcd"]
    acknowledged = {name for child in children for name in child.rest()}
    assert len(acknowledged) == 100
    assert stored(tmp_path) == acknowledged
    with Ledger(tmp_path) as ledger:
        assert verify(ledger).signed == 101


def test_200_kills_at_random_moments(tmp_path):
    rng, acknowledged = random.Random(6), set()
    for turn in range(100):
        children = [Child(write, tmp_path, f"{turn}{side}", None, turn % 5 == 0) for side in "ab"]
        if turn % 10:  # the others die while they open, or create, the ledger
            acknowledged.add(children[0].pipe.recv())
        for child in children:
            time.sleep(rng.uniform(0, 0.006))
            child.process.kill()
        for child in children:
            acknowledged.update(child.rest())
            assert child.process.exitcode == -9
    assert len(acknowledged) >= 90
    assert acknowledged <= stored(tmp_path)


def write_until_full(home, room):
    with Ledger(home) as ledger:
        tokens.create(ledger, f"before-{room}")
        yield f"before-{room}"
        # Past this size a write fails, as it does on a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        try:
            for number in range(500):
                tokens.create(ledger, f"{room}-{number}")
                yield f"{room}-{number}"
        except UnavailableError as error:
            yield str(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        tokens.create(ledger, f"after-{room}")
        yield f"after-{room}"


def test_a_full_disk_refuses_clearly_and_the_same_process_goes_on_afterwards(tmp_path):
    acknowledged = set(write(tmp_path, "first", 1))
    for room in (0, 100, 70_000, 200_001):
        *before, refusal, after = Child(write_until_full, tmp_path, room).rest()
        assert "space" in refusal
        acknowledged |= {*before, after}
    assert stored(tmp_path) == acknowledged


def test_an_entry_that_could_not_be_signed_is_acknowledged_and_signed_later(team, tmp_path, caplog):
    (tmp_path / ".ledger.checkpoint.new").mkdir()
    secret = tokens.create(team.ledger, "ci")
    assert tokens.authenticate(team.ledger, secret)
    assert "not yet signed" in caplog.text
    assert "No checkpoint covers the last 1" in verify(team.ledger).checked
    (tmp_path / ".ledger.checkpoint.new").rmdir()
    team.ledger.sign_pending()
    assert verify(team.ledger).signed == team.size()


def read_only(home):
    if os.geteuid() == 0:
        os.setuid(NOBODY)
    with Ledger(home) as ledger:
        yield verify(ledger).ok
        with ledger.reading() as db:
            known = keys.every(db)
        yield receipts.check(receipts.receipt(ledger, 2, reveal=True), known).fields
        try:
            tokens.create(ledger, "refused")
        except UnavailableError as error:
            yield str(error)


@pytest.mark.parametrize("crashed", [False, True])
def test_a_read_only_folder_answers_and_proves_but_takes_nothing(crashed):
    with TemporaryDirectory() as folder:
        home = Path(folder)
        child = Child(write, home, "kept", None if crashed else 1)
        acknowledged = {child.pipe.recv()}
        if crashed:
            child.process.kill()
        acknowledged.update(child.rest())
        for path in (*home.iterdir(), home):
            path.chmod(0o555)
        verified, fields, refusal = Child(read_only, home).rest()
        for path in (home, *home.iterdir()):
            path.chmod(0o700)
        assert (verified, fields) == (True, {"name": "kept-0"})
        assert "writable" in refusal
        assert acknowledged <= stored(home)
