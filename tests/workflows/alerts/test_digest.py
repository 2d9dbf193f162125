from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from slipmark.bot.outbound.alerts import AlertPoster
from slipmark.bot.service import Bot
from slipmark.ledger.access import EVERYTHING, PUBLIC, Viewer
from slipmark.ledger.pulls import overrides
from slipmark.seed.slack import Sandbox, text_of
from slipmark.workflows.alerts import digest, formats
from slipmark.workflows.alerts.digest import WEEK, Schedule
from slipmark.workflows.alerts.service import AlertSender, alerting, digest_target
from tests.bot.team import OPS, populate, settings_for
from tests.ledger.pulls.sample import ADMIN, PULL, failure, override, record
from tests.ledger.team import BEN


def shown(team, viewer=EVERYTHING, **covers):
    team.wait(minutes=1)
    week = team.read(digest.gather, viewer, team.now - WEEK, team.now, team.now, **covers)
    return "\n".join(formats.plain(digest.notice(week, "https://slipmark.test")))


def test_it_says_what_happened_in_the_week_and_nothing_of_private_decisions(office):
    team = office.team
    old, hidden = team.settle("db: Postgres"), team.settle("pay: Freeze", "CSECRET")
    record(team, failure("old.py", record="0"))
    team.wait(days=8)
    team.settle("db: Aurora", replaces=[old])
    team.settle("pay: Raise", "CSECRET", replaces=[hidden])
    team.propose("ci: Buildkite")
    team.propose("hiring: Pause", "CSECRET")
    record(team)
    record(team, failure(record="1"), failure("b.py", record="1"))
    override(team)
    record(team, failure(digit="2", record="1"), failure("c.py", record="2"), title="Add login")
    assert shown(team).splitlines() == [
        "Weekly digest, 3 Mar to 10 Mar 2026",
        "",
        "Runs: 3, of which 2 failed",
        "Pull requests refused: 1",
        "Stale verdicts caught: 2",
        "",
        "Overrides: 1",
        "  acme/api#7: U2 (since lapsed): Hotfix",
        "",
        "Still blocked: 1",
        "  acme/api#7: Add login (hash mismatch)",
        "",
        "Decisions made: 1",
        "  D-3: db: Aurora",
        "",
        "Decisions reversed: 1",
        "  D-1: db: Postgres (replaced by D-3)",
        "",
        "Proposals left waiting: 1",
        "  D-5: ci: Buildkite (proposed since 10 Mar)",
    ]


def test_a_channel_is_shown_only_what_all_its_members_may_see(office):
    team = office.team
    team.settle("db: Postgres")
    team.settle("ci: Buildkite", "C2")
    team.settle("pay: Freeze", "CSECRET")
    record(team, failure(), channel="CSECRET")
    override(team)
    assert "acme/api" not in shown(team, PUBLIC) + shown(team, covers=lambda repo: False)
    assert "Runs: 0" in shown(team, PUBLIC)
    inside = shown(team, Viewer(frozenset({"CSECRET"})))
    assert ("Hotfix" in inside, "Freeze" in inside) == (True, False)
    with_guests = shown(team, Viewer(frozenset({"C2"}), public=False))
    assert ("Buildkite" in with_guests, "Postgres" in with_guests) == (True, False)


def test_it_is_mailed_once_a_week_across_restarts_and_outages(office):
    targets = (
        office.target("email"),
        office.target("email", "pager", events="refused"),
        office.target(),
    )
    for days in (0, 0, 6, 1, 0, 1, 20, 0):
        office.team.wait(days=days)
        office.send(*targets)
    assert [each["Subject"] for each in office.mail.mails] == [
        "[Slipmark] Weekly digest, 2 Mar to 9 Mar 2026",
        "[Slipmark] Weekly digest, 9 Mar to 30 Mar 2026",
    ]
    assert office.web.posts == []


@pytest.mark.parametrize("answer", ["451 Try later", None], ids=["put off", "answer lost"])
def test_a_mail_is_tried_again_only_if_it_surely_did_not_arrive(office, answer):
    office.send()
    office.team.wait(days=7)
    office.mail.answers.append(answer)
    office.send(office.target("email"))
    assert len(office.mail.mails) == 1


def test_periods_join_up_through_summer_time_and_a_change_of_day(office):
    start, periods = datetime(2026, 3, 1, tzinfo=UTC), []
    with office.team.ledger.database.writing() as db:
        for hour in range(24 * 70):
            day = "Friday" if hour > 24 * 45 else "monday"
            now, schedule = start + timedelta(hours=hour), Schedule(day=day, timezone="Europe/Oslo")
            periods += filter(None, [digest.claim_period(db, schedule, now)])
    assert [f"{end:%a %d %H}" for _, end in periods] == [
        *(f"Mon {day:02} 09" for day in (2, 9, 16, 23, 30, 6, 13)),
        *(f"Fri {day:02} 09" for day in (24, 1, 8)),
    ]
    assert [start for start, _ in periods[1:]] == [end for _, end in periods[:-1]]


def test_slack_gets_every_override_once_though_an_answer_is_lost(office):
    team, target = office.team, digest_target("#ops")
    office.send()
    record(team, failure(), channel=None)
    for number in range(40):
        override(team, reason=f"Reason {number}. <!channel> " + "&" * 1_900)
        overrides.revoke(team.ledger, BEN, ADMIN, PULL)
    team.wait(days=7)
    with Sandbox() as slack, ExitStack() as stack:
        populate(slack)
        bot = Bot(team.ledger, settings_for(slack))
        stack.callback(bot.stop)
        bot.start()
        slack.fail("chat.postMessage", "lost_reply")
        for _ in range(2):
            with alerting(
                AlertSender(team.ledger, "", AlertPoster(bot.context)), [target], Schedule()
            ):
                office.settle()
        posts = slack.messages(OPS)
        text = " ".join(map(text_of, posts))
        assert [text.count(f"Reason {number}.") for number in range(40)] == [1] * 40
        assert [each.get("thread_ts") for each in posts[1:]] == [posts[0]["ts"]] * 3
        assert "<!channel>" not in str(posts)
        assert slack.rejections == []
