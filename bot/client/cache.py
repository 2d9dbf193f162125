"""Remembers Slack's answers for a stated time, and asks once however many threads ask."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from math import inf
from typing import Generic, NamedTuple, TypeVar

from slipmark.bot.client.budget import Clock, Priority
from slipmark.errors import UnavailableError

T = TypeVar("T")

FRESH_SECONDS = 30


class _Entry(NamedTuple, Generic[T]):
    value: T | None = None
    confirmed: float = -inf  # when Slack was asked
    changed: float = -inf  # when an event last corrected it


class Cache(Generic[T]):
    """Events correct a value at once, and `lifetime` bounds the harm of a missed event."""

    def __init__(self, fetch: Callable[[str, Priority], T], clock: Clock, lifetime: float) -> None:
        self._fetch = fetch
        self._clock = clock
        self._lifetime = lifetime
        self._lock = threading.Lock()
        self._entries: dict[str, _Entry[T]] = {}
        self._fetching: dict[tuple[str, Priority, float], Future[T]] = {}

    def get(self, key: str, priority: Priority = "person") -> T:
        """Return the value. If it is no longer fresh, confirm it when there are calls to spare."""
        if (fresh := self.peek(key, FRESH_SECONDS)) is not None:
            return fresh
        if self.peek(key) is not None:
            with suppress(UnavailableError):
                return self.refresh(key, "optional")
        usable = self.peek(key)
        return self.refresh(key, priority) if usable is None else usable

    def peek(self, key: str, max_age: float | None = None) -> T | None:
        """Return the value without asking Slack, unless it is past `max_age` or its lifetime."""
        entry, limit = self._entries.get(key), self._lifetime if max_age is None else max_age
        return entry.value if entry and self._clock.now() - entry.confirmed <= limit else None

    def peek_all(self, max_age: float | None = None) -> dict[str, T]:
        oldest = self._clock.now() - (self._lifetime if max_age is None else max_age)
        with self._lock:
            return {
                key: value
                for key, (value, confirmed, _) in self._entries.items()
                if value is not None and confirmed >= oldest
            }

    def refresh(self, key: str, priority: Priority) -> T:
        """Ask Slack, or wait for the same question if it was asked since the last change."""
        with self._lock:
            question = (key, priority, self._entries.get(key, _Entry()).changed)
            running = self._fetching.get(question)
            answer = self._fetching.setdefault(question, Future())
        if not running:
            try:
                asked = self._clock.now()
                self.put(key, value := self._fetch(key, priority), asked)
                answer.set_result(value)
            except Exception as error:
                answer.set_exception(error)
            finally:
                del self._fetching[question]
        return answer.result()

    def put(self, key: str, value: T, asked: float) -> None:
        """Keep an answer to a question from the time `asked`, unless something newer is known."""
        with self._lock:
            entry = self._entries.get(key, _Entry())
            if asked >= max(entry.confirmed, entry.changed):
                self._entries[key] = _Entry(value, asked, entry.changed)

    def update(self, key: str, change: Callable[[T], T | None]) -> None:
        """Apply an event to the value, if any, and void the answers that are on their way."""
        with self._lock:
            entry = self._entries.get(key, _Entry())
            value = None if entry.value is None else change(entry.value)
            self._entries[key] = _Entry(value, entry.confirmed, self._clock.now())

    def forget(self, key: str) -> None:
        self.update(key, lambda _: None)

    def age(self, key: str) -> float:
        entry = self._entries.get(key, _Entry())
        return inf if entry.value is None else self._clock.now() - entry.confirmed

    def known_keys(self) -> set[str]:
        """Return every key that has had a value or a change."""
        with self._lock:
            return set(self._entries)
