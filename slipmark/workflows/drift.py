"""Running a pack where there may be a record: locks' decisions come from it, and runs go in it."""

import os
import re
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from slipmark.engines.drift.checking import CheckRequest, check
from slipmark.engines.drift.loading import Loaded, load_pack, read_pack
from slipmark.engines.drift.report import Enforced, Run
from slipmark.engines.drift.repository import GitError, Repository
from slipmark.errors import InputError, RefusedError, SlipmarkError
from slipmark.workflows.service.context import ToolContext

if TYPE_CHECKING:
    from slipmark.ledger.activity import Activity
    from slipmark.workflows.service.ledger_api import LedgerApi

_QUOTE_SHOWN = 1_000
_REMOTE = re.compile(r"[:/]([\w.-]{1,100}/[\w.-]{1,100}?)(?:\.git)?/?$", re.ASCII)


def run_pack(context: ToolContext, loaded: Loaded, inquiry: CheckRequest) -> Run:
    run = check(loaded, inquiry, lambda number: _enforced(context, number))
    if warning := context.enter(lambda: _activity(loaded, run)):
        run.warnings.append(warning)
    return run


def load_committed(folder: Path, name: str) -> Loaded:
    """A pack runs commands, so an agent may run only one that is in the repository's history."""
    if not (repository := Repository.around(folder)):
        raise RefusedError("Only a committed pack can be run, and this is not a git repository.")
    try:
        path = (folder / name).resolve()
    except (OSError, ValueError, RuntimeError):
        raise InputError("That is not a file's path; give the pack's, like drift.json.") from None
    if not path.is_relative_to(folder.resolve()) or not path.is_file():
        raise InputError(f"There is no such pack inside {folder}; give its path from there.")
    source = read_pack(path)
    if not repository.has_committed(path, source):
        raise RefusedError(
            f"{name} is not committed, or has changed since. Ask a person to review and commit it, "
            "or to run it with `slipmark PACK`."
        )
    return load_pack(path, source)


def _enforced(context: ToolContext, number: int) -> Enforced:
    try:
        return _look_up(context.api(), number)
    except SlipmarkError as error:
        remark = f"It could not be looked up, so the lock was run as it stands: {error}"
        return Enforced(ref=f"D-{number}", standing="unknown", remark=remark)


def _look_up(api: "LedgerApi", number: int) -> Enforced:
    # Imported here so that a run that names no decision does not load the ledger.
    from slipmark.workflows.service.ledger_api import BindingRequest, DecisionRequest

    decision = api.detail(DecisionRequest(decision=number)).decision
    enforced = Enforced(
        ref=decision.ref,
        standing="binding",
        remark="It is binding.",
        statement=decision.statement,
        quote=decision.quote and decision.quote[:_QUOTE_SHOWN],
        permalink=decision.permalink,
    )
    if decision.is_open:
        enforced.standing = "unratified"
        enforced.remark = f"It is {decision.status}, and does not bind until a person ratifies it."
    elif decision.maybe_reversed:
        others = ", ".join(f"D-{each}" for each in decision.unresolved_with) or "a later decision"
        enforced.remark = (
            f"It may have been reversed: it is unresolved with {others}. Ask a person."
        )
    elif not decision.binds:
        request = BindingRequest(topic=decision.ref)
        today = api.is_binding(request).decision if decision.superseded_by else None
        successor = f'; what binds today is {today.ref}: "{today.statement}"' if today else ""
        enforced.standing = "ended"
        enforced.remark = f"It was {decision.status}{successor}."
    return enforced


def _activity(loaded: Loaded, run: Run) -> "Activity":
    from slipmark.ledger import limits
    from slipmark.ledger.activity import Activity, Subject

    file, failing = loaded.file, run.failing
    path = file.path.relative_to(file.root).as_posix()
    causes = (each.analysis.likely_cause_summary for each in failing if each.analysis)
    details = {
        "pack": run.pack_id,
        "locks": ", ".join(each.key for each in failing),
        "cause": " ".join(dict.fromkeys(causes)),
    }
    return Activity(
        kind="drift",
        outcome="drifted" if failing else "passed",
        subjects=[Subject(path=path, sha256=sha256(file.source).hexdigest())],
        # Of the pack's place and name, so that editing it does not make old drifts new.
        digest=_digest(path, run.pack_id),
        failing=[_digest(each.result.status, each.key) for each in failing],
        decisions=sorted({lock.decision for lock in loaded.pack.locks if lock.decision})[:100],
        repo=_repo(loaded.repository),
        details={name: text[: limits.REASON] for name, text in details.items()},
    )


def _digest(*parts: str) -> str:
    return sha256("\0".join(parts).encode(errors="replace")).hexdigest()


def _repo(repository: Repository | None) -> str | None:
    try:
        origin = repository.git("config", "--get", "remote.origin.url") if repository else ""
    except GitError:
        origin = ""
    found = _REMOTE.search(origin.strip()) if ":" in origin else None
    return found[1] if found else os.environ.get("GITHUB_REPOSITORY") or None
