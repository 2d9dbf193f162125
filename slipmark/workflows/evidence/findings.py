"""From entries to findings, with no ledger: an auditor repeats this from the receipts alone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final

from slipmark.engines.gate.model.records import PASSING
from slipmark.ledger import kinds
from slipmark.ledger.decisions.queries import ref
from slipmark.ledger.kinds.decisions import (
    Answered,
    Approved,
    CardShown,
    DecisionEntry,
    Imported,
    Ratified,
    Retired,
    StatusSynced,
    TextSynced,
    WordingEntry,
)
from slipmark.ledger.kinds.general import GeneralEntry, LedgerCreated, LedgerRestored
from slipmark.ledger.kinds.pulls import (
    ChangeLanded,
    OverrideEnded,
    OverrideGranted,
    PullEntry,
    RequestApproved,
    RunRecorded,
)
from slipmark.ledger.log.entries import Entry
from slipmark.ledger.pulls.answers import RequestHistory
from slipmark.ledger.pulls.model import Failure, PullRef, Review, Run
from slipmark.ledger.pulls.pull_queries import run_of
from slipmark.workflows.evidence import rules
from slipmark.workflows.evidence.model import (
    Counts,
    Exemption,
    Findings,
    MergedChange,
    Person,
    Ruling,
    Scope,
    Summary,
    Verdict,
)

REVISION: Final = 2

_PASSING = {1: ("pass",), 2: PASSING}  # by revision, so that an older pack still checks
_BEST_FIRST = ("slack", "signed", "claimed")


def find(entries: Sequence[Entry], scope: Scope, revision: int = REVISION) -> Findings:
    """`entries` are in the log's order. Raises LookupError if one that is needed is missing."""
    log = _Log(entries)
    changes = sorted(map(log.change, log.landings), key=lambda c: (c.at, c.entry))
    merged = {override: each.at for each in changes for override in each.overrides}
    granted = log.granted
    exceptions = [log.exception(granted[n], merged.get(n)) for n in sorted({*granted, *merged})]
    cited = sorted({decision for each in changes for decision in each.decisions})
    return Findings(
        summary=_summary(changes, scope, _PASSING[revision]),
        cautions=list(_cautions(log, changes, scope)),
        changes=changes,
        exceptions=exceptions,
        decisions=[log.ruling(each, scope.made_at) for each in cited],
        rule_changes=rules.changes(entries, scope),
    )


@dataclass
class _Story:
    """The entries that tell of one decision."""

    wordings: list[WordingEntry | TextSynced] = field(default_factory=list)
    votes: list[Approved | Ratified] = field(default_factory=list)
    retired: Retired | None = None
    expires_at: str | None = None
    synced: list[StatusSynced] = field(default_factory=list)
    replaced: StatusSynced | Ratified | Imported | Answered | None = None


class _Log:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.created: list[LedgerCreated] = []
        self.restores: list[LedgerRestored] = []
        self.landings: list[ChangeLanded] = []
        self.granted: dict[int, OverrideGranted] = {}
        self._ends: dict[int, OverrideEnded] = {}
        self._runs: dict[int, RunRecorded] = {}
        self._requests = RequestHistory()
        self._stories: dict[int, _Story] = defaultdict(_Story)
        for entry in map(kinds.typed, entries):
            if kinds.is_about_decision(entry):
                self._add_to_story(entry)
            else:
                self._add(entry)

    def _add(self, entry: GeneralEntry | PullEntry | CardShown) -> None:
        match entry.kind:
            case "ledger.created":
                self.created.append(entry)
            case "ledger.restored":
                self.restores.append(entry)
            case "change.landed":
                self.landings.append(entry)
            case "override.granted":
                self.granted[entry.facts["override"]] = entry
            case "override.ended":
                self._ends[entry.facts["override"]] = entry
            case "run.recorded":
                self._runs[entry.facts["run"]] = entry
            case "request.made" | "request.approved" | "request.denied":
                self._requests.add(entry)
            case "request.approval_withdrawn" | "request.lapsed":
                self._requests.add(entry)
            case "rules.changed" | "policy.changed":
                pass  # read by `rules.changes`
            case "key.rotated" | "text.erased" | "workspace.linked" | "channel.seen":
                pass
            case "token.created" | "token.revoked" | "activity.entered" | "card.shown":
                pass
            case "pull.closed" | "pull.reopened" | "pull.thread_opened":
                pass
            case "request.shown":
                pass
            case _:
                kinds.ignore_newer_kind(entry)

    def _add_to_story(self, entry: DecisionEntry) -> None:
        """A kind that is used here must also be among those that `trail.of_decision` picks."""
        story = self._stories[entry.facts["decision"]]
        match entry.kind:
            case (
                "decision.ratified"
                | "decision.imported"
                | "decision.answered"
                | "decision.status_synced"
            ):
                for replaced in entry.facts.get("supersedes", ()):
                    self._stories[replaced].replaced = entry
        match entry.kind:
            case (
                "decision.proposed"
                | "decision.imported"
                | "decision.revised"
                | "decision.text_synced"
            ):
                story.wordings.append(entry)
                story.expires_at = entry.facts.get("expires_at", story.expires_at)
            case "decision.approved" | "decision.ratified":
                story.votes.append(entry)
            case "decision.status_synced":
                if entry.facts.get("status"):
                    story.synced.append(entry)
                    story.replaced = None
            case "decision.retired":
                story.retired = story.retired or entry
            case "decision.approval_withdrawn" | "decision.contested" | "decision.rejected":
                pass
            case "decision.retirement_asked" | "decision.message_changed":
                pass
            case "decision.reopened" | "decision.answered" | "decision.answer_undone":
                pass
            case "decision.kept":
                story.expires_at = entry.facts.get("expires_at", story.expires_at)
            case "decision.keep_asked":
                pass
            case "decision.scope_asked" | "decision.scoped":
                pass
            case _:
                kinds.ignore_newer_kind(entry)

    def change(self, landed: ChangeLanded) -> MergedChange:
        facts = landed.facts
        change = MergedChange(
            entry=landed.seq,
            at=datetime.fromisoformat(facts["at"]),
            repo=facts["repo"],
            number=facts.get("number"),
            commit=facts["commit"],
            title=landed.fields.get("title"),
            by=landed.fields.get("by"),
            state=facts["state"],
            overrides=facts.get("overrides", []),
        )
        if change.number:
            pull = PullRef(change.repo, change.number)
            change.denials = self._requests.denials(pull, landed.seq, change.at)
        if number := facts.get("run"):
            entry = self._runs[number]
            run = run_of(entry)
            change.run, change.checked_commit, change.author = run.id, run.commit, run.author
            change.report_disagreed, change.failures = run.disagrees, _bare(run.failures)
            verdicts = [self._verdict(each, run) for each in run.reviews]
            change.verdicts = verdicts if entry.fields.get("verdicts") else None
            change.decisions = [each for each in run.decisions if self._stories[each].wordings]
            change.decisions_not_public = len(run.decisions) - len(change.decisions)
        return change

    def exception(self, granted: OverrideGranted, merged_at: datetime | None) -> Exemption:
        facts = granted.facts
        end, expiry = self._ends.get(facts["override"]), facts.get("expires_at")
        ended_by = end.facts.get("by") if end else None
        if not self._requests.denied.keys() >= set(facts.get("denials", ())):
            raise LookupError("a denial that the override names")
        return Exemption(
            denials=self._requests.denials(PullRef(facts["repo"], facts["number"]), granted.seq),
            entry=granted.seq,
            id=facts["override"],
            at=_time(granted),
            repo=facts["repo"],
            number=facts["number"],
            by=_person(granted),
            reason=granted.fields.get("reason"),
            failures=_bare(run_of(self._runs[facts["run"]]).failures),
            expires_at=datetime.fromisoformat(expiry) if expiry else None,
            merged_at=merged_at,
            ended=end.facts["ending"] if end else None,
            ended_at=_time(end) if end else None,
            ended_by=Person(id=ended_by, name=end.fields.get("name")) if end and ended_by else None,
        )

    def ruling(self, decision: int, now: datetime) -> Ruling:
        story = self._stories[decision]
        wording, votes = story.wordings[-1], story.votes
        people, imported = [], False
        settled: list[DecisionEntry] = [each for each in votes if each.kind == "decision.ratified"]
        if wording.kind == "decision.imported":
            people = [Person(id=each, name=None) for each in wording.facts.get("ratified_by", ())]
            if imported := not votes:
                settled = [wording]
        elif wording.kind == "decision.text_synced" and (imported := not votes):
            settled = [wording]
        settled += [each for each in story.synced if imported and each.facts["status"] == "settled"]
        undone = [
            each for each in story.synced[-1:] if each.facts["status"] != "settled" and not votes
        ]
        end = story.replaced or story.retired or next(iter(undone), None)
        ended = "retired" if end else None
        if undone and end is undone[0]:
            ended = f"{undone[0].facts['status']} in its source"
        if story.replaced:
            ended = f"replaced by {ref(story.replaced.facts['decision'])}"
        ended_at = _time(end) if end else None
        if not end and story.expires_at and datetime.fromisoformat(story.expires_at) <= now:
            ended, ended_at = "expired", datetime.fromisoformat(story.expires_at)
        return Ruling(
            entry=wording.seq,
            id=decision,
            statement=wording.fields.get("statement"),
            ratified_by=[*people, *map(_person, votes)],
            ratified_at=_time(settled[-1]) if settled else None,
            imported=imported,
            ended=ended,
            ended_at=ended_at,
        )

    def _verdict(self, review: Review, run: Run) -> Verdict:
        verdict = Verdict(
            **review.model_dump(include={"by", "verdict", "kind", "proof", "signer", "holds"}),
            slack_id=None,
            at=None,
            files={path: review.hashes.get(path) for path in review.paths},
        )
        if review.request:
            answer = [
                each
                for each in self._requests.events[review.request]
                if each.kind == "request.approved" and each.facts["by"] == review.by
                if each.seq < run.seq
            ][-1]
            verdict.by, verdict.slack_id, verdict.at = (
                str(_person(answer)),
                review.by,
                _time(answer),
            )
            asked = self._requests.made[review.request].facts
            verdict.files = {each["path"]: each["sha256"] for each in asked["files"]}
            verdict.quorum = asked.get("quorum") or 1
        return verdict


def _person(entry: Approved | Ratified | OverrideGranted | RequestApproved) -> Person:
    return Person(id=entry.facts["by"], name=entry.fields.get("name"))


def _time(entry: kinds.AnyEntry) -> datetime:
    """Return when it happened, which an imported decision may state itself."""
    stated = entry.facts.get("at") if entry.kind == "decision.imported" else None
    return datetime.fromisoformat(stated or entry.at)


def _bare(failures: Iterable[Failure]) -> list[Failure]:
    """Without the words, which may name a decision that is no longer public."""
    unsaid = {"message": None, "remedy": None, "decision": None}
    return [each.model_copy(update=unsaid) for each in failures]


def _counts(changes: Iterable[MergedChange]) -> Counts:
    return Counts.model_validate(Counter(each.state for each in changes))


def _summary(changes: Sequence[MergedChange], scope: Scope, passing: Sequence[str]) -> Summary:
    period = scope.period
    by_step: dict[object, list[MergedChange]] = defaultdict(list)
    by_repo: dict[str, list[MergedChange]] = defaultdict(list)
    reviewed = dict.fromkeys((*_BEST_FIRST, "none", "erased"), 0)
    for each in changes:
        by_step[period.step_of(period.local(each.at).date())].append(each)
        by_repo[each.repo].append(each)
        if each.run:
            proofs = {v.proof for v in each.verdicts or () if v.holds and v.verdict in passing}
            lacking = "erased" if each.verdicts is None else "none"
            reviewed[next((proof for proof in _BEST_FIRST if proof in proofs), lacking)] += 1
    return Summary(
        changes=_counts(changes),
        trend={step: _counts(by_step[step]) for step in period.steps()},
        repos={repo: _counts(by_repo[repo]) for repo in sorted(by_repo)},
        reviewed=reviewed,
    )


def _cautions(log: _Log, changes: Sequence[MergedChange], scope: Scope) -> Iterator[str]:
    period = scope.period
    began = period.local(_time(log.created[0]))
    if began > period.start:
        yield f"The ledger began on {began:%Y-%m-%d}, and saw nothing before then."
    if scope.made_at < period.end:
        yield "The period had not ended when this pack was made."
    for entry in log.restores:
        if (restored := period.local(_time(entry))) >= period.start:
            yield (
                f"The ledger was restored from a backup on {restored:%Y-%m-%d} (entry "
                f"{entry.seq}). Whatever was recorded after that backup may be missing."
            )
    if not changes:
        yield (
            "No merge or push is recorded for this period. The server records them only for the "
            "repositories that it is set up to watch."
        )
