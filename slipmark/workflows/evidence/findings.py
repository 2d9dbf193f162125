"""From entries to findings, with no ledger: an auditor repeats this from the receipts alone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from slipmark.ledger.decisions.queries import ref
from slipmark.ledger.log.entries import Entry
from slipmark.ledger.pulls.model import Failure, Review, Run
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

_BEST_FIRST = ("slack", "signed", "claimed")
_WORDINGS = ("decision.proposed", "decision.imported", "decision.revised")


def find(entries: Sequence[Entry], scope: Scope) -> Findings:
    """`entries` are in the log's order. Raises LookupError if one that is needed is missing."""
    log = _Log(entries)
    changes = sorted(map(log.change, log.of["change.landed"]), key=lambda c: (c.at, c.entry))
    merged = {override: each.at for each in changes for override in each.overrides}
    granted = {each.facts["override"]: each for each in log.of["override.granted"]}
    exceptions = [log.exception(granted[n], merged.get(n)) for n in sorted({*granted, *merged})]
    cited = sorted({decision for each in changes for decision in each.decisions})
    return Findings(
        summary=_summary(changes, scope),
        cautions=list(_cautions(log, changes, scope)),
        changes=changes,
        exceptions=exceptions,
        decisions=[log.ruling(each) for each in cited],
        rule_changes=rules.changes(entries, scope),
    )


class _Log:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.of: dict[str, list[Entry]] = defaultdict(list)
        self._about: dict[int, list[Entry]] = defaultdict(list)
        self._replaced: dict[int, Entry] = {}
        for entry in entries:
            self.of[entry.kind].append(entry)
            if entry.kind.startswith("decision."):
                self._about[entry.facts["decision"]].append(entry)
                self._replaced |= dict.fromkeys(entry.facts.get("supersedes", ()), entry)
        self._runs = {each.facts["run"]: each for each in self.of["run.recorded"]}
        self._asked = {each.facts["request"]: each for each in self.of["request.made"]}
        self._ends = {each.facts["override"]: each for each in self.of["override.ended"]}
        self._answers: dict[int, list[Entry]] = defaultdict(list)
        for entry in self.of["request.approved"]:
            self._answers[entry.facts["request"]].append(entry)

    def change(self, landed: Entry) -> MergedChange:
        facts = landed.facts
        change = MergedChange(
            entry=landed.seq,
            at=facts["at"],
            repo=facts["repo"],
            number=facts.get("number"),
            commit=facts["commit"],
            title=landed.fields.get("title"),
            by=landed.fields.get("by"),
            state=facts["state"],
            overrides=facts.get("overrides", []),
        )
        if "run" in facts:
            entry = self._runs[facts["run"]]
            run = run_of(entry)
            change.run, change.checked_commit, change.author = run.id, run.commit, run.author
            change.report_disagreed, change.failures = run.disagrees, _bare(run.failures)
            verdicts = [self._verdict(each, run) for each in run.reviews]
            change.verdicts = verdicts if "verdicts" in entry.fields else None
            change.decisions = [each for each in run.decisions if self._wording(each)]
            change.decisions_not_public = len(run.decisions) - len(change.decisions)
        return change

    def exception(self, granted: Entry, merged_at: datetime | None) -> Exemption:
        facts = granted.facts
        end = self._ends.get(facts["override"])
        return Exemption(
            entry=granted.seq,
            id=facts["override"],
            at=_time(granted),
            repo=facts["repo"],
            number=facts["number"],
            by=_person(granted),
            reason=granted.fields.get("reason"),
            failures=_bare(run_of(self._runs[facts["run"]]).failures),
            expires_at=facts.get("expires_at"),
            merged_at=merged_at,
            ended=end.facts["ending"] if end else None,
            ended_at=_time(end) if end else None,
            ended_by=_person(end) if end and "by" in end.facts else None,
        )

    def ruling(self, decision: int) -> Ruling:
        wording, entries = self._wording(decision)[-1], self._about[decision]
        votes = [
            each for each in entries if each.kind in ("decision.approved", "decision.ratified")
        ]
        people = [Person(id=each, name=None) for each in wording.facts.get("ratified_by", ())]
        imported = wording.kind == "decision.imported" and not votes
        settled = [wording] if imported else [v for v in votes if v.kind == "decision.ratified"]
        end = next((each for each in entries if each.kind == "decision.retired"), None)
        ended = "retired" if end else None
        if decision in self._replaced:
            end = self._replaced[decision]
            ended = f"replaced by {ref(end.facts['decision'])}"
        return Ruling(
            entry=wording.seq,
            id=decision,
            statement=wording.fields.get("statement"),
            ratified_by=[*people, *map(_person, votes)],
            ratified_at=_time(settled[-1]) if settled else None,
            imported=imported,
            ended=ended,
            ended_at=_time(end) if end else None,
        )

    def _wording(self, decision: int) -> list[Entry]:
        return [each for each in self._about[decision] if each.kind in _WORDINGS]

    def _verdict(self, review: Review, run: Run) -> Verdict:
        verdict = Verdict(
            **review.model_dump(include={"by", "verdict", "kind", "proof", "signer", "holds"}),
            slack_id=None,
            at=None,
            files={path: review.hashes.get(path) for path in review.paths},
        )
        if review.request:
            answer = [each for each in self._answers[review.request] if each.seq < run.seq][-1]
            verdict.by, verdict.slack_id, verdict.at = (
                str(_person(answer)),
                review.by,
                _time(answer),
            )
            files = self._asked[review.request].facts["files"]
            verdict.files = {each["path"]: each["sha256"] for each in files}
        return verdict


def _person(entry: Entry) -> Person:
    return Person(id=entry.facts["by"], name=entry.fields.get("name"))


def _time(entry: Entry) -> datetime:
    """An imported decision states a time of its own."""
    return datetime.fromisoformat(entry.facts.get("at", entry.at))


def _bare(failures: Iterable[Failure]) -> list[Failure]:
    """Without the words, which may name a decision that is no longer public."""
    unsaid = {"message": None, "remedy": None, "decision": None}
    return [each.model_copy(update=unsaid) for each in failures]


def _counts(changes: Iterable[MergedChange]) -> Counts:
    return Counts.model_validate(Counter(each.state for each in changes))


def _summary(changes: Sequence[MergedChange], scope: Scope) -> Summary:
    period = scope.period
    by_step: dict[object, list[MergedChange]] = defaultdict(list)
    by_repo: dict[str, list[MergedChange]] = defaultdict(list)
    reviewed = dict.fromkeys((*_BEST_FIRST, "none", "erased"), 0)
    for each in changes:
        by_step[period.step_of(period.local(each.at).date())].append(each)
        by_repo[each.repo].append(each)
        if each.run:
            proofs = {v.proof for v in each.verdicts or () if v.holds and v.verdict == "pass"}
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
    began = period.local(_time(log.of["ledger.created"][0]))
    if began > period.start:
        yield f"The ledger began on {began:%Y-%m-%d}, and saw nothing before then."
    if scope.made_at < period.end:
        yield "The period had not ended when this pack was made."
    for entry in log.of["ledger.restored"]:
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
