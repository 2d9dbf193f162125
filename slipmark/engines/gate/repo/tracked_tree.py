"""A repository's files as a full checkout would have them, whatever is on the disk."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from slipmark.engines.gate.repo.git import LINK, SUBMODULE, GitError, Repository
from slipmark.engines.gate.repo.lfs import POINTER_BYTES, pointed_at, stored_in_lfs
from slipmark.engines.gate.repo.paths import PathError, Tree, clean
from slipmark.engines.gate.repo.sparse import SkippedFiles, SparseError

_LINKS_FOLLOWED = 40


class TrackedTree(Tree):
    """A file outside a sparse checkout is read from git, and an LFS pointer hashes as its file.

    Git is started only for a file that is missing or looks like a pointer.
    """

    def __init__(self, root: Path, repository: Repository) -> None:
        super().__init__(root)
        self._repository = repository
        self._above = "".join(f"{part}/" for part in self.root.relative_to(repository.top).parts)
        self._skipped = SkippedFiles(repository)
        self._expected: Iterator[str] = iter(())
        self._pointer_digests: dict[str, str] = {}

    def expect(self, paths: Iterable[str]) -> None:
        self._expected = (self._above + each for each in paths)

    def require_checked_out(self, path: str) -> None:
        if not self._skipped.may_be_sparse:
            return
        whole = posixpath.normpath(self._above + path)
        for each in self._skipped.entries:
            if whole in (each, each.rpartition("/")[0]) and self._skipped.entry(each):
                raise SparseError(each)

    def pointer_digest(self, path: str) -> str | None:
        return self._pointer_digests.get(path)

    def read(self, path: str, limit: int) -> bytes | None:
        content = super().read(path, limit)
        if content is None and (skipped := self._skipped_file(path)):
            content = self._skipped.content(skipped)[: limit + 1]
        if content and pointed_at(content) and self._is_in_lfs(path):
            raise PathError(f"only the Git LFS pointer of {path} is here; run `git lfs pull`")
        return content

    def link_text(self, path: str) -> str | None:
        text = super().link_text(path)
        if text is None and self._mode_if_skipped(path) == LINK:
            return os.fsdecode(self._skipped.content(self._above + path))
        return text

    def is_folder(self, path: str) -> bool:
        return super().is_folder(path) or self._mode_if_skipped(path) == SUBMODULE

    def _digest_of_absent(self, path: str) -> str | None:
        skipped = self._skipped_file(path)
        if skipped is None:
            return None
        digest, start = self._skipped.hashed(skipped, self._expected)
        return self._digest_of_pointer(path, start, digest)

    def _digest_of_pointer(self, path: str, content: bytes, digest: str) -> str:
        target = pointed_at(content[:POINTER_BYTES])
        if target is None or not self._is_in_lfs(path):
            return digest
        self._pointer_digests[path] = digest
        return target

    def _mode_if_skipped(self, path: str) -> str | None:
        entry = self._skipped.entry(self._above + path) if self._skipped.may_be_sparse else None
        return entry.mode if entry else None

    def _skipped_file(self, path: str) -> str | None:
        """Return the left-out regular file that a path leads to, from the top level."""
        for _ in range(_LINKS_FOLLOWED):
            path = self.resolve(path)
            entry = self._skipped.entry(self._above + path)
            if entry is None or entry.mode == SUBMODULE:
                return None
            if entry.mode != LINK:
                return self._above + path
            link = os.fsdecode(self._skipped.content(self._above + path))
            target = clean(posixpath.join(posixpath.dirname(path), link))
            if os.path.lexists(self.root / target):
                raise SparseError(self._above + path)
            path = target
        return None

    def _is_in_lfs(self, path: str) -> bool:
        whole = self._above + self.resolve(path)
        with suppress(GitError):
            if whole in self._repository.tracked:
                return whole in self._tracked_in_lfs
            return bool(stored_in_lfs(self._repository, [whole]))
        return False

    @cached_property
    def _tracked_in_lfs(self) -> set[str]:
        return stored_in_lfs(self._repository, list(self._repository.tracked))


def open_tree(root: Path, repository: Repository | None) -> Tree:
    return TrackedTree(root, repository) if repository else Tree(root)
