"""The form in which the ledger stores a time."""

from datetime import UTC, datetime


def timestamp(moment: datetime) -> str:
    """UTC to the millisecond, at a fixed width so that text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
