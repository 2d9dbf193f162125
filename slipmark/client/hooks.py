"""A hook's calls to a team's server, made without httpx and pydantic, which are slow to load."""

import json
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypeVar

from slipmark.client.quick_http import QuickConnection
from slipmark.config.settings import TeamServer
from slipmark.engines.conflicts.bans import Ban, Scope
from slipmark.errors import SlipmarkError
from slipmark.ledger.decisions.notes import Note

Row = TypeVar("Row", Note, Ban)


class RemoteRecord:
    """The `Record` of a team's server."""

    def __init__(self, server: TeamServer) -> None:
        self._url = server.url
        self._connection = QuickConnection(server)

    def close(self) -> None:
        self._connection.close()

    def for_prompt(self, prompt: str, repo: str | None) -> list[Note]:
        rows = self._ask("prompt", "notes", {"prompt": prompt, "repo": repo})
        return [_build(Note, each) for each in rows]

    def governing(self, paths: Sequence[str], repo: str | None) -> list[Note]:
        rows = self._ask("files", "notes", {"paths": paths, "repo": repo})
        return [_build(Note, each) for each in rows]

    def stored_names(self) -> list[str]:
        return self._ask("names", "names", None)

    def ratified_bans(self, names: Sequence[str]) -> list[Ban]:
        return [_ban(each) for each in self._ask("bans", "bans", {"names": names})]

    def _ask(self, route: str, key: str, arguments: object) -> list[Any]:
        body = None if arguments is None else json.dumps(arguments).encode()
        status, content = self._connection.request(f"/api/hooks/{route}", body)
        try:
            reply = json.loads(content)
            if status == 200:
                return list(reply[key])
            cause = f": {reply['message']}"
        except (ValueError, KeyError, TypeError):
            cause = "; check SLIPMARK_URL"
        if status in (404, 405):
            cause = "; check SLIPMARK_URL, and that the server runs a release with hooks"
        raise SlipmarkError(f"{self._url} answered HTTP {status}{cause}")


def _build(kind: type[Row], row: dict[str, Any]) -> Row:
    """A newer server may send more keys."""
    return kind(**{each.name: row[each.name] for each in fields(kind) if each.name in row})


def _ban(row: dict[str, Any]) -> Ban:
    scope, *exceptions = (
        Scope(tuple(each["paths"]), each["repo"]) for each in (row["scope"], *row["exceptions"])
    )
    return _build(Ban, row | {"scope": scope, "exceptions": tuple(exceptions)})
