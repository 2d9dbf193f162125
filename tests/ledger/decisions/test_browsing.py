import random
from datetime import timedelta

import pytest

from slipmark.errors import InputError
from slipmark.ledger.access import EVERYTHING, PUBLIC, Viewer
from slipmark.ledger.decisions import browsing, lookup, queries
from slipmark.ledger.decisions.filters import STATUS_WORDS, DecisionFilter
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.periods import Period, recent_months
from slipmark.ledger.slack import channels
from tests.ledger.team import ANA, BEN, INSIDE, Team

VIEWERS = [EVERYTHING, PUBLIC, INSIDE, Viewer(frozenset({"C2"}), public=False)]


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """Five months in which decisions meet every fate."""
    team, rng = Team(tmp_path_factory.mktemp("lived")), random.Random(7)
    import_decisions(team.ledger, [ImportRow("", "A rule from nowhere", status="settled")], "op")
    for number in range(60):
        channel = rng.choice(["C1", "C2", "CSECRET"])
        parts = {"owner": rng.choice([None, "U9", "Platform"])}
        if number % 7 == 0:
            parts["expires_at"] = team.now + timedelta(days=20)
        statement = f"topic{rng.randrange(12)}{channel}: rule {number}"
        made = team.propose(statement, channel, by=rng.choice([ANA, BEN]), **parts)
        team.wait(hours=rng.randrange(120))
        fate = rng.choice([team.approve] * 4 + [team.reject, team.contest, team.get])
        fate(made)
        if team.get(made).binds and number % 5 == 0:
            team.retire(made)
    yield team
    team.ledger.close()


def matches(each, wanted, now):
    waiting = each.is_open and each.updated_at > now - queries.WAITS_FOR
    statuses, period = wanted.statuses, wanted.period
    ended = statuses and set(statuses) <= {"superseded", "retired", "rejected"}
    at = (each.ended_at or each.updated_at) if ended else (each.settled_at or each.proposed_at)
    owners = [name.lower() for name in wanted.owners]
    return (
        (not statuses or each.status in statuses or (waiting and "waiting" in statuses))
        and (not wanted.channels or each.channel in wanted.channels)
        and (not owners or (each.owner or each.author or "").lower() in owners)
        and (not period or period.start <= at < period.end)
    )


def test_every_filter_finds_counts_and_searches_just_what_matches_and_is_visible(lived):
    rng, kinds = random.Random(3), set()
    for _ in range(300):
        start = lived.now - timedelta(days=rng.randrange(170))
        words = rng.sample(sorted(STATUS_WORDS), rng.randrange(3))
        wanted = DecisionFilter(
            channels=rng.choice([(), (), ("C1",), ("CSECRET",), ("C2", "CSECRET")]),
            statuses=[each for word in words for each in STATUS_WORDS[word]],
            owners=rng.choice([(), (), ("U1",), ("platform", "U9")]),
            period=rng.choice([None, Period(start=start, end=start + timedelta(days=45))]),
        )
        viewer = rng.choice(VIEWERS)
        expected = [d for d in lived.read(queries.newest, viewer) if matches(d, wanted, lived.now)]
        expected.sort(key=lambda d: (browsing.listed_at(d, wanted), d.id), reverse=True)
        assert lived.read(browsing.find, viewer, wanted, limit=100) == expected
        assert lived.read(browsing.find, viewer, wanted, limit=3, offset=2) == expected[2:5]
        assert lived.read(browsing.count, viewer, wanted, most=100) == (len(expected), False)
        if rng.random() < 0.1:
            hits = lookup.search(lived.ledger, viewer, "rule", wanted, limit=100)
            assert {d.id for d in hits} == {d.id for d in expected}
        kinds |= {(each.status, each.expired) for each in expected}
    assert len(kinds) == 7


@pytest.mark.parametrize("viewer", VIEWERS)
def test_the_trend_counts_what_the_viewer_sees_ratified_and_ended(lived, viewer):
    months = recent_months(lived.now, 6)
    for wanted in (DecisionFilter(), DecisionFilter(channels=["C2"], owners=["U9", "U1"])):
        every = lived.read(queries.newest, viewer)
        ratified = [d for d in every if d.settled_at and matches(d, wanted, lived.now)]
        expected = [
            (
                month,
                sum(month.start <= d.settled_at < month.end for d in ratified),
                sum(month.start <= d.ended_at < month.end for d in ratified if d.ended_at),
            )
            for month in months
        ]
        assert lived.read(browsing.trend, viewer, wanted, months) == expected
        assert any(each[2] for each in expected)


def test_a_chain_runs_both_ways_and_stops_at_what_is_hidden(team):
    first, other = team.settle("Use MySQL"), team.settle("Keep reports in Oracle")
    second = team.settle("Use Postgres", "C2", replaces=[first, other])
    third = team.settle("Use Aurora", replaces=[second])
    assert team.read(browsing.chain, PUBLIC, third) == [first, other, second, third]
    assert team.read(browsing.chain, PUBLIC, first) == [first, second, third]
    team.hide("C2")
    chains = [team.read(browsing.chain, PUBLIC, each) for each in (first, second, third)]
    assert chains == [[first], [], [third]]


def test_a_hidden_channels_name_is_refused_as_an_unknown_one_is(team):
    channels.record_channel(team.ledger, "CSECRET", private=True, name="merger")
    assert team.read(browsing.channel_ids, INSIDE, ["#Merger"]) == ["CSECRET"]
    for name in ("merger", "nowhere"):
        with pytest.raises(InputError, match=f"no decisions from #{name} that you can see"):
            team.read(browsing.channel_ids, PUBLIC, [name])
