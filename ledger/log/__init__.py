"""The append-only log and the queues beside it. Knows nothing of decisions."""
