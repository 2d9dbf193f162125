"""Random lives, compared step by step with a model of the rules."""

import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from slipmark.errors import RefusedError
from slipmark.ledger.audit.rebuild import rebuild
from tests.ledger.team import ANA, BEN, CAN


@dataclass
class Expected:
    stage: str = "open"
    replaces: int | None = None
    successor: int | None = None
    ratified_at: int = 0
    objected: bool = False
    votes: set = field(default_factory=set)
    retiring: set = field(default_factory=set)
    rivals: set = field(default_factory=set)


class Model:
    """Each action says whether it is allowed, and takes effect only if it is."""

    def __init__(self, required):
        self.required, self.minute, self.all = required, 0, {}

    def status(self, number):
        it = self.all[number]
        if it.stage != "open":
            return it.stage
        opposed = any(self.all[n].stage not in ("rejected", "retired") for n in it.rivals)
        return "contested" if it.objected or opposed else "proposed"

    def today(self, number):
        while self.all[number].successor:
            number = self.all[number].successor
        return number if self.all[number].stage == "settled" else None

    def edit(self, number, replaces):
        if self.all[number].stage != "open" or (replaces and self.all[replaces].stage != "settled"):
            return False
        self.all[number] = it = Expected(replaces=replaces)
        for n, other in self.all.items():
            other.rivals.discard(number)
            if n != number and replaces and (other.stage, other.replaces) == ("open", replaces):
                other.rivals.add(number)
                it.rivals.add(n)
        return True

    def approve(self, number, person):
        it = self.all[number]
        if it.stage != "open":
            return it.stage == "settled" and person in it.votes
        original = self.all.get(it.replaces)
        lost = any(self.all[n].stage in ("settled", "superseded") for n in it.rivals)
        if lost or (original and original.stage != "settled"):
            return False
        it.votes.add(person)
        if len(it.votes) >= self.required:
            it.stage, it.ratified_at = "settled", self.minute
            if original:
                original.stage, original.successor = "superseded", number
        return True

    def withdraw(self, number, person):
        it = self.all[number]
        recent = it.stage == "settled" and self.minute - it.ratified_at <= 10
        if person not in it.votes or not (recent or it.stage == "open"):
            return False
        if recent and it.replaces:
            self.all[it.replaces].stage, self.all[it.replaces].successor = "settled", None
        it.stage, it.retiring = "open", set()
        it.votes.remove(person)
        return True

    def contest(self, number, person):
        it = self.all[number]
        it.objected |= it.stage == "open"
        return it.stage == "open"

    def reject(self, number, person):
        if allowed := self.all[number].stage == "open":
            self.all[number].stage = "rejected"
        return allowed

    def retire(self, number, person):
        it = self.all[number]
        if allowed := it.stage == "settled":
            it.retiring.add(person)
            it.stage = "retired" if len(it.retiring) >= self.required else "settled"
        return allowed


def succeeds(act, *arguments, **options):
    try:
        act(*arguments, **options)
    except RefusedError:
        return False
    return True


@pytest.mark.parametrize("seed", range(4))
def test_random_lives_follow_the_model_before_and_after_a_rebuild(team, seed):
    rng, model, seen = random.Random(seed), Model(required=1 + seed % 2), Counter()
    team.rule(required=model.required)
    weights = {"edit": 6, "approve": 8, "withdraw": 3, "contest": 1, "reject": 0.5, "retire": 0.5}
    for step in range(240):
        if step % 12 == 0:
            model.all[team.propose(f"Option{step}")] = Expected()
            model.minute += 4
            team.wait(minutes=4)
        if step == 120:
            for table in ("decisions", "history", "votes"):
                team.tamper(f"DELETE FROM {table}")
            assert set(rebuild(team.ledger)) == {"decisions", "tallies", "votes", "history"}
        recent = list(model.all)[-5:]
        number, person = rng.choice(recent), rng.choice([ANA, BEN, CAN])
        (action,) = rng.choices(list(weights), list(weights.values()))
        if action == "edit":
            other = rng.choice([None, *recent, *filter(None, map(model.today, model.all))])
            allowed = model.edit(number, other)
            replaces = [other] if other else []
            assert succeeds(team.edit, number, f"Edit{step}", replaces=replaces) == allowed
        else:
            allowed = getattr(model, action)(number, person.id)
            assert succeeds(getattr(team, action), number, person) == allowed, (step, action)
        assert team.statuses(*recent) == [model.status(n) for n in recent], (step, action)
        seen.update(map(model.status, recent))
    assert rebuild(team.ledger) == []
    for number in model.all:
        assert team.get(number).status == model.status(number)
        assert team.ask(f"D-{number}").decision_id == model.today(number)
    assert {"settled", "superseded", "contested"} <= set(seen)
