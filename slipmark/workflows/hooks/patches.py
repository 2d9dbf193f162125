"""Reads the `apply_patch` format, in which Codex and Cursor edit several files at once."""

import re
from collections.abc import Iterator
from typing import NamedTuple

BEGIN = "*** Begin Patch"

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$\n?", re.MULTILINE)
_MOVE = re.compile(r"\*\*\* Move to: (.+)\n?")
_END = re.compile(r"^\*\*\* End Patch", re.MULTILINE)


class FilePatch(NamedTuple):
    """`action` is Add, Update or Delete. `target` differs from `path` when the file moves."""

    action: str
    path: str
    target: str
    body: str


def file_patches(patch: str) -> Iterator[FilePatch]:
    """Yield each file's part of a patch."""
    parts = _FILE.split(_END.split(patch, maxsplit=1)[0])[1:]
    for action, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        moved = _MOVE.match(body)
        target, rest = (moved[1], body[moved.end() :]) if moved else (path, body)
        yield FilePatch(action, path.strip(), target.strip(), rest)


def patched(text: str, body: str) -> str:
    """Return the text with a file's hunks applied. A hunk that fits nowhere goes at the end."""
    lines = text.removesuffix("\n").split("\n") if text else []
    position = 0
    for anchor, hunk in _hunks(body):
        if anchor and (found := _find(lines, [anchor], position)) is not None:
            position = found + 1
        old = [each[1:] for each in hunk if not each.startswith("+")]
        new = [each[1:] for each in hunk if not each.startswith("-")]
        start = _find(lines, old, position) if old else None
        if start is None:
            lines += [each[1:] for each in hunk if each.startswith("+")]
        else:
            lines[start : start + len(old)] = new
            position = start + len(new)
    return "\n".join([*lines, ""])


def _hunks(body: str) -> list[tuple[str, list[str]]]:
    """Return each hunk's lines, with the line that its `@@` says it comes after."""
    hunks: list[tuple[str, list[str]]] = [("", [])]
    for line in body.rstrip("\n").split("\n"):
        if line.startswith("@@"):
            hunks.append((line[2:].strip(), []))
        elif not line.startswith("***"):
            hunks[-1][1].append(line)
    return hunks


def _find(lines: list[str], wanted: list[str], start: int) -> int | None:
    """Return where these lines next occur. Like the agents' own tools, it ignores indentation."""
    rest, sought = ("\n".join(["", *map(str.strip, each), ""]) for each in (lines[start:], wanted))
    offset = rest.find(sought)
    return None if offset < 0 else start + rest.count("\n", 0, offset)
