import time
from concurrent.futures import ThreadPoolExecutor

from ledger.log.database import Database
from ledger.log.queues import INBOX
from ledger.log.shared_commits import SharedCommits
from ledger.schema import migrations


def pile_up(database, keys):
    """Each key's fate, when all arrive while another writer holds the database."""
    shared, started = SharedCommits(database), []

    def store(key):
        def put(db):
            INBOX.put(db, key, "message", "C1", {})
            if key == "bad":
                raise ValueError(key)

        started.append(key)
        shared.write(put)
        with database.reading() as db:
            return db.execute("SELECT key FROM inbox WHERE key = ?", (key,)).fetchone()[0]

    with ThreadPoolExecutor(len(keys)) as pool, database.lock:
        fates = [pool.submit(store, key) for key in keys]
        while len(started) < len(keys):
            time.sleep(0.01)
    return [fate.exception() or fate.result() for fate in fates]


def test_waiting_writers_share_a_commit_and_return_only_once_stored(tmp_path):
    database, keys = Database(tmp_path / "ledger.db", migrations), list("abcdefghijklmnop")
    assert pile_up(database, keys) == keys
    assert database.commits < len(keys) / 2


def test_a_write_that_fails_is_undone_alone(tmp_path):
    database = Database(tmp_path / "ledger.db", migrations)
    *good, bad = pile_up(database, [*"abc", "bad"])
    assert good == [*"abc"]
    assert isinstance(bad, ValueError)
    with database.reading() as db:
        assert INBOX.backlog(db) == 3
