"""The cause of each failure, and the commands that fix them all when each is run once.

A reviewer's new verdict replaces their old one. So the commands are planned together: one for
each record to renew, which meets everything that is required of that record's files.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from slipmark.engines.gate.attest.superseding import objection_stands
from slipmark.engines.gate.model.records import DIRECTORY, Record
from slipmark.engines.gate.policy.commands import attest_command, batches, flag, renew_command
from slipmark.engines.gate.policy.report import VERIFIED, Result
from slipmark.engines.gate.repo.paths import PathError, clean
from slipmark.engines.gate.verify.passes import Passes
from slipmark.engines.gate.verify.planning import (
    ANY_PASS,
    INSTRUCTIONS,
    FilePlan,
    PlannedPass,
    Requirements,
)
from slipmark.engines.gate.verify.record_checks import RecordChecker

_ABOUT_DECISIONS = ("decision_superseded", "decision_unknown")
_TERMS = ("against", "decisions", "agent", "kind", "context")


class Advisor:
    """`records` are all that were read, with both sides of any that has conflict markers."""

    def __init__(
        self,
        judge: RecordChecker,
        records: Sequence[Record],
        counted: Container[str],
        passes: Passes,
        requirements: Callable[[str], Requirements],
    ) -> None:
        self._judge = judge
        self._counted = counted
        self._passes = passes
        self._requirements = requirements
        self._by_name: dict[str, list[Record]] = {}
        self._by_path: dict[str, list[Record]] = {}
        for record in records:
            self._by_name.setdefault(record.name, []).append(record)
            for entry in record.subjects:
                self._by_path.setdefault(entry.path, []).append(record)

    def advise(self, results: Sequence[Result]) -> tuple[list[Result], list[str]]:
        """Return the results, each failure with its cause and command, and all the commands."""
        failures = [each for each in results if each.status != VERIFIED]
        retiring = {each.attestation: each.fix for each in failures if _is_retired(each)}
        reviewable = [
            each for each in failures if not each.fix and each.attestation not in retiring
        ]
        roots: dict[str, Result] = {}
        for failure in reviewable:
            if failure.attestation:
                roots.setdefault(failure.attestation, failure)
        plans = self._plans(reviewable)
        commands = self._commands(plans)

        advised = []
        for result in results:
            if result.status == VERIFIED:
                advised.append(result)
                continue
            path = next(iter(_paths(result)), "")
            planned = _planned_for(result, plans[path]) if path in plans else None
            fix = result.fix or retiring.get(result.attestation)
            fix = fix or (commands.get((planned, path)) if planned else None)
            renewed = planned.record if planned and not planned.extended else None
            root = roots.get(renewed.name) if renewed and not result.attestation else None
            if root is None:
                advised.append(result._replace(fix=fix, cause=_cause(result)))
            elif root.status not in _ABOUT_DECISIONS:
                advised.append(result._replace(fix=fix, cause=_cause(root), caused_by=root.status))
        ready_made = [each.fix for each in failures if each.fix]
        return advised, list(dict.fromkeys([*ready_made, *commands.values()]))

    def _plans(self, failures: Iterable[Result]) -> dict[str, FilePlan]:
        failing: dict[str, dict[str, Record]] = {}
        for failure in failures:
            sides = self._by_name.get(failure.attestation or "")
            if sides or self._can_be_reviewed(failure):
                for path in _paths(failure):
                    records = failing.setdefault(path, {})
                    if sides:
                        records[sides[-1].name] = sides[-1]
        plans = {}
        for path, records in failing.items():
            valid, known = self._passes.get(path, []), self._by_path.get(path, [])
            plan = FilePlan(self._judge, path, valid, [*records.values()], known, self._counted)
            plans[path] = plan
            plan.meet(self._requirements(path))
            plan.meet_any_pass()
        return plans

    def _can_be_reviewed(self, failure: Result) -> bool:
        if failure.attestation or not failure.subject or _requirement(failure) is None:
            return False
        if failure.status == "unattested":
            return any(map(self._judge.checkout.exists, _paths(failure)))
        context = self._judge.context
        return not (context and failure.subject in context.refused)

    def _commands(self, plans: Mapping[str, FilePlan]) -> dict[tuple[PlannedPass, str], str]:
        groups: dict[object, dict[str, PlannedPass]] = {}
        for path, plan in plans.items():
            for each in dict.fromkeys([*plan.passes, *plan.met_by.values()]):
                if each.due:
                    key = each.record.name if each.record else (each.by, *self._flags([each]))
                    groups.setdefault(key, {})[path] = each
        commands: dict[tuple[PlannedPass, str], str] = {}
        for group in groups.values():
            first, flags = next(iter(group.values())), self._flags([*group.values()])
            if first.record and not self._is_plain(first.record, group):
                command = renew_command(first.record.name, _subset(first.record, group), *flags)
                commands |= {(each, path): command for path, each in group.items()}
                continue
            if (directory := self._judge.options.directory) != DIRECTORY:
                flags += flag("--dir", directory)
            for batch in batches(list(group)):
                command = attest_command(first.by, batch, *flags)
                commands |= {(group[path], path): command for path in batch}
        return commands

    def _is_plain(self, record: Record, group: Mapping[str, PlannedPass]) -> bool:
        """Whether naming the reviewer and a few files says all that `--renew` would."""
        alone = all(
            other is record or other.by != record.by
            for path in group
            for other in self._by_path[path]
        )
        has_terms = any(key in record.document for key in _TERMS)
        return alone and not has_terms and len(list(batches(list(group)))) == 1

    def _flags(self, group: Sequence[PlannedPass]) -> list[str]:
        record = group[0].record
        words = []
        kinds = {each.kind for each in group}
        if "human" in kinds or (record is None and kinds != {"agent"}):
            words += ["--kind", "human" if "human" in kinds else group[0].kind]
        models = [each.model for each in group if each.model != (record and record.model)]
        if models and models[0]:
            words += flag("--model", models[0])
        for ref in dict.fromkeys(ref for each in group for ref in each.new_citations):
            words += ["--decision", ref]
        for command in self._checks(record, any(each.run for each in group)):
            words += flag("--run", command)
        if any(each.sign for each in group):
            words.append("--sign")
        if record and self._objects(record):
            words += ["--reverse", "WHY"]
        return words

    def _checks(self, record: Record | None, required: bool) -> list[str]:
        """A record's commands are shown, and never run unseen: anyone can commit a record."""
        if record is None:
            return ["COMMAND"] if required else []
        ran = [each.command for each in record.checks if each.witnessed]
        rules = (rule for each in record.subjects for rule in self._requirements(each.path).rules)
        if required or (ran and any(rule.witnessed for rule in rules)):
            return ran or ["COMMAND"]
        return []

    def _objects(self, record: Record) -> bool:
        sides = self._by_name[record.name]
        return any(objection_stands(each, self._judge.checkout) for each in sides)


def _is_retired(failure: Result) -> bool:
    return bool(failure.attestation and failure.fix and failure.status != "record_removed")


def _paths(failure: Result) -> Sequence[str]:
    """Return the files that the failure leaves without a pass."""
    if failure.covers or not failure.subject:
        return failure.covers
    try:
        return [clean(failure.subject)]
    except PathError:
        return []


def _planned_for(failure: Result, plan: FilePlan) -> PlannedPass | None:
    if failure.attestation:
        named = (e for e in plan.passes if e.record and e.record.name == failure.attestation)
        return next(named, None)
    # A rule that requires nothing else still requires a pass.
    fallback = plan.met_by[ANY_PASS] if failure.status == "quorum_not_met" else None
    return plan.met_by.get(_requirement(failure) or "", fallback)


def _requirement(failure: Result) -> str | None:
    """Return the key in `FilePlan.met_by` of what the failure says is missing."""
    return {
        "unattested": ANY_PASS,
        "uncovered": ANY_PASS,
        "context_unapproved": INSTRUCTIONS,
        "decision_unreviewed": f"decision {failure.decision}",
        "role_required": f"rule {failure.rule}",
        "signature_required": f"rule {failure.rule}",
        "human_required": f"rule {failure.rule}",
        "quorum_not_met": f"quorum {failure.rule}",
        "checks_required": f"checks {failure.rule}",
    }.get(failure.status)


def _subset(record: Record, group: Mapping[str, PlannedPass]) -> list[str]:
    """Name the files where only a few of the record's need more than they have."""
    few = len(group) < len(record.subjects) and len(list(batches(list(group)))) == 1
    return list(group) if few and any(each.extended for each in group.values()) else []


def _cause(failure: Result) -> str:
    if failure.decision:
        return f"decision {failure.decision}"
    if failure.rule:
        return f"rule {failure.rule}"
    noun = {
        "hash_mismatch": "file",
        "subject_missing": "file",
        "against_changed": "spec",
        "context_changed": "instructions",
    }.get(failure.status)
    if noun and failure.subject:
        return f"{noun} {failure.subject}"
    return f"record {failure.attestation}" if failure.attestation else failure.status
