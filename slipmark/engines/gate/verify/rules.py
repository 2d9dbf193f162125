"""Per-path rules: whose pass a file needs, how many, and on what evidence."""

from collections.abc import Iterable, Iterator, Sequence

from slipmark.engines.gate.model.policy import Rule
from slipmark.engines.gate.model.records import DELETED
from slipmark.engines.gate.policy.report import Result
from slipmark.engines.gate.repo.globs import matches
from slipmark.engines.gate.verify.passes import Pass, Passes
from slipmark.engines.gate.verify.record_checks import RecordChecker

_NOUNS = {"by": "reviewers", "model": "models", "kind": "kinds of reviewer"}


def rule_failures(
    judge: RecordChecker, passes: Passes, guarded: Iterable[str], reviewed: Iterable[str]
) -> Iterator[Result]:
    """The policy's rules also apply to files that are only `reviewed`; the caller's do not."""
    guarded = set(guarded)
    for path in sorted({*guarded, *reviewed}):
        given = passes.get(path, [])
        for rule in rules_for(judge, path, guarded=path in guarded):
            # A person's override stands in for the policy's rule, and never for the caller's.
            if not _overridden(judge, rule, given) or rule is not judge.policy.rule_for(path):
                yield from _unmet(judge, rule, path, given)


def rules_for(judge: RecordChecker, path: str, *, guarded: bool) -> list[Rule]:
    """Return the rules that require something of a file: the policy's, then the caller's."""
    first = judge.policy.rule_for(path)
    callers = [each for each in judge.options.rules if guarded and matches(path, each.paths)]
    return [first, *callers] if first and first.demands_review else callers


def _overridden(judge: RecordChecker, rule: Rule, given: Sequence[Pass]) -> bool:
    return any(
        each.is_override and (not rule.signed or _is_signed(judge, rule, each)) for each in given
    )


def _unmet(judge: RecordChecker, rule: Rule, path: str, given: Sequence[Pass]) -> Iterator[Result]:
    def failure(status: str, lacks: str) -> Result:
        gone = judge.checkout.known_state(path) == DELETED
        message = f"{'the deletion of ' if gone else ''}{path} needs {lacks} (rule {rule.label})"
        return Result(status, message, subject=path, rule=rule.label, role=rule.role)

    whose = f" from {rule.role}" if rule.role else ""
    fitting = [each for each in given if rule.role is None or each.has_role(rule.role)]
    signed = [each for each in fitting if not rule.signed or _is_signed(judge, rule, each)]
    if rule.role and not fitting:
        yield failure("role_required", f"a pass{whose}")
    elif rule.signed and not signed:
        yield failure("signature_required", f"a pass{whose} with a trusted signature")
    elif rule.human and not any(_is_person(judge, each) for each in signed):
        yield failure("human_required", f"a person's pass{whose}")
    elif not given and not rule.quorum and not rule.witnessed:
        yield failure("quorum_not_met", "a pass")
    if rule.quorum:
        counted = [each for each in given if not rule.signed or _is_signed(judge, rule, each)]
        found = len({_distinction(judge, rule, each) for each in counted})
        if found < rule.quorum:
            lacks = f"passes from {rule.quorum} different {_NOUNS[rule.distinct]}, and has {found}"
            yield failure("quorum_not_met", lacks)
    if rule.witnessed and not any(map(_ran_a_check, given)):
        yield failure("checks_required", "a pass with a check that `attest --run` saw succeed")


def _is_signed(judge: RecordChecker, rule: Rule, given: Pass) -> bool:
    return given.record is None or judge.signers.vouches(given.record, rule.signers)


def _is_person(judge: RecordChecker, given: Pass) -> bool:
    return given.record is None or judge.is_person(given.record)


def _ran_a_check(given: Pass) -> bool:
    return given.record is not None and any(each.witnessed for each in given.record.checks)


def _distinction(judge: RecordChecker, rule: Rule, given: Pass) -> str | None:
    if rule.distinct == "by":
        return given.by.strip().casefold()
    if rule.distinct == "model":
        return (given.record.model or None) if given.record else None
    if _is_person(judge, given):
        return "human"
    return "tool" if given.record and given.record.kind == "tool" else "agent"
