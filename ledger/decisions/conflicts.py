"""Finds what a planned action brings in that a binding decision ruled out, and words the advice."""

from collections.abc import Sequence
from datetime import datetime
from sqlite3 import Connection

from pydantic import BaseModel, Field

from slipmark.engines.conflicts import plans
from slipmark.engines.conflicts.bans import Ban
from slipmark.engines.language.hosted import HostedModel
from slipmark.engines.language.prompts import find_conflicts
from slipmark.engines.language.words import words
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import bans, queries
from slipmark.ledger.decisions.queries import Decision
from slipmark.util.text import clipped, some

SHOWN = 5

_PHRASE_WORDS = 3
_QUOTED = 200


class Conflict(BaseModel):
    """The action brings in `name`, which `decision` ruled out.

    `ratified` is false for a name that no person confirmed. `by_model` marks a hosted model's
    finding, whose `why` quotes the decision.
    """

    decision: str
    name: str
    why: str | None
    ratified: bool
    statement: str
    permalink: str | None
    advice: str
    by_model: bool = Field(default=False, exclude_if=lambda by_model: not by_model)


def find(
    db: Connection,
    viewer: Viewer,
    action: str,
    nearest: Sequence[int],
    *,
    paths: Sequence[str] = (),
    repo: str | None = None,
) -> list[Conflict]:
    """Return the action's conflicts with the decisions nearest to it, which come best first."""
    if not plans.statements(action):
        return []
    places: list[str | None] = [*paths] if paths else [None]
    found = [
        ban
        for ban in bans.of_decisions(db, viewer, nearest)
        if any(ban.applies_to(path, repo) for path in places)
        and (plans.brings_in(action, ban.name) or _restates(action, ban, nearest[0]))
    ]
    decisions = queries.several(db, viewer, nearest) if found else []
    by_ref = {each.ref: each for each in decisions}
    return [
        _conflict(ban, by_ref[ban.decision].settled_at)
        for ban in found
        if not _is_chosen_nearer(ban, decisions)
    ][:SHOWN]


def ask_model(model: HostedModel, action: str, decisions: Sequence[Decision]) -> list[Conflict]:
    """Return the conflicts that a hosted model sees, each quoting its decision. Hold no lock."""
    by_ref = {each.ref: each for each in decisions if not each.maybe_reversed}
    if not by_ref or not plans.is_plan(action):
        return []
    return [
        Conflict(
            decision=each.ref,
            name=each.name,
            why=each.quote,
            ratified=False,
            statement=by_ref[each.ref].statement,
            permalink=by_ref[each.ref].permalink,
            advice=f'A model thinks that this conflicts with {each.ref}: "{each.quote}".',
            by_model=True,
        )
        for each in find_conflicts(model, action, {d.ref: d.statement for d in by_ref.values()})
    ]


def leading(found: Sequence[Conflict], advice: str) -> str:
    """Return the advice with the conflicts in front."""
    return " ".join([*(each.advice for each in found), advice])


def comparison(decision: Decision) -> str:
    """Return the advice for a plan in which no conflict was found, which may still have one."""
    advice = f'Compare your plan with {decision.ref} yourself: "{_quoted(decision.statement)}".'
    if decision.reason:
        advice += f" Why: {_quoted(decision.reason)}."
    if decision.ruled_out:
        advice += f" It rules out {some([clipped(each.name) for each in decision.ruled_out])}."
    return advice


def _restates(action: str, ban: Ban, nearest: int) -> bool:
    """Return whether the action has most of the words that set a rejected approach apart.

    Such words are common ones, so they count only for the decision that the action is about.
    """
    if ban.decision != queries.ref(nearest) or len(ban.name.split()) < _PHRASE_WORDS:
        return False
    own = set(words(ban.name)) - set(words(ban.statement))
    return bool(own) and 3 * len(own & set(words(plans.arriving(action)))) >= 2 * len(own)


def _is_chosen_nearer(ban: Ban, decisions: Sequence[Decision]) -> bool:
    """Return whether a decision nearer to the action chooses what a farther one ruled out."""
    for each in decisions:
        if each.ref == ban.decision:
            break
        if plans.brings_in(each.statement, ban.name) and not each.exception_to:
            return True
    return False


def _conflict(ban: Ban, settled_at: datetime | None) -> Conflict:
    day = f" on {settled_at.day} {settled_at:%B %Y}" if settled_at else ""
    how = f'replaced by "{_quoted(ban.statement)}"' if ban.replaced else "ruled out"
    why = f" Why: {_quoted(ban.why)}." if ban.why else ""
    inferred = "" if ban.ratified else " (inferred from its wording)"
    return Conflict(
        decision=ban.decision,
        name=ban.name,
        why=ban.why,
        ratified=ban.ratified,
        statement=ban.statement,
        permalink=ban.permalink,
        advice=f"This conflicts with {ban.decision}: {ban.name} was {how}{day}{inferred}.{why}",
    )


def _quoted(text: str) -> str:
    return clipped(text.rstrip("."), _QUOTED)
