"""The gate: whether every verdict is still valid, and every file that needs one has one."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from slipmark.engines.gate.attest.superseding import Succession, outranks
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.conflicts import (
    describe_conflict,
    find_conflict,
    with_conflict_sides,
)
from slipmark.engines.gate.model.decisions import reversal_warning
from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.model.policy import Policy
from slipmark.engines.gate.model.records import (
    DELETED,
    DIRECTORY,
    LEGACY_DIRECTORY,
    Record,
    RecordError,
    Unreadable,
    as_record,
    readable,
)
from slipmark.engines.gate.policy.commands import attest_command, retire_command
from slipmark.engines.gate.policy.report import VERIFIED, Report, Result
from slipmark.engines.gate.repo.paths import PathError, clean
from slipmark.engines.gate.verify.effective_policy import settle_terms
from slipmark.engines.gate.verify.passes import Pass, Passes
from slipmark.engines.gate.verify.record_checks import RecordChecker

if TYPE_CHECKING:
    from slipmark.engines.gate.model.decisions import Decisions, Governing
    from slipmark.engines.gate.verify.advice import Advisor
    from slipmark.engines.gate.verify.branch import Branch


def verify(
    root: Path,
    options: Options,
    environment: Mapping[str, str],
    decisions: "Decisions | None" = None,
) -> Report:
    """Raises a SlipmarkError where it cannot check. `decisions` is asked once, and only at need."""
    return _Run(Checkout(root, environment), options, decisions).report()


def judge_document(
    root: Path,
    document: object,
    policy: Policy,
    environment: Mapping[str, str],
    decisions: "Decisions | None" = None,
    *,
    name: str = "attestation",
) -> list[Result]:
    """The results of one attestation on its own: nothing is required, and nothing retires it."""
    try:
        record = as_record(name, document)
    except RecordError as error:
        return [Result("invalid", f"{name} is not an attestation: {error}", name)]
    checkout = Checkout(root, environment)
    (record,) = checkout.respelled([record])
    run = _Run(checkout, Options(policy=policy), decisions, [record])
    run.ask_about_decisions(governing=False)
    return run.judge.judge(record)


class _Run:
    def __init__(
        self,
        checkout: Checkout,
        options: Options,
        decisions: "Decisions | None",
        loaded: list[Record | Unreadable] | None = None,
    ) -> None:
        self.checkout = checkout
        self.options = options
        self.terms = settle_terms(checkout, options)
        self.policy = self.terms.policy
        self.judge = RecordChecker(checkout, self.policy, options, self.terms.signers)
        self.notes = self.judge.notes
        self.notes += self.terms.notes
        self._decisions = decisions
        self._loaded = checkout.records(options.directory) if loaded is None else loaded
        self._records = readable(self._loaded)
        self._succession = Succession(self._records, checkout, self.terms.signers)
        self._counted: dict[str, Record] = {}

    def report(self) -> Report:
        branch = self._branch
        governing = self.ask_about_decisions(self.policy.require_decisions)
        results = self._without_overridden([*self._judged(), *self._approved()])
        required = self._required()
        if required or branch:
            passes = self._passes(results)
            results += self._unattested(required, passes)
            if branch:
                results += branch.failures(passes, required, governing)
                self.notes += branch.empty_glob_warnings(governing)
        results = [self._with_hash(each) if each.status != VERIFIED else each for each in results]
        inherited: list[Result] = []
        if branch:
            results, inherited = branch.set_aside_inherited(results)
        fixes: list[str] = []
        if inherited or any(each.status != VERIFIED for each in results):
            advisor = self._advisor([*results, *inherited], governing)
            (results, fixes), (inherited, _) = advisor.advise(results), advisor.advise(inherited)
        checked = len(results)
        if not results and not inherited:
            results = [self._nothing_attested()]
            fixes = [str(results[0].fix)]
        cited = {each for record in self._counted.values() for each in record.decisions}
        standings = [standing for each, standing in self.judge.standings.items() if each in cited]
        self.notes += filter(None, map(reversal_warning, standings))
        return Report(
            results,
            checked,
            self.terms.applied,
            list(dict.fromkeys([*self.notes, *self.terms.signers.notes()])),
            inherited,
            list(self._counted.values()),
            standings,
            None if branch is None or branch.changes is None else sorted(branch.changes),
            fixes,
            self.terms.base,
        )

    def ask_about_decisions(self, governing: bool) -> Sequence["Governing"]:
        citing = [each for each in self._records if each.decisions]
        # A review that has been done again no longer needs the ledger that it cited.
        needed = governing or not all(map(self._succession.succeeded, citing))
        if not needed or not self.options.check_decisions:
            return ()
        from slipmark.engines.gate.model.decisions import DecisionsUnavailableError

        if self._decisions is None:
            raise DecisionsUnavailableError("no ledger is in use here")
        citations = sorted({each for record in citing for each in record.decisions})
        answers = self._decisions.look_up(citations, governing)
        self.judge.standings = answers.standings
        return answers.governing

    @cached_property
    def _branch(self) -> "Branch | None":
        policy = self.policy
        wanted = (policy.context, policy.rules, policy.require_decisions, self.options.rules)
        if not (self.terms.base or policy.scope == "changed" or any(wanted)):
            return None
        from slipmark.engines.gate.verify.branch import Branch

        return Branch(self.judge, self.terms, self._records, self._succession)

    def _advisor(self, results: Sequence[Result], governing: Sequence["Governing"]) -> "Advisor":
        from slipmark.engines.gate.verify.advice import Advisor
        from slipmark.engines.gate.verify.planning import Requirements

        branch = self._branch
        return Advisor(
            self.judge,
            with_conflict_sides(self.checkout.tree, self._loaded),
            {each.attestation for each in results if each.attestation},
            self._passes(results),
            lambda path: branch.requirements(path, governing) if branch else Requirements(),
        )

    def _unreadable(self, record: Unreadable) -> Result:
        if conflict := find_conflict(self.checkout.tree, record):
            paths = dict.fromkeys(entry.path for side in conflict.sides for entry in side.subjects)
            return Result("invalid", describe_conflict(conflict), record.name, covers=(*paths,))
        message = f"{record.name} is not an attestation: {record.fault}"
        return Result("invalid", message, record.name, fix=retire_command(record.name))

    def _judged(self) -> Iterator[Result]:
        for record in self._loaded:
            if isinstance(record, Unreadable):
                yield self._unreadable(record)
                continue
            results = self.judge.judge(record)
            for each in results:
                if each.status != VERIFIED:
                    results = self._without_retired(record, results)
                    break
            if results:
                self._counted[record.name] = record
                if record.reverses:
                    why = record.document["reverses"][0]["why"]
                    self.notes.append(f"{record.by} reversed an objection in {record.name}: {why}")
            yield from results

    def _without_retired(self, record: Record, results: list[Result]) -> list[Result]:
        successor = self._succession.successor
        if results[0].covers:
            left = tuple(each.path for each in record.subjects if not successor(record, each))
            return [each._replace(covers=left) for each in results] if left else []
        return [
            result
            for entry, result in zip(record.subjects, results, strict=True)
            if result.status == VERIFIED or not successor(record, entry)
        ]

    def _approved(self) -> Iterator[Result]:
        for approval in self.options.approvals:
            if self._state(approval.path) == approval.sha256:
                path, by = clean(approval.path), approval.by
                yield Result(VERIFIED, f"{by} approved {path}", None, path, by, "pass")

    def _without_overridden(self, results: list[Result]) -> list[Result]:
        """A person's allowed override carries a pass over to the file's new bytes."""
        if not any(each.reason for each in self._counted.values()):
            return results
        overrides = {
            each.subject: record
            for each in results
            if each.status == VERIFIED
            and (record := self._counted.get(each.attestation or ""))
            and record.reason
        }
        for path, record in overrides.items():
            self.notes.append(f"{record.by} overrode the review of {path} ({record.reason}).")

        def carried_over(result: Result) -> bool:
            override = overrides.get(result.subject)
            if override is None or result.status != "hash_mismatch":
                return False
            old = self._counted[str(result.attestation)]
            return old.passing and outranks(override, old, self.terms.signers)

        return [each for each in results if not carried_over(each)]

    def _passes(self, results: Sequence[Result]) -> Passes:
        passes: Passes = {}
        changes = self._branch.changes if self._branch else None
        for result in results:
            if result.status != VERIFIED or not result.attestation or not result.subject:
                continue
            # A verdict on an earlier deletion of this path says nothing about this one.
            deleted = changes and result.subject in changes and changes[result.subject].deleted
            if not (changes and deleted and result.attestation not in changes):
                record = self._counted[result.attestation]
                passes.setdefault(result.subject, []).append(Pass(record.by, record))
        for each in self.options.approvals:
            if self._state(each.path) == each.sha256:
                passes.setdefault(clean(each.path), []).append(Pass(each.by, None, each.roles))
        return passes

    def _required(self) -> dict[str, str]:
        """Each path as it was typed, and as records store it."""
        found = {}
        for typed in (*self.options.require, *self.policy.require):
            try:
                found[typed] = self.checkout.spelling(clean(typed))
            except PathError:
                found[typed] = typed
        return found

    def _unattested(self, required: Mapping[str, str], passes: Passes) -> Iterator[Result]:
        for typed, path in required.items():
            gone = self._state(path) == DELETED
            if gone or path not in passes:
                lacks = "there is no such file" if gone else "no passing verdict covers it"
                message = f"{typed} is required, and {lacks}"
                yield Result("unattested", message, subject=typed)

    def _with_hash(self, failure: Result) -> Result:
        return failure._replace(sha256=self._state(failure.subject)) if failure.subject else failure

    def _state(self, path: str) -> str | None:
        try:
            return self.checkout.state(clean(path))
        except PathError:
            return None

    def _nothing_attested(self) -> Result:
        directory = self.options.directory
        message = f"there are no verdicts in {directory}, and an empty gate never passes"
        if directory == DIRECTORY and os.path.lexists(self.checkout.root / LEGACY_DIRECTORY):
            message += f"; to use DriftGuard's, move {LEGACY_DIRECTORY} there"
        return Result(
            "unattested", message, fix=attest_command("ROLE", ["FILE"]), cause="unattested"
        )
