"""Building the git context from the repository, so that nobody writes it by hand."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from pathlib import Path

from slipmark.engines.drift.changes import MOST_FILES, ChangedFile, GitContext
from slipmark.engines.drift.repository import Repository
from slipmark.engines.drift.symbols import Edit, read_edit
from slipmark.errors import InputError

READ_BYTES = 2**19
_EXCERPT = 4_000
_KINDS = {"A": "added", "C": "added", "D": "deleted", "R": "renamed"}
_REPORT = re.compile(
    r"# Slipmark (?:repair prompts? — |repair prompt \\u2014|rules for)|Slipmark drift<"
)
_DIFF = (
    *("-c", f"core.bigFileThreshold={READ_BYTES}", "-c", "diff.suppressBlankEmpty=false"),
    *("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--find-renames"),
    "--submodule=short",
)


def build_context(
    repository: Repository, base: str, until: str | None, is_ours: Callable[[str], bool]
) -> GitContext:
    """From one commit to another, or with no `until` to the files as they are now.

    What `is_ours` is left out: a pack and its reports repeat every keyword, and are no cause.
    """
    commits = [base, until] if until else [base]
    fields = iter(repository.git(*_DIFF, "--name-status", "-z", *commits, "--").split("\0")[:-1])
    listed = []
    for status in fields:
        paths = [next(fields) for _ in range(2 if status[0] in "RC" else 1)]
        listed.append((paths[-1], _KINDS.get(status[0], "modified")))
    new = [] if until else [path for path in repository.untracked() if not is_ours(path)]
    if len(listed) + len(new) > MOST_FILES:
        raise InputError(
            f"more than {MOST_FILES:,} files changed since {base[:10]}; name a later commit, or "
            "have git ignore the generated ones"
        )
    patch = repository.git(*_DIFF, f"--unified={READ_BYTES}", *commits, "--")
    bodies = list(_bodies(patch))
    if len(bodies) != len(listed):
        raise InputError("the files changed while git was listing them; run it again")
    listed += [(path, "added") for path in new]
    contents = chain(bodies, (_as_added(repository.root / path) for path in new))
    files = [
        _changed(path, kind, lines)
        for (path, kind), lines in zip(listed, contents, strict=True)
        if not is_ours(path) and not _is_pack_or_report(path, "\n".join(lines))
    ]
    return GitContext(
        changed_files=files,
        current_commit=until or repository.commit("HEAD"),
        last_passing_commit=base,
    )


def _is_pack_or_report(path: str, text: str) -> bool:
    json_pack = path.lower().endswith(".json") and '"locks"' in text and '"assertions"' in text
    return json_pack or "= define_pack(" in text or bool(_REPORT.search(text))


def _bodies(patch: str) -> Iterator[list[str]]:
    sections = re.split(r"^diff --git ", _readable(patch), flags=re.MULTILINE)[1:]
    # A file that became a link has two sections.
    for _, same in groupby(sections, key=lambda section: section.partition("\n")[0]):
        hunks = "\n".join(section.partition("\n@@")[2] for section in same)
        yield [line for line in hunks.split("\n")[1:] if line[:1] in (" ", "+", "-")]


def _as_added(path: Path) -> list[str]:
    try:
        if path.is_symlink() or not path.is_file() or path.stat().st_size > READ_BYTES:
            return []
        text = path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return []
    return [] if "\0" in text else [f"+{line}" for line in text.splitlines()]


def _changed(path: str, kind: str, lines: list[str]) -> ChangedFile:
    edited = [line for line in lines if line[0] != " "]
    additions = sum(line[0] == "+" for line in edited)
    described = {
        "path": _readable(path),
        "change_type": kind,
        "additions": additions,
        "deletions": len(edited) - additions,
        "diff_excerpt": "\n".join(edited)[:_EXCERPT],
    }
    # A move breaks imports, however little its content changed.
    edit = read_edit(path, lines if edited else [])
    if kind != "modified":
        edit = Edit(edit.symbols)
    return ChangedFile.model_validate(described).with_edit(edit)


def _readable(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="replace")
