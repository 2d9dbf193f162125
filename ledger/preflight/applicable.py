"""The decisions that apply to an action, by its meaning, its files and their reviews."""

from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Literal, NamedTuple

from pydantic import BaseModel

from slipmark.engines.gate.model.decisions import Governing
from slipmark.engines.gate.model.path_scope import EVERYWHERE, PathScope, reach
from slipmark.engines.gate.model.records import Citation
from slipmark.errors import InputError, SlipmarkError, UnavailableError
from slipmark.ledger import limits
from slipmark.ledger.access import UNCONFIRMED, Viewer
from slipmark.ledger.decisions import binding, citations, conflicts, exceptions, queries, reversals
from slipmark.ledger.decisions.binding import SHOWN, Answer, Matching
from slipmark.ledger.decisions.citations import Citable
from slipmark.ledger.decisions.conflicts import Conflict
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.question_scope import AskedFrom
from slipmark.ledger.log import entries
from slipmark.ledger.preflight.receipt import PreflightReceipt, ReceiptBody, ReceiptCitation, seal
from slipmark.ledger.store import Ledger

MOST_BINDING = 200

Match = Literal["meaning", "path", "review"]

_TRIES = 5


class ApplicableDecision(BaseModel):
    """`governs` are the paths, of those asked about, that it reaches."""

    decision: Decision
    matched: list[Match]
    governs: list[str]
    replaced: list[Decision]
    pending: list[Decision]
    rule: Decision | None = None
    exceptions: list[Decision] = []


class PossibleDecision(BaseModel):
    """A decision that binds, but perhaps not this action."""

    decision: Decision
    why: str


class ApplicableDecisions(BaseModel):
    """`pending` are unratified proposals on the action's topic."""

    binding: list[ApplicableDecision]
    candidates: list[PossibleDecision]
    pending: list[Decision]
    rejected: list[Decision] = []
    conflicts: list[Conflict] = []
    matching: Matching | None
    notes: list[str]
    receipt: PreflightReceipt | None


class PlannedAction(NamedTuple):
    action: str
    paths: Sequence[str]
    repo: str | None
    cited: Sequence[int]


def find_applicable(ledger: Ledger, viewer: Viewer, asked: PlannedAction) -> ApplicableDecisions:
    """All true of one size of the log, which the receipt names. It adds no entry."""
    asked = asked._replace(action=limits.verbatim("action", asked.action.strip(), limits.TOPIC))
    for _ in range(_TRIES):
        place = AskedFrom(repo=asked.repo)
        answer = (
            binding.find_answer(ledger, viewer, asked.action, asked=place) if asked.action else None
        )
        with ledger.reading() as db:
            if answer and _decided_since(db, answer.ledger.size):
                continue
            found = _applicable(db, viewer, asked, answer)
            ids = [each.decision.id for each in found.binding]
            cited = citations.look_up(db, viewer, ids, governing=False).decisions
            head = entries.head(db)
            break
    else:
        raise UnavailableError("Decisions kept changing during the check; ask again.")
    body = ReceiptBody(
        at=entries.timestamp(ledger.clock()),
        action=asked.action,
        paths=list(asked.paths),
        repo=asked.repo,
        size=head.size,
        head=head.hash,
        decisions=[ReceiptCitation(ref=queries.ref(each.id), entry=each.entry) for each in cited],
    )
    try:
        found.receipt = seal(ledger, body)
    except SlipmarkError as error:
        found.notes.append(f"There is no receipt: {error}")
    return found


def reaches(
    governing: Iterable[Citable], paths: Sequence[str], repo: str | None
) -> dict[int, PathScope]:
    return {
        each.id: reach(paths, as_governing(each), repo)
        for each in governing
        if each.binds and each.paths
    }


def as_governing(decision: Citable) -> Governing:
    citation = Citation(queries.ref(decision.id), decision.entry)
    return Governing(citation, decision.statement, tuple(decision.paths), decision.repo)


def _decided_since(db: Connection, size: int) -> bool:
    later = "SELECT 1 FROM entries WHERE seq > ? AND json_extract(body, '$.kind') LIKE 'decision.%'"
    return db.execute(later, (size,)).fetchone() is not None


def _replaced(db: Connection, viewer: Viewer, decision: Decision) -> list[Decision]:
    earlier = queries.several(db, viewer, decision.replaces)
    return [each for each in earlier if each.superseded_by == decision.id]


def _applicable(
    db: Connection, viewer: Viewer, asked: PlannedAction, answer: Answer | None
) -> ApplicableDecisions:
    governing = citations.look_up(db, viewer, [], governing=bool(asked.paths)).decisions
    reached = reaches(governing, asked.paths, asked.repo)
    meant, doubts = _by_meaning(answer, asked.repo) if answer else ([], {})
    ids = list(dict.fromkeys([*meant, *(n for n, each in reached.items() if each.certain)]))
    if len(ids) > MOST_BINDING:
        raise InputError(
            f"{len(ids):,} decisions govern these paths, and an answer can list only "
            f"{MOST_BINDING}; "
            "name the files that you will touch."
        )
    cited = [d.id for d in queries.several(db, viewer, asked.cited) if d.binds]
    ids = list(dict.fromkeys([*ids, *cited]))[:MOST_BINDING]
    unresolved = _unresolved(db, viewer, [*meant, *ids])
    ids = [each for each in ids if each not in unresolved]
    doubts = unresolved | {
        number: why for number, why in doubts.items() if number not in unresolved
    }
    for number, each in reached.items():
        if each.possible:
            doubts.setdefault(number, f"its paths could match a file in {each.possible[0]}")
    found = []
    for decision in queries.several(db, viewer, ids):
        governs = reached[decision.id].certain if decision.id in reached else []
        applicable = ApplicableDecision(
            decision=decision,
            matched=["meaning"] if decision.id in meant else [],
            governs=governs,
            replaced=_replaced(db, viewer, decision),
            pending=queries.challengers(db, viewer, decision.id)[:SHOWN],
            rule=exceptions.rule_of(db, viewer, decision),
            exceptions=exceptions.exceptions_to(db, viewer, decision),
        )
        if governs:
            applicable.matched.append("path")
        if decision.id in cited:
            applicable.matched.append("review")
        found.append(applicable)
    doubtful = [each for each in doubts if each not in ids]
    # A mere candidate comes with its partners too, and no cut may part them.
    shown = doubtful[: max(2 * SHOWN, len(unresolved))]
    partners = _unresolved(db, viewer, shown)
    doubts |= partners
    shown = list(dict.fromkeys([*partners, *shown]))
    notes = [UNCONFIRMED] if viewer.unconfirmed else []
    if left_out := len(set(doubtful) - set(shown)):
        notes.append(f"{left_out:,} more might apply; name files, not folders.")
    # Only the advice tells of a decision that has ended, or whose replacement is hidden.
    if answer and answer.advice.startswith("D-") and not partners:
        notes.append(answer.advice)
    challenges = {other.id for each in found for other in each.pending}
    return ApplicableDecisions(
        binding=found,
        candidates=[
            PossibleDecision(decision=each, why=doubts[each.id])
            for each in queries.several(db, viewer, shown)
        ],
        pending=[each for each in answer.pending if each.id not in challenges] if answer else [],
        rejected=answer.rejected if answer else [],
        conflicts=_conflicts(db, viewer, asked, answer, ids) if answer else [],
        matching=answer.matching if answer else None,
        notes=notes,
        receipt=None,
    )


def _conflicts(
    db: Connection, viewer: Viewer, asked: PlannedAction, answer: Answer, governing: list[int]
) -> list[Conflict]:
    """Check the action against the decisions on its subject and its files, at those files."""
    named = [queries.parse_ref(each.decision) for each in answer.conflicts]
    nearest = list(dict.fromkeys([*(each.id for each in answer.candidates), *governing, *named]))
    # A folder stands for a file in it.
    paths = [each + "_" * each.endswith("/") for each in asked.paths if each != EVERYWHERE]
    found = conflicts.find(db, viewer, asked.action, nearest, paths=paths, repo=asked.repo)
    return found + [each for each in answer.conflicts if each.by_model]


def _unresolved(db: Connection, viewer: Viewer, ids: Sequence[int]) -> dict[int, str]:
    """Return those that are unresolved, with their partners, the later first, each with why."""
    found: dict[int, str] = {}
    for decision in queries.several(db, viewer, ids):
        for each in reversals.with_partners(db, viewer, decision) if decision.is_unresolved else ():
            found.setdefault(each.id, reversals.why_unresolved(db, each))
    return found


def _by_meaning(answer: Answer, repo: str | None) -> tuple[list[int], dict[int, str]]:
    decision = answer.decision
    if decision is None:
        return [], {each.id: _doubt(each, repo) for each in answer.leads}
    if _is_elsewhere(decision, repo):
        return [], {decision.id: _doubt(decision, repo)}
    return [decision.id], {}


def _is_elsewhere(decision: Decision, repo: str | None) -> bool:
    return bool(decision.repo and repo and decision.repo.lower() != repo.lower())


def _doubt(decision: Decision, repo: str | None) -> str:
    if _is_elsewhere(decision, repo):
        return f"it may be about this action, but was made for {decision.repo}"
    return "it may be about this action"
