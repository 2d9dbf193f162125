"""A decision's status, and the one definition of what binds: now, at a time, and at an entry.

SQL reads a status through the functions here, each for a row `d` of `decisions`. Python asks
`binds` about the status that was read.
"""

from typing import Final, Literal, get_args

from slipmark.ledger.history import Step, is_step, latest

Status = Literal["proposed", "contested", "settled", "superseded", "retired", "rejected"]

STATUSES: tuple[Status, ...] = get_args(Status)
BINDING: Final = "settled"
OPEN: tuple[Status, ...] = ("proposed", "contested")
RATIFIED: tuple[Status, ...] = (BINDING, "superseded", "retired")


def binds(status: str) -> bool:
    return status == BINDING


def status_now() -> str:
    """Return SQL for the status that readers are told."""
    return "d.status"


def binds_now() -> str:
    """Return SQL that is true when `status_now` binds, in a form that can use an index."""
    return f"d.status = '{BINDING}'"


def was_ratified(status: str = "d.status") -> str:
    """Return SQL that is true of a decision that binds or once did."""
    return f"{status} IN {RATIFIED}"


def status_at_time(at: str) -> str:
    """Return SQL for the status at a time. `at` is SQL for a timestamp."""
    # A row imported as superseded was binding until the row that replaced it.
    replaced_later = f"{is_step(Step.IMPORTED)} AND h.status = 'superseded' AND d.superseded_by"
    return latest(f"iif({replaced_later}, '{BINDING}', h.status)", f"h.at <= {at}")


def status_at_entry(size: str) -> str:
    """Return SQL for the status when the log had `size` entries, whatever dates imports state."""
    return latest("h.status", f"h.seq <= {size}")
