"""Decides what a hook says: it stops an edit, mentions decisions, or stays silent."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from slipmark.engines.conflicts.bans import Ban, Finding
from slipmark.engines.conflicts.changes import Edit, findings_in
from slipmark.engines.conflicts.files import file_uses
from slipmark.engines.conflicts.names import NameIndex
from slipmark.engines.conflicts.uses import Use
from slipmark.engines.gate.repo.git import GitError, find_repository, repo_name
from slipmark.ledger.decisions.notes import Note
from slipmark.workflows.hooks import conversations, wording
from slipmark.workflows.hooks.clients import Event, Reply
from slipmark.workflows.hooks.edits import LARGEST_FILE, Workspace

PROMPT_CHARACTERS = 16_000


class Record(Protocol):
    """What hooks ask of a local ledger or a team's server. No file's text is passed to it."""

    def for_prompt(self, prompt: str, repo: str | None) -> list[Note]: ...

    def governing(self, paths: Sequence[str], repo: str | None) -> list[Note]: ...

    def stored_names(self) -> list[str]: ...

    def ratified_bans(self, names: Sequence[str]) -> list[Ban]: ...


def advise(event: Event, record: Record, environment: Mapping[str, str]) -> Reply:
    """Return the reply to an event."""
    workspace = Workspace(event.folders)
    if "prompt" in event.tasks:
        prompt = event.prompt.strip()[:PROMPT_CHARACTERS].encode(errors="replace").decode()
        notes = record.for_prompt(prompt, _repo(workspace.root, environment)) if prompt else []
        return Reply(context=wording.for_prompt(notes) if notes else "")
    workspace.apply(event.tool_input)
    places = [(_repo(top, environment), edits) for top, edits in workspace.by_repository().items()]
    if "stop" in event.tasks:
        findings = [each for repo, edits in places for each in _findings(record, edits, repo)]
        if findings:
            return Reply(stop=wording.stop(findings))
    context = _mention(event, record, places) if "mention" in event.tasks else ""
    if workspace.unread:
        file, size = wording.quoted(workspace.unread[0]), LARGEST_FILE // 2**20
        return Reply(context=context, warning=f"did not read {file}: it is over {size} MB")
    return Reply(context=context)


def _findings(record: Record, edits: Sequence[Edit], repo: str | None) -> list[Finding]:
    """Most edits add no use, and most uses match no name, so each step usually ends it."""
    added = {use for edit in edits for use in _uses(edit.path, edit.after) - _uses(*edit[:2])}
    if not added:
        return []
    index = NameIndex(record.stored_names())
    names = sorted({name for use in added for name in index.names_in(use)})
    return findings_in(edits, record.ratified_bans(names), repo) if names else []


def _uses(path: str, text: str | None) -> Counter[Use]:
    return Counter(use._replace(line=0) for use in (() if text is None else file_uses(path, text)))


def _mention(event: Event, record: Record, places: list[tuple[str | None, list[Edit]]]) -> str:
    notes = {
        f"{note.decision} {note.statement}": note
        for repo, edits in places
        for note in record.governing([edit.path for edit in edits], repo)
    }
    new = [notes[key] for key in conversations.first_time(event.conversation, list(notes))]
    paths = [edit.path for _, edits in places for edit in edits]
    return wording.for_files(new, paths) if new else ""


def _repo(top: Path, environment: Mapping[str, str]) -> str | None:
    try:
        return repo_name(find_repository(top, environment), environment)
    except GitError:
        return None
