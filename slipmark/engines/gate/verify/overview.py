"""The review state of the files that someone is about to touch."""

import os
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.path_scope import EVERYWHERE
from slipmark.engines.gate.policy.report import STALE, VERIFIED, Report, Result
from slipmark.engines.gate.repo.git import top_level
from slipmark.engines.gate.repo.paths import OURS, PathError, clean

State = Literal["refused", "stale", "reviewed", "unreviewed", "absent"]

STATES: tuple[State, ...] = get_args(State)
MOST_FILES = 100_000

_OUTDATED = (*STALE, "decision_superseded")
_WANTING = ("unattested", "uncovered")


class FileState(NamedTuple):
    path: str
    state: State
    results: list[Result]


def gate_root(folder: Path, environment: Mapping[str, str]) -> Checkout:
    """The nearest folder of the repository that has records, or else its top level."""
    folder = folder.resolve()
    top = top_level(folder) or folder
    within = [each for each in (folder, *folder.parents) if each.is_relative_to(top)]
    return Checkout(next((e for e in within if (e / OURS).is_dir()), top), environment)


def locate(checkout: Checkout, folder: Path, typed: str) -> str:
    """From the root, and with a slash at the end of a folder."""
    if not typed.strip() or "\0" in typed:
        raise PathError(f"{typed[:80]!r} is not a path")
    whole = Path(os.path.normpath(folder.resolve() / typed))
    if not whole.is_relative_to(checkout.root):
        whole = Path(os.path.realpath(whole))
    if not whole.is_relative_to(checkout.root):
        raise PathError(f"{typed} is outside {checkout.root}; name paths inside it")
    if whole == checkout.root:
        return EVERYWHERE
    path = checkout.spelling(clean(whole.relative_to(checkout.root).as_posix()))
    return path + "/" * (checkout.tree.is_folder(path) or typed.endswith(("/", os.sep)))


def files_in(checkout: Checkout, folder: str) -> list[str]:
    """Without our own records, and without what git ignores."""
    prefix = folder.removeprefix(EVERYWHERE)
    if checkout.repository:
        found = [each for each in checkout.listed_files() if each.startswith(prefix)]
    else:
        found = list(islice(_walk(checkout, prefix), MOST_FILES))
    return sorted(each for each in found if not each.startswith(OURS))


def states(checkout: Checkout, report: Report, paths: list[str]) -> list[FileState]:
    """What needs attention comes first."""
    about: dict[str, list[Result]] = {}
    for result in (*report.results, *report.inherited):
        for path in dict.fromkeys(filter(None, (result.subject, *result.covers))):
            about.setdefault(path, []).append(result)
    folders = tuple(each.removeprefix(EVERYWHERE) for each in paths if each.endswith("/"))
    named = [each for each in paths if not each.endswith("/")]
    # A deleted file is in no listing, but its verdict can still be stale.
    named += [each for each in about if each.startswith(folders)]
    found = [_state(checkout, path, about.get(path, [])) for path in dict.fromkeys(named)]
    return sorted(found, key=lambda each: STATES.index(each.state))


def _state(checkout: Checkout, path: str, results: list[Result]) -> FileState:
    failures = [each for each in results if each.status != VERIFIED]
    statuses = {each.status for each in failures}.difference(_WANTING)
    if statuses:
        return FileState(path, "stale" if statuses.issubset(_OUTDATED) else "refused", failures)
    if results and not failures:
        return FileState(path, "reviewed", results)
    exists = os.path.lexists(checkout.root / path) or checkout.exists(path)
    return FileState(path, "unreviewed" if exists else "absent", failures)


def _walk(checkout: Checkout, prefix: str) -> Iterator[str]:
    for folder, _, names in os.walk(checkout.root / checkout.tree.resolve(prefix)):
        for name in names:
            yield Path(folder, name).relative_to(checkout.root).as_posix()
