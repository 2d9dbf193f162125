"""The question that agents ask: what is binding on this topic?"""

from dataclasses import dataclass, field
from datetime import datetime
from sqlite3 import Connection
from typing import Literal

from pydantic import BaseModel

from slipmark.engines.conflicts.plans import is_plan
from slipmark.engines.language.matching import RELEVANT
from slipmark.engines.language.prompts import choose
from slipmark.ledger import limits
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import (
    background,
    conflicts,
    point_in_time,
    queries,
    question_scope,
    reversals,
)
from slipmark.ledger.decisions.background import Background, Retired
from slipmark.ledger.decisions.conflicts import Conflict
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.question_scope import ANYWHERE, AskedFrom
from slipmark.ledger.decisions.topics import Topics
from slipmark.ledger.log import entries
from slipmark.ledger.store import Ledger

Verdict = Literal["binding", "unsure", "open", "none"]
Matching = Literal[
    "words and meaning",
    "words only",
    "words, while meanings are indexed",
    "chosen by a hosted model",
]

SHOWN = 5

_CHECKED = 10


class Candidate(Decision):
    score: float


class LedgerHead(BaseModel):
    size: int
    head: str


class Answer(BaseModel):
    verdict: Verdict
    binding: bool
    topic: str
    advice: str
    decision: Decision | None
    candidates: list[Candidate]
    replaced: list[Decision]
    pending: list[Decision]
    conflicts: list[Conflict] = []
    matching: Matching
    ledger: LedgerHead
    as_of: datetime | None = None
    visibility_confirmed: bool = True
    rule: Decision | None = None
    exceptions: list[Decision] = []
    rejected: list[Decision] = []
    retired: Retired | None = None
    # The rest repeats the above under the names that clients of Settled read.
    decision_id: int | None
    statement: str | None
    owner: str | None
    settled_on: datetime | None
    anchor_quote: str | None
    permalink: str | None
    status: Literal["settled", "proposed", "contested", "none"]
    note: str

    @property
    def background(self) -> Background:
        return Background(**{name: getattr(self, name) for name in Background.model_fields})

    @property
    def verdict_advice(self) -> str:
        """The advice without its conflicts and background, for a view that draws those."""
        advice = self.advice.removeprefix(conflicts.leading(self.conflicts, ""))
        rest = " ".join(background.advice(self.topic, self.decision, self.background))
        if self.decision:
            advice = advice.removesuffix(f" {conflicts.comparison(self.decision)}")
        return advice.replace(f" {rest}", "") if rest else advice

    @property
    def leads(self) -> list[Candidate]:
        """The candidates, less those that are listed only because nothing is closer."""
        weak = self.verdict in ("none", "open")
        return [each for each in self.candidates if not weak or each.score >= RELEVANT]


@dataclass
class _Finding:
    verdict: Verdict
    candidates: list[Candidate] = field(default_factory=list)
    pending: list[Decision] = field(default_factory=list)
    ended: Decision | None = None
    nearest: list[int] = field(default_factory=list)  # that bind, however far
    doubt: str | None = None
    unresolved: list[Decision] = field(default_factory=list)
    undecided: dict[str, str] = field(default_factory=dict)


def is_binding(
    ledger: Ledger,
    viewer: Viewer,
    topic: str,
    as_of: datetime | None = None,
    *,
    consult: bool = True,
    asked: AskedFrom = ANYWHERE,
) -> Answer:
    """Answer a keyword, a question, a planned action or a reference such as D-12.

    With `consult`, a hosted model may be called, so hold no lock or snapshot.
    """
    answer = find_answer(ledger, viewer, topic, as_of, consult=consult, asked=asked)
    if as_of:
        return _in_the_past(answer, as_of)
    advice = conflicts.leading(answer.conflicts, answer.advice)
    if answer.decision and not answer.conflicts and is_plan(topic):
        advice += f" {conflicts.comparison(answer.decision)}"
    return answer.model_copy(update={"advice": advice, "note": advice})


def find_answer(
    ledger: Ledger,
    viewer: Viewer,
    topic: str,
    as_of: datetime | None = None,
    *,
    consult: bool = True,
    asked: AskedFrom = ANYWHERE,
) -> Answer:
    """Return the answer of `is_binding`, with advice that leaves its conflicts to the caller."""
    limits.verbatim("topic", topic, limits.TOPIC)
    answer, undecided = _look_up(ledger, viewer, topic, as_of, asked)
    model = ledger.hosted if consult else None
    if model and undecided and (chosen := choose(model, topic, undecided)):
        # The ledger may have changed during the call.
        answer, _ = _look_up(ledger, viewer, topic, as_of, asked, chosen)
    if model and not answer.conflicts and not queries.refs_in(topic):
        answer.conflicts = conflicts.ask_model(model, topic, answer.leads)
    return answer


def _look_up(
    ledger: Ledger,
    viewer: Viewer,
    topic: str,
    as_of: datetime | None,
    asked: AskedFrom,
    chosen: str | None = None,
) -> tuple[Answer, dict[str, str]]:
    """The answer, and by ref the statements that a hosted model may choose among."""
    matching = _matching(ledger)
    with point_in_time.reading(ledger, as_of) as db:
        topics = Topics(db, viewer, ledger.index)
        finding = _by_reference(topics, topic) or _by_matching(topics, topic, asked)
        if finding.ended and finding.ended.status == "superseded":
            finding.verdict = "unsure"
        if chosen in finding.undecided:
            finding.verdict, matching = "binding", "chosen by a hosted model"
            finding.candidates.sort(key=lambda each: each.ref != chosen)
        _add_unresolved(db, viewer, finding)
        leading = finding.candidates[0] if finding.candidates and _is_reached(finding) else None
        around = background.find(topics, topic, leading, finding.ended)
        answer = _answer(topics, topic, finding, matching, around)
        nearest = finding.nearest or [each.id for each in finding.candidates]
        answer.conflicts = conflicts.find(db, viewer, topic, nearest, repo=asked.repo)
        return answer, finding.undecided


def _add_unresolved(db: Connection, viewer: Viewer, finding: _Finding) -> None:
    """List each candidate with those that it is unresolved with, and never call it binding."""
    if not any(each.is_unresolved for each in finding.candidates):
        return
    best = finding.candidates[0]
    listed: dict[int, Candidate] = {}
    for each in finding.candidates:
        group = reversals.with_partners(db, viewer, each)
        if each is best and best.is_unresolved and _is_reached(finding):
            finding.verdict, finding.unresolved, finding.undecided = "unsure", group, {}
        listed |= {d.id: _scored(d, each.score) for d in group if d.id not in listed}
    finding.candidates = list(listed.values())


def _is_reached(finding: _Finding) -> bool:
    """Return whether the first candidate is about the question, and not merely the nearest."""
    return finding.verdict in ("binding", "unsure") or finding.candidates[0].score >= RELEVANT


def _matching(ledger: Ledger) -> Matching:
    if not ledger.index.catch_up():
        return "words, while meanings are indexed"
    return "words and meaning" if ledger.index.matcher.embedder else "words only"


def _by_reference(topics: Topics, topic: str) -> _Finding | None:
    refs = queries.refs_in(topic)
    named = topics.decisions(refs)
    if not named:
        alone = len(refs) == 1 and len(topic.split()) == 1
        return _Finding("none") if alone else None
    today = topics.decisions(list(dict.fromkeys(topics.today(d.id) for d in named)))
    settled = [_scored(each, 1.0) for each in today if each.binds]
    pending = [each for each in today if each.is_open]
    if len(today) > 1 and settled:
        return _Finding("unsure", settled, pending)
    if settled:
        return _Finding("binding", settled)
    # Asked about a proposal, an agent must also learn what still applies in its place.
    opposed = [topics.today(other) for each in today for other in each.replaces]
    standing = [
        _scored(each, 1.0) for each in topics.decisions(list(dict.fromkeys(opposed))) if each.binds
    ]
    if pending:
        return _Finding("open", standing, pending)
    return _Finding("none", standing, ended=today[0])


def _by_matching(topics: Topics, topic: str, asked: AskedFrom) -> _Finding:
    judgement, doubt = question_scope.judge(topics, topic, asked)
    matches = {match.topic: match for match in judgement.matches}
    nothing_settled = judgement.verdict in ("none", "open")
    offered = [
        match.topic
        for match in judgement.matches
        if match.standing == "settled" and (match.near or not nothing_settled)
    ][:SHOWN]
    unsettled = [m.topic for m in judgement.matches if m.relevant and m.standing != "settled"]
    shown = [topic for topic in matches if topic in offered or topic in unsettled]
    found = topics.decisions(shown)
    relevant = [each for each in found if matches[each.id].relevant]
    finding = _Finding(
        judgement.verdict,
        candidates=[_scored(each, matches[each.id].score) for each in found if each.id in offered],
        pending=[each for each in relevant if each.is_open],
        doubt=doubt,
        nearest=[m.topic for m in judgement.matches if m.standing == "settled"][:_CHECKED],
    )
    if judgement.verdict != "binding" and relevant and not relevant[0].binds:
        finding.ended = None if relevant[0].is_open else relevant[0]
    # Which of two decisions that conflict should stand is for people to say.
    if judgement.verdict == "unsure" and not judgement.conflict and not finding.ended:
        finding.undecided = {d.ref: d.statement for d in relevant if d.id in offered}
    return finding


def _answer(
    topics: Topics,
    topic: str,
    finding: _Finding,
    matching: Matching,
    around: Background,
) -> Answer:
    db, viewer = topics.db, topics.viewer
    decision, replaced, pending = None, [], finding.pending
    if finding.verdict == "binding":
        (decision,) = topics.decisions([finding.candidates[0].id])
        replaced = _ancestors(topics, decision)
    challengers = []
    if finding.verdict in ("binding", "unsure") and finding.candidates:
        challengers = queries.challengers(db, viewer, finding.candidates[0].id)
    pending = list({each.id: each for each in challengers + pending}.values())
    advice = _advice(finding, replaced, challengers if decision else pending)
    advice = " ".join([advice, *background.advice(topic, decision, around)])
    advice = advice if decision else viewer.qualified(advice)
    head = entries.head(db)
    contested = any(each.status == "contested" for each in pending)
    open_status: Literal["contested", "proposed"] = "contested" if contested else "proposed"
    return Answer(
        verdict=finding.verdict,
        binding=decision is not None,
        topic=topic,
        advice=advice,
        decision=decision,
        candidates=finding.candidates[: max(SHOWN, len(finding.unresolved))],
        replaced=replaced,
        pending=pending[:SHOWN],
        matching=matching,
        visibility_confirmed=not viewer.unconfirmed,
        ledger=LedgerHead(size=head.size, head=head.hash),
        decision_id=decision.id if decision else None,
        statement=decision.statement if decision else None,
        owner=decision.author if decision else None,
        settled_on=decision.settled_at if decision else None,
        anchor_quote=decision.quote if decision else None,
        permalink=decision.permalink if decision else None,
        status="settled" if decision else open_status if pending else "none",
        note=advice,
        **vars(around),
    )


def _in_the_past(answer: Answer, as_of: datetime) -> Answer:
    then = f"{answer.decision.ref} was" if answer.decision else "no decision was clearly"
    advice = f"At {entries.timestamp(as_of)} {then} binding; ask about today before you act."
    return answer.model_copy(update={"as_of": as_of, "advice": advice, "note": advice})


def _ancestors(topics: Topics, decision: Decision) -> list[Decision]:
    """What a decision superseded, nearest first."""
    found = [decision]
    for each in found:
        if len(found) > 2 * SHOWN:
            break
        earlier = topics.decisions(each.replaces)
        found += [other for other in earlier if other.superseded_by == each.id]
    return found[1:]


def _advice(finding: _Finding, replaced: list[Decision], pending: list[Decision]) -> str:
    best = finding.candidates[0].ref if finding.candidates else None
    if finding.verdict == "binding":
        advice = f"Follow {best}"
        if replaced:
            advice += f", which replaced {_listed(replaced)}"
        if pending:
            advice += f"; it is challenged by {_listed(pending)}, but binds until one is ratified"
        return f"{advice}. {finding.candidates[0].quote_note or ''}".rstrip()
    if finding.unresolved:
        return reversals.advice(finding.unresolved)
    if finding.ended and finding.ended.status == "superseded":
        return (
            f"{finding.ended.ref} no longer binds, and what replaced it is not available to you, "
            "so ask a person before you act."
        )
    if finding.doubt:
        return f"{finding.doubt} Ask if in doubt."
    if finding.verdict == "unsure":
        return "No one decision clearly governs this: read the candidates, and ask if in doubt."
    instead = f"; {best} still binds" if best and finding.candidates[0].score >= RELEVANT else ""
    if finding.verdict == "open":
        return f"Nobody has ratified {_listed(pending)}, so do not act on it yet{instead}."
    if finding.ended:
        return (
            f"{finding.ended.ref} was {finding.ended.status} and does not bind, "
            f"which is not permission{instead}."
        )
    return "No decision was found, which is not permission: ask the team if it matters."


def _listed(found: list[Decision]) -> str:
    more = f" and {len(found) - SHOWN} more" if len(found) > SHOWN else ""
    return ", ".join(each.ref for each in found[:SHOWN]) + more


def _scored(decision: Decision, score: float) -> Candidate:
    return Candidate.model_validate(vars(decision) | {"score": round(score, 3)})
