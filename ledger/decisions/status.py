"""A decision's status, and the one definition of what binds: now, at a time, and at an entry.

SQL reads a status through the functions here, each for a row `d` of `decisions`. Python asks
`binds` about the status that was read.

No entry records an expiry. The stored status stays `settled`, and is read as `retired` from then
on, so that nothing depends on a server being up at that moment.
"""

from typing import Final, Literal, get_args

from slipmark.ledger.history import Step, is_step, latest
from slipmark.ledger.log.database import NOW

Status = Literal["proposed", "contested", "settled", "superseded", "retired", "rejected"]

STATUSES: tuple[Status, ...] = get_args(Status)
BINDING: Final = "settled"
OPEN: tuple[Status, ...] = ("proposed", "contested")
RATIFIED: tuple[Status, ...] = (BINDING, "superseded", "retired")


def binds(status: str) -> bool:
    return status == BINDING


def has_expired(at: str = NOW) -> str:
    """Return SQL that is true of a decision that would bind, but for its `expires_at`."""
    return f"(d.status = '{BINDING}' AND d.expires_at <= {at})"


def status_now() -> str:
    """Return SQL for the status that readers see."""
    return f"iif({has_expired()}, 'retired', d.status)"


def status_among(statuses: str) -> str:
    """Return SQL that is true when `status_now` is in a JSON list, in a form that uses an index."""
    listed = f"SELECT value FROM json_each({statuses})"
    stored = f"{listed} UNION SELECT '{BINDING}' FROM json_each({statuses}) WHERE value = 'retired'"
    return f"(d.status IN ({stored}) AND {status_now()} IN ({listed}))"


def ended_at() -> str:
    """Return SQL for when a decision ended or expired, or NULL."""
    return f"iif({has_expired()}, max(d.expires_at, d.settled_at), d.ended_at)"


def binds_now() -> str:
    """Return SQL that is true when `status_now` binds, in a form that can use an index."""
    return f"(d.status = '{BINDING}' AND (d.expires_at IS NULL OR d.expires_at > {NOW}))"


def was_ratified(status: str = "d.status") -> str:
    """Return SQL that is true of a decision that binds or once did."""
    return f"{status} IN {RATIFIED}"


def status_at_time(at: str) -> str:
    """Return SQL for the stored status at a time. `at` is SQL for a timestamp."""
    # A row imported as superseded was binding until the row that replaced it.
    replaced_later = f"{is_step(Step.IMPORTED)} AND h.status = 'superseded' AND d.superseded_by"
    return latest(f"iif({replaced_later}, '{BINDING}', h.status)", f"h.at <= {at}")


def status_at_entry(size: str, at: str) -> str:
    """Return SQL for the status when the log had `size` entries and the time was `at`.

    The dates that imports state do not count.
    """
    expired = f"h.status = '{BINDING}' AND d.expires_at <= {at}"
    return latest(f"iif({expired}, 'retired', h.status)", f"h.seq <= {size}")
