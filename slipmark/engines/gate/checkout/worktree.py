"""A folder under review, with what is learnt about it along the way."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from slipmark.engines.gate.checkout.history import ReviewedBytes
from slipmark.engines.gate.model.records import (
    ARCHIVE,
    DELETED,
    Entry,
    Record,
    Unreadable,
    load_records,
    readable,
)
from slipmark.engines.gate.repo.git import GitError, find_repository, repo_name
from slipmark.engines.gate.repo.paths import PathError
from slipmark.engines.gate.repo.sparse import SparseError
from slipmark.engines.gate.repo.tracked_tree import open_tree
from slipmark.errors import InputError


class Checkout:
    def __init__(self, root: Path, environment: Mapping[str, str]) -> None:
        self.root = root.resolve()
        if not self.root.is_dir():
            raise InputError(f"{root} is not a folder")
        self.environment = environment
        self.repository = find_repository(self.root, environment)
        self.tree = open_tree(self.root, self.repository)
        self.history = ReviewedBytes(self.tree, self.repository, self.from_top)
        self._archives: dict[str, dict[str, Record]] = {}

    def from_top(self, path: str) -> str:
        """A path as git knows it."""
        top = self.repository.top if self.repository else self.root
        return "/".join([*self.root.relative_to(top).parts, path])

    def records(self, directory: str) -> list[Record | Unreadable]:
        """Return the records in a folder, with their paths spelled as this checkout spells them."""
        self.tree.require_checked_out(os.path.relpath(self.root / directory, self.root))
        loaded = load_records(self.tree, directory)
        self.tree.expect(
            entry.path
            for each in loaded
            if isinstance(each, Record)
            for entry in (*each.subjects, *each.against)
        )
        return [self._respell(each) if isinstance(each, Record) else each for each in loaded]

    def respelled(self, records: Sequence[Record]) -> list[Record]:
        return [self._respell(each) for each in records]

    def spelling(self, path: str) -> str:
        """Return the path in the Unicode form that git lists it in, if git lists only one."""
        if path.isascii():
            return path
        listed = self._spellings.get(unicodedata.normalize("NFC", path), [])
        return listed[0] if len(listed) == 1 else path

    def _respell(self, record: Record) -> Record:
        if record.content.isascii() and record.content and b"\\u" not in record.content:
            return record

        def respell(entries: Sequence[Entry]) -> list[Entry]:
            # A deletion may be half of a rename from one form to the other.
            return [
                each if each.sha256 == DELETED else each._replace(path=self.spelling(each.path))
                for each in entries
            ]

        return record._replace(
            subjects=respell(record.subjects),
            against=tuple(respell(record.against)),
            context=record.context and tuple(respell(record.context)),
            imports=record.imports and tuple(respell(record.imports)),
        )

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        with suppress(GitError):
            for path in self.listed_files() if self.repository else ():
                if not path.isascii():
                    found.setdefault(unicodedata.normalize("NFC", path), []).append(path)
        return found

    def listed_files(self) -> list[str]:
        """Return the files under the root that git tracks or could track."""
        assert self.repository is not None
        above = self.from_top("")
        listed = (*self.repository.tracked, *self.repository.untracked)
        return [each.removeprefix(above) for each in listed if each.startswith(above)]

    def submodule_digest(self, path: str) -> str | None:
        if self.repository is None or not self.tree.is_folder(path):
            return None
        commit = self.repository.submodule_commit(self.from_top(self.tree.resolve(path)))
        return commit and sha256(f"submodule:{commit}".encode()).hexdigest()

    def digest_now(self, entry: Entry) -> str | None:
        """What to compare a recorded hash with; None where that kind of thing is not there."""
        if entry.rejected:
            raise PathError(entry.rejected)
        if entry.sha256 == DELETED:
            return self.state(entry.path)
        if entry.submodule:
            return self.submodule_digest(entry.path)
        now = self.tree.digest(entry.path)
        # Records from before pointers were followed may have the hash of the pointer.
        if now != entry.sha256 and self.tree.pointer_digest(entry.path) == entry.sha256:
            return entry.sha256
        return now

    def state(self, path: str) -> str | None:
        """A file's or submodule's hash, DELETED for nothing, None for a link to no file."""
        found = self.tree.digest(path) or self.submodule_digest(path)
        return found or (DELETED if self.tree.link_text(path) is None else None)

    def known_state(self, path: str) -> str | None:
        try:
            return self.state(path)
        except PathError:
            return None

    def exists(self, path: str) -> bool:
        """Whether there is a file or submodule to review."""
        return self.known_state(path) not in (None, DELETED)

    def unchanged_since(self, record: Record) -> bool:
        """Whether every file that a verdict rests on is as the reviewer saw it."""
        try:
            return all(self.digest_now(e) == e.sha256 for e in (*record.subjects, *record.against))
        except PathError:
            return False

    def archive(self, directory: str) -> dict[str, Record]:
        """The superseded records under a folder of records, by digest."""
        if directory not in self._archives:
            try:
                found = readable(self.records(f"{directory or '.'}/{ARCHIVE}"))
            except SparseError:
                raise
            except InputError:
                found = []
            self._archives[directory] = {each.digest: each for each in found}
        return self._archives[directory]

    def repo_name(self) -> str | None:
        """OWNER/NAME, from GitHub Actions or from the address of `origin`."""
        return repo_name(self.repository, self.environment)
