"""Which topic a new statement replaces, and how sure that is: plainly, perhaps, or remotely.

A fitted model gives each topic a chance. Rules of wording then say whether the statement plainly
takes the likeliest one's place, since a model cannot tell a reversal from a near twin that also
holds: "Audit logs are kept for a year" beside "Access logs are kept for a week".
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from slipmark.engines.language.changes import Change, qualified_otherwise, same_pattern
from slipmark.engines.language.choices import coexist
from slipmark.engines.language.evidence import Evidence

# These are chances, against the other topics and against none of them.
_SURE = 0.75
_WORTH_SHOWING = 0.05  # in a question that is asked anyway
_WORTH_ASKING = 0.17  # that one of those shown is replaced
_WORTH_ASKING_AMONG_FEW, _FEW = 0.4, 10  # with few topics, the nearest has no competition

_POSSIBLE = -7.0  # log odds
_TWIN = 0.4  # by `same_pattern`
_UNRELATED, _RUNNERS_UP = 0.15, 5  # a cosine, and how many show what is usual in this ledger


@dataclass(frozen=True)
class Rival:
    topic: int
    score: float
    confident: bool  # plainly the same subject and a different choice
    plausible: bool = True  # likely enough to put before a person


@dataclass(frozen=True)
class Candidate:
    topic: int
    statement: Change
    odds: float  # log odds, against nothing being replaced
    binding: bool
    related: bool  # the two share a word, a kind or some meaning


def by_wording(new: Change, old: Change) -> Evidence:
    """Measure how a new statement is worded, alone and beside a topic's own statement."""
    differing = bool(new.subject_beyond(old) and old.subject_beyond(new))
    return {
        "announced": new.announced,
        "hinted": new.hinted,
        "other_names": bool(new.names - old.names and old.names - new.names),
        "gives_it_up": _gives_up(new, old),
        "twin": differing * same_pattern(new, old),
        "clash": old.is_displaced_by(new.claim),
    }


def by_nearness(cosines: Mapping[int, float]) -> dict[int, Evidence]:
    """Measure how near each topic is to the statement, and how far it stands out."""
    best, *rest = sorted([*cosines.values(), *[_UNRELATED] * _RUNNERS_UP], reverse=True)
    usual = sum(rest[:_RUNNERS_UP]) / _RUNNERS_UP
    return {
        topic: {
            "nearness": cosine,
            "margin": cosine - (rest[0] if cosine == best else best),
            "runners_up": usual,
        }
        for topic, cosine in cosines.items()
    }


def rank(new: Change, candidates: Sequence[Candidate]) -> list[Rival]:
    """Return the rivals among candidates that are in order of their odds, best first."""
    clashing = [each for each in candidates if each.statement.is_displaced_by(new.claim)]
    others = [c for c in candidates if c.related and c.odds >= _POSSIBLE and c not in clashing]
    chances = _chances(candidates)
    # "Aurora instead of Postgres" does not say which of two uses of Postgres it ends.
    one_subject = len({each.statement.claim.subject for each in clashing}) == 1
    confident = clashing if one_subject else []
    if not clashing:
        # "We're moving off Jira" needs no model, if only one topic chose Jira.
        named = [c for c in others if new.given_up & c.statement.names - c.statement.given_up]
        sure = [c for c in others if chances[c.topic] >= _SURE or [c] == named]
        confident = [each for each in sure if _is_plain(new, each.statement)]
    plausible = clashing + confident
    if not any(each.binding for each in plausible):
        plausible += _worth_asking(new, others, chances, few=len(candidates) < _FEW)
    ordered = sorted(clashing + others, key=lambda c: (c not in confident, c not in plausible))
    # What the rules put first is at least as likely as what follows it.
    scores = list(accumulate((chances[each.topic] for each in reversed(ordered)), max))
    return [Rival(c.topic, scores.pop(), c in confident, c in plausible) for c in ordered]


def _chances(candidates: Sequence[Candidate]) -> dict[int, float]:
    """A waiting proposal takes nothing from a binding decision: a statement can oppose both."""
    odds = {each.topic: math.exp(each.odds) for each in candidates}
    binding = 1 + sum(odds[each.topic] for each in candidates if each.binding)
    every = 1 + sum(odds.values())
    return {c.topic: odds[c.topic] / (binding if c.binding else every) for c in candidates}


def _gives_up(new: Change, old: Change) -> bool:
    """Return whether what the new statement ends is something that the old one chose."""
    ended = new.given_up - old.given_up
    return bool(ended) and (ended <= old.wording.terms or not ended.isdisjoint(old.products))


def _builds_on(new: Change, old: Change) -> bool:
    """Return whether it names the old choice and no other: "Postgres backups now run hourly"."""
    kept = old.products & new.wording.terms - new.given_up
    return bool(kept) and new.names <= old.wording.terms and not old.wording.gives_amount


def _is_plain(new: Change, old: Change) -> bool:
    """Return whether a statement that the rules could not split still plainly replaces another."""
    if coexist(new.claim, old.claim) or qualified_otherwise(new, old):
        return False
    ends_another = new.given_up and new.given_up.isdisjoint(old.wording.terms)
    if ends_another or _builds_on(new, old):
        return False
    alike = same_pattern(new, old) >= _TWIN
    if new.announced:
        return not (alike and old.announced)
    # A bare statement of fact is as often a twin, and a recent change is seldom undone in passing.
    return (new.hinted or new.explained) and not old.announced and not alike


def _worth_asking(
    new: Change, candidates: Sequence[Candidate], chances: Mapping[int, float], *, few: bool
) -> list[Candidate]:
    """Return the candidates to show. A needless question leaves two decisions in doubt."""
    needed = _WORTH_ASKING_AMONG_FEW if few and not new.announced else _WORTH_ASKING
    shown = [each for each in candidates if chances[each.topic] >= _WORTH_SHOWING]
    if sum(chances[each.topic] for each in shown if each.binding) >= needed:
        return shown
    return [each for each in shown if chances[each.topic] >= needed]
