import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from slipmark.errors import InputError, RefusedError
from slipmark.ledger.access import EVERYTHING, PUBLIC
from slipmark.ledger.decisions import approvals, point_in_time, queries
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from tests.ledger.team import ANA, BEN

# Links are told as they are today, since an edit keeps no copy of the old ones in a table.
LINKS = {"replaces", "rivals", "may_replace"}


def everything(team, as_of=None):
    with point_in_time.reading(team.ledger, as_of) as db:
        return [each.model_dump(exclude=LINKS) for each in queries.newest(db, EVERYTHING)]


def test_the_past_has_its_own_answer_and_leaves_todays_alone(team):
    postgres = team.settle("db: Postgres")
    before = team.now
    team.wait(days=30)
    aurora = team.settle("db: Aurora")
    then = is_binding(team.ledger, PUBLIC, "Postgres", before)
    assert (then.decision.id, then.decision.status, then.pending) == (postgres, "settled", [])
    assert "ask about today" in then.advice
    assert team.ask("Postgres").decision.id == aurora
    assert (
        is_binding(team.ledger, PUBLIC, "Postgres", datetime(2020, 1, 1, tzinfo=UTC)).verdict
        == "none"
    )


def test_the_past_of_a_channel_that_turned_private_is_private(team):
    team.settle("db: Postgres")
    before = team.now
    team.wait(days=1)
    team.hide("C1")
    assert is_binding(team.ledger, PUBLIC, "D-1", before).verdict == "none"


def test_an_imported_chain_goes_by_its_own_dates(team):
    january, june = (datetime(2025, month, 1, tzinfo=UTC) for month in (1, 6))
    rows = [
        ImportRow("1", "Use Postgres", "a", "superseded", at=january),
        ImportRow("2", "Use Aurora", "b", "settled", ["a"], at=june),
    ]
    import_decisions(team.ledger, rows, "operator")
    for day, decision in (("2025-01-01", 1), ("2025-05-31", 1), ("2025-06-01", 2)):
        answer = is_binding(team.ledger, PUBLIC, "D-1", point_in_time.parse_moment(day))
        assert answer.decision_id == decision


@pytest.mark.parametrize("seed", range(4))
def test_every_past_moment_reads_as_it_did_then(team, seed):
    chance, seen = random.Random(seed), {}
    team.rule(required=1 + seed % 2)
    steps = [
        lambda d, who: team.propose(f"{chance.choice('xy')}: option {chance.random()}"),
        *[lambda d, who: team.approve(d, who)] * 4,
        lambda d, who: team.withdraw(d, who),
        lambda d, who: team.contest(d, who, str(chance.random())),
        lambda d, who: team.reject(d, who),
        lambda d, who: team.retire(d, who),
        lambda d, who: team.edit(d, f"z: {chance.random()}", who, paths=["a/**"], repo="a/b"),
        lambda d, who: approvals.scope(team.ledger, who, d, ["b/**"]),
    ]
    for _ in range(70):
        team.wait(seconds=30)
        latest = len(everything(team))
        with suppress(RefusedError):
            chance.choice(steps)(latest - chance.randrange(2), chance.choice([ANA, BEN]))
        seen[team.now] = everything(team)
    assert len(seen[team.now]) > 1
    for moment, state in seen.items():
        assert everything(team, moment) == state


@pytest.mark.parametrize(
    "text", ["", "yesterday", "01/02/2026", "20260301", "2026-13-01", "x'; --"]
)
def test_a_time_that_is_not_iso_8601_is_refused(text):
    with pytest.raises(InputError, match="2026-03-01"):
        point_in_time.parse_moment(text)


def test_a_time_keeps_its_zone():
    assert point_in_time.parse_moment("2026-03-01 10:00+01:00") == point_in_time.parse_moment(
        "2026-03-01t09:00z"
    )
