"""A folder under review, with what is learnt about it along the way."""

import re
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from slipmark.engines.gate.checkout.history import ReviewedBytes
from slipmark.engines.gate.model.records import (
    ARCHIVE,
    DELETED,
    Entry,
    Record,
    load_records,
    readable,
)
from slipmark.engines.gate.repo.git import find_repository
from slipmark.engines.gate.repo.paths import PathError, Tree
from slipmark.errors import InputError


class Checkout:
    def __init__(self, root: Path, environment: Mapping[str, str]) -> None:
        self.tree = Tree(root)
        self.root = self.tree.root
        if not self.root.is_dir():
            raise InputError(f"{root} is not a folder")
        self.environment = environment
        self.repository = find_repository(self.root, environment)
        self.history = ReviewedBytes(self.tree, self.repository, self.from_top)
        self._archives: dict[str, dict[str, Record]] = {}

    def from_top(self, path: str) -> str:
        """A path as git knows it."""
        top = self.repository.top if self.repository else self.root
        return "/".join([*self.root.relative_to(top).parts, path])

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
        return (self.submodule_digest if entry.submodule else self.tree.digest)(entry.path)

    def state(self, path: str) -> str | None:
        """A file's or submodule's hash, DELETED for nothing, None for a link to no file."""
        found = self.tree.digest(path) or self.submodule_digest(path)
        return found or (DELETED if self.tree.link_text(path) is None else None)

    def known_state(self, path: str) -> str | None:
        try:
            return self.state(path)
        except PathError:
            return None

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
                found = readable(load_records(self.tree, f"{directory or '.'}/{ARCHIVE}"))
            except InputError:
                found = []
            self._archives[directory] = {each.digest: each for each in found}
        return self._archives[directory]

    def repo_name(self) -> str | None:
        """OWNER/NAME, from GitHub Actions or from the address of `origin`."""
        name = self.environment.get("GITHUB_REPOSITORY", "")
        if found := re.fullmatch(r"[\w.-]{1,100}/[\w.-]{1,100}", name, re.ASCII):
            return found[0]
        address = self.repository and self.repository.ask("config", "--get", "remote.origin.url")
        hosted = (
            r"(?:(?:https?|ssh|git)://[^/]+/|[^/:]+:)([\w.-]{1,100}/[\w.-]{1,100}?)(?:\.git)?/?"
        )
        found = re.fullmatch(hosted, address or "", re.ASCII)
        return found[1] if found else None
