"""The hooks and the MCP server that `init` adds to each coding agent's project settings.

None of it contains an address or a token: `slipmark` reads those from its own settings.
"""

import json
import re
import tomllib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from slipmark.errors import InputError

SERVER_ARGUMENTS = ("mcp", "--brief")
HOOK_SECONDS = 15

_NAME = "slipmark"
_VARIABLES = ("SLIPMARK_URL", "SLIPMARK_TOKEN", "SLIPMARK_HOME")
_OUR_HOOK = re.compile(r"slipmark(?:\.exe)?\W+hook\b")

Json = dict[str, Any]


class Client(NamedTuple):
    """`signs` are paths that show a team uses it. `files` maps a path to its new text's maker."""

    signs: tuple[str, ...]
    files: dict[str, Callable[[str], str]]


def _hooks(command: str, matchers: dict[str, str | None], timeout: int = HOOK_SECONDS) -> Json:
    handler = {"type": "command", "command": command, "timeout": timeout}
    return {
        event: {**({"matcher": matcher} if matcher else {}), "hooks": [handler]}
        for event, matcher in matchers.items()
    }


def _server(*arguments: str) -> Json:
    return {"command": _NAME, "args": [*SERVER_ARGUMENTS, *arguments]}


# An older `slipmark` exits with 2 for a command that it lacks, and that would block the agent.
# `;` suits sh and every PowerShell, `||` suits cmd too, and Cursor requires JSON in any case.
_CLAUDE_HOOKS = _hooks(
    "slipmark hook claude-code; exit 0",
    {"UserPromptSubmit": None, "PreToolUse": "Edit|MultiEdit|Write"},
)
_CODEX_HOOKS = _hooks(
    "slipmark hook codex || exit 0",
    {"UserPromptSubmit": None, "PreToolUse": "apply_patch|Edit|Write"},
)
_GEMINI_HOOKS = _hooks(
    "slipmark hook gemini; exit 0",
    {"BeforeAgent": None} | dict.fromkeys(("BeforeTool", "AfterTool"), "^(write_file|replace)$"),
    timeout=HOOK_SECONDS * 1_000,
)
_CURSOR_HOOK = {"command": "slipmark hook cursor || echo '{}'", "timeout": HOOK_SECONDS}
_CURSOR_HOOKS = {
    "beforeSubmitPrompt": _CURSOR_HOOK,
    "preToolUse": _CURSOR_HOOK | {"matcher": "Write|StrReplace|Edit|ApplyPatch"},
}
# Cursor can start a server in the home folder, and Gemini CLI withholds what looks like a secret.
_CURSOR_SERVER = _server("--root", "${workspaceFolder}")
_GEMINI_SERVER = _server() | {"env": {"SLIPMARK_TOKEN": "$SLIPMARK_TOKEN"}}


def _merged(
    text: str, *, hooks: Json | None = None, server: Json | None = None, version: int | None = None
) -> str:
    """Return a JSON file with what it lacks. A Slipmark hook or server that it has is kept."""
    settings, before = _parse(text), _parse(text)
    if version:
        settings.setdefault("version", version)
    for event, entry in (hooks or {}).items():
        entries = _member(_member(settings, "hooks", {}), event, [])
        if not _OUR_HOOK.search(json.dumps(entries)):
            entries.append(entry)
    if server:
        _member(settings, "mcpServers", {}).setdefault(_NAME, server)
    if json.dumps(settings) == json.dumps(before):
        return text
    indent = re.search(r"^[ \t]+(?=\")", text, re.MULTILINE)
    written = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False)
    written = written.encode(errors="backslashreplace").decode()  # a lone surrogate stays escaped
    return "\ufeff" * text.startswith("\ufeff") + written + "\n"


def _parse(text: str) -> Json:
    try:
        found = json.loads(text.removeprefix("\ufeff").strip() or "{}", object_pairs_hook=_once)
    except (ValueError, RecursionError):
        raise InputError("it has comments or is not valid JSON") from None
    if not isinstance(found, dict):
        raise InputError("it is not a JSON object")
    return found


def _once(members: list[tuple[str, Any]]) -> Json:
    if len(found := dict(members)) < len(members):
        raise InputError("it has a key twice")
    return found


def _member(parent: Json, key: str, empty: object) -> Any:
    if parent.get(key) is None:
        parent[key] = empty
    if type(parent[key]) is not type(empty):
        raise InputError(f"its `{key}` is not {'a list' if empty == [] else 'an object'}")
    return parent[key]


def _with_codex_server(text: str) -> str:
    """Return config.toml with the server's table at its end. Codex passes on only `env_vars`."""
    lines = [
        f"{key} = {json.dumps(value)}\n"
        for key, value in (_server() | {"env_vars": _VARIABLES}).items()
    ]
    kept = text.rstrip("\n")
    added = "".join([kept and f"{kept}\n\n", f"[mcp_servers.{_NAME}]\n", *lines])
    try:
        if _NAME in _member(tomllib.loads(text.removeprefix("\ufeff")), "mcp_servers", {}):
            return text
        tomllib.loads(added.removeprefix("\ufeff"))
    except (tomllib.TOMLDecodeError, RecursionError):
        raise InputError("it is not valid TOML, or its `mcp_servers` is an inline table") from None
    return added


CLIENTS = {
    "claude-code": Client(
        (".claude", "CLAUDE.md", ".mcp.json"),
        {
            ".claude/settings.json": partial(_merged, hooks=_CLAUDE_HOOKS),
            ".mcp.json": partial(_merged, server=_server()),
        },
    ),
    "codex": Client(
        (".codex",),
        {
            ".codex/hooks.json": partial(_merged, hooks=_CODEX_HOOKS),
            ".codex/config.toml": _with_codex_server,
        },
    ),
    "cursor": Client(
        (".cursor", ".cursorrules"),
        {
            ".cursor/hooks.json": partial(_merged, hooks=_CURSOR_HOOKS, version=1),
            ".cursor/mcp.json": partial(_merged, server=_CURSOR_SERVER),
        },
    ),
    "gemini": Client(
        (".gemini", "GEMINI.md"),
        {".gemini/settings.json": partial(_merged, hooks=_GEMINI_HOOKS, server=_GEMINI_SERVER)},
    ),
}
