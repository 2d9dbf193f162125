"""What the editor answers. Sizes are in bytes, and lines count from 1."""

from pydantic import BaseModel

from slipmark.engines.documents.versions import Refusal, Version


class Heading(BaseModel):
    title: str
    level: int
    line: int
    end_line: int


class Opened(BaseModel):
    path: str
    version: str
    size: int
    sha256: str
    lines: int
    encoding: str
    line_endings: str
    outline: list[Heading]
    rules: list[dict[str, object]]
    problems: list[str]
    budget_left: int | None
    advice: str


class Excerpt(BaseModel):
    path: str
    sha256: str
    start_line: int
    end_line: int
    total_lines: int
    text: str
    next_start_line: int | None
    advice: str | None


class Written(BaseModel):
    path: str
    version: str
    sha256: str
    previous_version: str
    previous_sha256: str | None
    summary: str
    reason: str
    lines: list[tuple[int, int]]
    diff: str
    notes: list[str]


class VersionList(BaseModel):
    """`edited_outside` means that the file differs from the last version."""

    path: str
    count: int
    versions: list[Version]
    edited_outside: bool


class Report(BaseModel):
    path: str
    version_count: int
    patch_count: int
    revert_count: int
    refusal_count: int
    outside_edit_count: int
    patches: list[Version]
    refusals: list[Refusal]
    changed_lines: list[tuple[int, int]]
    edited_outside: bool
