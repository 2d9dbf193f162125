"""`init`: every change is worked out, and checked, before the first is made."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

from slipmark.engines.gate.model.policy import POLICY_PATH
from slipmark.engines.gate.model.records import DIRECTORY
from slipmark.engines.gate.policy.parse import SCHEMA, PolicyError, parse_policy
from slipmark.engines.gate.repo.git import GitError, find_repository, top_level
from slipmark.engines.gate.repo.paths import read_file
from slipmark.engines.gate.repo.tracked_tree import open_tree
from slipmark.engines.gate.repo.writing import check_target, write_inside
from slipmark.engines.gate.setup import instructions
from slipmark.engines.gate.setup.clients import CLIENTS
from slipmark.engines.gate.setup.source import Source
from slipmark.engines.gate.setup.workflow import MARKER, lacks_source, new_workflow, point_at
from slipmark.errors import InputError

WORKFLOW = ".github/workflows/slipmark.yml"
FILE_BYTES = 8 * 2**20
UNIQUE_NAMES = '"records": {"names": "unique"}'
WARN_OF_CONFLICTS = '"decisions": {"conflicts": "warn"}'

_AGENTS, _CLAUDE, _COPILOT = "AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"
_CURSOR = ".cursor/rules/slipmark.mdc"


class Step(NamedTuple):
    """`content` is what the file will contain, where we have read or will write it.

    `advice` is what the user must do by hand, for a file that could not be changed.
    """

    action: Literal["create", "update", "skip"]
    path: str
    reason: str
    content: str = ""
    advice: str = ""


class InitOptions(NamedTuple):
    """`repoint` moves an existing workflow to `source`; `force` writes it afresh.

    `clients` are the agents to set up. None means those that the repository shows signs of.
    """

    source: Source | None = None
    repoint: bool = False
    force: bool = False
    workflow: bool = True
    agents: bool = True
    clients: Sequence[str] = ()


def plan(root: Path, options: InitOptions) -> list[Step]:
    root = root.resolve()
    keep = f"{DIRECTORY}/.gitkeep"
    if check_target(root, keep).parent.is_dir():
        steps = [Step("skip", keep, "the folder exists")]
    else:
        steps = [Step("create", keep, "where verdicts are kept")]
    steps.append(_policy(root))
    if options.workflow:
        steps.append(_workflow(root, options))
    if options.agents:
        steps += _instructions(root, options.clients)
    if options.agents or options.clients:
        steps += _client_settings(root, options.clients)
    return steps


def carry_out(root: Path, steps: Sequence[Step]) -> None:
    for step in steps:
        if step.action != "skip":
            write_inside(root, step.path, step.content.encode())


def lacks_unique_names(policy: Step) -> bool:
    """Whether an existing policy leaves records with names that two branches can share."""
    with suppress(PolicyError):
        return not parse_policy(policy.content.encode(), POLICY_PATH).unique_names
    return False


def ignores_conflicts(policy: Step) -> bool:
    """Return whether an existing policy has not said what the gate does about conflicts."""
    return bool(policy.content) and '"conflicts"' not in policy.content


def _policy(root: Path) -> Step:
    # In a subfolder, a policy of its own would set aside the one at the top level.
    if top_level(root) not in (None, root) and not os.path.lexists(root / POLICY_PATH):
        return Step("skip", POLICY_PATH, "init creates one only at the top level")
    tree = open_tree(root, find_repository(root, os.environ))
    if os.path.lexists(root / POLICY_PATH):
        content = tree.read(POLICY_PATH, FILE_BYTES) or b""
        return Step("skip", POLICY_PATH, "kept as it is", content.decode(errors="replace"))
    tree.require_checked_out(POLICY_PATH)
    text = f'{{\n  "schema": "{SCHEMA}",\n  {UNIQUE_NAMES},\n  {WARN_OF_CONFLICTS}\n}}\n'
    return _edit(root, POLICY_PATH, "record names that merge; conflicts warn", lambda _: text)


def _default_branch(root: Path) -> str:
    """Return the branch that `origin` calls its default, or else the likeliest one here."""
    with suppress(GitError):
        if repository := find_repository(root, os.environ):
            if remote := repository.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
                return remote.removeprefix("refs/remotes/origin/")
            for place, name in product(("remotes/origin", "heads"), ("main", "master")):
                if repository.commit(f"refs/{place}/{name}"):
                    return name
            if current := repository.ask("symbolic-ref", "--quiet", "HEAD"):
                return current.removeprefix("refs/heads/")
    return "main"


def _workflow(root: Path, options: InitOptions) -> Step:
    if top_level(root) not in (None, root):
        return Step("skip", WORKFLOW, "GitHub reads workflows only at the top level")
    text = _read(root, WORKFLOW)
    if text is None or options.force:
        fresh = partial(new_workflow, options.source, _default_branch(root))
        return _edit(root, WORKFLOW, "runs the gate", fresh)
    if options.source and (options.repoint or lacks_source(text)):
        if point_at(text.replace("\r\n", "\n"), options.source) is None:
            raise InputError(
                f"{WORKFLOW} has no step that init knows as Slipmark's; change its `uses:` "
                "yourself, or pass --force to overwrite it"
            )
        reason = "takes Slipmark from the new source"
        return _edit(root, WORKFLOW, reason, lambda old: point_at(old, options.source) or old)
    if not text.lstrip("\ufeff").startswith(MARKER):
        return Step("skip", WORKFLOW, "written by hand; --force replaces it", text)
    return Step("skip", WORKFLOW, "kept as it is; --from changes its source", text)


def _instructions(root: Path, clients: Sequence[str]) -> Iterator[Step]:
    present = [_AGENTS, *(path for path in (_CLAUDE, _COPILOT) if os.path.lexists(root / path))]
    real = {root / path: path for path in present if not (root / path).is_symlink()}
    for path in present:
        if (root / path).is_symlink() and (same := real.get(Path(os.path.realpath(root / path)))):
            yield Step("skip", path, f"a link to {same}")
        elif path == _CLAUDE and not (root / _AGENTS).is_symlink() and _only_imports(root):
            yield Step("skip", path, f"it imports {_AGENTS}")
        else:
            yield _add_block(root, path)
    if _CLAUDE not in present and ("claude-code" in clients or _has(root, ".claude", ".mcp.json")):
        yield _edit(root, _CLAUDE, f"imports {_AGENTS}", lambda _: f"@{_AGENTS}\n")
    if "cursor" in clients or _has(root, ".cursor", ".cursorrules"):
        yield _edit(root, _CURSOR, "instructions for Cursor", lambda _: instructions.CURSOR_RULE)


def _has(root: Path, *paths: str) -> bool:
    return any((root / path).exists() for path in paths)


def _client_settings(root: Path, named: Sequence[str]) -> Iterator[Step]:
    used = [name for name, client in CLIENTS.items() if _has(root, *client.signs)]
    for name in dict.fromkeys(named or used):
        for path, change in CLIENTS[name].files.items():
            if top_level(root) not in (None, root):
                yield Step("skip", path, "init sets up agents only at the top level")
                continue
            try:
                yield _edit(root, path, f"connects {name}", change)
            except InputError as error:
                advice = f"{path} was not changed ({error}). Add Slipmark as docs/hooks.md shows."
                yield Step("skip", path, "cannot be changed safely", advice=advice)


def _only_imports(root: Path) -> bool:
    text = (_read(root, _CLAUDE) or "").replace("\r\n", "\n")
    return instructions.imports_agents(text) and not instructions.has_block(text)


def _add_block(root: Path, path: str) -> Step:
    return _edit(
        root, path, "instructions for agents", lambda old: instructions.with_block(path, old)
    )


def _edit(root: Path, path: str, reason: str, change: Callable[[str], str]) -> Step:
    """`change` sees and gives LF; a file that had CRLF throughout keeps it."""
    old = _read(root, path)
    if old is None:
        return Step("create", path, reason, change(""))
    if old.count("\r\n") == old.count("\n") > 0:
        new = change(old.replace("\r\n", "\n")).replace("\n", "\r\n")
    else:
        new = change(old)
    return (
        Step("skip", path, "up to date", old) if new == old else Step("update", path, reason, new)
    )


def _read(root: Path, path: str) -> str | None:
    target = check_target(root, path)
    if not target.exists():
        return None
    content = read_file(str(target), FILE_BYTES) or b""
    if len(content) > FILE_BYTES:
        raise InputError(f"{path} is over {FILE_BYTES >> 20} MB; shorten it and run init again")
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8; save it as that and run init again") from None
