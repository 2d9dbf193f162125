"""Looking into a queue."""


def next_job(db, topic):
    return next(iter(topic.queue.due(db, [topic.name], 1)), None)
