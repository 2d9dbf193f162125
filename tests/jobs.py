"""Looking into a queue."""

from slipmark.ledger.log.queues import OUTBOX


def next_job(db, topic, queue=OUTBOX):
    return next(iter(queue.due(db, [topic], 1)), None)
