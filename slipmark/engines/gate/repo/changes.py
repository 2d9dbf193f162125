"""What a branch has changed: everything between its merge base and the working tree."""

import hashlib
from typing import NamedTuple

from slipmark.engines.gate.repo.git import FETCH_HINT, Repository
from slipmark.engines.gate.repo.lfs import POINTER_BYTES, pointed_at, stored_in_lfs
from slipmark.engines.gate.repo.paths import PathError, Tree
from slipmark.errors import InputError

_RENAMED_BYTES = 16 * 2**20


class FileChange(NamedTuple):
    """`before` is the blob at the merge base. A rename is a deletion and an addition."""

    before: str | None = None
    deleted: bool = False
    renamed_to: str | None = None


Changes = dict[str, FileChange]


def changes_since(repository: Repository, base: str, tree: Tree) -> Changes:
    if base in ("HEAD", "@"):
        raise InputError(f"{base} is this branch itself; name its base, like origin/main")
    commit = repository.commit(base)
    if commit is None:
        raise InputError(f"the base {base} is not in this checkout; {FETCH_HINT}")
    fork = repository.head and repository.ask("merge-base", commit, repository.head)
    if not fork:
        raise InputError(
            f"this branch and {base} share no commit here, as in a shallow clone; {FETCH_HINT}"
        )
    event = repository.environment.get("GITHUB_EVENT_NAME")
    if fork == repository.head and event in ("pull_request", "pull_request_target"):
        raise InputError(
            f"{base} already contains this commit, so no change would be checked; check out the "
            "pull request's head, and name the branch that it merges into"
        )
    return differences(repository, fork, tree)


def differences(repository: Repository, commit: str, tree: Tree) -> Changes:
    """Committed, staged, unstaged and untracked, by path from the tree's root."""
    fields = iter(
        repository.names(
            *("diff", "--raw", "-z", "--no-abbrev", "--find-renames", "--no-ext-diff"),
            # Any other setting lets .gitmodules hide a change, or runs git inside the submodule.
            *("--no-textconv", "--ignore-submodules=dirty", commit, "--"),
        )
    )
    found: Changes = {}
    same_mode = []
    for facts in fields:
        old_mode, mode, before, _, letter = facts.removeprefix(":").split()
        path = next(fields)
        if letter == "M" and old_mode == mode:
            same_mode.append(path)
        if letter[0] == "R":
            new = next(fields)
            found[path], found[new] = FileChange(before, True, new), FileChange()
        else:
            found[path] = FileChange(before if before.strip("0") else None, letter == "D")
    for path in repository.untracked:
        found[path] = FileChange(found[path].before if path in found else None)
    prefix = "".join(f"{part}/" for part in tree.root.relative_to(repository.top).parts)
    inside = [path for path in same_mode if path.startswith(prefix)]
    # With filters off, git compares an LFS file with its pointer whenever it doubts its index.
    for path, digest in _lfs_digests(repository, found, inside).items():
        if _digest(tree, path.removeprefix(prefix)) == digest:
            del found[path]
    if prefix:
        return {
            path.removeprefix(prefix): change._replace(renamed_to=None)
            for path, change in found.items()
            if path.startswith(prefix)
        }
    found |= _unstaged_renames(found, repository.untracked, tree)
    return found | _lfs_renames(repository, found, tree)


def _lfs_digests(repository: Repository, found: Changes, paths: list[str]) -> dict[str, str]:
    """Return the hash that each LFS file among these had at the base."""
    oids = {path: str(found[path].before) for path in stored_in_lfs(repository, paths)}
    pointers = repository.blobs(list(oids.values()), POINTER_BYTES)
    return {path: at for path, oid in oids.items() if (at := pointed_at(pointers.get(oid, b"")))}


def _lfs_renames(repository: Repository, found: Changes, tree: Tree) -> Changes:
    deleted = [path for path, each in found.items() if each.deleted and not each.renamed_to]
    gone = {digest: path for path, digest in _lfs_digests(repository, found, deleted).items()}
    renames = {}
    for path in (path for path, each in found.items() if gone and each == FileChange()):
        if old := gone.pop(_digest(tree, path) or "", None):
            renames[old] = found[old]._replace(renamed_to=path)
    return renames


def _digest(tree: Tree, path: str) -> str | None:
    try:
        return tree.digest(path)
    except PathError:
        return None


def _unstaged_renames(found: Changes, untracked: list[str], tree: Tree) -> Changes:
    gone = {c.before: path for path, c in found.items() if c.deleted and not c.renamed_to}
    renames = {}
    for path in untracked if gone else []:
        try:
            content = tree.read(path, _RENAMED_BYTES)
        except PathError:
            continue
        if content:
            blob = b"blob %d\0%b" % (len(content), content)
            oid = hashlib.sha1(blob, usedforsecurity=False).hexdigest()
            if oid in gone:
                renames[gone.pop(oid)] = FileChange(oid, True, path)
    return renames
