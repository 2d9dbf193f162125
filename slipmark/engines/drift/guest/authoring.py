"""Writing a pack in Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeVar

Function = TypeVar("Function", bound=Callable[..., object])


class Skipped(BaseException):
    """Not an Exception, so that the code under test cannot swallow it."""


class Check:
    """What a lock's function is handed, if it takes an argument."""

    def __init__(self, fixture: Any = None) -> None:
        self.fixture = fixture
        self.output: object = None
        self.failures: list[dict[str, str]] = []
        self.observations: dict[str, object] = {}

    def that(self, name: str, holds: object, reason: str = "it is false") -> None:
        """A named assertion. The lock drifts if it fails, and its function carries on."""
        if not holds:
            self.failures.append({"name": str(name), "reason": str(reason)})

    def observe(self, **facts: object) -> None:
        """Add to the trace what the feature did, such as the intent that it chose."""
        self.observations.update(facts)

    def skip(self, reason: str) -> NoReturn:
        raise Skipped(reason)


class PythonPack:
    def __init__(self, settings: dict[str, Any], locks: list[dict[str, Any]]) -> None:
        self.settings = settings
        self.locks = locks

    def lock(self, key: str, **settings: Any) -> Callable[[Function], Function]:
        """Make the decorated function a lock's check. `settings` are a JSON lock's keys."""
        if not isinstance(key, str):
            raise TypeError('give the lock a key: @pack.lock("its.key")')

        def add(check: Function) -> Function:
            self.locks.append({"key": key, **settings, "check": check})
            return check

        return add


def define_pack(id: str, locks: Iterable[Mapping[str, Any]] = (), **settings: Any) -> PythonPack:
    """A pack for `slipmark PACK.py`. It takes a JSON pack's keys, in snake_case or camelCase.

    Add locks with `@pack.lock(key)`, or as dicts, where `check` may be a function.
    """
    return PythonPack({"id": id, **settings}, [dict(lock) for lock in locks])
