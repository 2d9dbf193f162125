"""The bytes that were reviewed, kept as git blobs and found again by their SHA-256."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from slipmark.engines.gate.model.records import DELETED, Entry
from slipmark.engines.gate.repo.git import GitError, Repository
from slipmark.engines.gate.repo.paths import Tree, read_file

KEPT_BYTES = 2 * 2**20
COMMITS_SEARCHED = 200

_INDEX = "slipmark-reviewed"
_INDEX_BYTES = 8 * 2**20


class ReviewedBytes:
    """`from_top` turns a path in the tree into the path that git knows."""

    def __init__(
        self, tree: Tree, repository: Repository | None, from_top: Callable[[str], str]
    ) -> None:
        self._tree = tree
        self._repository = repository
        self._from_top = from_top

    def keep(self, entries: Sequence[Entry]) -> None:
        """As far as it can be done: a verdict is good without it."""
        if self._repository is None:
            return
        root = self._tree.root
        with suppress(GitError, OSError):
            files = [
                each
                for each in entries
                if each.sha256 != DELETED
                and not each.submodule
                and not re.search(r'[\r\n]|^"', self._from_top(each.path))
                and (root / each.path).is_file()
                and (root / each.path).stat().st_size <= KEPT_BYTES
            ]
            listed = b"".join(os.fsencode(self._from_top(e.path)) + b"\n" for e in files)
            command = ("hash-object", "-w", "--no-filters", "--stdin-paths")
            oids = self._repository.run(*command, stdin=listed).decode().split()
            lines = "".join(f"{e.sha256} {oid}\n" for e, oid in zip(files, oids, strict=True))
            if not self._index.is_symlink():
                full = self._index.exists() and self._index.stat().st_size > _INDEX_BYTES // 2
                with self._index.open("w" if full else "a") as index:
                    index.write(lines)

    def kept(self, digest: str) -> bytes | None:
        with suppress(GitError):
            if oid := self._oids.get(digest):
                return self._among([oid], digest)
        return None

    def reviewed(self, path: str, digest: str) -> bytes | None:
        """From what `attest` kept in this clone, or else from the file's commits."""
        found = self.kept(digest)
        if found is not None or self._repository is None or self._repository.head is None:
            return found
        listed = self._repository.run(
            *("log", f"--max-count={COMMITS_SEARCHED}", "--format=", "--raw", "--no-abbrev"),
            *("--no-renames", "--full-history", "-m", "--root", "HEAD", "--"),
            self._from_top(self._tree.resolve(path)),
        )
        oids = re.findall(r"^:\d+ \d+ \w+ (\w+) [AMT]", os.fsdecode(listed), re.MULTILINE)
        return self._among(list(dict.fromkeys(oids)), digest)

    def ever_tracked(self, path: str) -> bool:
        if self._repository is None:
            return False
        name = self._from_top(path)
        if name in self._repository.tracked:
            return True
        if self._repository.head is None:
            return False
        last = ("log", "--max-count=1", "--format=", "--name-only", "--no-renames", "-z", "--root")
        return name in self._repository.names(*last, "HEAD", "--", name)

    def _among(self, oids: list[str], digest: str) -> bytes | None:
        assert self._repository is not None
        for content in self._repository.blobs(oids, KEPT_BYTES).values():
            for variant in (content, content.replace(b"\n", b"\r\n")):
                if sha256(variant).hexdigest() == digest:
                    return variant
        return None

    @cached_property
    def _index(self) -> Path:
        assert self._repository is not None
        folder = self._repository.top / ".git"
        if not folder.is_dir():
            folder = Path(self._repository.ask("rev-parse", "--absolute-git-dir") or folder)
        return folder / _INDEX

    @cached_property
    def _oids(self) -> dict[str, str]:
        try:
            content = read_file(str(self._index), _INDEX_BYTES) if self._repository else None
        except OSError:
            return {}
        text = (content or b"").decode(errors="replace")
        return dict(re.findall(r"^([0-9a-f]{64}) ([0-9a-f]{40,64})$", text, re.MULTILINE))
