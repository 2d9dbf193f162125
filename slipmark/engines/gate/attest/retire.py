"""Taking records out of the gate. They are kept among the superseded, and count no more."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from slipmark.engines.gate.attest import record_names
from slipmark.engines.gate.attest.superseding import Succession, objection_stands
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.conflicts import (
    describe_conflict,
    parse_conflict,
    with_conflict_sides,
)
from slipmark.engines.gate.model.policy import GITHUB_ISSUER
from slipmark.engines.gate.model.records import (
    ARCHIVE,
    DIRECTORY,
    RECORD_BYTES,
    Record,
    Unreadable,
    readable,
)
from slipmark.engines.gate.repo.paths import PathError, read_file
from slipmark.engines.gate.repo.writing import check_target
from slipmark.engines.gate.signing.signers import Signers
from slipmark.errors import InputError


def retire(
    root: Path,
    names: Sequence[str],
    environment: Mapping[str, str],
    *,
    stale: bool = False,
    directory: str = DIRECTORY,
    dry_run: bool = False,
) -> list[str]:
    """Retire the named records and, with `stale`, all that say nothing of today's files."""
    checkout = Checkout(root, environment)
    loaded = checkout.records(directory)
    succession = Succession(readable(loaded), checkout, Signers(GITHUB_ISSUER))
    chosen = {each.name: each for each in (_find(checkout, name, directory) for name in names)}
    for each in with_conflict_sides(checkout.tree, list(chosen.values())):
        if objection_stands(each, checkout) and not succession.succeeded(each):
            raise InputError(
                f'{each.name} contains {each.by}\'s "{each.verdict}" on files that have not '
                "changed; "
                f"change them, or have {each.by} attest with --reverse"
            )
    if stale:
        chosen |= {r.name: r for r in readable(loaded) if _is_spent(r, checkout, succession)}
    contents = {name: _versions(checkout, name) for name in chosen}
    for name, versions in contents.items() if not dry_run else ():
        for content in versions:
            record_names.archive(checkout.root, name, content)
        (checkout.root / name).unlink()
    return sorted(chosen)


def _find(checkout: Checkout, name: str, directory: str) -> Record | Unreadable:
    target = check_target(checkout.root, name if "/" in name else f"{directory}/{name}", ".json")
    shown = os.path.relpath(target, checkout.root).replace(os.sep, "/")
    usual = target.parent == Path(os.path.normpath(checkout.root / directory))
    for each in checkout.records(str(target.parent)):
        # Elsewhere, a JSON file that is no record is someone else's file.
        if each.name == shown and (usual or isinstance(each, Record)):
            return each
    raise InputError(f"there is no record {name}; `slipmark verify --json` names each one")


def _versions(checkout: Checkout, name: str) -> list[bytes]:
    """Return what to archive: the file, or each side of it, but never conflict markers."""
    target = check_target(checkout.root, name, ".json")
    check_target(checkout.root, target.parent / ARCHIVE / target.name)
    content = read_file(str(target), RECORD_BYTES)
    if content is None or len(content) > RECORD_BYTES:
        raise InputError(f"{name} is too large to keep; delete it")
    conflict = parse_conflict(name, content)
    if conflict and not conflict.sides:
        raise InputError(describe_conflict(conflict))
    return [side.content for side in conflict.sides] if conflict else [content]


def _is_spent(record: Record, checkout: Checkout, succession: Succession) -> bool:
    """No subject is as it was, or is only so under a newer verdict that replaces this one."""
    try:
        current = [each for each in record.subjects if checkout.digest_now(each) == each.sha256]
    except PathError:
        return False
    if record.passing and checkout.unchanged_since(record):
        return False
    return all(succession.successor(record, each) for each in current)
