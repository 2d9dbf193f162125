"""The question on a card: does this decision replace that one, or do both stand?"""

from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection

from slipmark.ledger.access import EVERYTHING, Viewer, reaches_audience
from slipmark.ledger.decisions import pairs, queries
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.replay import KEEP, PAIR, REPLACE
from slipmark.ledger.history import Step
from slipmark.ledger.store import Transaction

MOST_PARTNERS = 20


@dataclass(frozen=True)
class Choice:
    """One person's answer: the decisions to replace, and those to keep beside it."""

    replaces: Sequence[int] = ()
    keeps: Sequence[int] = ()


def candidates(db: Connection, decision: Decision) -> list[Decision]:
    """Return the binding decisions that its card asks about, the likeliest first.

    `decision` must be read with nothing hidden, and nothing is hidden in the result.
    """
    if not decision.is_open:
        states = pairs.states(db, decision.id)
        earlier = [each for each in decision.unresolved_with if states[each] == "may_reverse"]
        likeliest = [each for each in decision.replaces + decision.may_replace if each in earlier]
        return queries.several(db, EVERYTHING, list(dict.fromkeys(likeliest + earlier)))
    # Of two related proposals, whichever is ratified second asks about the first.
    proposed_since = db.execute(
        "SELECT decision FROM links WHERE other = ? AND kind = 'may_replace'", (decision.id,)
    )
    linked = [*decision.replaces, *decision.rivals, *decision.may_replace]
    found = binding_today(db, linked + [other for (other,) in proposed_since])
    return [each for each in found if reaches_audience(db, decision.channel, each.channel)]


def binding_today(db: Connection, ids: Sequence[int]) -> list[Decision]:
    """Return what binds today at the end of each one's chain of replacements."""
    found = {}
    for each in queries.several(db, EVERYTHING, ids):
        chain = {each.id: each}
        latest = each
        while latest.superseded_by and latest.superseded_by not in chain:
            latest = chain[latest.superseded_by] = queries.get(db, EVERYTHING, latest.superseded_by)
        if latest.binds:
            found[latest.id] = latest
    return list(found.values())


def with_partners(db: Connection, viewer: Viewer, decision: Decision) -> list[Decision]:
    """Return a decision, those that it is unresolved with, and any that may have reversed those.

    A decision that may have reversed another comes before it.
    """
    if not decision.unresolved_with:
        return [decision]
    ordered: dict[int, Decision] = {}
    seen: set[int] = set()

    def add_after_later_ones(each: Decision) -> None:
        seen.add(each.id)
        for other in queries.several(db, viewer, later_partners(db, each)):
            if other.id not in seen and len(seen) < MOST_PARTNERS:
                add_after_later_ones(other)
        ordered[each.id] = each

    add_after_later_ones(decision)
    earlier = [other for other in decision.unresolved_with if other not in seen]
    return [*ordered.values(), *queries.several(db, viewer, earlier[:MOST_PARTNERS])]


def later_partners(db: Connection, decision: Decision) -> list[int]:
    """Return the visible decisions that may have reversed this one, the latest first."""
    states = pairs.states(db, decision.id) if decision.maybe_reversed else {}
    return [each for each in decision.unresolved_with if states.get(each) == "may_be_reversed"]


def why_unresolved(db: Connection, decision: Decision) -> str:
    if decision.maybe_reversed:
        later = " or ".join(map(queries.ref, later_partners(db, decision))) or "a later decision"
        return f"{later} may have reversed it, and nobody has said"
    earlier = " or ".join(map(queries.ref, decision.unresolved_with))
    return f"it may have reversed {earlier}, and nobody has said"


def advice(group: Sequence[Decision]) -> str:
    """Return what to tell an agent about the result of `with_partners`."""
    latest, *earlier = group
    if latest.maybe_reversed:
        return (
            f"{latest.ref} may have been reversed by a decision that is not available to you, "
            "so ask a person before you act."
        )
    refs = " or ".join(each.ref for each in earlier)
    return (
        f"{latest.ref} is later and may have reversed {refs}, but nobody has said. Do not follow "
        f"{refs} against {latest.ref}, and ask a person if they conflict."
    )


def restates(decision: Decision, other: Decision) -> bool:
    """Return whether a proposal only says again what a decision that it replaces says."""
    return other.id in decision.replaces and _words(decision) == _words(other)


def completed(db: Connection, decision: Decision, choice: Choice) -> Choice:
    """Return a choice with what follows from it.

    A proposal always replaces what it restates. A decision that is unresolved with a replaced one
    is not kept just because the other was picked: that question passes to the replacement.
    """
    proposed = queries.several(db, EVERYTHING, decision.replaces if decision.is_open else [])
    restated = [each.id for each in proposed if each.binds and restates(decision, each)]
    picked = queries.several(db, EVERYTHING, choice.replaces)
    undecided = {other for each in picked for other in each.unresolved_with}
    replaces = {*choice.replaces, *restated}
    return Choice(sorted(replaces), sorted(set(choice.keeps) - replaces - undecided))


def passes_on_paths(db: Connection, decision: Decision, replaced: Decision) -> bool:
    """Return whether choosing to replace a decision also takes over its paths."""
    return (
        bool(replaced.paths)
        and not (decision.paths or decision.repo)
        and replaced.id not in decision.replaces
        and reaches_audience(db, replaced.channel, decision.channel)
    )


def take_over_paths(tx: Transaction, by: str, decision: Decision, replaced: Sequence[int]) -> None:
    """Give a decision the paths of what it just replaced, or nothing would govern those files."""
    for each in queries.several(tx.db, EVERYTHING, replaced):
        if passes_on_paths(tx.db, decision, each):
            tx.record(
                "decision.scoped",
                {"decision": decision.id, "by": by, "paths": each.paths, "repo": each.repo},
            )
            return


def give_back_paths(tx: Transaction, by: str, decision: int, restored: Sequence[int]) -> None:
    """Undo `take_over_paths`, unless someone has set the paths since."""
    scoped = queries.history(tx.db, EVERYTHING, decision, [Step.SCOPED])
    for each in restored if scoped else ():
        ended = queries.history(tx.db, EVERYTHING, each, [Step.SUPERSEDED])[-1]
        if scoped[-1].seq == ended.seq + 1 and scoped[-1].at == ended.at:
            tx.record(
                "decision.scoped", {"decision": decision, "by": by, "paths": [], "repo": None}
            )
            return


def choices(db: Connection, decision: int) -> dict[str, Choice]:
    """Return, by person, the answers given about a decision."""
    rows = db.execute(
        "SELECT person, motion, how FROM votes WHERE decision = ? AND motion LIKE ? ORDER BY seq",
        (decision, PAIR + "%"),
    ).fetchall()

    def chosen(by: str, answer: str) -> list[int]:
        motions = (motion for person, motion, how in rows if (person, how) == (by, answer))
        return sorted(int(motion.removeprefix(PAIR)) for motion in motions)

    return {by: Choice(chosen(by, REPLACE), chosen(by, KEEP)) for by, _, _ in rows}


def backers(given: dict[str, Choice], other: int, *, replacing: bool) -> list[str]:
    """Return who chose to replace `other`, or who chose to keep it."""
    return [
        person
        for person, choice in given.items()
        if other in (choice.replaces if replacing else choice.keeps)
    ]


def _words(decision: Decision) -> str:
    return decision.statement.rstrip(".!").casefold()
