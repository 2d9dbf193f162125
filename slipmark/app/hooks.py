"""Runs one hook of a coding agent. Whatever goes wrong, the agent's work goes on."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from sqlite3 import Connection
from typing import TypeVar

from slipmark.config.settings import Settings, load_settings
from slipmark.engines.conflicts.bans import Ban
from slipmark.errors import SlipmarkError
from slipmark.ledger import quick_reads
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import notes
from slipmark.ledger.decisions.notes import Note
from slipmark.util.text import clipped
from slipmark.workflows.hooks import conversations
from slipmark.workflows.hooks.advice import advise
from slipmark.workflows.hooks.clients import CLIENTS, EVENT_BYTES, Event, Reply, parse_event, render

Result = TypeVar("Result")


def run_hook(arguments: Sequence[str]) -> int:
    """Answer the event on standard input. The exit code is never 2, which clients read as stop."""
    if len(arguments) != 1 or arguments[0] not in CLIENTS:
        print(f"slipmark: name one client after `hook`: {', '.join(CLIENTS)}", file=sys.stderr)
        return 1
    event = Event(arguments[0])
    try:
        event = parse_event(event.client, sys.stdin.buffer.read(EVENT_BYTES + 1))
        reply = _answer(event) if event.tasks else Reply()
    except (SlipmarkError, OSError) as error:
        reply = Reply(warning=f"did not check this: {error}")
    except Exception as error:
        reply = Reply(warning=f"did not check this, because of an unexpected {error!r}")
    if reply.warning:
        warning = clipped("".join(c if c.isprintable() else " " for c in reply.warning), 300)
        print(f"slipmark: {warning}".encode(errors="replace").decode(), file=sys.stderr)
        is_new = conversations.first_time(event.conversation, [warning])
        reply = reply._replace(warning=f"Slipmark {warning}" if is_new else "")
    if output := render(event, reply):
        print(output)
    return 0


class LocalRecord:
    """The `Record` of the ledger on this machine. Like `slipmark mcp`, it sees public channels."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def for_prompt(self, prompt: str, repo: str | None) -> list[Note]:
        from slipmark.app.wiring import open_ledger
        from slipmark.ledger.decisions.prompt_notes import for_prompt

        with open_ledger(self._settings, matching=True) as ledger:
            return for_prompt(ledger, PUBLIC, prompt, repo)

    def governing(self, paths: Sequence[str], repo: str | None) -> list[Note]:
        return self._read(lambda db: notes.governing(db, PUBLIC, paths, repo))

    def stored_names(self) -> list[str]:
        return self._read(lambda db: notes.stored_names(db, PUBLIC))

    def ratified_bans(self, names: Sequence[str]) -> list[Ban]:
        return self._read(lambda db: notes.ratified_bans(db, PUBLIC, names))

    def _read(self, query: Callable[[Connection], Result]) -> Result:
        return quick_reads.read(self._settings.home, query)


def _answer(event: Event) -> Reply:
    settings = load_settings()
    if server := settings.team_server:
        from slipmark.client.hooks import RemoteRecord

        with closing(RemoteRecord(server)) as remote:
            return advise(event, remote, os.environ)
    if not settings.has_ledger:
        raise SlipmarkError(
            f"there is no ledger; set SLIPMARK_URL and SLIPMARK_TOKEN in {settings.home / '.env'}"
        )
    return advise(event, LocalRecord(settings), os.environ)
