"""Git LFS pointers, which name a file's real content by its SHA-256."""

import re
from collections.abc import Sequence

from slipmark.engines.gate.repo.git import Repository

POINTER_BYTES = 1_024

_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n"
    rb"oid sha256:([0-9a-f]{64})\r?\nsize [0-9]+\r?\n"
)


def pointed_at(content: bytes) -> str | None:
    """Return the hash that these bytes point at, if they are a pointer."""
    found = _POINTER.fullmatch(content)
    return found[1].decode() if found else None


def stored_in_lfs(repository: Repository, paths: Sequence[str]) -> set[str]:
    """Return the paths that git's attributes hand to LFS. Elsewhere a pointer is only text."""
    return {path for path, _, value in repository.attributes(paths, "filter") if value == "lfs"}
