"""`/metrics`, for Prometheus. Anyone may ask, so it shows counts, under labels of our own."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from sqlite3 import Connection
from typing import TYPE_CHECKING, get_args

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from slipmark.errors import SlipmarkError
from slipmark.ledger import statistics
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import queries
from slipmark.ledger.log import entries
from slipmark.ledger.log.queues import INBOX, OUTBOX
from slipmark.ledger.store import Ledger
from slipmark.workflows.alerts import delivery_stats
from slipmark.workflows.alerts.targets import Kind

if TYPE_CHECKING:
    from prometheus_client import Metric

_DRIFT_OUTCOMES = ("passed", "drifted", "new_drift")


def route(ledger: Ledger, slack_connected: Callable[[], bool] | None) -> Route:
    collector = Collector(ledger, slack_connected)

    def metrics(request: Request) -> Response:
        from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

        try:
            body = generate_latest(collector)
        except SlipmarkError:
            return Response("The ledger cannot be read.\n", 503, media_type="text/plain")
        return Response(body, 200, {"Cache-Control": "no-store"}, CONTENT_TYPE_PLAIN_0_0_4)

    return Route("/metrics", metrics)


class Collector:
    """Tables that only grow are counted once, and from then on only their new rows."""

    def __init__(self, ledger: Ledger, slack_connected: Callable[[], bool] | None) -> None:
        self._ledger = ledger
        self._slack_connected = slack_connected
        self._lock = threading.Lock()
        self._size = self._last_run = 0
        self._runs: Counter[str] = Counter(passed=0, failed=0)
        self._drift_runs: Counter[str] = Counter(dict.fromkeys(_DRIFT_OUTCOMES, 0))
        self._ledger_metrics: list[Metric] = []

    def collect(self) -> list["Metric"]:
        with self._lock, self._ledger.reading() as db:
            size = entries.head(db).size
            if size != self._size:
                self._count_new_rows(db, size)
                self._ledger_metrics = list(self._record(db))
            return [*self._ledger_metrics, *self._work(db)]

    def _count_new_rows(self, db: Connection, size: int) -> None:
        runs = statistics.count_runs_after(db, self._last_run)
        outcomes = statistics.count_drift_runs_after(db, self._size).items()
        self._runs.update(passed=runs.passed, failed=runs.failed)
        # An outcome is its caller's word, and must not become a label.
        self._drift_runs.update({word: n for word, n in outcomes if word in _DRIFT_OUTCOMES})
        self._size, self._last_run = size, runs.last_id

    def _record(self, db: Connection) -> Iterator["Metric"]:
        yield _one("ledger_entries", "Entries in the log.", self._size)
        yield _by("runs_total", "Runs recorded.", "result", self._runs)
        yield _by("drift_runs_total", "Runs of drift packs.", "outcome", self._drift_runs)
        counts = {str(status): n for status, n in queries.counts(db, PUBLIC).items()}
        yield _by("decisions", "Public decisions.", "status", counts)
        pulls = {
            "passed": statistics.count_open_pulls(db, passed=True),
            "failed": statistics.count_open_pulls(db, passed=False),
        }
        yield _by("open_pull_requests", "Open pull requests, by their last run.", "result", pulls)
        yield _one("overrides_total", "Overrides given.", statistics.count_overrides(db))
        pending = statistics.count_pending_requests(db)
        yield _one("pending_approvals", "Requests that wait for a person.", pending)

    def _work(self, db: Connection) -> Iterator["Metric"]:
        jobs = {queue.table: queue.backlog(db) for queue in (INBOX, OUTBOX)}
        ages = {queue.table: queue.backlog_age(db) for queue in (INBOX, OUTBOX)}
        yield _by("queue_jobs", "Unfinished jobs.", "queue", jobs)
        yield _by("queue_oldest_seconds", "The age of the oldest unfinished job.", "queue", ages)
        sent, failed = (dict.fromkeys(get_args(Kind), 0) for _ in range(2))
        for each in delivery_stats.every(db):
            sent[each.type] += each.sent
            failed[each.type] += each.failed
        yield _by("alerts_sent_total", "Alerts and digests delivered.", "type", sent)
        yield _by("alert_failures_total", "Tries to deliver one that failed.", "type", failed)
        if self._slack_connected:
            yield _one("slack_connected", "1 while the socket is open.", self._slack_connected())


def _one(name: str, meaning: str, value: float) -> "Metric":
    return _family(name, meaning, [({}, value)])


def _by(name: str, meaning: str, label: str, values: Mapping[str, float]) -> "Metric":
    return _family(name, meaning, [({label: key}, value) for key, value in values.items()])


def _family(name: str, meaning: str, samples: list[tuple[dict[str, str], float]]) -> "Metric":
    from prometheus_client import Metric

    kind = "counter" if name.endswith("_total") else "gauge"
    family = Metric(f"slipmark_{name.removesuffix('_total')}", meaning, kind)
    for labels, value in samples:
        family.add_sample(f"slipmark_{name}", labels, float(value))
    return family
