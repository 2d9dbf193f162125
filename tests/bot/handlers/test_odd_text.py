"""What people really type, where the bot expected something else."""

import pytest

from slipmark.seed.slack import text_of
from tests.bot.team import ANA, ENG, POSTGRES


def test_a_subcommand_in_a_message_is_pointed_to_the_command(team):
    team.ratified(POSTGRES)
    team.say(ANA, ENG, "<@UBOT> retire D-1 We moved on")
    assert "/slipmark retire D-1 We moved on" in team.whispered(ANA)
    direct = team.slack.dm(ANA)
    team.say(ANA, direct, "/slipmark verify")
    assert text_of(team.posts(direct)[-1]).endswith(": /slipmark verify")
    assert (team.status(1), len(team.posts(ENG))) == ("settled", 1)


def test_a_decision_in_a_direct_message_is_said_not_to_be_recorded(team):
    direct = team.slack.dm(ANA)
    team.say(ANA, direct, POSTGRES)
    assert "Nothing is recorded" in text_of(team.posts(direct)[-1])
    assert team.decisions() == []


def test_thanks_get_no_answer_and_a_question_no_card(team):
    team.say(ANA, ENG, "thanks <@UBOT>!")
    assert team.posts(ENG) == []
    team.say(ANA, ENG, "<@UBOT> decide whether we use Jenkins or not")
    assert (len(team.posts(ENG)), team.decisions()) == (1, [])


@pytest.mark.parametrize(
    ("said", "statement"),
    [
        ("Decision: use ~Mongo~ DynamoDB for carts :tada: :+1:", "Use DynamoDB for carts"),
        ("Decision: keep ~5 copies in ~/a, from 10:30:00", "Keep ~5 copies in ~/a, from 10:30:00"),
        ("Decision: use tabs \ud83d in Go", "Use tabs \ufffd in Go"),
        ("<@UBOT> Decide: Releases are weekly", "Releases are weekly"),
    ],
)
def test_a_statement_reads_as_it_was_meant(team, said, statement):
    assert team.decision(team.propose(said)).statement == statement


def test_scope_takes_curly_quotes_and_a_repository_alone_clears_nothing(team):
    team.ratified(POSTGRES)
    team.command(ANA, "scope D-1 “db/**”")
    assert "Name its files" in team.command(ANA, "scope D-1 repo:acme/api")
    assert team.decision(1).paths == ["db/**"]
