"""Finds the ruled-out names that a change adds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from slipmark.engines.conflicts.bans import Ban, Finding
from slipmark.engines.conflicts.files import file_uses
from slipmark.engines.conflicts.names import NameIndex
from slipmark.engines.conflicts.uses import Use


class Edit(NamedTuple):
    """A file's text before and after a change. `before` is None for a new file."""

    path: str
    before: str | None
    after: str


class NamedUse(NamedTuple):
    """A use, and the name in the index that it stands for."""

    name: str
    use: Use


def findings_in(edits: Iterable[Edit], bans: Sequence[Ban], repo: str | None) -> list[Finding]:
    """Return what these edits add that is banned at their paths, by file and line."""
    by_name: dict[str, list[Ban]] = defaultdict(list)
    for ban in bans:
        by_name[ban.name].append(ban)
    index = NameIndex(by_name)
    found = [
        Finding(ban, edit.path, use.line, use.kind, use.identifier)
        for edit in edits
        for name, use in added_uses(index, *edit)
        for ban in by_name[name]
        if ban.applies_to(edit.path, repo)
    ]
    return sorted(found, key=lambda each: (each.path, each.line))


def added_uses(index: NameIndex, path: str, before: str | None, after: str) -> list[NamedUse]:
    """Return the uses that `after` has beyond those of `before`, which is None for a new file.

    Uses are counted, so a new version or a moved line adds nothing, and a second table does.
    """
    now = _by_name(index, path, after)
    if not now:
        return []
    then = {} if before is None else _by_name(index, path, before)
    lines = (before or "").splitlines(), after.splitlines()
    added = [
        NamedUse(name, use)
        for name, uses in now.items()
        for use in _beyond(uses, then.get(name, []), {each.strip() for each in lines[0]}, lines[1])
    ]
    return sorted(added, key=lambda each: (each.use.line, each.name))


def _by_name(index: NameIndex, path: str, text: str) -> dict[str, list[Use]]:
    """Group a file's uses by name. A line counts once for a name, and so do all its imports."""
    found: dict[str, dict[int, Use]] = defaultdict(dict)
    for use in file_uses(path, text):
        for name in index.names_in(use):
            found[name].setdefault(0 if use.kind == "import" else use.line, use)
    return {name: list(uses.values()) for name, uses in found.items()}


def _beyond(now: list[Use], then: list[Use], old: set[str], lines: list[str]) -> Iterator[Use]:
    """Yield as many uses as were added, preferring those on lines that are new."""
    spare = Counter(each.identifier for each in then)
    known: list[Use] = []
    fresh: list[Use] = []
    unchanged_first = sorted(
        now, key=lambda use: "".join(lines[use.line - 1 : use.line]).strip() not in old
    )
    for use in unchanged_first:
        spare[use.identifier] -= 1
        (known if spare[use.identifier] >= 0 else fresh).append(use)
    yield from fresh[len(then) - len(known) :]
