"""Runs the gate on the server's checkout, and puts its report in the ledger's terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from slipmark.engines.conflicts.bans import Ban
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.decisions import Decisions
from slipmark.engines.gate.model.options import Approval, Options
from slipmark.engines.gate.model.policy import Policy, Rule
from slipmark.engines.gate.policy.report import VERIFIED, Report, Result
from slipmark.engines.gate.policy.source import load_policy
from slipmark.engines.gate.repo.globs import matches
from slipmark.engines.gate.repo.paths import OURS
from slipmark.engines.gate.verify.run import verify
from slipmark.errors import SlipmarkError
from slipmark.ledger.decisions.queries import parse_ref
from slipmark.ledger.limits import storable
from slipmark.ledger.pulls.model import (
    VERIFY,
    Failure,
    File,
    Findings,
    Request,
    RequiredReview,
    Review,
    is_command,
)
from slipmark.workflows.pulls import mirror
from slipmark.workflows.pulls.conflicts import conflict_findings
from slipmark.workflows.pulls.repos import Repo, RepoRule

INSTRUCTIONS = "agent instructions"
PATHS_IN_A_REVIEW = 50
MOST_NOTES = 20

_TOO_FEW = "approvals_required"
_ASK_SEVERAL = "Each approver's ✅ on the request in this pull request's Slack thread."
_ASK = "An approver's ✅ on the request in this pull request's Slack thread."
_NO_CARD = "Only a plain file with a printable name can be approved; make it one, or override."
_A_PERSON_CAN_FIX = (_TOO_FEW, "role_required", "human_required", "signature_required")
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
    bans: Callable[[], Sequence[Ban]]
    against_base: bool

    def findings(self, requests: Sequence[Request]) -> Findings:
        """`requests` are the pull request's, answered or not."""
        applied = load_policy(self.root, _environment(), policy_from=mirror.BASE)
        policy = applied.policy
        # The policy names its base as a developer's clone would; here it is the pull request's.
        if policy.coverage:
            policy = policy._replace(coverage=policy.coverage._replace(base=mirror.BASE))
        checkout, report = Checkout(self.root, _environment()), self._verify(policy, [])
        quorums = list(self._quorums(checkout, report, requests))
        results = [*_without_repeats(report.failures, quorums), *quorums]
        wanted = [(each, need) for each in results if (need := self._need(policy, each))]
        approvals, counted, unmet = _approvals(wanted, requests)
        if approvals:
            report = self._verify(policy, approvals)
        unmet += [each for each in quorums if not _fits_a_card(each)]
        short = [each for each in unmet if each.status == _TOO_FEW]
        failing = [*_without_repeats(_failing(report, unmet), short), *short]
        conflicts = Findings()
        if policy.conflicts != "off" and self.against_base:
            conflicts = conflict_findings(checkout, report, self.bans(), self.name, self.commit)
        notes = [*applied.notes, *conflicts.notes, *report.notes]
        if report.inherited:
            notes.append(f"Failures that the branch only inherited: {len(report.inherited):,}.")
        known = [each for each in report.decisions if each.state != "unknown"]
        return Findings(
            failures=[
                *conflicts.failures,
                *(each for result in failing for each in self._failures(checkout, result)),
            ],
            warnings=conflicts.warnings,
            bans=conflicts.bans,
            reviews=[
                *(each for request in counted for each in _slack_reviews(request)),
                *_reviews(report),
            ],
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

    def _quorums(
        self, checkout: Checkout, report: Report, requests: Sequence[Request]
    ) -> Iterator[Result]:
        """Yield a failure for each changed file of a rule that requires several people.

        The gate's own quorum would count agents, and could not tell a signer from a Slack member.
        """
        for rule in (each for each in self.repo.rules if each.quorum > 1 and self.against_base):
            given = _approvals_so_far(rule, requests)
            for path in report.changed or ():
                if matches(path, rule.paths) and not path.startswith(OURS):
                    digest = checkout.known_state(path)
                    message = (
                        f"{path} needs the approval of {rule.quorum} people, and has "
                        f"{given.get((path, digest), 0)} (rule {rule.label})"
                    )
                    yield Result(
                        _TOO_FEW,
                        message,
                        subject=path,
                        rule=rule.label,
                        role=rule.role,
                        sha256=digest,
                    )

    def _need(self, policy: Policy, result: Result) -> RequiredReview | None:
        if not _fits_a_card(result):
            return None
        files = [File(path=str(result.subject), sha256=str(result.sha256))]
        if result.status == "context_unapproved" and result.fix and policy.context:
            in_slack = "human" in policy.context.approvers and not policy.context.approver_signers
            return RequiredReview(rule=INSTRUCTIONS, files=files) if in_slack else None
        if result.status not in _A_PERSON_CAN_FIX or result.rule is None:
            return None
        for ours in self.repo.rules:
            if (ours.label, ours.role) == (result.rule, result.role) and ours.wants_person:
                return RequiredReview(
                    rule=ours.label,
                    role=ours.role,
                    approvers=ours.approvers,
                    quorum=ours.quorum,
                    files=files,
                )
        if any(rule.human and rule.label == result.rule for rule in policy.rules):
            return RequiredReview(
                rule=storable(result.rule), role=result.role and storable(result.role), files=files
            )
        return None

    def _failures(self, checkout: Checkout, result: Result) -> Iterator[Failure]:
        """One for each file that the result concerns, so that each has a hash to be bound to."""
        message = result.message
        if result.status in _ABOUT_DECISIONS:
            instead = f"; {result.replacement} replaced it" if result.replacement else ""
            message = _ABOUT_DECISIONS[result.status].format(
                decision=result.decision, instead=instead
            )
        paths = dict.fromkeys(filter(None, (result.subject, *result.covers)))
        rule = INSTRUCTIONS if result.status == "context_unapproved" else result.rule
        remedy = self._remedy(result)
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
                remedy=remedy,
                caused_by=result.caused_by if is_command(remedy) else None,
                inherited=result.inherited,
            )

    def _remedy(self, result: Result) -> str:
        # A committed record that says "human" is only a claim here, so `attest` would not help.
        if result.status == "human_required" or self._wants_person(result):
            ask = _ASK_SEVERAL if result.status == _TOO_FEW else _ASK
            return ask if _fits_a_card(result) else _NO_CARD
        # A command that would be cut or altered is left for `verify` to print.
        return result.fix if result.fix and storable(result.fix) == result.fix else VERIFY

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
        if request and (request.approvers, request.quorum) == (need.approvers, need.quorum):
            roles = (need.role,) if need.role else ()
            approvals += [Approval(file.path, file.sha256, a.by, roles) for a in request.approvals]
            counted[request.id] = request
        else:
            unmet.append(result)
    return approvals, list(counted.values()), unmet


def _approvals_so_far(
    rule: RepoRule, requests: Sequence[Request]
) -> dict[tuple[str, str | None], int]:
    asked = (rule.label, rule.role, rule.approvers, rule.quorum)
    return {
        (file.path, file.sha256): len(each.approvals)
        for each in requests
        if (each.rule, each.role, each.approvers, each.quorum) == asked
        for file in each.files
    }


def _without_repeats(results: Sequence[Result], quorums: Sequence[Result]) -> list[Result]:
    """Leave out the gate's request for one person where the same rule requires several."""
    asked = {(each.subject, each.rule, each.role) for each in quorums}
    return [
        each
        for each in results
        if each.status not in _A_PERSON_CAN_FIX or (each.subject, each.rule, each.role) not in asked
    ]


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
    failure = Failure(status="unverifiable", bound_to=commit, message=message, remedy=VERIFY)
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


def _slack_reviews(request: Request) -> Iterator[Review]:
    paths = [file.path for file in request.files]
    for each in request.approvals:
        yield Review(
            by=each.by, verdict="pass", kind="human", proof="slack", request=request.id, paths=paths
        )


def _reviews(report: Report) -> Iterator[Review]:
    """The verdicts on files that the branch changed, and whether each is still valid."""
    changed = None if report.changed is None else set(report.changed)
    signers = {each.attestation: each.signer for each in report.results if each.signer}
    valid = {each.attestation for each in report.results if each.status == VERIFIED}
    valid -= {each.attestation for each in report.failures}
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
                holds=record.name in valid,
                paths=list(hashes),
                hashes=hashes,
                decisions=[parse_ref(each.ref) for each in record.decisions],
            )
