"""The git context: what changed since a lock last passed."""

from pathlib import Path

from pydantic import Field, PrivateAttr

from slipmark.engines.drift.files import Written, parse_json, read_bytes
from slipmark.engines.drift.pack import Trace
from slipmark.engines.drift.symbols import Edit
from slipmark.errors import InputError

MOST_FILES = 5_000


class ChangedFile(Written):
    lenient = True

    path: str
    change_type: str = "modified"
    additions: int | None = Field(default=None, ge=0)
    deletions: int | None = Field(default=None, ge=0)
    diff_excerpt: str | None = None
    # Known only where we read the diff ourselves.
    _edit: Edit | None = PrivateAttr(default=None)

    @property
    def edit(self) -> Edit | None:
        return self._edit

    def with_edit(self, edit: Edit) -> "ChangedFile":
        self._edit = edit
        return self


class GitContext(Written):
    lenient = True

    changed_files: list[ChangedFile] = Field(default=[], max_length=MOST_FILES)
    diff_summary: str | None = None
    current_commit: str | None = None
    last_passing_commit: str | None = None
    execution_trace: Trace | None = None


def read_context(path: Path) -> GitContext:
    given = parse_json(read_bytes(path), path)
    context = GitContext.parse(given, path)
    if isinstance(given, dict) and any(given.values()) and not context.model_fields_set:
        raise InputError(f"{path} is not a git context; list what changed under `changedFiles`")
    return context
