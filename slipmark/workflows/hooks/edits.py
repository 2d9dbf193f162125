"""Works out what an agent's tool call would make of each file, without writing anything."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from slipmark.engines.conflicts.changes import Edit
from slipmark.engines.conflicts.files import reader_for
from slipmark.engines.gate.repo.git import top_level
from slipmark.errors import InputError
from slipmark.workflows.hooks import patches

LARGEST_FILE = 2**20
MOST_FILES = 1_000


class Workspace:
    """The files that one tool call edits. The first folder is where relative paths start."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = [Path(os.path.realpath(each)) for each in folders]
        self._roots = [top_level(each) or each for each in self._folders]
        self._edits: dict[tuple[Path, str], Edit] = {}
        self.unread: list[str] = []

    @property
    def root(self) -> Path:
        return self._roots[0]

    def by_repository(self) -> dict[Path, list[Edit]]:
        """Return the edits under each repository's top level, with paths from there."""
        grouped: dict[Path, list[Edit]] = {}
        for (top, _), edit in self._edits.items():
            grouped.setdefault(top, []).append(edit)
        return grouped

    def apply(self, arguments: object) -> None:
        """Apply a tool's arguments: a whole file, replacements or a patch. Others do nothing."""
        if isinstance(arguments, str):
            arguments = {"patch": arguments}
        if not isinstance(arguments, Mapping):
            raise InputError("the event has no `tool_input`")
        path = _first(arguments, "file_path", "path")
        content = _first(arguments, "content", "contents")
        if path and content is not None:
            self._change(path, path, lambda _: content)
        elif path and ("new_string" in arguments or "edits" in arguments):
            self._change(path, path, lambda text: _replaced(text, arguments))
        elif patch := _patch_in(arguments):
            for each in patches.file_patches(patch):
                self._patch(each)

    def _patch(self, patch: patches.FilePatch) -> None:
        if patch.action == "Add":
            self._change(patch.path, patch.path, lambda _: patches.patched("", patch.body))
        elif patch.action == "Update":
            self._change(patch.path, patch.target, lambda text: patches.patched(text, patch.body))
        else:
            self._change(patch.path, patch.path, lambda _: "")

    def _change(self, source: str, target: str, change: Callable[[str], str]) -> None:
        place = self._locate(target)
        if place is None:
            return
        if len(self._edits) >= MOST_FILES:
            raise InputError(f"the edit touches over {MOST_FILES:,} files")
        path, origin = place[1], self._locate(source)
        earlier = self._edits.get(origin) if origin else None
        before = earlier.before if earlier else origin and _read(origin[0] / origin[1])
        text = earlier.after if earlier else before or ""
        after = change(text) if reader_for(path) else ""
        if reader_for(path) and max(len(text), len(after)) > LARGEST_FILE:
            self.unread.append(path)
            before = after = ""
        self._edits[place] = Edit(path, before, after)

    def _locate(self, path: str) -> tuple[Path, str] | None:
        """Return a file's top level and its path from there, or None if it is not the project's."""
        file = Path(os.path.realpath(self._folders[0] / Path(path).expanduser()))
        top = top_level(file.parent)
        inside = next((root for root in self._roots if root in file.parents), None)
        if inside or (top and _git_folder(top) in map(_git_folder, self._roots)):
            top = top or inside
            return (top, file.relative_to(top).as_posix()) if top else None
        return None


def _git_folder(top: Path) -> Path:
    """Return the folder that a repository shares with all of its worktrees."""
    own = top / ".git"
    if own.is_file():
        own = (top / own.read_text(errors="replace").removeprefix("gitdir:").strip()).resolve()
    return own.parents[1] if own.parent.name == "worktrees" else own


def _read(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open(encoding="utf-8-sig", errors="replace") as opened:
        return opened.read(LARGEST_FILE + 1)


def _first(arguments: Mapping[str, Any], *keys: str) -> str | None:
    """Return the first of these arguments that is text, with LF for its line endings."""
    found = (arguments[key] for key in keys if isinstance(arguments.get(key), str))
    return next((each.replace("\r\n", "\n") for each in found), None)


def _patch_in(arguments: Mapping[str, Any]) -> str | None:
    texts = [v for each in arguments.values() for v in (each if isinstance(each, list) else [each])]
    found = (each for each in texts if isinstance(each, str) and patches.BEGIN in each)
    return next((each.replace("\r\n", "\n") for each in found), None)


def _replaced(text: str, arguments: Mapping[str, Any]) -> str:
    for each in arguments.get("edits") or [arguments]:
        old, new = _first(each, "old_string") or "", _first(each, "new_string") or ""
        if old and old in text:
            several = each.get("replace_all") or each.get("allow_multiple")
            count = text.count(old) if several else int(each.get("expected_replacements") or 1)
            if len(text) + count * (len(new) - len(old)) > LARGEST_FILE:
                return text.ljust(LARGEST_FILE + 1)  # too large to read, so it is not built
            text = text.replace(old, new, count)
        else:
            # Gemini CLI and Cursor also accept a passage whose indentation differs.
            text = patches.patched(text, _as_hunk(old, new))
    return text


def _as_hunk(old: str, new: str) -> str:
    removed, added = old.strip("\n").split("\n") if old else [], new.strip("\n").split("\n")
    return "\n".join([*(f"-{each}" for each in removed), *(f"+{each}" for each in added)])
