"""Which reviews one file needs before it meets everything that the policy requires of it."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from slipmark.engines.gate.model.policy import KINDS, ContextGuard, Rule
from slipmark.engines.gate.model.records import Record
from slipmark.engines.gate.verify.passes import Pass
from slipmark.engines.gate.verify.record_checks import RecordChecker

ANY_PASS, INSTRUCTIONS = "pass", "instructions"


class Requirements(NamedTuple):
    """`guard` is set for a changed instruction file. `decisions` must each be cited."""

    rules: Sequence[Rule] = ()
    decisions: Sequence[str] = ()
    guard: ContextGuard | None = None


@dataclass(eq=False)
class PlannedPass:
    """A pass that the file has, or will have once the commands that are `due` have been run.

    `record` is the one to renew; `extended` means that renewing it on its own terms is not enough.
    """

    by: str
    record: Record | None = None
    kind: str = "agent"
    model: str | None = None
    sign: bool = False
    run: bool = False
    cited: set[str] = field(default_factory=set)
    new_citations: list[str] = field(default_factory=list)
    due: bool = True
    extended: bool = False


class FilePlan:
    """`met_by` maps each requirement to the pass that meets it.

    `records` are all that name the file, and `counted` the names of those that still count for any.
    """

    def __init__(
        self,
        judge: RecordChecker,
        path: str,
        valid: Sequence[Pass],
        failing: Sequence[Record],
        records: Sequence[Record],
        counted: Container[str],
    ) -> None:
        self._judge = judge
        self._path = path
        self._records = records
        self._counted = counted
        self._approvals = [each for each in valid if each.record is None]
        self._overridden = any(each.is_override for each in valid)
        self.met_by: dict[str, PlannedPass] = {}
        self.passes: list[PlannedPass] = []
        for record in failing:
            self._renew(record)
        current = [each.record for each in valid if each.record]
        for record in sorted(current, key=lambda each: -each.time):
            self.passes.append(self._planned(record, due=False))

    def meet(self, required: Requirements) -> None:
        overridden = self._judge.policy.rule_for(self._path) if self._overridden else None
        rules = [each for each in required.rules if each is not overridden]
        for rule in rules:
            self._meet_reviewer(rule)
        if required.guard:
            self._meet_guard(required.guard)
        for rule in rules:
            self._meet_quorum(rule)
        for ref in required.decisions:
            self._meet_decision(ref)
        # Last, since a pass that is renewed for any reason loses the checks that it had.
        for rule in rules:
            if rule.witnessed:
                self._meet_checks(rule)

    def meet_any_pass(self) -> None:
        self.met_by[ANY_PASS] = self.passes[0] if self.passes else self._new()

    def _meet_reviewer(self, rule: Rule) -> None:
        if not (rule.role or rule.signed or rule.human):
            return
        if any(rule.role is None or each.has_role(rule.role) for each in self._approvals):
            return
        fitting = [each for each in self.passes if rule.role in (None, each.by)]
        ready = [
            each
            for each in fitting
            if (each.sign or not rule.signed) and (self._is_person(each) or not rule.human)
        ]
        if ready:
            lead = ready[0]
        elif rule.human and self._judge.options.claims_are_not_people:
            lead = _person_to_ask(rule.role, "human", sign=rule.signed)
        else:
            # Without a role, a person's pass stands beside an agent's and does not replace it.
            own = fitting and (rule.role or not rule.human)
            lead = _extend(fitting[0]) if own else self._new(rule.role)
            lead.kind = "human" if rule.human else lead.kind
            lead.sign |= rule.signed
        self.met_by[f"rule {rule.label}"] = lead

    def _meet_guard(self, guard: ContextGuard) -> None:
        signed, kind = bool(guard.approver_signers), guard.approvers[0]
        for each in self.passes:
            counts = self._kind(each) in guard.approvers
            if counts and (each.sign or not signed):
                self.met_by[INSTRUCTIONS] = each
                return
        if "human" in guard.approvers and self._judge.options.claims_are_not_people and not signed:
            self.met_by[INSTRUCTIONS] = _person_to_ask(None, kind, sign=False)
        else:
            approval = self.met_by[INSTRUCTIONS] = self._new(kind=kind)
            approval.sign |= signed

    def _meet_quorum(self, rule: Rule) -> None:
        if not rule.quorum:
            return
        for each in self.passes:
            if rule.signed and not each.sign:
                _extend(each).sign = True
        while len(taken := self._distinctions(rule)) < rule.quorum:
            added = self._another(rule, taken)
            if added is None:
                return
            added.sign |= rule.signed
        if self.passes:
            self.met_by[f"quorum {rule.label}"] = _most_demanding(self.passes)

    def _distinctions(self, rule: Rule) -> set[str | None]:
        people = [PlannedPass(each.by, kind="human") for each in self._approvals]
        if rule.distinct == "kind":
            return {*map(self._kind, self.passes), *(each.kind for each in people)}
        if rule.distinct == "model":
            return {each.model for each in (*self.passes, *people)}
        return {each.by.strip().casefold() for each in (*self.passes, *people)}

    def _another(self, rule: Rule, taken: set[str | None]) -> PlannedPass | None:
        """Plan a pass that differs from the others, or return None if there can be none."""
        if rule.distinct == "by":
            return self._new()
        if rule.distinct == "kind":
            possible = KINDS[:2] if self._judge.options.claims_are_not_people else KINDS
            kind = next((each for each in possible if each not in taken), None)
            return self._new(kind=kind) if kind else None
        allowed = self._judge.policy.models
        # Of two models' stale records under one name, only the newer is reported. The older can
        # be renewed too, unless it still counts for other files: `--renew` would take only those.
        for record in (each for each in self._records if each.name not in self._counted):
            listed = allowed is None or record.model in allowed
            if record.passing and record.model and listed and record.model not in taken:
                return _extend(self._renew(record))
        models = _placeholders("MODEL") if allowed is None else allowed
        model = next((each for each in models if each not in taken), None)
        return self._new(model=model) if model else None

    def _meet_decision(self, ref: str) -> None:
        citing = next((each for each in self.passes if ref in each.cited), None)
        if citing is None:
            citing = self._to_extend()
            citing.cited.add(ref)
            citing.new_citations.append(ref)
        self.met_by[f"decision {ref}"] = citing

    def _meet_checks(self, rule: Rule) -> None:
        checked = [
            each
            for each in self.passes
            if each.record and any(check.witnessed for check in each.record.checks)
        ]
        if any(not each.due for each in checked):
            return
        lead = checked[0] if checked else self._to_extend()
        lead.run = True
        self.met_by[f"checks {rule.label}"] = lead

    def _to_extend(self) -> PlannedPass:
        """Return the pass that takes on one more requirement: one that is due anyway, if any."""
        usable = [each for each in self.passes if not (each.record and each.record.reason)]
        return _extend(min(usable, key=lambda each: not each.due)) if usable else self._new()

    def _renew(self, record: Record) -> PlannedPass:
        planned = self._planned(record, due=True)
        self.passes.append(planned)
        return planned

    def _planned(self, record: Record, *, due: bool) -> PlannedPass:
        planned = PlannedPass(record.by, record, record.kind, record.model, record.signed, due=due)
        for citation in record.decisions:
            standing = self._judge.standings.get(citation)
            if ref := standing.cite_instead if standing else citation.ref:
                planned.cited.add(ref)
                if standing and standing.state != "binds":
                    planned.new_citations.append(ref)
        return self._under_policy(planned) if due else planned

    def _new(
        self, by: str | None = None, kind: str = "agent", model: str | None = None
    ) -> PlannedPass:
        names = {each.by for each in self._records} | {each.by for each in self.passes}
        by = by or next(each for each in _placeholders("ROLE") if each not in names)
        planned = self._under_policy(PlannedPass(by, None, kind, model, extended=True))
        self.passes.append(planned)
        return planned

    def _under_policy(self, planned: PlannedPass) -> PlannedPass:
        policy, context = self._judge.policy, self._judge.context
        paths = [each.path for each in planned.record.subjects] if planned.record else [self._path]
        exempt = planned.kind == "human" and context and all(map(context.watches, paths))
        if policy.models and planned.model not in policy.models and not exempt:
            taken = {each.model for each in self.passes} | {each.model for each in self._records}
            planned.model = min(policy.models, key=taken.__contains__)
        planned.sign |= policy.signatures.require
        return planned

    def _is_person(self, planned: PlannedPass) -> bool:
        if planned.record and planned.record.kind == "human":
            return self._judge.is_person(planned.record)
        return planned.kind == "human"

    def _kind(self, planned: PlannedPass) -> str:
        return "agent" if planned.kind == "human" and not self._is_person(planned) else planned.kind


def _extend(planned: PlannedPass) -> PlannedPass:
    planned.due = planned.extended = True
    return planned


def _person_to_ask(role: str | None, kind: str, *, sign: bool) -> PlannedPass:
    """On the server a person approves in Slack, which covers no other requirement."""
    return PlannedPass(role or "ROLE", kind=kind, sign=sign, extended=True)


def _most_demanding(passes: Sequence[PlannedPass]) -> PlannedPass:
    return max(passes, key=lambda each: (each.extended, each.due))


def _placeholders(word: str) -> Iterable[str]:
    return (word if number == 1 else f"{word}{number}" for number in count(1))
