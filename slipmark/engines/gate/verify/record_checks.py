"""Judging one record: the faults of the whole, and then each of its subjects."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.model.policy import Policy
from slipmark.engines.gate.model.records import DELETED, Citation, Entry, Record
from slipmark.engines.gate.policy.commands import retire_command
from slipmark.engines.gate.policy.report import VERIFIED, Result
from slipmark.engines.gate.repo.paths import PathError
from slipmark.engines.gate.signing.signers import Signers
from slipmark.util.text import some

if TYPE_CHECKING:
    from slipmark.engines.gate.checkout.instruction_files import InstructionFiles
    from slipmark.engines.gate.model.decisions import DecisionState

# Each lookup of reviewed bytes starts git, and only makes a message more exact.
_CAUSES_LOOKED_UP = 20


class RecordChecker:
    def __init__(
        self, checkout: Checkout, policy: Policy, options: Options, signers: Signers
    ) -> None:
        self.checkout = checkout
        self.policy = policy
        self.options = options
        self.signers = signers
        self.standings: Mapping[Citation, DecisionState] = {}
        self.context: InstructionFiles | None = None
        self.notes: list[str] = []
        self._lookups = 0
        if policy.context:
            from slipmark.engines.gate.checkout import instruction_files

            self.context = instruction_files.InstructionFiles(
                checkout.tree, checkout.repository, policy.context.files
            )

    def judge(self, record: Record) -> list[Result]:
        """The record's faults, or else one result for each subject, in order."""
        faults = self._faults(record)
        if faults:
            paths = tuple(each.path for each in record.subjects)
            return [each._replace(covers=paths) for each in faults]
        if record.kind == "human" and record.passing and self._only_a_claim(record):
            self.notes.append(
                f"{record.name} is not counted: it only claims to be a person's, and would not "
                "pass as an agent's."
            )
            return []
        signer = self.signers.identity(record) if record.signed else None
        if signer and not self.signers.accepts(signer):
            signer = None
        return [self._subject(record, entry, signer) for entry in record.subjects]

    def is_person(self, record: Record) -> bool:
        if record.kind != "human":
            return False
        if not self.options.claims_are_not_people or self.signers.vouches(record):
            return True
        approvers = self.policy.context.approver_signers if self.policy.context else ()
        return self.signers.vouches(record, approvers)

    def _only_a_claim(self, record: Record) -> bool:
        if self.is_person(record):
            return False
        return any(self._context_faults(record)) or not self._model_is_listed(record)

    def _faults(self, record: Record) -> list[Result]:
        faults: list[Result] = []
        if record.against:
            faults += self._against_faults(record)
        for check in record.checks:
            if check.exit_code:
                detail = f"recorded that `{check.command}` exited with {check.exit_code}"
                faults.append(_fault("check_failed", record, detail))
        if self.context and record.kind != "human":
            faults += self._context_faults(record)
        if not self._model_is_listed(record) and not self._needs_no_model(record):
            used = f"used the model {record.model}" if record.model else "named no model"
            detail = f"{used}; the policy allows {', '.join(self.policy.models or ['none'])}"
            faults.append(_fault("model_not_allowed", record, detail))
        if record.signed or self.policy.signatures.require:
            faults += self._signature_faults(record)
        if record.decisions and self.options.check_decisions:
            faults += self._decision_faults(record)
        if record.delta:
            from slipmark.engines.gate.checkout.delta import delta_fault

            if found := delta_fault(record, self.checkout, self.policy):
                faults.append(_fault(found[0], record, found[1]))
        return faults

    def _against_faults(self, record: Record) -> Iterator[Result]:
        for entry in record.against:
            try:
                now = self.checkout.digest_now(entry)
            except PathError as error:
                detail = f"names a path that is not allowed: {error}"
                fix = retire_command(record.name)
                yield _fault("invalid", record, detail, subject=entry.path, fix=fix)
                continue
            if now == entry.sha256 or (now and self._same_but_for_format(entry)):
                continue
            what = "has changed" if now else "is gone"
            detail = f"checked against {entry.path}, which {what}{self._cause(entry, now)}"
            hashes = {"expected": entry.sha256, "actual": now} if now else {}
            yield _fault("against_changed", record, detail, subject=entry.path, **hashes)

    def _context_faults(self, record: Record) -> Iterator[Result]:
        if self.context is None or self.policy.context is None:
            return
        if record.context is None:
            if self.policy.context.require_recorded:
                detail = "did not record the instructions that it worked under"
                yield _fault("context_changed", record, detail)
            return
        now = self.context.files | (self.context.imports if record.imports is not None else {})
        seen = {each.path: each for each in (*record.context, *(record.imports or ()))}
        for path, entry in seen.items():
            actual = now.get(path)
            if actual == entry.sha256:
                continue
            # A link to another watched file may have been recorded by that file's bytes.
            if actual and self.checkout.known_state(path) == entry.sha256:
                continue
            what = f"has changed{self._cause(entry, actual)}" if actual else "is gone"
            detail = f"worked under {path}, which {what}"
            hashes = {"expected": entry.sha256, "actual": actual}
            yield _fault("context_changed", record, detail, subject=path, **hashes)
        for path in sorted(now.keys() - seen.keys()):
            detail = f"worked without {path}, which now instructs agents"
            yield _fault("context_changed", record, detail, subject=path)

    def _model_is_listed(self, record: Record) -> bool:
        return self.policy.models is None or record.model in self.policy.models

    def _needs_no_model(self, record: Record) -> bool:
        """A person approves instructions, and overrides where a rule allows it."""
        if record.kind != "human":
            return False
        context = self.context
        return bool(record.reason) or (
            context is not None and all(context.watches(each.path) for each in record.subjects)
        )

    def _signature_faults(self, record: Record) -> Iterator[Result]:
        required = self.policy.signatures.require and self.options.check_signatures
        identity = self.signers.identity(record, needed=required)
        if fault := self.signers.fault(record):
            yield _fault("signature_invalid", record, f"has a signature that fails: {fault}")
        elif required and identity is None:
            yield _fault("unsigned", record, "did not sign, and signatures are required")
        elif required and identity and not self.signers.accepts(identity):
            yield _fault("signer_not_trusted", record, f"signed as {identity}, who is not trusted")

    def _decision_faults(self, record: Record) -> Iterator[Result]:
        from slipmark.engines.gate.model.decisions import DecisionState, why_not_binding

        found = [
            self.standings.get(each) or DecisionState(each, "unknown") for each in record.decisions
        ]
        for standing in found:
            if standing.state != "binds":
                unknown = standing.state == "unknown"
                fault = "cannot be checked" if unknown else "does not bind"
                yield _fault(
                    "decision_unknown" if unknown else "decision_superseded",
                    record,
                    f"relied on a decision that {fault}: {why_not_binding(standing)}",
                    decision=standing.citation.ref,
                    replacement=standing.replacements[-1] if standing.replacements else None,
                )

    def _subject(self, record: Record, entry: Entry, signer: str | None) -> Result:
        path, by = entry.path, record.by
        try:
            now = self.checkout.digest_now(entry)
        except PathError as error:
            detail = f"{by} names a path that is not allowed: {error}"
            return _failure("invalid", detail, record, path, retire_command(record.name))
        if now != entry.sha256 and not (now and self._same_but_for_format(entry)):
            return self._stale(record, entry, now)
        if not record.passing:
            detail = f'{by} gave "{record.verdict}" on {path}'
            return _failure("verdict_not_passing", detail, record, path)
        if record.reason and (refusal := self._override_refusal(record, path)):
            return refusal
        detail = f"{by} verified {path}"
        if now != entry.sha256:
            detail += " (only its formatting has changed since)"
        elif now == DELETED:
            detail += " (its deletion)"
        return Result(VERIFIED, detail, record.name, path, by, record.verdict, None, None, signer)

    def _stale(self, record: Record, entry: Entry, now: str | None) -> Result:
        path = entry.path
        if now is None:
            detail = f"{path} is gone since {record.by} reviewed it{self._cause(entry, now)}"
            return _failure("subject_missing", detail, record, path)
        detail = f"{path} has changed since {record.by} reviewed it{self._cause(entry, now)}"
        if entry.sha256 == DELETED:
            detail = f"{path} is back since {record.by} reviewed its deletion"
        failure = _failure("hash_mismatch", detail, record, path)
        return failure._replace(expected=entry.sha256, actual=now)

    def _override_refusal(self, record: Record, path: str) -> Result | None:
        rule = self.policy.rule_for(path)
        if rule is None or record.reason not in rule.allow_human:
            why = f'no rule lets a person override it for the reason "{record.reason}"'
        elif not self.is_person(record):
            why = "without a trusted signature, that it is a person's is only a claim"
        else:
            return None
        detail = f"{record.by} overrode the review of {path}, but {why}"
        failure = _failure("human_not_allowed", detail, record, path, retire_command(record.name))
        return failure._replace(rule=rule.label if rule else None)

    def _same_but_for_format(self, entry: Entry) -> bool:
        if (
            not entry.digests
            or self.options.bytes_only
            or self.checkout.tree.pointer_digest(entry.path)
        ):
            return False
        rule = self.policy.rule_for(entry.path)
        # In instructions, white space can hide text.
        if rule is None or (self.context and self.context.watches(entry.path)):
            return False
        from slipmark.engines.gate.repo.digests import LOOSE_BYTES, digest_key, loose_digest

        key = digest_key(entry.path, rule.hash)
        if key is None or not entry.digests.get(key):
            return False
        content = self.checkout.tree.read(entry.path, LOOSE_BYTES)
        return content is not None and loose_digest(key, content) == entry.digests[key]

    def _cause(self, entry: Entry, now: str | None) -> str:
        from slipmark.engines.gate.checkout.mismatch_causes import mismatch_cause, missing_cause

        self._lookups += 1
        try:
            if now is None:
                cause = missing_cause(self.checkout.tree, entry.path)
            else:
                look = self._lookups <= _CAUSES_LOOKED_UP and not entry.digests
                reviewed = self.checkout.history.kept(entry.sha256) if look else None
                cause = mismatch_cause(self.checkout.tree, entry, reviewed)
        except PathError:
            return ""
        return f" ({cause})" if cause else ""


def _fault(status: str, record: Record, detail: str, **more: Any) -> Result:
    about = some([each.path for each in record.subjects], 1)
    message = f"{record.by}, reviewing {about}, {detail}"
    return Result(status, message, record.name, by=record.by, verdict=record.verdict, **more)


def _failure(
    status: str, message: str, record: Record, path: str, fix: str | None = None
) -> Result:
    return Result(status, message, record.name, path, record.by, record.verdict, fix=fix)
