"""Running a function on several threads, for work that releases Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

# More threads than eight would only wait for each other's Python code.
ALL_CORES = min(os.cpu_count() or 1, 8)

Job = TypeVar("Job")
Result = TypeVar("Result")


def map_in_order(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Generator[tuple[Job, Result], None, None]:
    """Yield each job with its result, in order. Closing the generator cancels the waiting jobs.

    Unlike `Executor.map`, it reads only enough jobs ahead to keep the threads busy.
    """
    pool = ThreadPoolExecutor(threads)
    started: deque[tuple[Job, Future[Result]]] = deque()

    def oldest() -> tuple[Job, Result]:
        job, future = started.popleft()
        return job, future.result()

    try:
        for job in jobs:
            started.append((job, pool.submit(work, job)))
            if len(started) == 2 * threads:
                yield oldest()
        while started:
            yield oldest()
    finally:
        pool.shutdown(cancel_futures=True)
