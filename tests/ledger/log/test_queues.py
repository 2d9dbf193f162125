import time
from types import SimpleNamespace

import pytest

from slipmark.ledger.log import bookmarks, queues
from slipmark.ledger.log.queues import INBOX, OUTBOX, Topic
from tests.jobs import next_job

POST = Topic(OUTBOX, "post")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now)
    monkeypatch.setattr(queues, "time", clock)
    monkeypatch.setattr(bookmarks, "time", clock)
    return clock


def put(db, *keys, **options):
    """A key's first letter is its lane."""
    for key in keys:
        POST.put(db, key, key[0], {"key": key}, **options)


def drain(db):
    done = []
    while job := next_job(db, POST):
        OUTBOX.finish(db, job)
        done.append(job.key)
    return done


def test_jobs_run_in_order_by_queue_and_topic(db):
    Topic(OUTBOX, "mail").put(db, "other", "a", {})
    Topic(INBOX, "post").put(db, "event", "a", {})
    put(db, "b1", "a1", "b2")
    assert drain(db) == ["b1", "a1", "b2"]
    assert (OUTBOX.backlog(db), INBOX.backlog(db)) == (1, 1)


def test_a_postponed_job_holds_back_its_own_lane_only(db, clock):
    put(db, "a1", "a2", "b1")
    OUTBOX.postpone(db, next_job(db, POST), 30)
    assert (drain(db), OUTBOX.backlog(db)) == (["b1"], 2)
    clock.now += 30
    assert next_job(db, POST).attempts == 1
    assert drain(db) == ["a1", "a2"]


def test_a_key_runs_once_until_it_is_forgotten(db, clock):
    put(db, "a1", "a1")
    assert drain(db) == ["a1"]
    put(db, "b1")
    for days, expected in ((34, []), (2, ["a1"])):
        clock.now += days * 24 * 3600
        OUTBOX.forget_old_keys(db)
        put(db, "a1")
        assert OUTBOX.backlog(db) == 1 + len(expected)
    assert drain(db) == ["b1", "a1"]


def test_a_finished_job_that_is_queued_again_joins_the_back(db):
    put(db, "a1")
    drain(db)
    put(db, "a2", "a3")
    put(db, "a1", "a1", "a2", again=True)
    assert drain(db) == ["a2", "a3", "a1"]


def test_a_job_queued_again_while_it_runs_has_another_round(db):
    put(db, "a1")
    running = next_job(db, POST)
    put(db, "a1", again=True)
    OUTBOX.finish(db, running)
    assert drain(db) == ["a1"]


def test_queueing_again_does_not_cut_a_wait_short(db, clock):
    put(db, "a1", delay=60)
    put(db, "a1", again=True)
    assert (drain(db), OUTBOX.backlog(db)) == ([], 0)
    clock.now += 60
    assert drain(db) == ["a1"]


def test_marks_are_found_by_prefix_and_may_expire(db, clock):
    bookmarks.put(db, "read:C1", [1], seconds=60)
    bookmarks.put(db, "read:C2", [2])
    bookmarks.put(db, "ready", [3])
    assert bookmarks.under(db, "read:") == [[1], [2]]
    clock.now += 61
    bookmarks.forget_expired(db)
    assert (bookmarks.get(db, "read:C1"), bookmarks.get(db, "read:C2")) == (None, [2])
