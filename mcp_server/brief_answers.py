"""The brief form of each answer about decisions: every fact once, and only what is relevant.

Advice names decisions by their refs, and never quotes what the answer already gives.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from slipmark.engines.conflicts.names import mentions
from slipmark.engines.conflicts.plans import is_plan
from slipmark.engines.language.matching import RELEVANT
from slipmark.ledger.decisions import exceptions
from slipmark.ledger.decisions.background import Retired
from slipmark.ledger.decisions.binding import Answer, Candidate
from slipmark.ledger.decisions.conflicts import Conflict
from slipmark.ledger.decisions.queries import Decision, ref
from slipmark.ledger.decisions.rejections import asks_why
from slipmark.mcp_server.shortening import Limits, cut, fit, whole_or_none
from slipmark.mcp_server.tool import Json, without_empty
from slipmark.util.text import utc_minute
from slipmark.workflows.preflight import Binding, Mention, Preflight, Rejected
from slipmark.workflows.preflight import Candidate as Uncertain
from slipmark.workflows.service.ledger_api import DecisionPage

# With the JSON-RPC envelope and HTTP's event framing, this is under 1,200 bytes.
PLAIN_BYTES = 920
BYTES_FOR_EACH_MORE = 600

_USUAL_MATCHING = ("words and meaning", None)


def binding(answer: Answer, *, full: bool) -> Json:
    """Return the answer of `is_binding`."""
    decision, candidates = answer.decision, _near(answer)
    leading = [decision] if decision else candidates
    # A rule and its exceptions are often candidates too.
    rule = answer.rule if answer.rule and not _among(answer.rule.ref, leading) else None
    excepted = [each for each in answer.exceptions if not _among(each.ref, leading)]
    described = [*leading, *excepted, *filter(None, [rule])]
    proposals = [*answer.pending, *answer.rejected]
    # Next to a binding decision, proposals get only the space that is left, unless asked about.
    in_detail = not decision or bool(answer.rejected and asks_why(answer.topic))

    def build(limits: Limits) -> Json:
        describe = partial(_decision, answer.topic, answer.conflicts, limits)
        lesser = limits if in_detail else limits.for_asides()
        return {
            "verdict": answer.verdict,
            "advice": advice,
            "conflicts": _conflicts(answer.conflicts, described, limits),
            "decision": decision and describe(decision),
            "replaced": _mentions(answer.replaced, limits.for_asides()),
            "candidates": [describe(each) for each in candidates],
            "rule": rule and describe(rule),
            "exceptions": [describe(each) for each in excepted],
            "pending": _mentions(answer.pending, lesser),
            "rejected": _rejected(answer.rejected, lesser),
            "retired": answer.retired and _retired(answer.retired, limits),
            "matching": None if answer.matching in _USUAL_MATCHING else answer.matching,
        }

    advice = " ".join(_binding_advice(answer))
    more = len(described) - bool(decision) + len(answer.conflicts) + bool(answer.retired)
    more += len(proposals) if in_detail else 0
    return fit(build, PLAIN_BYTES + more * BYTES_FOR_EACH_MORE, full=full)


def preflight(found: Preflight, action: str, *, receipt: bool, full: bool) -> Json:
    """Return the answer of `preflight`, given one whose advice quotes no decision."""
    decisions = found.decisions or []
    quoted = {each.ref for each in (*decisions, *found.candidates)}
    quoted |= {each.decision for each in found.conflicts}
    advice = [*_conflict_advice(found.conflicts), found.advice]
    if decisions and not found.conflicts and is_plan(action):
        advice.append(_compare([each.ref for each in decisions]))

    def build(limits: Limits) -> Json:
        return {
            "advice": " ".join(advice),
            "conflicts": _conflicts(found.conflicts, decisions, limits),
            "decisions": [
                _decision(action, found.conflicts, limits, each) | _related(each, quoted, limits)
                for each in decisions
            ],
            "candidates": [_candidate(each, found.conflicts, limits) for each in found.candidates],
            "pending": _mentions(found.pending, limits),
            "rejected": _rejected(found.rejected, limits),
            "matching": None if found.matching in _USUAL_MATCHING else found.matching,
        }

    listed = [*decisions, *found.conflicts, *found.candidates, *found.pending, *found.rejected]
    answer = fit(build, PLAIN_BYTES + len(listed) * BYTES_FOR_EACH_MORE, full=full)
    answer |= without_empty(found.model_dump(mode="json", include={"reviews", "notes"}))
    if receipt and found.receipt:
        answer["receipt"] = found.receipt.model_dump(mode="json", exclude_none=True)
    return answer


def page(found: DecisionPage, *, full: bool) -> Json:
    """Return the answer of `query_decisions`."""
    notes = [] if found.decisions else ["No decision was found, which is not permission."]
    if not found.visibility_confirmed:
        notes.append("Some are left out until Slack confirms who may see them; ask again soon.")

    def build(limits: Limits) -> Json:
        return {
            "decisions": [
                _mention(each, limits)
                | {
                    "status": each.status,
                    "superseded_by": each.superseded_by and ref(each.superseded_by),
                    "maybe_reversed": each.maybe_reversed or None,
                    "reason": cut(each.reason, limits.reason),
                    "permalink": whole_or_none(each.permalink, limits.link),
                }
                for each in found.decisions
            ],
            "next_cursor": found.next_cursor,
            "notes": notes,
        }

    return fit(build, PLAIN_BYTES + len(found.decisions) * BYTES_FOR_EACH_MORE, full=full)


def _near(answer: Answer) -> list[Candidate]:
    """Return the candidates that may be about the question. A binding answer needs none."""
    if answer.decision:
        return []
    if answer.verdict != "unsure":
        return answer.leads
    best = max((each.score for each in answer.candidates), default=0.0)
    return [each for each in answer.candidates if each.score >= min(RELEVANT, best / 10)]


def _binding_advice(answer: Answer) -> Iterator[str]:
    if answer.as_of:
        yield answer.advice
        return
    yield from _conflict_advice(answer.conflicts)
    yield answer.verdict_advice
    if decision := answer.decision:
        if answer.rule or answer.exceptions:
            yield from exceptions.advice(decision, answer.rule, answer.exceptions)
        if not answer.conflicts and is_plan(answer.topic):
            yield _compare([decision.ref])
    if answer.rejected:
        yield f"The team turned down {', '.join(each.ref for each in answer.rejected)}."


def _conflict_advice(conflicts: Sequence[Conflict]) -> Iterator[str]:
    for each in conflicts:
        inferred = "" if each.ratified else " (inferred)"
        yield f"This conflicts with {each.decision}, which ruled out {each.name}{inferred}."


def _compare(refs: Sequence[str]) -> str:
    return f"Compare your plan with {refs[0] if len(refs) == 1 else 'each decision'} yourself."


def _conflicts(
    conflicts: Sequence[Conflict], described: Sequence[Decision | Binding], limits: Limits
) -> list[Json]:
    """Each gives its decision's statement and link, unless the answer has them elsewhere."""
    listed, known = [], {each.ref for each in described}
    reasons = {each.ref: each.reason for each in described}
    for each in conflicts:
        conflict = each.model_dump(include={"decision", "name", "ratified", "by_model"})
        if each.why != reasons.get(each.decision):
            conflict["why"] = cut(each.why, limits.reason)
        if each.decision not in known:
            conflict["statement"] = cut(each.statement, limits.statement)
            conflict["permalink"] = whole_or_none(each.permalink, limits.link)
        known.add(each.decision)
        listed.append(conflict)
    return listed


def _decision(
    question: str, conflicts: Sequence[Conflict], limits: Limits, decision: Decision | Binding
) -> Json:
    paths = [each for each in decision.paths if whole_or_none(each, limits.name)][: limits.items]
    described = _mention(decision, limits) | {
        "reason": cut(_unless_in(decision.reason, decision.statement), limits.reason),
        "ruled_out": _ruled_out(decision, question, conflicts, limits),
        "paths": paths + ["…"] * (paths != decision.paths),
        "repo": cut(decision.repo, limits.name),
        "expires_at": decision.expires_at and utc_minute(decision.expires_at),
        "permalink": whole_or_none(decision.permalink, limits.link),
    }
    if isinstance(decision, Decision):
        described["maybe_reversed"] = decision.maybe_reversed or None
        if not decision.permalink:
            described["source"] = whole_or_none(decision.source, limits.name)
    return described


def _related(decision: Binding, quoted: Collection[str], limits: Limits) -> Json:
    """`quoted` are the refs of the decisions whose statements the answer has elsewhere."""
    rule = decision.rule
    return {
        "replaced": _mentions(decision.replaced, limits.for_asides()),
        "pending": _mentions(decision.pending, limits.for_asides()),
        "rule": _mention(rule, limits) if rule and rule.ref not in quoted else None,
        "exceptions": _mentions([e for e in decision.exceptions if e.ref not in quoted], limits),
    }


def _candidate(candidate: Uncertain, conflicts: Sequence[Conflict], limits: Limits) -> Json:
    in_conflict = any(each.decision == candidate.ref for each in conflicts)
    named = {"ref": candidate.ref} if in_conflict else _mention(candidate, limits)
    return named | {"unsure": candidate.unsure}


def _ruled_out(
    decision: Decision | Binding, question: str, conflicts: Sequence[Conflict], limits: Limits
) -> list[Json]:
    """An option that was asked about comes first, and keeps its reason longest."""
    asked = [each for each in decision.ruled_out if mentions(question, each.name)]
    options = [*asked, *(each for each in decision.ruled_out if each not in asked)]
    said = [decision.statement, decision.reason, *(each.why for each in conflicts)]
    return [
        {
            "name": cut(each.name, limits.name),
            "why": cut(
                _unless_in(each.why, *said), limits.reason if each in asked else limits.aside
            ),
            "inferred": each.inferred or None,
        }
        for each in options[: limits.items]
    ]


def _mentions(decisions: Sequence[Decision | Mention], limits: Limits) -> list[Json]:
    """The advice names these decisions, so one is listed only if its statement fits."""
    return [_mention(each, limits) for each in decisions if cut(each.statement, limits.statement)]


def _retired(decision: Retired, limits: Limits) -> Json:
    return _mention(decision, limits) | {
        "retired_because": cut(decision.retired_because, limits.reason),
        "permalink": whole_or_none(decision.permalink, limits.link),
    }


def _rejected(proposals: Sequence[Decision | Rejected], limits: Limits) -> list[Json]:
    return [
        _mention(each, limits)
        | {
            "reason": cut(each.reason, limits.reason),
            "objections": [
                why for against in each.objections if (why := cut(against.reason, limits.reason))
            ],
        }
        for each in proposals
        if cut(each.statement, limits.statement)
    ]


def _mention(decision: Decision | Mention, limits: Limits) -> Json:
    return {"ref": decision.ref, "statement": cut(decision.statement, limits.statement)}


def _among(wanted: str, decisions: Sequence[Decision | Mention]) -> bool:
    return any(each.ref == wanted for each in decisions)


def _unless_in(text: str | None, *others: str | None) -> str | None:
    said = text and any(text.rstrip(".").casefold() in each.casefold() for each in others if each)
    return None if said else text
