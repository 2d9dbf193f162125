"""The sentences that the PDF and the spreadsheet share."""

from collections.abc import Callable, Sequence
from datetime import datetime

from slipmark.ledger.decisions.queries import ref
from slipmark.ledger.pulls.model import Denial, Failure
from slipmark.util.text import some
from slipmark.workflows.evidence.model import Exemption, MergedChange, Scope, Verdict

# Marks users' text within a sentence, so that its direction cannot spread to its neighbours.
Quote = Callable[[str], str]

# The gate's statuses, for a reader who has never run it.
_CAUSES = {
    "hash_mismatch": "Changed since its review",
    "subject_missing": "A reviewed file is gone",
    "verdict_not_passing": "The reviewer objected",
    "against_changed": "What it was reviewed against has changed",
    "context_changed": "The reviewer’s instructions have changed",
    "check_failed": "A recorded check failed",
    "model_not_allowed": "Reviewed by a model that is not allowed",
    "signature_invalid": "The review’s signature is invalid",
    "unsigned": "The review is not signed",
    "signer_not_trusted": "The review’s signer is not trusted",
    "decision_superseded": "Relies on a decision that no longer binds",
    "decision_unknown": "Cites an unknown decision",
    "decision_unreviewed": "Not reviewed against the decision that governs it",
    "decision_conflict": "Adds something that a decision rules out",
    "too_large_to_check": "Too large to check for conflicts",
    "unattested": "Not reviewed",
    "uncovered": "Not reviewed",
    "context_unapproved": "Unapproved change to agents’ instructions",
    "role_required": "Lacks a required reviewer",
    "signature_required": "Lacks a signed review",
    "human_required": "Lacks a person’s approval",
    "approvals_required": "Approved by too few people",
    "quorum_not_met": "Too few reviewers",
    "checks_required": "Lacks a required check",
    "human_not_allowed": "A record claims a person without proof",
    "delta_limit": "Too many partial reviews in a row",
    "record_removed": "An objection was removed",
    "invalid": "A malformed record",
    "unverifiable": "Could not be checked",
}
_DENIALS = {
    "stands": "the denial stood",
    "lifted": "they later approved",
    "lapsed": "the request later lapsed",
}


def cause(status: str) -> str:
    return _CAUSES.get(status) or status.replace("_", " ").capitalize()


class Wording:
    def __init__(self, scope: Scope, quote: Quote = str) -> None:
        self._scope = scope
        self._quote = quote

    def time(self, moment: datetime) -> str:
        return f"{self._scope.period.local(moment):%Y-%m-%d %H:%M}"

    def verdict(self, verdict: Verdict) -> str:
        by, count = self._quote(verdict.by), len(verdict.files)
        files = self._quote(next(iter(verdict.files))) if count == 1 else f"{count} files"
        if verdict.at:
            quorum = f" (the rule required {verdict.quorum} people)" if verdict.quorum > 1 else ""
            return f"{by} approved {files} in Slack, {self.time(verdict.at)}{quorum}"
        proof = f"signed by {self._quote(verdict.signer)}" if verdict.signer else "claimed"
        stale = "" if verdict.holds else "; was not valid"
        return f"{by}: {self._quote(verdict.verdict)} on {files} ({verdict.kind}, {proof}{stale})"

    def verdicts(self, change: MergedChange) -> list[str]:
        if change.verdicts is None:
            return ["The verdicts have been erased"]
        return [self.verdict(each) for each in change.verdicts]

    def denials(self, denials: Sequence[Denial]) -> list[str]:
        """Return a sentence for each, with those that stood first."""
        return [
            f"{self._quote(each.name or each.by)} denied "
            f"{self._quote(some([file.path for file in each.files], 3))} in Slack, "
            f"{self.time(each.at)}; {_DENIALS[each.status]}"
            for each in sorted(denials, key=lambda each: each.status != "stands")
        ]

    def failures(self, failures: Sequence[Failure]) -> list[str]:
        return [
            cause(each.status)
            + (f": {self._quote(each.place)}" if each.place else "")
            + (f" (rule {self._quote(each.rule)})" if each.rule else "")
            for each in failures
        ]

    def decisions(self, change: MergedChange) -> list[str]:
        hidden = [f"{change.decisions_not_public} not public"] * bool(change.decisions_not_public)
        return [*map(ref, change.decisions), *hidden]

    def outcome(self, exception: Exemption) -> str:
        """What became of an override."""
        if exception.merged_at:
            return f"Merged under it, {self.time(exception.merged_at)}"
        if exception.expires_at and exception.ended in (None, "expired"):
            tense = "Expires" if exception.expires_at > self._scope.made_at else "Expired"
            return f"{tense} {self.time(exception.expires_at)}"
        if exception.ended and exception.ended_at:
            by = f" by {self._quote(str(exception.ended_by))}" if exception.ended_by else ""
            return f"{exception.ended.capitalize()}{by}, {self.time(exception.ended_at)}"
        return "Not ended; no merge in this period used it"
