"""How each target has fared, for `doctor` and `/metrics`."""

from dataclasses import asdict, dataclass
from sqlite3 import Connection

from slipmark.ledger.log import bookmarks
from slipmark.workflows.alerts.targets import Target

_PREFIX = "alert-tally:"


@dataclass
class DeliveryStats:
    """`fault` is the last try's, if it failed."""

    type: str
    sent: int = 0
    failed: int = 0
    fault: str | None = None


def of(db: Connection, target: Target) -> DeliveryStats:
    return DeliveryStats(**(bookmarks.get(db, _PREFIX + target.name) or {}) | {"type": target.type})


def every(db: Connection) -> list[DeliveryStats]:
    return [DeliveryStats(**each) for each in bookmarks.under(db, _PREFIX)]


def count(db: Connection, target: Target, fault: str | None) -> None:
    tally = of(db, target)
    tally.sent += fault is None
    tally.failed += fault is not None
    tally.fault = fault
    bookmarks.put(db, _PREFIX + target.name, asdict(tally))


def waiting(db: Connection, target: Target) -> int:
    return target.topic.count_unfinished(db)
