"""The tools for asking a person's approval, and for a pull request's state."""

from typing import Any

from pydantic import Field

from slipmark.engines.gate.model.records import DELETED
from slipmark.engines.gate.repo.paths import Tree, clean
from slipmark.errors import InputError
from slipmark.ledger.pulls.model import File
from slipmark.mcp_server.tool import Tool
from slipmark.workflows.pulls.status import (
    Approval,
    AskApproval,
    PullStatus,
    RequestQuestion,
    StatusQuestion,
)
from slipmark.workflows.service.arguments import Arguments
from slipmark.workflows.service.context import ToolContext


class ApprovalArguments(Arguments):
    summary: str = Field(description="What you want approved, and why, in a sentence or two.")
    subjects: list[str | File] = Field(
        max_length=1_000, description="Paths of the files; over HTTP, each as {path, sha256}."
    )


class ApprovalStatusArguments(Arguments):
    id: str | int = Field(description="The id from request_approval, like A-12.")


def request_approval(context: ToolContext, arguments: ApprovalArguments) -> Approval:
    files = [
        each if isinstance(each, File) else _hashed(context, each) for each in arguments.subjects
    ]
    return context.api().request_approval(AskApproval(summary=arguments.summary, subjects=files))


def approval_status(context: ToolContext, arguments: ApprovalStatusArguments) -> Approval:
    api, request = context.api(), str(arguments.id)
    found = api.approval_status(RequestQuestion(id=request))
    if context.folder is None or found.status not in ("pending", "approved"):
        return found
    now = [File(path=each.path, sha256=_state(context, each.path)) for each in found.subjects]
    return api.approval_status(RequestQuestion(id=request, subjects=now))


def pull_request_status(context: ToolContext, arguments: StatusQuestion) -> PullStatus:
    return context.api().pull_status(arguments)


def _hashed(context: ToolContext, path: str) -> File:
    if context.folder is None:
        raise InputError("This server cannot read your files; give each as {path, sha256}.")
    digest = _state(context, clean(path))
    if digest == DELETED:
        raise InputError(f"There is no file {path}; give paths from the repository's root.")
    return File(path=clean(path), sha256=digest)


def _state(context: ToolContext, path: str) -> str:
    try:
        return Tree(context.root).digest(clean(path)) or DELETED
    except InputError:
        return DELETED


TOOLS: tuple[Tool[Any], ...] = (
    Tool(
        "request_approval",
        "Ask a person to approve files",
        "Ask a person to approve files before a risky step. It posts a card in Slack with the "
        "files and their hashes. Poll approval_status, and continue only when it says approved.",
        ApprovalArguments,
        Approval,
        request_approval,
        read_only=False,
    ),
    Tool(
        "approval_status",
        "Was it approved?",
        "Check a request for approval, right before the step that needs it: pending, approved, "
        "denied or lapsed. An approval lapses when one of its files changes.",
        ApprovalStatusArguments,
        Approval,
        approval_status,
    ),
    Tool(
        "pull_request_status",
        "Does this pull request pass?",
        "Get the server's result for a pull request: passed, refused or overridden, with each "
        "failure and the command that fixes it. Call it when the `Slipmark policy` check fails.",
        StatusQuestion,
        PullStatus,
        pull_request_status,
    ),
)
