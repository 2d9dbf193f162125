"""Small checks that combine into a description of a JSON value."""

from collections.abc import Callable, Mapping
from typing import Any

Check = Callable[[Any, str], None]
UNLIMITED = 10**9


class ShapeError(Exception):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{problem} [json-pointer:{path}]")


def anything(value: Any, path: str) -> None:
    if value is None:
        raise ShapeError(path, "must not be null")


def flag(value: Any, path: str) -> None:
    if not isinstance(value, bool):
        raise ShapeError(path, "must be true or false")


def string(most: int = UNLIMITED, least: int = 1) -> Check:
    def check(value: Any, path: str) -> None:
        if not isinstance(value, str):
            raise ShapeError(path, "must be a string")
        _within(len(value), least, most, path, " characters")

    return check


def integer(least: int = 0, most: int = 2**53) -> Check:
    def check(value: Any, path: str) -> None:
        if type(value) is not int:
            raise ShapeError(path, "must be an integer")
        _within(value, least, most, path, "")

    return check


def choice(*allowed: str) -> Check:
    def check(value: Any, path: str) -> None:
        if value not in allowed:
            raise ShapeError(path, f"must be one of {', '.join(allowed)}")

    return check


def many(item: Check, most: int = UNLIMITED, least: int = 1) -> Check:
    def check(value: Any, path: str) -> None:
        if not isinstance(value, list):
            raise ShapeError(path, "must be an array")
        _within(len(value), least, most, path, " items")
        for index, child in enumerate(value):
            item(child, f"{path}/{index}")

    return check


def record(
    required: str = "", *rules: Check, others: Check | None = None, **fields: Check
) -> Check:
    """An object with these fields, and no more unless `others` checks them.

    `rules` see the whole object once its fields have passed.
    """

    def check(value: Any, path: str) -> None:
        if not isinstance(value, dict):
            raise ShapeError(path, "must be an object")
        for name in required.split():
            if name not in value:
                raise ShapeError(path, f"missing required field: {name}")
        for name, child in value.items():
            field = fields.get(name, anything if name == "type" else others)
            if field is None:
                raise ShapeError(path, f"invalid additional property: {name}")
            field(child, f"{path}/{name}")
        for rule in rules:
            rule(value, path)

    return check


def typed(kinds: Mapping[str, Check], *allowed: str) -> Check:
    """An object whose `type` chooses its check, among `allowed` if any are named."""

    def check(value: Any, path: str) -> None:
        kind = value.get("type") if isinstance(value, dict) else None
        if kind not in (allowed or tuple(kinds)):
            raise ShapeError(path, f"unsupported type: {kind}")
        kinds[str(kind)](value, path)

    return check


def _within(size: int, least: int, most: int, path: str, unit: str) -> None:
    if size < least:
        raise ShapeError(path, f"must be at least {least}{unit}")
    if size > most:
        raise ShapeError(path, f"must be at most {most}{unit}")
