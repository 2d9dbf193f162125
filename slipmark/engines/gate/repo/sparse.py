"""Tracked files that a sparse checkout leaves off the disk, read from git's index."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from hashlib import sha256

from slipmark.engines.gate.repo.git import SUBMODULE, GitError, Repository, TreeEntry
from slipmark.engines.gate.repo.lfs import POINTER_BYTES
from slipmark.errors import InputError

_BATCH_FILES, _BATCH_BYTES = 256, 2**20
_UNCONVERTED = ("unspecified", "unset", "lf")


class SparseError(InputError):
    """Not a PathError, which counts as a change to the file: here nothing is known about it."""

    def __init__(self, path: str) -> None:
        folder = path.rpartition("/")[0] or path
        super().__init__(
            f"this checkout is sparse, and leaves out {path}; run "
            f"`git sparse-checkout add {folder}` and try again"
        )


class SkippedFiles:
    """Paths are from the top level."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._hashed: dict[str, tuple[str, bytes]] = {}

    @cached_property
    def may_be_sparse(self) -> bool:
        """Found without git, which a plain run of the gate does not start."""
        git = self._repository.top / ".git"
        return not git.is_dir() or (git / "info/sparse-checkout").exists()

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:
        try:
            listed = self._repository.names("ls-files", "-z", "-t", "--stage")
        except GitError:
            if (self._repository.top / ".git/info/sparse-checkout").exists():
                raise
            return {}
        rows = (row.partition("\t") for row in listed if row.startswith("S "))
        return {path: TreeEntry(*facts.split()[1:3]) for facts, _, path in rows}

    def entry(self, path: str) -> TreeEntry | None:
        """Return the index entry of a file that git left out, unless something took its place."""
        found = self.entries.get(path)
        return None if found is None or os.path.lexists(self._repository.top / path) else found

    def content(self, path: str) -> bytes:
        """Return the bytes that a checkout would write, with their line endings converted."""
        try:
            oid = self.entries[path].oid
            return self._repository.run("cat-file", "--filters", f"--path={path}", oid)
        except GitError:
            raise SparseError(path) from None

    def hashed(self, path: str, expected: Iterable[str]) -> tuple[str, bytes]:
        """Return a file's hash and first bytes. `expected` are read with it, to start git less."""
        if path not in self._hashed:
            self._hash_batches([path, *(each for each in expected if each in self.entries)])
        if path not in self._hashed:
            self._hashed[path] = _summary(self.content(path))
        return self._hashed[path]

    def _hash_batches(self, paths: Sequence[str]) -> None:
        files = [each for each in dict.fromkeys(paths) if self.entries[each].mode != SUBMODULE]
        plain = self._unconverted(files)
        for start in range(0, len(plain), _BATCH_FILES):
            oids = {each: self.entries[each].oid for each in plain[start : start + _BATCH_FILES]}
            try:
                blobs = self._repository.blobs(list(oids.values()), _BATCH_BYTES)
            except GitError:
                return  # A partial clone lacks one of them; reading them singly tells which.
            self._hashed |= {p: _summary(blobs[oid]) for p, oid in oids.items() if oid in blobs}

    def _unconverted(self, paths: Sequence[str]) -> list[str]:
        """Return the paths whose blobs are byte for byte what a checkout would write."""
        settings = self._repository.ask("config", "--get-regexp", r"^core\.(autocrlf|eol)$") or ""
        values = {line.partition(" ")[2].lower() for line in settings.splitlines()}
        if os.name == "nt" or not values <= {"false", "input", "lf", "native"}:
            return []
        rows = self._repository.attributes(paths, "eol", "ident", "working-tree-encoding")
        converted = {path for path, _, value in rows if value not in _UNCONVERTED}
        return [each for each in paths if each not in converted]


def _summary(content: bytes) -> tuple[str, bytes]:
    return sha256(content).hexdigest(), content[:POINTER_BYTES]
