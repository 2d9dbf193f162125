"""Records that a git merge left with conflict markers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from slipmark.engines.gate.model.records import (
    RECORD_BYTES,
    Record,
    RecordError,
    Unreadable,
    parse_record,
)
from slipmark.engines.gate.repo.paths import PathError, Tree

# No line of JSON begins like this.
_MARKER = re.compile(rb"([<|=>])\1{6}")


class Conflict(NamedTuple):
    """`sides` are the two branches' records, oldest first; none unless both are one reviewer's."""

    name: str
    sides: list[Record]


def parse_conflict(name: str, content: bytes) -> Conflict | None:
    """Return the two versions in a file that has conflict markers, or None if it has none."""
    ours: list[bytes] = []
    theirs: list[bytes] = []
    after_marker = {b"<": [ours], b"|": [], b"=": [theirs], b">": [ours, theirs]}
    targets, marked = [ours, theirs], False
    for line in content.splitlines(keepends=True):
        if marker := _MARKER.match(line):
            targets, marked = after_marker[marker[1]], True
        else:
            for side in targets:
                side.append(line)
    if not marked:
        return None
    try:
        sides = [parse_record(name, b"".join(side)) for side in (ours, theirs)]
    except RecordError:
        return Conflict(name, [])
    same_reviewer = sides[0].by == sides[1].by
    return Conflict(name, sorted(sides, key=lambda each: each.time) if same_reviewer else [])


def find_conflict(tree: Tree, unreadable: Unreadable) -> Conflict | None:
    try:
        return parse_conflict(unreadable.name, tree.read(unreadable.name, RECORD_BYTES) or b"")
    except PathError:
        return None


def with_conflict_sides(tree: Tree, loaded: Sequence[Record | Unreadable]) -> list[Record]:
    """Return the readable records, and both sides of each conflicted one under its name."""
    records = []
    for each in loaded:
        if isinstance(each, Record):
            records.append(each)
        elif conflict := find_conflict(tree, each):
            records += conflict.sides
    return records


def describe_conflict(conflict: Conflict) -> str:
    if conflict.sides:
        return (
            f"{conflict.name} has git conflict markers: two branches reviewed the same files, "
            "and nobody has reviewed the merged result"
        )
    return (
        f"{conflict.name} has git conflict markers; restore one branch's version of it with git, "
        "and review the merged files"
    )
