"""Random lives in which a decision that may have been reversed is never given alone."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from slipmark.errors import InputError, NotFoundError, RefusedError
from slipmark.ledger.access import EVERYTHING, PUBLIC
from slipmark.ledger.audit.rebuild import rebuild
from slipmark.ledger.decisions import approvals, point_in_time, queries, reversals
from slipmark.ledger.preflight.applicable import PlannedAction, find_applicable
from tests.ledger.decisions.test_reversals import answer, choose, undo
from tests.ledger.team import ANA, BEN, INSIDE


class Life:
    """`asked` holds each (later, earlier) whose card asked, and `kept` each that someone kept."""

    def __init__(self, team, rng):
        self.team, self.rng = team, rng
        self.asked, self.kept = set(), set()

    def all(self, db=None):
        found = queries.newest(db, EVERYTHING) if db else self.team.read(queries.newest, EVERYTHING)
        return {each.id: each for each in found}

    def act(self, step):
        team, rng = self.team, self.rng
        known = self.all()
        waiting = [n for n, each in known.items() if each.is_open]
        if (not waiting and rng.random() < 0.5) or not known:
            subject = rng.choice(["db", "ci"])
            statement = f"{subject}{rng.choice(':???')} option{step}"
            team.propose(statement, rng.choice(["C1", "C2"]), paths=[f"{subject}/**"])
            return
        number = rng.choice(waiting[:1] * 3 + sorted(known)[-4:])
        decision, by = known[number], rng.choice([ANA, BEN])
        asked = [each.id for each in team.read(reversals.candidates, decision)]
        other = rng.choice(asked or list(known))
        give = choose if decision.is_open else answer
        action = rng.choice(
            ["approve"] * 4 + ["replace", "keep", "withdraw", "undo"] * 2 + ["retire"]
        )
        if action == "approve":
            team.approve(number, by)
        elif action == "replace":
            give(team, number, by, replaces=[other])
        elif action == "keep":
            give(team, number, by, keeps=[other])
            self.kept.add(frozenset((number, other)))
        elif action == "undo":
            undo(team, number, by)
        elif action == "retire":
            team.retire(number, by)
        else:
            approvals.withdraw(team.ledger, by, number)
            self.asked = {pair for pair in self.asked if pair[0] != number}
        if decision.is_open and team.get(number).binds:
            self.asked |= {(number, each) for each in asked}

    def in_doubt(self):
        """Yield each earlier decision that binds, with what binds in its partner's place."""
        known = self.all()
        for later, earlier in self.asked:
            chain = [later]
            while known[chain[-1]].superseded_by:
                chain.append(known[chain[-1]].superseded_by)
            answered = any(frozenset((each, earlier)) in self.kept for each in chain)
            both_bind = known[earlier].binds and known[chain[-1]].binds
            if both_bind and chain[-1] != earlier and not answered:
                yield known[earlier], chain[-1]


@pytest.mark.parametrize("seed", range(4))
def test_an_unresolved_decision_is_never_given_alone(team, seed):
    life, seen, past = Life(team, random.Random(seed)), Counter(), []
    team.rule(required=1 + seed % 2)
    for step in range(90):
        team.wait(seconds=40)
        with suppress(RefusedError, InputError, NotFoundError):
            life.act(step)
        past.append((team.now, {n: each.unresolved_with for n, each in life.all().items()}))
        for earlier, later in life.in_doubt():
            seen["pairs"] += 1
            assert later in earlier.unresolved_with, step
        for earlier, later in list(life.in_doubt())[:1]:
            found = team.ask(earlier.ref)
            assert found.verdict == "unsure"
            assert {later, earlier.id} <= {each.id for each in found.candidates}
            action = PlannedAction("", ["db/a", "ci/a"], None, [earlier.id])
            binding = find_applicable(team.ledger, INSIDE, action).binding
            assert earlier.id not in [each.decision.id for each in binding]
    team.hide("C2")
    for earlier, _ in life.in_doubt():
        assert not (earlier.maybe_reversed and team.ask(earlier.ref, PUBLIC).binding)
    for moment, then in past[::15]:
        with point_in_time.reading(team.ledger, moment) as db:
            assert {n: each.unresolved_with for n, each in life.all(db).items()} == then
    assert rebuild(team.ledger) == []
    assert seen["pairs"] > 10
