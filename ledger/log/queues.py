"""The inbox and the outbox: work that must survive a crash.

A finished job keeps only its key, which contains no text, so that a redelivery is recognised.
"""

import json
import sqlite3
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, TypeVarTuple

KEEP_KEYS_SECONDS = 35 * 24 * 3600

_BACKLOG = "payload IS NOT NULL AND (not_before <= ? OR attempts > 0)"

Payload = TypeVar("Payload", bound=Mapping[str, object])
AnyPayload = TypeVar("AnyPayload", covariant=True)
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True)
class Job(Generic[AnyPayload]):
    id: int
    key: str
    topic: str
    payload: AnyPayload
    attempts: int
    queued_at: float
    round: int
    lane: str = ""


@dataclass(frozen=True)
class Queue:
    """Jobs of one lane run in order; one that must wait blocks only its own lane."""

    table: str

    def due(
        self,
        db: sqlite3.Connection,
        topics: Collection[str],
        most: int,
        except_lanes: Collection[str] = (),
    ) -> list[Job[Any]]:
        """Return the first jobs that may run. `except_lanes` are prefixes.

        A retry that was queued in the future is due: the clock was set back during its wait.
        """
        rows = db.execute(
            f"""SELECT * FROM {self.table} INDEXED BY {self.table}_waiting
                WHERE payload IS NOT NULL AND topic IN (SELECT value FROM json_each(:topics))
                  AND lane NOT IN (SELECT lane FROM {self.table}
                                   WHERE payload IS NOT NULL AND not_before > :now
                                     AND NOT (attempts > 0 AND queued_at > :now))
                  AND NOT EXISTS (SELECT 1 FROM json_each(:except) WHERE instr(lane, value) = 1)
                ORDER BY id LIMIT :most""",
            {
                "topics": json.dumps(list(topics)),
                "except": json.dumps(list(except_lanes)),
                "now": time.time(),
                "most": most,
            },
        )
        return [
            Job(
                row["id"],
                row["key"],
                row["topic"],
                json.loads(row["payload"]),
                row["attempts"],
                row["queued_at"],
                row["round"],
                row["lane"],
            )
            for row in rows
        ]

    def unfinished_topics(self, db: sqlite3.Connection, key_prefix: str) -> set[str]:
        """Return the topics of the unfinished jobs whose keys start with `key_prefix`."""
        query = f"SELECT topic FROM {self.table} WHERE key >= ? AND key < ? AND payload IS NOT NULL"
        return {topic for (topic,) in db.execute(query, (key_prefix, key_prefix + "\U0010ffff"))}

    def count_attempt(self, db: sqlite3.Connection, job: Job[object]) -> None:
        db.execute(f"UPDATE {self.table} SET attempts = attempts + 1 WHERE id = ?", (job.id,))

    def postpone(
        self, db: sqlite3.Connection, job: Job[object], seconds: float, *, aside: bool = False
    ) -> None:
        """With `aside`, the job gets a lane of its own and blocks no other."""
        db.execute(
            f"""UPDATE {self.table} SET not_before = ?, attempts = ?, lane = iif(?, key, lane),
                queued_at = min(queued_at, ?) WHERE id = ?""",
            (time.time() + seconds, job.attempts + 1, aside, time.time(), job.id),
        )

    def finish(self, db: sqlite3.Connection, job: Job[object]) -> None:
        # A job that was queued again while it ran stays for its next round.
        db.execute(
            f"UPDATE {self.table} SET payload = NULL, attempts = 0 WHERE id = ? AND round = ?",
            (job.id, job.round),
        )

    def backlog(self, db: sqlite3.Connection) -> int:
        """Count unfinished jobs, apart from those scheduled for later and not yet tried."""
        query = f"SELECT count(*) FROM {self.table} WHERE {_BACKLOG}"
        return int(db.execute(query, (time.time(),)).fetchone()[0])

    def backlog_age(self, db: sqlite3.Connection) -> float:
        """Return how many seconds ago the oldest job in the backlog was queued, or 0."""
        now, query = time.time(), f"SELECT min(queued_at) FROM {self.table} WHERE {_BACKLOG}"
        oldest: float | None = db.execute(query, (now,)).fetchone()[0]
        return max(0, now - (oldest or now))

    def drop_topics(self, db: sqlite3.Connection, prefix: str, keep: Collection[str]) -> None:
        """Drop unfinished jobs whose topic starts with `prefix` and is not in `keep`."""
        db.execute(
            f"""UPDATE {self.table} SET payload = NULL WHERE payload IS NOT NULL
                AND instr(topic, ?) = 1 AND topic NOT IN (SELECT value FROM json_each(?))""",
            (prefix, json.dumps(list(keep))),
        )

    def forget_old_keys(self, db: sqlite3.Connection) -> None:
        db.execute(
            f"DELETE FROM {self.table} WHERE payload IS NULL AND queued_at < ?",
            (time.time() - KEEP_KEYS_SECONDS,),
        )


@dataclass(frozen=True)
class Topic(Generic[Payload]):
    """A kind of job: its queue, its stored name and the type of its payload.

    Jobs outlive an upgrade, so a name never changes and a new payload key must be `NotRequired`.
    """

    queue: Queue
    name: str

    def put(
        self,
        db: sqlite3.Connection,
        key: str,
        lane: str,
        payload: Payload,
        *,
        again: bool = False,
        delay: float = 0,
    ) -> None:
        """Queue a job once for each key. With `again`, a known key runs one more time.

        A job that is still waiting keeps its place, and a finished one joins the back.
        """
        conflict = (
            f"""UPDATE SET payload = excluded.payload, round = round + 1,
               topic = iif(payload IS NULL, excluded.topic, topic),
               lane = iif(payload IS NULL, excluded.lane, lane),
               id = iif(payload IS NULL, (SELECT max(id) + 1 FROM {self.queue.table}), id),
               queued_at = iif(payload IS NULL, excluded.queued_at, queued_at),
               not_before = max(iif(payload IS NULL, 0, not_before), excluded.not_before)"""
            if again
            else "NOTHING"
        )
        now = time.time()
        db.execute(
            f"""INSERT INTO {self.queue.table} (key, topic, lane, payload, queued_at, not_before)
                VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO {conflict}""",
            (key, self.name, lane, json.dumps(payload), now, now + delay if delay else 0),
        )

    def handler(
        self, handle: Callable[[*Arguments, Job[Payload]], None], *arguments: *Arguments
    ) -> "Handler":
        """Return a handler that calls `handle(*arguments, job)` for each job of this topic."""
        # Not `functools.partial`, whose remaining parameters mypy does not check.
        return Handler(self, lambda job: handle(*arguments, job))

    def latest_lanes(self, db: sqlite3.Connection, jobs: int = 20_000) -> list[str]:
        """Return the lanes of this topic among the queue's latest jobs, the most recent first."""
        rows = db.execute(
            f"""SELECT lane FROM (SELECT * FROM {self.queue.table} ORDER BY id DESC LIMIT ?)
                WHERE topic = ? GROUP BY lane ORDER BY max(id) DESC""",
            (jobs, self.name),
        )
        return [lane for (lane,) in rows]

    def count_unfinished(self, db: sqlite3.Connection) -> int:
        query = f"SELECT count(*) FROM {self.queue.table} WHERE payload IS NOT NULL AND topic = ?"
        return int(db.execute(query, (self.name,)).fetchone()[0])


@dataclass(frozen=True)
class Handler:
    """What a worker runs for a topic. Make one with `Topic.handler`, which checks the types."""

    topic: Topic[Any]
    run: Callable[[Job[Any]], None]


INBOX = Queue("inbox")
OUTBOX = Queue("outbox")
