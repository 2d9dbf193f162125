"""What an answer gives beside its verdict: the rule or exceptions, and what ended or lost."""

from sqlite3 import Connection

from pydantic import BaseModel

from slipmark.engines.conflicts.names import mentions
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import exceptions, queries, rejections
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.topics import Topics
from slipmark.ledger.history import Step
from slipmark.util.text import utc_minute


class Retired(Decision):
    """`retired_because` is the reason given for retiring it, or says that it expired."""

    retired_because: str | None


class Background(BaseModel):
    """`rule` is what the leading decision is an exception to; `exceptions` are those to it."""

    rule: Decision | None = None
    exceptions: list[Decision] = []
    rejected: list[Decision] = []
    retired: Retired | None = None


def find(
    topics: Topics, topic: str, leading: Decision | None, ended: Decision | None
) -> Background:
    """`leading` is the decision that binds or the best candidate, and `ended` one that ended."""
    db, viewer = topics.db, topics.viewer
    return Background(
        rule=leading and exceptions.rule_of(db, viewer, leading),
        exceptions=exceptions.exceptions_to(db, viewer, leading) if leading else [],
        rejected=rejections.rejected(topics, topic, leading),
        retired=_retired(db, viewer, ended) if ended and ended.status == "retired" else None,
    )


def advice(topic: str, binding: Decision | None, found: Background) -> list[str]:
    """Return the sentences that follow an answer's main advice."""
    sentences = []
    if binding:
        sentences += exceptions.advice(binding, found.rule, found.exceptions)
        sentences += _reasons(topic, binding) if rejections.asks_why(topic) else []
    # Asked for by number, its advice stays as released, and `retired` gives the rest.
    if (retired := found.retired) and topic.strip().upper() != retired.ref:
        sentences.append(f'It said: "{retired.statement}".')
        if retired.retired_because:
            sentences.append(f"Why it ended: {retired.retired_because.rstrip('.')}.")
        if retired.permalink:
            sentences.append(f"Source: {retired.permalink}")
    for each in found.rejected:
        reasons = [objection.reason for objection in each.objections] or [each.reason]
        why = "; ".join(filter(None, reasons)) if rejections.asks_why(topic) else ""
        sentences.append(f"The team turned down {each.ref}{f' ({why})' if why else ''}.")
    return sentences


def _reasons(question: str, decision: Decision) -> list[str]:
    asked = [each for each in decision.ruled_out if mentions(question, each.name)]
    sentences = [
        f"It ruled out {each.name}{f': {each.why}' if each.why else ''}".rstrip(".") + "."
        for each in asked or decision.ruled_out[: rejections.SHOWN]
    ]
    if decision.reason and not any(each.why for each in asked):
        return [f"Why: {decision.reason.rstrip('.')}.", *sentences]
    if decision.reason or any(each.why for each in decision.ruled_out):
        return sentences
    return [*sentences, "No reason was recorded."]


def _retired(db: Connection, viewer: Viewer, decision: Decision) -> Retired:
    steps = queries.history(db, viewer, decision.id, [Step.RETIRED])
    because = steps[-1].text if steps else None
    if decision.expired and decision.expires_at:
        because = f"It expired at {utc_minute(decision.expires_at)}"
    return Retired(**dict(decision), retired_because=because)
