import queue
import threading
import time

import pytest

from slipmark.errors import RefusedError, UnavailableError
from slipmark.ledger.log.database import Database
from slipmark.ledger.log.queues import INBOX, OUTBOX, Topic
from slipmark.ledger.schema import migrations
from slipmark.workflows.jobs import worker
from slipmark.workflows.jobs.housekeeping import tidy
from slipmark.workflows.jobs.worker import Worker, Workers
from tests.jobs import next_job

CHAT = "we should buy Initech"


@pytest.fixture
def database(tmp_path, monkeypatch):
    for pause in ("POLL_SECONDS", "LONGEST_PAUSE", "PAUSE_AFTER_A_FAULT"):
        monkeypatch.setattr(worker, pause, 0.005)
    database = Database(tmp_path / "ledger.db", migrations)
    yield database
    database.close()


def put(database, *keys, box=OUTBOX):
    with database.writing() as db:
        for key in keys:
            Topic(box, "post").put(db, key, key[0], {"text": CHAT})


def consume(database, faults=(), box=OUTBOX, during=None, in_bulk=None):
    """Run a worker until the queue is empty; its handler raises `faults` in turn."""
    tried, faults, stopping = [], list(faults), threading.Event()

    def handle(job):
        tried.append((job.key, job.attempts))
        if during:
            during(job)
        if faults:
            raise faults.pop(0)

    thread = Worker(database, [Topic(box, "post").handler(handle)], stopping, in_bulk)
    thread.start()
    for _ in range(2000):
        with database.reading() as db:
            if not box.backlog(db):
                break
        time.sleep(0.005)
    stopping.set()
    thread.join(10)
    assert not thread.is_alive()
    return tried


@pytest.mark.parametrize("box", [INBOX, OUTBOX])
def test_an_outage_is_retried_and_the_lane_keeps_its_order(database, box):
    put(database, "a1", "a2", box=box)
    tried = consume(database, [UnavailableError("down")] * 4, box)
    assert tried == [*(("a1", attempt) for attempt in range(5)), ("a2", 0)]


def test_retry_after_is_obeyed_while_other_lanes_go_on(database):
    put(database, "a1", "b1")
    times = []
    limited = UnavailableError("slow down", retry_after=0.4)
    tried = consume(database, [limited], during=lambda job: times.append(time.time()))
    assert tried == [("a1", 0), ("b1", 0), ("a1", 1)]
    assert times[2] - times[0] >= 0.4


def test_an_outage_is_given_up_after_a_week(database):
    put(database, "a1")
    with database.writing() as db:
        db.execute("UPDATE outbox SET queued_at = queued_at - ?", (worker.GIVE_UP_AFTER,))
    assert consume(database, [UnavailableError("down")]) == [("a1", 0)]


def test_a_refused_job_is_dropped_and_logged_without_its_text(database, caplog):
    put(database, "a1", "a2")
    assert [key for key, _ in consume(database, [RefusedError(CHAT)])] == ["a1", "a2"]
    assert "RefusedError" in caplog.text
    assert CHAT not in caplog.text


def test_a_job_that_meets_a_bug_is_kept_and_blocks_nothing(database, caplog):
    put(database, "a1", "a2")
    assert [key for key, _ in consume(database, [ValueError(CHAT)])] == ["a1", "a2", "a1"]
    assert "ValueError" in caplog.text
    assert CHAT not in caplog.text


def test_a_send_is_counted_before_it_starts_so_that_a_crash_cannot_hide_it(database):
    def after_a_crash(job):
        with database.reading() as db:
            attempts.append(next_job(db, Topic(OUTBOX, "post")).attempts)

    attempts = []
    put(database, "a1")
    consume(database, during=after_a_crash)
    assert attempts == [1]


def test_a_worker_outlives_a_fault_in_its_own_queue(database, caplog):
    put(database, "a1")
    with database.writing() as db:
        db.execute("UPDATE outbox SET payload = '{'")

    def fix(record):
        with database.writing() as db:
            db.execute("UPDATE outbox SET payload = '{}'")
        return True

    worker.log.addFilter(fix)
    try:
        assert consume(database) == [("a1", 0)]
    finally:
        worker.log.removeFilter(fix)
    assert "JSONDecodeError" in caplog.text


def test_a_commit_wakes_an_idle_worker(database, monkeypatch):
    monkeypatch.setattr(worker, "POLL_SECONDS", 600)
    jobs = queue.Queue()
    with Workers(database) as workers:
        workers.consume(Topic(OUTBOX, "post").handler(jobs.put))
        for key in ("a1", "a2"):
            time.sleep(0.02)
            put(database, key)
            assert jobs.get(timeout=10).key == key


def test_a_task_goes_on_after_a_failure(database, caplog):
    faults, swept = [UnavailableError("down"), ValueError(CHAT)], threading.Event()

    def sweep():
        if faults:
            raise faults.pop()
        swept.set()

    with Workers(database) as workers:
        workers.repeat(sweep, 0.001)
        assert swept.wait(10)
    assert CHAT not in caplog.text


def test_tidying_leaves_no_handled_chat_on_disk(database):
    put(database, "a1", box=INBOX)
    consume(database, box=INBOX)
    wal = database.path.with_name("ledger.db-wal")
    assert CHAT.encode() in wal.read_bytes()
    tidy(database)
    assert CHAT.encode() not in wal.read_bytes() + database.path.read_bytes()


def test_jobs_in_bulk_share_a_commit_and_keep_their_order(database):
    put(database, *(f"a{number}" for number in range(20)), box=INBOX)
    before = database.commits
    tried = consume(database, [UnavailableError("down")], INBOX, in_bulk=Topic(INBOX, "post"))
    assert [key for key, _ in tried] == ["a0", *(f"a{number}" for number in range(20))]
    assert database.commits - before < 10


@pytest.mark.parametrize(("busy_pauses", "pauses"), [(0, 1), (3, 4), (99, 10)])
def test_background_work_waits_for_a_quiet_moment_but_not_for_ever(
    database, monkeypatch, busy_pauses, pauses
):
    workers, waited = Workers(database), []
    monkeypatch.setattr(workers.stopping, "wait", waited.append)
    monkeypatch.setattr(time, "process_time", lambda: min(len(waited), busy_pauses))
    assert not workers.wait_until_quiet(1, 10)
    assert waited == [1] * pauses
