"""The tools for editing a document without rewriting it. They need files, and no ledger."""

from typing import Any

from pydantic import Field, field_validator

from slipmark.engines.documents.editor import Editor
from slipmark.engines.documents.patches import Operation
from slipmark.engines.documents.replies import Excerpt, Opened, Report, VersionList
from slipmark.mcp_server.tool import Tool
from slipmark.workflows.documents import Applied, follow_up
from slipmark.workflows.service.arguments import Arguments
from slipmark.workflows.service.context import ToolContext

VERSIONS_LISTED = 200
ATTEMPTS_LISTED = 50


class Document(Arguments):
    path: str = Field(description="A Markdown or text file, from the root: docs/plan.md.")


class Passage(Document):
    heading: str | None = Field(default=None, description='"Costs", "## Costs" or "Plan > Costs".')
    start_line: int | None = Field(default=None, description="Lines count from 1.")
    end_line: int | None = None


class Patch(Document):
    reason: str = Field(description="Why, in a sentence. It is kept with the version.")
    operations: list[Operation]
    base_sha256: str | None = Field(
        default=None, description="The sha256 you last saw; refuses if the file has changed since."
    )

    @field_validator("operations", mode="before")
    @classmethod
    def _as_a_list(cls, value: object) -> object:
        # Models often send one operation without its array.
        return [value] if isinstance(value, dict) else value


class Reversion(Document):
    version: str = Field(description='From list_versions; "v0" is the file as first opened.')
    reason: str | None = None


def open_document(context: ToolContext, arguments: Document) -> Opened:
    return Editor(context.root).open(arguments.path)


def read_section(context: ToolContext, arguments: Passage) -> Excerpt:
    return Editor(context.root).read(
        arguments.path, arguments.heading, arguments.start_line, arguments.end_line
    )


def propose_patch(context: ToolContext, arguments: Patch) -> Applied:
    editor = Editor(context.root)
    written = editor.patch(
        arguments.path, arguments.reason, arguments.operations, arguments.base_sha256
    )
    return follow_up(context, written, "patched")


def revert(context: ToolContext, arguments: Reversion) -> Applied:
    written = Editor(context.root).revert(arguments.path, arguments.version, arguments.reason)
    return follow_up(context, written, "reverted")


def list_versions(context: ToolContext, arguments: Document) -> VersionList:
    return Editor(context.root).versions(arguments.path, VERSIONS_LISTED)


def get_report(context: ToolContext, arguments: Document) -> Report:
    return Editor(context.root).report(arguments.path, ATTEMPTS_LISTED)


TOOLS: tuple[Tool[Any], ...] = (
    Tool(
        "open_document",
        "Open a document",
        "Start here to edit a Markdown or text file. Stores it as version v0, and gives its size, "
        "hash, outline with line numbers, and any rules that protect it.",
        Document,
        Opened,
        open_document,
        read_only=False,
    ),
    Tool(
        "read_section",
        "Read part of a document",
        "Read a section by its heading, or a range of lines: at most 200 at a time. Each line "
        "starts with its number and a tab, which are not part of the document.",
        Passage,
        Excerpt,
        read_section,
    ),
    Tool(
        "propose_patch",
        "Patch a document",
        "Edit a document without rewriting it. Operations are replace, insert_after "
        "and delete_section (with its subsections). Every anchor must occur exactly once in the "
        "document as it is now, and no two may overlap. A patch that touches over 40% of the "
        "document is refused. All operations apply or none do. An error says what to fix.",
        Patch,
        Applied,
        propose_patch,
        read_only=False,
        destructive=True,
    ),
    Tool(
        "revert",
        "Restore a version",
        "Restore an earlier version byte for byte, as a new version. Use this to undo an edit, "
        "rather than writing the old text from memory.",
        Reversion,
        Applied,
        revert,
        read_only=False,
        destructive=True,
    ),
    Tool(
        "list_versions",
        "List a document's versions",
        f"List the latest {VERSIONS_LISTED} versions, oldest first: id, time, summary and reason.",
        Document,
        VersionList,
        list_versions,
    ),
    Tool(
        "get_report",
        "Report on a document",
        f"Report what was done to a document: counts, the latest {ATTEMPTS_LISTED} patches and "
        "refusals with their reasons, and the line ranges that differ from v0.",
        Document,
        Report,
        get_report,
    ),
)
