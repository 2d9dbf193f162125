"""The inbox and the outbox: work that must survive a crash.

A finished job keeps only its key, which holds no text, so that a redelivery is recognised.
"""

import json
import sqlite3
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

KEEP_KEYS_SECONDS = 35 * 24 * 3600


@dataclass(frozen=True)
class Job:
    id: int
    key: str
    topic: str
    payload: dict[str, Any]
    attempts: int
    queued_at: float
    round: int


@dataclass(frozen=True)
class Queue:
    """Jobs of one lane run in order; one that must wait holds back its own lane only."""

    table: str

    def put(
        self,
        db: sqlite3.Connection,
        key: str,
        topic: str,
        lane: str,
        payload: Mapping[str, Any],
        *,
        again: bool = False,
        delay: float = 0,
    ) -> None:
        """Queue a job once for each key. With `again`, a known key runs one more time.

        A job that is still waiting keeps its place, and a finished one joins the back.
        """
        conflict = (
            f"""UPDATE SET payload = excluded.payload, round = round + 1,
               lane = iif(payload IS NULL, excluded.lane, lane),
               id = iif(payload IS NULL, (SELECT max(id) + 1 FROM {self.table}), id),
               queued_at = iif(payload IS NULL, excluded.queued_at, queued_at),
               not_before = max(not_before, excluded.not_before)"""
            if again
            else "NOTHING"
        )
        now = time.time()
        db.execute(
            f"""INSERT INTO {self.table} (key, topic, lane, payload, queued_at, not_before)
                VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO {conflict}""",
            (key, topic, lane, json.dumps(payload), now, now + delay if delay else 0),
        )

    def due(
        self,
        db: sqlite3.Connection,
        topics: Collection[str],
        most: int,
        except_lanes: Collection[str] = (),
    ) -> list[Job]:
        """`except_lanes` are prefixes."""
        rows = db.execute(
            f"""SELECT * FROM {self.table} INDEXED BY {self.table}_waiting
                WHERE payload IS NOT NULL AND topic IN (SELECT value FROM json_each(:topics))
                  AND lane NOT IN (SELECT lane FROM {self.table}
                                   WHERE payload IS NOT NULL AND not_before > :now)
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
            )
            for row in rows
        ]

    def count_attempt(self, db: sqlite3.Connection, job: Job) -> None:
        db.execute(f"UPDATE {self.table} SET attempts = attempts + 1 WHERE id = ?", (job.id,))

    def postpone(
        self, db: sqlite3.Connection, job: Job, seconds: float, *, aside: bool = False
    ) -> None:
        """With `aside`, the job gets a lane of its own and holds back no other."""
        db.execute(
            f"""UPDATE {self.table} SET not_before = ?, attempts = ?, lane = iif(?, key, lane)
                WHERE id = ?""",
            (time.time() + seconds, job.attempts + 1, aside, job.id),
        )

    def finish(self, db: sqlite3.Connection, job: Job) -> None:
        # A job that was queued again while it ran stays for its next round.
        db.execute(
            f"UPDATE {self.table} SET payload = NULL, attempts = 0 WHERE id = ? AND round = ?",
            (job.id, job.round),
        )

    def backlog(self, db: sqlite3.Connection) -> int:
        """Unfinished jobs, apart from those scheduled for later and not yet tried."""
        waiting: int = db.execute(
            f"""SELECT count(*) FROM {self.table}
                WHERE payload IS NOT NULL AND (not_before <= ? OR attempts > 0)""",
            (time.time(),),
        ).fetchone()[0]
        return waiting

    def forget_old_keys(self, db: sqlite3.Connection) -> None:
        db.execute(
            f"DELETE FROM {self.table} WHERE payload IS NULL AND queued_at < ?",
            (time.time() - KEEP_KEYS_SECONDS,),
        )


INBOX = Queue("inbox")
OUTBOX = Queue("outbox")
