"""Runs the gate on the server's checkout, and puts its report in the ledger's terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.decisions import Decisions
from slipmark.engines.gate.model.options import Approval, Options
from slipmark.engines.gate.model.policy import Policy, Rule
from slipmark.engines.gate.policy.report import VERIFIED, Report, Result
from slipmark.engines.gate.policy.source import load_policy
from slipmark.engines.gate.verify.run import verify
from slipmark.errors import SlipmarkError
from slipmark.ledger.decisions.queries import parse_ref
from slipmark.ledger.limits import storable
from slipmark.ledger.pulls.model import Failure, File, Findings, Request, RequiredReview, Review
from slipmark.workflows.pulls import mirror
from slipmark.workflows.pulls.repos import Repo

INSTRUCTIONS = "agent instructions"
PATHS_IN_A_REVIEW = 50
MOST_NOTES = 20

_ASK = "An approver's ✅ on the request in this pull request's Slack thread."
_NO_CARD = "Only a plain file with a printable name can be approved; make it one, or override."
_A_PERSON_CAN_MEND = ("role_required", "human_required", "signature_required")
# The gate's own words quote the decision, and a run is read by people outside the workspace.
_ABOUT_DECISIONS = {
    "decision_superseded": "The review relied on {decision}, which no longer binds{instead}.",
    "decision_unknown": "The review relied on {decision}, which is no public decision here.",
    "decision_unreviewed": "{decision} governs this file, and no passing verdict cites it.",
}


@dataclass(frozen=True)
class Inspection:
    """One commit, checked out in `root`. `against_base` is false for the base's own commits."""

    root: Path
    commit: str
    name: str
    repo: Repo
    decisions: Decisions
    against_base: bool

    def findings(self, requests: Sequence[Request]) -> Findings:
        """`requests` are the pull request's, answered or not."""
        applied = load_policy(self.root, _environment(), policy_from=mirror.BASE)
        policy = applied.policy
        # The policy names its base as a developer's clone would; here it is the pull request's.
        if policy.coverage:
            policy = policy._replace(coverage=policy.coverage._replace(base=mirror.BASE))
        report = self._verify(policy, [])
        wanted = [(each, need) for each in report.failures if (need := self._need(policy, each))]
        approvals, counted, unmet = _approvals(wanted, requests)
        if approvals:
            report = self._verify(policy, approvals)
        checkout, failing = Checkout(self.root, _environment()), _failing(report, unmet)
        notes = [*applied.notes, *report.notes]
        if report.inherited:
            notes.append(f"Failures that the branch only inherited: {len(report.inherited):,}.")
        known = [each for each in report.decisions if each.state != "unknown"]
        return Findings(
            failures=[each for result in failing for each in self._failures(checkout, result)],
            reviews=[*map(_slack_review, counted), *_reviews(report)],
            needs=_merged([need for _, need in wanted]),
            decisions=[parse_ref(each.citation.ref) for each in known],
            governed=policy.require_decisions and self.against_base,
            notes=[storable(note) for note in notes[:MOST_NOTES]],
        )

    def _verify(self, policy: Policy, approvals: Sequence[Approval]) -> Report:
        rules = [
            Rule(tuple(r.paths), r.label, r.role, signed=r.signed, human=r.wants_person)
            for r in self.repo.rules
        ]
        options = Options(
            base=mirror.BASE if self.against_base else None,
            policy=policy,
            scope=self.repo.scope if self.against_base else None,
            repo=self.name,
            rules=rules if self.against_base else (),
            approvals=approvals,
            claims_are_not_people=True,
        )
        return verify(self.root, options, _environment(), self.decisions)

    def _need(self, policy: Policy, result: Result) -> RequiredReview | None:
        if not _fits_a_card(result):
            return None
        files = [File(path=str(result.subject), sha256=str(result.sha256))]
        if result.status == "context_unapproved" and result.fix and policy.context:
            in_slack = "human" in policy.context.approvers and not policy.context.approver_signers
            return RequiredReview(rule=INSTRUCTIONS, files=files) if in_slack else None
        if result.status not in _A_PERSON_CAN_MEND or result.rule is None:
            return None
        for ours in self.repo.rules:
            if (ours.label, ours.role) == (result.rule, result.role) and ours.wants_person:
                return RequiredReview(
                    rule=ours.label, role=ours.role, approvers=ours.approvers, files=files
                )
        if any(rule.human and rule.label == result.rule for rule in policy.rules):
            return RequiredReview(
                rule=storable(result.rule), role=result.role and storable(result.role), files=files
            )
        return None

    def _failures(self, checkout: Checkout, result: Result) -> Iterator[Failure]:
        """One for each file that the result bears on, so that each has a hash to be bound to."""
        message = result.message
        if result.status in _ABOUT_DECISIONS:
            instead = f"; {result.replacement} replaced it" if result.replacement else ""
            message = _ABOUT_DECISIONS[result.status].format(
                decision=result.decision, instead=instead
            )
        paths = dict.fromkeys(filter(None, (result.subject, *result.covers)))
        rule = INSTRUCTIONS if result.status == "context_unapproved" else result.rule
        for path in paths or [result.attestation]:
            yield Failure(
                status=result.status,
                path=path and storable(path),
                bound_to=_state(checkout, path) or self.commit,
                record=_state(checkout, result.attestation),
                rule=rule and storable(rule),
                role=result.role and storable(result.role),
                decision=parse_ref(result.decision) if result.decision else None,
                message=storable(message),
                remedy=self._remedy(result),
            )

    def _remedy(self, result: Result) -> str:
        # A committed record that says "human" is only a claim here, so `attest` would not help.
        if result.status == "human_required" or self._wants_person(result):
            return _ASK if _fits_a_card(result) else _NO_CARD
        return storable(result.fix or "slipmark verify")

    def _wants_person(self, result: Result) -> bool:
        if result.status == "context_unapproved":
            return "--kind human" in (result.fix or "") and "--sign" not in (result.fix or "")
        return any(each.label == result.rule and each.wants_person for each in self.repo.rules)


def _approvals(
    wanted: Sequence[tuple[Result, RequiredReview]], requests: Sequence[Request]
) -> tuple[list[Approval], list[Request], list[Result]]:
    """What people approved in Slack, the requests behind that, and the failures left unmet."""
    approved = {
        (each.rule, each.role, file): each
        for each in requests
        if each.status == "approved"
        for file in each.files
    }
    approvals, counted, unmet = [], {}, []
    for result, need in wanted:
        (file,) = need.files
        request = approved.get((need.rule, need.role, file))
        if request and request.approvers == need.approvers:
            roles = (need.role,) if need.role else ()
            approvals.append(Approval(file.path, file.sha256, str(request.decided_by), roles))
            counted[request.id] = request
        else:
            unmet.append(result)
    return approvals, list(counted.values()), unmet


def _failing(report: Report, unmet: Sequence[Result]) -> list[Result]:
    """To the gate any approval is a person's; but each rule has approvers of its own."""
    failing = {(r.status, r.subject, r.rule, r.attestation): r for r in report.failures}
    named = {(r.subject, r.rule) for r in report.failures}
    return [*failing.values(), *(r for r in unmet if (r.subject, r.rule) not in named)]


def _fits_a_card(result: Result) -> bool:
    return bool(result.subject and result.sha256 and storable(result.subject) == result.subject)


def unverifiable(commit: str, error: SlipmarkError, root: Path) -> Findings:
    """A gate that cannot check refuses."""
    message = storable(f"The gate could not check: {error}".replace(str(root), "."))
    failure = Failure(
        status="unverifiable", bound_to=commit, message=message, remedy="slipmark verify"
    )
    return Findings(failures=[failure])


def _environment() -> dict[str, str]:
    kept = ("PATH", "SYSTEMROOT", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")
    return {name: value for name, value in mirror.environment().items() if name in kept}


def _state(checkout: Checkout, path: str | None) -> str | None:
    return checkout.known_state(path) if path else None


def _merged(needs: Sequence[RequiredReview]) -> list[RequiredReview]:
    by_rule: dict[tuple[str, str | None], RequiredReview] = {}
    for need in needs:
        if (first := by_rule.setdefault((need.rule, need.role), need)) is not need:
            first.files += need.files
    return list(by_rule.values())


def _slack_review(request: Request) -> Review:
    paths = [file.path for file in request.files]
    by = str(request.decided_by)
    return Review(
        by=by, verdict="pass", kind="human", proof="slack", request=request.id, paths=paths
    )


def _reviews(report: Report) -> Iterator[Review]:
    """The verdicts on files that the branch changed, and whether each still holds."""
    changed = None if report.changed is None else set(report.changed)
    signers = {each.attestation: each.signer for each in report.results if each.signer}
    holding = {each.attestation for each in report.results if each.status == VERIFIED}
    holding -= {each.attestation for each in report.failures}
    for record in report.records:
        paths = [each.path for each in record.subjects]
        if changed is None or record.name in changed or not changed.isdisjoint(paths):
            signer = signers.get(record.name)
            hashes = {storable(s.path): s.sha256 for s in record.subjects[:PATHS_IN_A_REVIEW]}
            yield Review(
                by=storable(record.by),
                verdict=storable(record.verdict),
                kind=record.kind,
                proof="signed" if signer else "claimed",
                signer=signer and storable(signer),
                holds=record.name in holding,
                paths=list(hashes),
                hashes=hashes,
                decisions=[parse_ref(each.ref) for each in record.decisions],
            )
