"""The tools for asking a person's approval, and for a pull request's state."""

from typing import Any

from pydantic import Field

from engines.errors import InputError
from engines.gate.paths import Tree, clean
from engines.gate.records import DELETED
from ledger.pulls.model import File
from mcp_server.tool import Tool
from workflows.arguments import Arguments
from workflows.pulls.status import (
    Approval,
    AskApproval,
    PullStatus,
    RequestQuestion,
    StatusQuestion,
)
from workflows.workplace import Workplace


class Ask(Arguments):
    summary: str = Field(description="What you want approved, and why, in a sentence or two.")
    subjects: list[str | File] = Field(
        max_length=1_000, description="Paths of the files; over HTTP, each as {path, sha256}."
    )


class Which(Arguments):
    id: str | int = Field(description="As request_approval gave it, like A-12.")


def request_approval(workplace: Workplace, given: Ask) -> Approval:
    files = [
        each if isinstance(each, File) else _hashed(workplace, each) for each in given.subjects
    ]
    return workplace.desk().request_approval(AskApproval(summary=given.summary, subjects=files))


def approval_status(workplace: Workplace, given: Which) -> Approval:
    desk, request = workplace.desk(), str(given.id)
    found = desk.approval_status(RequestQuestion(id=request))
    if workplace.folder is None or found.status not in ("pending", "approved"):
        return found
    now = [File(path=each.path, sha256=_state(workplace, each.path)) for each in found.subjects]
    return desk.approval_status(RequestQuestion(id=request, subjects=now))


def pull_request_status(workplace: Workplace, given: StatusQuestion) -> PullStatus:
    return workplace.desk().pull_status(given)


def _hashed(workplace: Workplace, path: str) -> File:
    if workplace.folder is None:
        raise InputError("This server cannot read your files; give each as {path, sha256}.")
    digest = _state(workplace, clean(path))
    if digest == DELETED:
        raise InputError(f"There is no file {path}; give paths from the repository's root.")
    return File(path=clean(path), sha256=digest)


def _state(workplace: Workplace, path: str) -> str:
    try:
        return Tree(workplace.root).digest(clean(path)) or DELETED
    except InputError:
        return DELETED


TOOLS: tuple[Tool[Any], ...] = (
    Tool(
        "request_approval",
        "Ask a person to approve files",
        "Call before a risky step that a person should approve. Posts a card in Slack with the "
        "files and their hashes; then poll approval_status, and go on only when it is approved.",
        Ask,
        Approval,
        request_approval,
        read_only=False,
    ),
    Tool(
        "approval_status",
        "Was it approved?",
        "Call right before the step that you asked approval for: pending, approved, denied or "
        "lapsed. An approval lapses when one of its files changes.",
        Which,
        Approval,
        approval_status,
    ),
    Tool(
        "pull_request_status",
        "Does this pull request pass?",
        "The team server's own result for a pull request: passed, refused or overridden, with "
        "each failure and the command that mends it. Call when its `Slipmark policy` check is red.",
        StatusQuestion,
        PullStatus,
        pull_request_status,
    ),
)
