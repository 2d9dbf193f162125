"""A card shows the choice that a replacement gives up, so that ratifying it rules that out."""

import pytest

from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import bans, rejections
from slipmark.ledger.search.index import SearchIndex
from tests.bot.handlers.test_reversals import KEEP, REPLACE, decide
from tests.bot.team import ANA, BEN, SECRET
from tests.ledger.team import BySubject


@pytest.fixture
def team(team):
    team.ledger._index = SearchIndex(team.ledger.database, BySubject(None))
    return team


def banned(team):
    with team.ledger.reading() as db:
        return [(each.decision, each.name, each.ratified) for each in bans.every(db, PUBLIC)]


def names(team, number):
    return [each.name for each in team.decision(number).ruled_out]


def test_a_check_mark_on_a_replacement_rules_out_the_old_choice_until_it_is_undone(team):
    decide(team, "db: use Postgres", ratify=True)
    decide(team, "db: use Aurora")
    assert "*Rules out*\nPostgres" in team.card_text(2)
    team.react(BEN, 2)
    assert (names(team, 2), banned(team)) == (["Postgres"], [("D-2", "Postgres", True)])
    team.unreact(BEN, 2)
    assert banned(team) == []


def test_keeping_both_rules_nothing_out(team):
    decide(team, "db: use Postgres", ratify=True)
    decide(team, "db: use Aurora")
    team.click(BEN, 2, KEEP)
    assert (names(team, 2), banned(team)) == ([], [])
    assert "Rules out" not in team.card_text(2)
    with team.ledger.reading() as db:
        assert rejections.rulings(db, PUBLIC, "Postgres", str.__contains__) == []


def test_a_question_says_what_replacing_would_rule_out_and_only_the_answer_does_it(team):
    decide(team, "db: use Postgres", ratify=True)
    decide(team, "db? use Aurora", ratify=True)
    assert "If so, it rules out\nPostgres" in team.card_text(2)
    assert (names(team, 2), banned(team)) == ([], [])
    team.click(BEN, 2, REPLACE)
    assert banned(team) == [("D-2", "Postgres", True)]


def test_a_name_that_an_editor_took_out_stays_out_and_cannot_refuse(team):
    decide(team, "db: use Postgres", ratify=True)
    decide(team, "db: use Aurora")
    team.edit(ANA, 2, statement="db: use Aurora Serverless")
    assert names(team, 2) == ["Postgres"]
    team.edit(ANA, 2, ruled_out="MySQL")
    team.edit(ANA, 2, statement="db: use Aurora")
    team.click(BEN, 2, REPLACE)
    assert banned(team) == [("D-2", "MySQL", True), ("D-2", "Postgres", False)]


def test_a_choice_that_another_decision_still_makes_is_not_ruled_out(team):
    decide(team, "db: use Postgres", ratify=True)
    decide(team, "search: use Postgres", ratify=True)
    decide(team, "db: use Aurora", ratify=True)
    assert (team.status(1), banned(team)) == ("superseded", [])


def test_a_public_card_never_names_the_choice_of_a_private_decision(team):
    decide(team, "db: use Postgres", SECRET, ratify=True)
    decide(team, "db: use Aurora")
    team.edit(ANA, 2, replaces=["1"])
    assert team.decision(2).replaces == [1]
    assert "Postgres" not in team.card_text(2)


def test_a_plain_ban_is_listed_on_its_card_and_a_narrow_one_stays_inferred(team):
    decide(team, "dates: no new moment.js anywhere, and no Kafka in unit tests", ratify=True)
    assert banned(team) == [("D-1", "moment.js", True), ("D-1", "Kafka", False)]
