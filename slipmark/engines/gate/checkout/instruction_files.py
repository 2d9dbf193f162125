"""The files that instruct agents: which they are, and what they contain now."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256

from slipmark.engines.gate.repo.git import SUBMODULE, Repository
from slipmark.engines.gate.repo.globs import matches
from slipmark.engines.gate.repo.paths import OURS, PathError, Tree, clean
from slipmark.errors import InputError
from slipmark.util.text import some

INSTRUCTION_BYTES = 512 * 1024

_IMPORT = re.compile(r"(?<![\w`@/.])@((?:\\ |[^\s`])+)")
_IMPORTERS = (".md", ".mdc", ".markdown", ".txt", "rules")
_NAMED_IN_A_NOTE = 10


class InstructionFiles:
    """`files` and `imports` map paths to hashes; `refused` maps a link or submodule to why."""

    def __init__(self, tree: Tree, repository: Repository | None, globs: Sequence[str]) -> None:
        if repository and repository.top != tree.root:
            raise InputError(
                f"instruction files are watched from the top level; run this in {repository.top}"
            )
        self._tree = tree
        self._repository = repository
        self._globs = tuple(globs)
        self._folders = tuple(dict.fromkeys(f for glob in globs for f in _folders_above(glob)))
        self._present = set(self._candidates())
        self.files: dict[str, str] = {}
        self.imports: dict[str, str] = {}
        self.refused: dict[str, str] = {}
        self._imported: set[str] = set()
        self._unfollowed: set[str] = set()
        for path in sorted(self._present):
            self._add(path)
        self._follow_imports()

    def watches(self, path: str) -> bool:
        return path in self._imported or self._listed(path, self._globs)

    def notes(self) -> Iterator[str]:
        if self._repository:
            listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
            ignored = [
                path
                for path in self._repository.names(*listing, "--directory")
                if self._listed(path, self._globs) or self._listed(path.rstrip("/"), self._folders)
            ]
            if ignored:
                named = some(ignored, _NAMED_IN_A_NOTE)
                yield f"Git ignores these instructions, so they are not watched: {named}."
        if self._unfollowed:
            named = some(sorted(self._unfollowed), _NAMED_IN_A_NOTE)
            yield f"These imports are outside what git tracks, so they are not watched: {named}."

    def _listed(self, path: str, globs: tuple[str, ...]) -> bool:
        if path.startswith(OURS):
            return False
        if "/" in path and not path.startswith("."):
            return matches(path, globs)
        return matches(path.lower(), map(str.lower, globs))

    def _candidates(self) -> Iterator[str]:
        if self._repository:
            yield from self._repository.tracked
            yield from self._repository.untracked
            return
        for folder, folders, files in os.walk(self._tree.root):
            folders[:] = [name for name in folders if name not in (".git", "node_modules")]
            inside = os.path.relpath(folder, self._tree.root).replace(os.sep, "/")
            yield from (posixpath.normpath(f"{inside}/{name}") for name in (*folders, *files))

    def _add(self, path: str) -> None:
        watched = self._listed(path, self._globs)
        if not watched and not self._listed(path, self._folders):
            return
        if (link := self._tree.link_text(path)) is not None:
            target = self._target(path)
            if target and not watched:
                return
            self.files[path] = _link_digest(link)
            if not (target in self._present and self._listed(str(target), self._globs)):
                self.refused[path] = f"is a link to {link}, which is not a watched file"
        elif self._is_submodule(path):
            self.files[path] = _link_digest("")
            self.refused[path] = "is a submodule, whose files are not watched"
        elif watched:
            try:
                if digest := self._tree.digest(path):
                    self.files[path] = digest
            except PathError as error:
                self.refused[path] = f"cannot be watched: {error}"

    def _target(self, path: str) -> str | None:
        """The regular file inside the repository that a path leads to."""
        try:
            return self._tree.resolve(path) if self._tree.digest(path) else None
        except PathError:
            return None

    def _is_submodule(self, path: str) -> bool:
        if self._repository is None:
            return False
        entry = self._repository.tracked.get(path)
        return entry.mode == SUBMODULE if entry else self._tree.is_folder(path)

    def _follow_imports(self) -> None:
        waiting = [path for path in self.files if path not in self.refused]
        while waiting:
            importer = waiting.pop()
            for path in self._named_by(importer):
                # Watched even while absent: deleting an imported file changes the instructions.
                self._imported.add(path)
                target = self._target(path)
                if target is None:
                    if path in self._present and self._tree.link_text(path) is not None:
                        self._unfollowed.add(path)
                elif target not in self._present or target.startswith(OURS):
                    self._unfollowed.add(path)
                elif path not in self.files and path not in self.imports:
                    self._imported.add(target)
                    self.imports[path] = str(self._tree.digest(path))
                    waiting.append(path)

    def _named_by(self, importer: str) -> Iterator[str]:
        if not importer.lower().endswith(_IMPORTERS) and "." in posixpath.basename(importer):
            return
        content = self._tree.read(importer, INSTRUCTION_BYTES) or b""
        for written in set(_IMPORT.findall(content.decode(errors="replace"))):
            name = written.replace("\\ ", " ").partition("#")[0]
            for spelling in {name, name.rstrip(".,;:!?)]*_\"'")} - {""}:
                if spelling.startswith(("~/", "/")):
                    self._unfollowed.add(spelling)
                    continue
                try:
                    yield clean(posixpath.join(posixpath.dirname(importer), spelling))
                except PathError:
                    self._unfollowed.add(spelling)


def _folders_above(glob: str) -> list[str]:
    """The folders that a glob names on its way. A leading `**` names none in particular."""
    parts = glob.split("/")
    above = [parts[:depth] for depth in range(1, len(parts))]
    return ["/".join(each) for each in above if set(each) != {"**"}]


def _link_digest(text: str) -> str:
    return sha256(b"link:" + os.fsencode(text)).hexdigest()
