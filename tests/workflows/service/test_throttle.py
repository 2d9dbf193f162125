import asyncio
import threading
import time

from slipmark.workflows.service import throttle


def together(*works):
    async def all_of_them():
        line = throttle.Throttle()
        return await asyncio.gather(*map(line.run, works), return_exceptions=True)

    return asyncio.run(all_of_them())


def test_calls_run_one_at_a_time_and_a_failure_is_its_callers_alone(monkeypatch):
    monkeypatch.setattr(throttle, "SLOT_SECONDS", 60)
    running = []

    def count_the_others():
        running.append(None)
        time.sleep(0.01)
        running.pop()
        return len(running)

    failure, *others = together(lambda: 1 / 0, *[count_the_others] * 5)
    assert isinstance(failure, ZeroDivisionError)
    assert others == [0] * 5


def test_a_slow_call_lets_the_next_one_by():
    passed = threading.Event()
    assert together(lambda: passed.wait(30), passed.set) == [True, None]
