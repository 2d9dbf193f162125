from datetime import UTC, datetime, timedelta

from slipmark.ledger.decisions import reminders
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.seed.slack import text_of
from tests.bot.team import ANA, BEN, CAI, ENG, SECRET


def days(count):
    return datetime.now(UTC) + timedelta(days=count)


def standing(team, channel=ENG, **parts):
    row = ImportRow("1", "Use SQS for jobs", status="settled", channel=channel, by=ANA, **parts)
    import_decisions(team.ledger, [row], "ops")
    for _ in range(2):
        reminders.queue_due(team.ledger)
        team.settle()


def direct(team, user):
    return team.posts(team.slack.dm(user))


def test_the_owner_is_asked_once_and_keep_sets_the_next_review(team):
    standing(team, owner=CAI, at=days(-90), review_at=days(0))
    (asked,) = direct(team, CAI)
    assert "due for review" in text_of(asked)
    team.click(CAI, asked, "Keep")
    kept = team.decision(1)
    assert kept.binds
    assert days(88) < kept.review_at < days(91)
    team.click(CAI, asked, "Keep")
    assert "already answered" in team.whispered(CAI)
    assert team.decision(1).review_at == kept.review_at


def test_a_long_standing_decision_is_asked_about_before_it_expires(team):
    standing(team, owner=CAI, at=days(-90), expires_at=days(3))
    team.click(CAI, direct(team, CAI)[0], "Keep")
    team.ahead = timedelta(days=10)
    assert team.status(1) == "settled"


def test_a_short_one_just_expires(team):
    standing(team, owner=CAI, at=days(-4), expires_at=days(3))
    assert direct(team, CAI) == []


def test_an_owner_who_cannot_see_it_is_passed_over_for_the_author(team):
    standing(team, SECRET, owner=CAI, review_at=days(-1))
    assert (len(direct(team, CAI)), len(direct(team, ANA))) == (0, 1)


def test_retire_ends_it_with_a_reason(team):
    standing(team, owner=CAI, review_at=days(-1))
    team.click(CAI, direct(team, CAI)[0], "Retire")
    assert not team.submit(CAI, reason="The queue is gone")
    assert "The queue is gone" in team.command(BEN, "D-1")


def test_change_proposes_a_replacement(team):
    standing(team, owner=CAI, review_at=days(-1), reason="Managed")
    team.click(CAI, direct(team, CAI)[0], "Change")
    assert not team.submit(CAI, statement="Run everything from cron")
    changed = team.decision(2)
    assert (changed.replaces, changed.reason, changed.review_at) == ([1], "Managed", None)
    assert team.status(1) == "settled"
    team.react(BEN, 2)
    assert team.status(1) == "superseded"


def test_an_owner_who_is_no_approver_leaves_it_to_the_channel(team):
    team.require(ENG, approvers=[ANA, BEN], required=2)
    standing(team, owner=CAI, at=days(-90), expires_at=days(3))
    ends = team.decision(1).expires_at
    team.click(CAI, direct(team, CAI)[0], "Keep")
    (asked,) = team.posts(ENG)
    team.click(ANA, asked, "Keep")
    assert team.decision(1).expires_at == ends
    team.click(BEN, asked, "Keep")
    assert team.decision(1).expires_at > days(90)
