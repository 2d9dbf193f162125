"""`init`: every change is worked out, and checked, before the first is made."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from slipmark.engines.gate.model.records import DIRECTORY
from slipmark.engines.gate.repo.git import top_level
from slipmark.engines.gate.repo.paths import read_file
from slipmark.engines.gate.repo.writing import check_target, write_inside
from slipmark.engines.gate.setup import instructions
from slipmark.engines.gate.setup.source import Source
from slipmark.engines.gate.setup.workflow import MARKER, lacks_source, new_workflow, point_at
from slipmark.errors import InputError

WORKFLOW = ".github/workflows/slipmark.yml"
FILE_BYTES = 8 * 2**20

_AGENTS, _CLAUDE, _COPILOT = "AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"
_CURSOR = ".cursor/rules/slipmark.mdc"


class Step(NamedTuple):
    """`content` is what the file will hold, where we have read or will write it."""

    action: Literal["create", "update", "skip"]
    path: str
    reason: str
    content: str = ""


class InitOptions(NamedTuple):
    """`repoint` moves an existing workflow to `source`; `force` writes it afresh."""

    source: Source | None = None
    repoint: bool = False
    force: bool = False
    workflow: bool = True
    agents: bool = True


def plan(root: Path, wishes: InitOptions) -> list[Step]:
    root = root.resolve()
    keep = f"{DIRECTORY}/.gitkeep"
    if check_target(root, keep).parent.is_dir():
        steps = [Step("skip", keep, "the folder exists")]
    else:
        steps = [Step("create", keep, "where verdicts are kept")]
    if wishes.workflow:
        steps.append(_workflow(root, wishes))
    if wishes.agents:
        steps += _instructions(root)
    return steps


def carry_out(root: Path, steps: Sequence[Step]) -> None:
    for step in steps:
        if step.action != "skip":
            write_inside(root, step.path, step.content.encode())


def _workflow(root: Path, wishes: InitOptions) -> Step:
    if top_level(root) not in (None, root):
        return Step("skip", WORKFLOW, "GitHub reads workflows only at the top level")
    text = _read(root, WORKFLOW)
    if text is None or wishes.force:
        return _edit(root, WORKFLOW, "runs the gate", lambda old: new_workflow(wishes.source, old))
    if wishes.source and (wishes.repoint or lacks_source(text)):
        if point_at(text.replace("\r\n", "\n"), wishes.source) is None:
            raise InputError(
                f"{WORKFLOW} has no step that init knows as Slipmark's; change its `uses:` "
                "yourself, or pass --force to write it afresh"
            )
        reason = "takes Slipmark from the new source"
        return _edit(root, WORKFLOW, reason, lambda old: point_at(old, wishes.source) or old)
    if not text.lstrip("\ufeff").startswith(MARKER):
        return Step("skip", WORKFLOW, "written by hand; --force replaces it", text)
    return Step("skip", WORKFLOW, "kept as it is; --from changes its source", text)


def _instructions(root: Path) -> Iterator[Step]:
    present = [_AGENTS, *(path for path in (_CLAUDE, _COPILOT) if os.path.lexists(root / path))]
    real = {root / path: path for path in present if not (root / path).is_symlink()}
    for path in present:
        if (root / path).is_symlink() and (same := real.get(Path(os.path.realpath(root / path)))):
            yield Step("skip", path, f"a link to {same}")
        elif path == _CLAUDE and not (root / _AGENTS).is_symlink() and _only_imports(root):
            yield Step("skip", path, f"it imports {_AGENTS}")
        else:
            yield _add_block(root, path)
    if _CLAUDE not in present and (root / ".claude").is_dir():
        yield _edit(root, _CLAUDE, f"imports {_AGENTS}", lambda _: f"@{_AGENTS}\n")
    if (root / ".cursor").is_dir():
        yield _edit(root, _CURSOR, "instructions for Cursor", lambda _: instructions.CURSOR_RULE)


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
