"""Which copy of the policy applies. A branch is judged by its base's, so it cannot loosen it."""

import json
import os
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from slipmark.engines.gate.model.policy import POLICY_PATH, Policy
from slipmark.engines.gate.repo.git import (
    FETCH_HINT,
    FOLDER,
    LINK,
    SUBMODULE,
    Repository,
    find_repository,
)
from slipmark.engines.gate.repo.paths import PathError, Tree
from slipmark.engines.gate.repo.tracked_tree import open_tree
from slipmark.errors import InputError

WORKING_TREE = "working-tree"

_READ_BYTES = 2 * 2**20


class AppliedPolicy(NamedTuple):
    """`source` is base, working-tree or none. `sha256` is None where there was no file."""

    policy: Policy = Policy()
    source: str = "none"
    ref: str | None = None
    sha256: str | None = None
    changed_on_branch: bool = False
    notes: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        keys = {
            "source": self.source,
            "ref": self.ref,
            "sha256": self.sha256,
            "changedOnBranch": self.changed_on_branch,
            "notes": list(self.notes),
        }
        return {key: value for key, value in keys.items() if value}

    def describe(self) -> str:
        if self.source == "none":
            return "none"
        where = f"from {self.ref or 'this checkout'}"
        return f"{where} (sha256 {self.sha256[:12]})" if self.sha256 else f"{where}, which has none"


def pull_request_base(environment: Mapping[str, str]) -> str | None:
    """Return the branch that GitHub's pull request or merge queue will merge into."""
    name = environment.get("GITHUB_BASE_REF", "").strip()
    if not name and environment.get("GITHUB_EVENT_NAME") == "merge_group":
        name = _merge_queue_branch(environment)
    return f"refs/remotes/origin/{name}" if name else None


def _merge_queue_branch(environment: Mapping[str, str]) -> str:
    # Not the event's `base_sha`: that may have a looser policy which is itself still queued.
    try:
        event = json.loads(Path(environment["GITHUB_EVENT_PATH"]).read_bytes())
        return str(event["merge_group"]["base_ref"].removeprefix("refs/heads/"))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            "cannot read the merge queue's base from the file at GITHUB_EVENT_PATH; set "
            "GITHUB_BASE_REF to the branch's name"
        ) from None


def load_policy(
    root: Path,
    environment: Mapping[str, str],
    *,
    policy_from: str | None = None,
    base: str | None = None,
    repository: Repository | None = None,
) -> AppliedPolicy:
    """From `policy_from`, else `base`, else the pull request's base, else the checkout."""
    repository = repository or find_repository(root, environment)
    tree = open_tree(root, repository)
    given = (policy_from, base, pull_request_base(environment))
    ref = next((each for each in given if each is not None), WORKING_TREE)
    if ref == WORKING_TREE:
        return _from_checkout(tree, repository)
    if repository is None:
        raise InputError(f"cannot read the policy from {ref}: this is not a git repository")
    commit = repository.commit(ref)
    if commit is None:
        raise InputError(f"the base {ref} is not in this checkout; {FETCH_HINT}")
    prefix = tree.root.relative_to(repository.top).parts
    content = _at_commit(repository, commit, prefix, ref)
    notes = []
    if prefix:
        notes += _subfolder(content, _at_commit(repository, commit, (), ref) is not None)
    try:
        changed = _lines(_in_checkout(tree)) != _lines(content)
    except PathError:
        changed = True
    if changed:
        notes.append(f"This branch changes {POLICY_PATH}; that applies once it is in {ref}.")
    if content is None:
        return AppliedPolicy(Policy(), "base", ref, None, changed, tuple(notes))
    policy = _parse(content, f"{POLICY_PATH} in {ref}")
    return AppliedPolicy(policy, "base", ref, sha256(content).hexdigest(), changed, tuple(notes))


def _from_checkout(tree: Tree, repository: Repository | None) -> AppliedPolicy:
    content = _in_checkout(tree)
    notes = []
    if repository and repository.top != tree.root:
        notes = _subfolder(content, os.path.lexists(repository.top / POLICY_PATH))
    if content is None:
        return AppliedPolicy()
    digest = sha256(content).hexdigest()
    return AppliedPolicy(_parse(content, POLICY_PATH), WORKING_TREE, None, digest, False, (*notes,))


def _parse(content: bytes, source: str) -> Policy:
    from slipmark.engines.gate.policy.parse import parse_policy

    return parse_policy(content, source)


def _in_checkout(tree: Tree) -> bytes | None:
    if not os.path.lexists(tree.root / POLICY_PATH):
        tree.require_checked_out(POLICY_PATH)
        return None
    content = tree.read(POLICY_PATH, _READ_BYTES)
    if content is None:
        raise PathError(f"{POLICY_PATH} is not a file; put the policy itself there")
    return content


def _at_commit(
    repository: Repository, commit: str, prefix: tuple[str, ...], ref: str
) -> bytes | None:
    parts = [*prefix, *POLICY_PATH.split("/")]
    for depth in range(1, len(parts) + 1):
        path = "/".join(parts[:depth])
        entry = repository.entry(commit, path)
        if entry is None:
            return None
        if entry.mode in (LINK, SUBMODULE) or (entry.mode == FOLDER) != (depth < len(parts)):
            raise InputError(
                f"cannot read the policy from {ref}: {path} is not an ordinary file or folder there"
            )
    assert entry is not None
    content = repository.blobs([entry.oid], _READ_BYTES).get(entry.oid)
    if content is None:
        raise InputError(f"{POLICY_PATH} in {ref} is over 1 MB, or has not been fetched")
    return content


def _subfolder(own: bytes | None, top_has_one: bool) -> list[str]:
    if own is not None:
        return ["This folder's own policy applies, and none from the top level."]
    if top_has_one:
        raise InputError(
            "the repository's policy is at its top level; run this there, or pass --no-policy"
        )
    return []


def _lines(content: bytes | None) -> bytes | None:
    return content and content.replace(b"\r\n", b"\n")
