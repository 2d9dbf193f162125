"""One call before an action: the decisions that apply to it, its files' reviews, and advice."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from pydantic import BaseModel, Field

from slipmark.engines.conflicts.plans import is_plan
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.decisions import DecisionsUnavailableError, governed
from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.model.path_scope import EVERYWHERE
from slipmark.engines.gate.policy.report import VERIFIED, Report
from slipmark.engines.gate.repo.paths import clean
from slipmark.engines.gate.verify import overview
from slipmark.engines.gate.verify.overview import FileState, State
from slipmark.engines.gate.verify.run import verify
from slipmark.errors import InputError, SlipmarkError
from slipmark.ledger.decisions import exceptions
from slipmark.ledger.decisions.binding import Matching
from slipmark.ledger.decisions.conflicts import Conflict, comparison
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.ledger.decisions.queries import Decision, Objection, parse_ref
from slipmark.ledger.decisions.status import Status
from slipmark.ledger.preflight import applicable
from slipmark.ledger.preflight.applicable import ApplicableDecision, ApplicableDecisions, Match
from slipmark.ledger.preflight.receipt import PreflightReceipt
from slipmark.ledger.store import NoLedgerError
from slipmark.workflows.attesting import LedgerDecisions
from slipmark.workflows.service.arguments import Arguments, optional
from slipmark.workflows.service.context import ToolContext
from slipmark.workflows.service.ledger_api import (
    MOST_PATHS,
    ApplicableRequest,
    CitationsRequest,
    LedgerApi,
)

REVIEWS_SHOWN = 50
NAMED = 5


class Intent(Arguments):
    action: str = Field(description="What you are about to do, in a sentence.")
    paths: list[str] = Field(
        default=[],
        max_length=MOST_PATHS,
        description="Files or folders that you will touch. They need not exist yet.",
    )
    repo: str | None = Field(default=None, description="OWNER/NAME, if `origin` does not say.")


class Mention(BaseModel):
    ref: str
    status: Status
    statement: str


class Candidate(Mention):
    unsure: str = Field(description="Why it may or may not apply.")
    unresolved_with: list[int] = []


class Rejected(Mention):
    reason: str | None
    objections: list[Objection]
    permalink: str | None


class Binding(Mention):
    id: int
    permalink: str | None
    paths: list[str]
    repo: str | None
    matched: list[Match]
    governs: list[str]
    replaced: list[Mention]
    pending: list[Mention]
    reason: str | None = optional(None, "Why it was decided.")
    ruled_out: list[RuledOut] = optional([], "Options that it rejects.")
    expires_at: datetime | None = optional(None, "When it stops binding.")
    rule: Mention | None = optional(None, "The rule that it is an exception to.")
    exceptions: list[Mention] = optional([], "Exceptions to it, which bind too.")


class Review(BaseModel):
    path: str
    state: State
    by: list[str]
    failures: list[dict[str, str]]


class Preflight(BaseModel):
    advice: str
    conflicts: list[Conflict]
    decisions: list[Binding] | None = Field(description="Null if there is no ledger to ask.")
    candidates: list[Candidate]
    pending: list[Mention]
    rejected: list[Rejected]
    reviews: list[Review] | None = Field(description="Null if the files could not be read.")
    notes: list[str]
    matching: Matching | None
    receipt: PreflightReceipt | None


def preflight(
    context: ToolContext, intent: Intent, environment: Mapping[str, str], *, quoting: bool = True
) -> Preflight:
    """Return the decisions and reviews that apply to an action. Read-only.

    Without `quoting`, the advice leaves out the sentences that quote a conflict or a decision.
    """
    if not intent.action.strip() and not intent.paths:
        raise InputError("Say what you are about to do in `action`, or name its `paths`.")
    reviews, notes, files = None, [], None
    if context.folder:
        checkout = overview.gate_root(context.root, environment)
        paths = [overview.locate(checkout, context.root, each) for each in intent.paths]
        files = _Files(checkout, list(dict.fromkeys(paths)))
        try:
            states = files.check(context)
            reviews = [_review(each) for each in states[:REVIEWS_SHOWN]]
            notes += _left_out(states[REVIEWS_SHOWN:])
        except DecisionsUnavailableError as error:
            if not isinstance(error.__cause__, NoLedgerError):
                raise
            notes.append("The gate could not check the files, since it needs a ledger here.")
        except SlipmarkError as error:
            notes.append(f"The gate could not check the files: {error}.")
    elif not context.folder_warning:
        notes.append("This server cannot read your files; `slipmark preflight` shows their state.")
    if context.folder_warning and intent.paths:
        notes.append(context.folder_warning)
        if any(each.state == "absent" for each in reviews or ()):
            reviews = None  # they may exist in the real project
    found: ApplicableDecisions | None = None
    try:
        api = context.api()
        found = api.applicable(files.plan(api, intent) if files else _plan_without_files(intent))
        notes[:0] = found.notes
    except NoLedgerError as error:
        notes.insert(0, f"No decision was checked: {error}.")
    advice = [*_on_decisions(found, intent.action, quoting), *_on_files(reviews, intent, found)]
    return Preflight(
        advice=" ".join(advice),
        conflicts=found.conflicts if found else [],
        decisions=[_binding(each) for each in found.binding] if found else None,
        candidates=[
            Candidate.model_validate(dict(each.decision) | {"unsure": each.why})
            for each in (found.candidates if found else [])
        ],
        pending=[_mention(each) for each in found.pending] if found else [],
        rejected=[Rejected.model_validate(dict(each)) for each in found.rejected] if found else [],
        reviews=reviews,
        notes=notes,
        matching=found.matching if found else None,
        receipt=found.receipt if found else None,
    )


class _Files:
    def __init__(self, checkout: Checkout, paths: list[str]) -> None:
        self._checkout = checkout
        self._paths = paths
        folders = [each for each in paths if each.endswith("/")]
        self._inside = {each: overview.files_in(checkout, each) for each in folders}
        self._cited: list[int] = []

    def plan(self, api: LedgerApi, intent: Intent) -> ApplicableRequest:
        """A decision's paths are from the repository's top level."""
        above = self._checkout.from_top("")
        paths = [above + each.removeprefix(EVERYWHERE) or EVERYWHERE for each in self._paths]
        repo = intent.repo or self._checkout.repo_name()
        if inside := [above + each for listed in self._inside.values() for each in listed]:
            governing = api.citations(CitationsRequest(governing=True)).decisions
            reached = applicable.reaches(governing, paths, repo)
            # One real file settles whether a pattern like `*.sql` reaches into a folder.
            for each in governing:
                if reached[each.id].possible and not reached[each.id].certain:
                    paths += governed(inside, applicable.as_governing(each), repo)[:1]
        known = {"paths": list(dict.fromkeys(paths)), "repo": repo, "cited": self._cited}
        return ApplicableRequest.parse(dict(intent) | known)

    def check(self, context: ToolContext) -> list[FileState]:
        """Run the gate. What the files' reviews cite then becomes part of the plan."""
        if not self._paths:
            return []
        checkout = self._checkout
        decisions = LedgerDecisions(context.api)
        report = verify(checkout.root, Options(), checkout.environment, decisions)
        inside = [each for listed in self._inside.values() for each in listed]
        states = overview.states(checkout, report, [*self._paths, *inside])
        self._cited = _cited_today(report, {each.path for each in states})
        return states


def _cited_today(report: Report, paths: set[str]) -> list[int]:
    cited = {
        citation
        for record in report.records
        if not paths.isdisjoint(each.path for each in record.subjects)
        for citation in record.decisions
    }
    today = {
        parse_ref(each.replacements[-1] if each.replacements else each.citation.ref)
        for each in report.decisions
        if each.citation in cited and each.state != "unknown"
    }
    return sorted(today)[-applicable.MOST_BINDING :]


def _plan_without_files(intent: Intent) -> ApplicableRequest:
    paths = [
        EVERYWHERE if each in (".", EVERYWHERE) else clean(each) + "/" * each.endswith("/")
        for each in intent.paths
    ]
    return ApplicableRequest.parse({**dict(intent), "paths": list(dict.fromkeys(paths))})


def _mention(decision: Decision) -> Mention:
    return Mention.model_validate(dict(decision))


def _binding(found: ApplicableDecision) -> Binding:
    around = {
        "replaced": [_mention(each) for each in found.replaced],
        "pending": [_mention(each) for each in found.pending],
        "rule": found.rule and _mention(found.rule),
        "exceptions": [_mention(each) for each in found.exceptions],
    }
    return Binding.model_validate(dict(found.decision) | dict(found) | around)


def _review(file: FileState) -> Review:
    failures = [
        {"status": each.status, "message": each.message, **({"fix": each.fix} if each.fix else {})}
        for each in file.results
        if each.status != VERIFIED
    ]
    by = list(dict.fromkeys(each.by for each in file.results if each.by))
    return Review(path=file.path, state=file.state, by=by, failures=failures[:NAMED])


def _left_out(files: Sequence[FileState]) -> list[str]:
    counts = Counter(each.state for each in files)
    tally = ", ".join(f"{count:,} {state}" for state, count in counts.items())
    return [f"More files are not listed: {tally}."] if files else []


def _on_decisions(found: ApplicableDecisions | None, action: str, quoting: bool) -> Iterator[str]:
    if found is None:
        yield "There is no ledger here, so what is binding is unknown: ask the team if it matters."
        return
    if quoting:
        yield from (each.advice for each in found.conflicts)
    for each in found.binding[:NAMED]:
        advice = f"Follow {each.decision.ref}"
        if each.replaced:
            advice += f", which replaced {_refs(each.replaced)}"
        if each.pending:
            advice += f"; it is challenged by {_refs(each.pending)}, but still binds"
        yield advice + "."
        yield from exceptions.advice(each.decision, each.rule, each.exceptions)
    if rest := found.binding[NAMED:]:
        yield f"Also follow {_refs([each.decision for each in rest])}."
    if quoting and found.binding and not found.conflicts and is_plan(action):
        yield comparison(found.binding[0].decision)
    for old in [each for each in found.candidates if each.decision.maybe_reversed][:NAMED]:
        yield f"Do not follow {old.decision.ref} without asking a person: {old.why}."
    if found.candidates:
        refs = _refs([each.decision for each in found.candidates])
        yield f"It is not clear whether {refs} applies: read the candidates, and ask if in doubt."
    if found.pending:
        yield f"Nobody has ratified {_refs(found.pending)}, so do not act on it yet."
    if found.rejected:
        yield f"The team turned down {_refs(found.rejected)}."
    if not found.binding and not found.candidates:
        yield "No binding decision was found, which is not permission: ask the team if it matters."


def _on_files(
    reviews: Sequence[Review] | None, intent: Intent, found: ApplicableDecisions | None
) -> Iterator[str]:
    if not intent.paths:
        return
    if reviews is None:
        yield "The files' review state is unknown."
        return
    sentences: dict[State, str] = {
        "refused": "The gate refuses {}: see why under its review.",
        "stale": "The review of {} no longer counts: review again.",
        "reviewed": "Changing {} will void its review.",
    }
    for state, sentence in sentences.items():
        if paths := [each.path for each in reviews if each.state == state]:
            yield sentence.format(_listed(paths))
    cited = found and _refs([each.decision for each in found.binding])
    yield f"When you are done, attest what you reviewed{f', citing {cited}' if cited else ''}."


def _refs(decisions: Sequence[Decision]) -> str:
    return _listed([each.ref for each in decisions])


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:NAMED]) + (" and others" if names[NAMED:] else "")
