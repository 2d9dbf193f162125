"""Finds the names that decisions ruled out in a change, or in a whole checkout."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from slipmark.engines.conflicts.bans import Ban, Finding
from slipmark.engines.conflicts.changes import Edit, findings_in
from slipmark.engines.conflicts.files import reader_for
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.repo.changes import Changes, FileChange, changes_since, differences
from slipmark.engines.gate.repo.git import Repository, top_level
from slipmark.engines.gate.repo.paths import PathError
from slipmark.errors import InputError

LARGEST_FILE = 2**20
MOST_FILES = 100_000

_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_FILES_AT_ONCE = 200


class Scan(NamedTuple):
    """`unread` are the files over LARGEST_FILE, whose text was not read."""

    findings: list[Finding]
    files: int
    unread: list[str]


def open_checkout(folder: Path, environment: Mapping[str, str]) -> Checkout:
    """Open the whole repository that a folder is in, since decisions' paths start at its top."""
    top = top_level(folder.resolve())
    if top is None:
        raise InputError(f"{folder} is not in a git repository; run this in a checkout")
    return Checkout(top, environment)


def changed_files(checkout: Checkout, base: str | None) -> Changes:
    """Return what differs from `base`, by default since this branch left the default branch."""
    repository = _repository(checkout)
    if repository.head is None:
        return every_file(checkout)
    if base is None:
        known = (each for each in _BASES if repository.commit(each))
        base = next((e for e in known if repository.ask("merge-base", e, "HEAD")), "HEAD")
    if base in ("HEAD", "@"):
        return differences(repository, repository.head, checkout.tree)
    return changes_since(repository, base, checkout.tree)


def every_file(checkout: Checkout) -> Changes:
    """Return every file that git does not ignore, as though it were new."""
    repository = _repository(checkout)
    return dict.fromkeys([*repository.tracked, *repository.untracked], FileChange())


def scan(checkout: Checkout, changes: Changes, bans: Sequence[Ban], repo: str | None) -> Scan:
    """Read the changed files from the working tree and from git, and find what they add."""
    blobs = {path: change.before for path, change in changes.items() if not change.deleted}
    blobs |= {each.renamed_to: each.before for each in changes.values() if each.renamed_to in blobs}
    if len(blobs) > MOST_FILES:
        raise InputError(f"this would read over {MOST_FILES:,} files; name the folders to read")
    unread: list[str] = []
    edits = _edits(checkout, blobs, unread) if bans else ()
    return Scan(findings_in(edits, bans, repo), len(blobs), unread)


def _edits(checkout: Checkout, blobs: dict[str, str | None], unread: list[str]) -> Iterator[Edit]:
    paths = list(blobs)
    for start in range(0, len(paths), _FILES_AT_ONCE):
        batch = {path: reader_for(path) for path in paths[start : start + _FILES_AT_ONCE]}
        oids = [oid for path, read in batch.items() if read and (oid := blobs[path])]
        earlier = _repository(checkout).blobs(oids, LARGEST_FILE)
        for path, read in batch.items():
            try:
                content = (checkout.tree.read(path, LARGEST_FILE) if read else None) or b""
            except PathError:  # a link that leads outside has no text of its own
                continue
            oid = blobs[path]
            if len(content) > LARGEST_FILE or (read and content and oid and oid not in earlier):
                unread.append(path)
            else:
                yield Edit(path, oid and source_text(earlier.get(oid, b"")), source_text(content))


def source_text(content: bytes) -> str:
    """Return a file's text, from UTF-8, -16 or -32."""
    # PowerShell writes UTF-16. This tells Unicode's forms apart in a fraction of chardet's time.
    return content.decode(json.detect_encoding(content), errors="replace")


def _repository(checkout: Checkout) -> Repository:
    assert checkout.repository is not None
    return checkout.repository
