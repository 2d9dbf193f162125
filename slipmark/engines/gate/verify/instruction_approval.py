"""Changes to agents' instructions: each needs approval, and must hide nothing from the approver."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from slipmark.engines.gate.checkout.instruction_files import INSTRUCTION_BYTES
from slipmark.engines.gate.model.policy import ContextGuard
from slipmark.engines.gate.policy.report import Result
from slipmark.engines.gate.repo.changes import Changes
from slipmark.engines.gate.verify.passes import Pass, Passes
from slipmark.engines.gate.verify.record_checks import RecordChecker

if TYPE_CHECKING:
    from slipmark.engines.gate.hidden.scan import Finding

_FINDINGS_SHOWN = 5


def instruction_failures(
    judge: RecordChecker, passes: Passes, changes: Changes | None
) -> Iterator[Result]:
    context, guard = judge.context, judge.policy.context
    if context is None or guard is None:
        return
    judge.notes += context.notes()
    for path, why in context.refused.items():
        message = f"{path} {why}; put the instructions themselves there"
        yield Result("context_unapproved", message, subject=path)
    if changes is None:
        judge.notes.append(
            "Changes to instruction files were not checked, since no base is known; pass --base."
        )
        return
    changed = [p for p in sorted(changes) if context.watches(p) and p not in context.refused]
    hidden = _hidden(judge, guard, changed) if guard.refuse_hidden else {}
    for path in changed:
        approvals = [each for each in passes.get(path, []) if _approves(judge, guard, each)]
        if not approvals:
            yield _unapproved(guard, path, changes[path].deleted)
        if hidden.get(path) and not _waived(judge, guard, path, approvals):
            yield Result("hidden_content", _describe(path, hidden[path]), subject=path)


def _approves(judge: RecordChecker, guard: ContextGuard, given: Pass) -> bool:
    record = given.record
    if record is None:
        return "human" in guard.approvers and not guard.approver_signers
    kind = "agent" if record.kind == "human" and not judge.is_person(record) else record.kind
    if kind not in guard.approvers:
        return False
    return not guard.approver_signers or judge.signers.vouches(record, guard.approver_signers)


def _unapproved(guard: ContextGuard, path: str, deleted: bool) -> Result:
    signed = f", signed by {' or '.join(guard.approver_signers)}" if guard.approver_signers else ""
    message = (
        f"{path} instructs agents and was {'deleted' if deleted else 'changed'}; that needs a pass "
        f"of the kind {' or '.join(guard.approvers)}{signed}"
    )
    return Result("context_unapproved", message, subject=path)


def _hidden(
    judge: RecordChecker, guard: ContextGuard, changed: Sequence[str]
) -> Mapping[str, Sequence["Finding"]]:
    tree = judge.checkout.tree
    files = {
        path: content
        for path in changed
        if judge.checkout.known_state(path)
        and (content := tree.read(path, INSTRUCTION_BYTES)) is not None
    }
    if not files:
        return {}
    from slipmark.engines.gate.hidden.render import check_rendering
    from slipmark.engines.gate.hidden.scan import scan_all

    found = scan_all(files)
    clean = {path: content for path, content in files.items() if not found[path]}
    rendering = check_rendering(clean, guard.github_render, judge.checkout.environment)
    judge.notes += rendering.notes
    return found | rendering.findings


def _waived(
    judge: RecordChecker, guard: ContextGuard, path: str, approvals: Sequence[Pass]
) -> bool:
    waivers = [each for each in approvals if each.record and each.record.acknowledged_hidden]
    if waivers and guard.approver_signers:
        judge.notes.append(f"{waivers[0].by} signed for the hidden content in {path}.")
        return True
    if waivers:
        judge.notes.append(
            f"{waivers[0].by} acknowledged hidden content in {path}, but that counts only when "
            "signed by one of the policy's context.approverSigners."
        )
    return False


def _describe(path: str, findings: Sequence["Finding"]) -> str:
    shown = "; ".join(f"line {each.line}: {each.reason}" for each in findings[:_FINDINGS_SHOWN])
    more = len(findings) - _FINDINGS_SHOWN
    rest = f"; and {more} more" if more > 0 else ""
    return f"{path} contains text that an agent reads but a reviewer may not see: {shown}{rest}"
