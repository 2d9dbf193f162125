"""The slash command, direct messages, mentions and App Home."""

import re
from datetime import timedelta

from slipmark.bot.client.settings import SCOPES
from slipmark.ledger import tokens
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.seed.slack import Sandbox, text_of
from tests.bot.team import ANA, AURORA, BEN, CAI, ENG, GUEST, MIXED, POSTGRES, Team, populate


def import_many(team, count, status):
    rows = [ImportRow("row", f"Rule {n} " + "is long " * 120, status=status) for n in range(count)]
    import_decisions(team.ledger, rows, "test")


def test_a_topic_is_answered_privately_with_todays_decision(team):
    team.ratified(POSTGRES)
    team.ratified(AURORA)
    reply = team.command(CAI, "Postgres")
    assert "D-2 is binding" in reply
    assert "Replaced D-1" in reply
    assert "not permission" in team.command(CAI, "kubernetes")
    assert len(team.posts(ENG)) == 2


def test_a_subcommands_name_can_begin_a_topic(team):
    team.ratified("Decision: list prices are shown in euros")
    assert "D-1 is binding" in team.command(ANA, "list prices")


def test_help_names_every_subcommand(team):
    for reply in (team.command(ANA, ""), team.command(ANA, "help")):
        for name in ("decide", "list", "history", "retire", "scope", "connect", "verify"):
            assert f"/slipmark {name}" in reply


def test_mistakes_in_a_command_say_how_to_write_it(team):
    assert "/slipmark decide Use" in team.command(ANA, "decide")
    assert "retire D-12 REASON" in team.command(ANA, "retire D-1")
    assert "retire D-3 REASON" in team.command(ANA, "retire 3 old servers")
    assert "history D-12" in team.command(ANA, "history")
    assert "no D-9 that you can see" in team.command(ANA, "history D-9")
    assert "shorten it to 1,000" in team.command(ANA, "decide " + "word " * 300)
    assert "shorten it to 4,000" in team.command(ANA, "word " * 900)


def test_retire_scope_and_history(team):
    team.ratified(POSTGRES)
    assert "governs db/**, *.sql" in team.command(BEN, "scope D-1 db/** `*.sql` repo:acme/api")
    assert team.decision(1).repo == "acme/api"
    team.require(ENG, required=2)
    assert "until 1 more" in team.command(BEN, "retire D-1 We shut the product down")
    assert "asks to retire" in team.card_text(1)
    assert "is retired" in team.command(CAI, "retire d-1 Agreed")
    assert "Retired by" in team.card_text(1)
    steps = re.findall(r"\*(\w[\w ]+)\* by", team.command(ANA, "history 1"))
    assert steps == ["Proposed", "Ratified", "Scoped", "Retirement asked", "Retired"]


def test_verify_reports_an_edit_made_in_sql(team):
    team.ratified(POSTGRES)
    assert "intact" in team.command(ANA, "verify")
    with team.ledger.database.writing() as db:
        db.execute("UPDATE decisions SET quote = quote || '!'")
    assert "FAILED" in team.command(ANA, "verify")
    with team.ledger.database.writing() as db:
        db.execute("UPDATE decisions SET quote = rtrim(quote, '!')")


def test_connect_gives_a_person_their_own_token_and_keeps_no_copy(team):
    def connect():
        reply = team.command(ANA, "connect")
        assert "https://slipmark.test/mcp" in reply
        return re.search(r"slm_[\w-]+", reply)[0]

    first, second = connect(), connect()
    assert tokens.authenticate(team.ledger, first) is None
    assert tokens.authenticate(team.ledger, second).owner == ANA
    assert not any(second.encode() in file.read_bytes() for file in team.ledger.home.iterdir())
    assert "Only full members" in team.command(GUEST, "connect", channel=MIXED)
    team.slack.deactivate(ANA)
    team.settle()
    assert tokens.authenticate(team.ledger, second) is None


def test_case_9_a_long_list_says_what_was_left_out(team):
    import_many(team, 200, "settled")
    assert "190 more" in team.command(ANA, "list")


def test_a_direct_message_is_answered_with_quote_and_link(team):
    team.ratified(POSTGRES)
    dm = team.slack.dm(CAI)
    team.say(CAI, dm, "what is our primary datastore?")
    (reply,) = team.posts(dm)
    assert POSTGRES in text_of(reply)
    assert team.decision(1).permalink in str(reply["blocks"])
    team.say(CAI, dm, "Decision: use MongoDB")
    assert len(team.decisions()) == 1


def test_case_2_a_mention_is_answered_once(team):
    team.ratified(POSTGRES)
    ts = team.say(CAI, ENG, "<@UBOT> what is our primary datastore?")
    team.slack.redeliver(ENG, ts)
    team.settle()
    (reply,) = [each for each in team.posts(ENG) if each["thread_ts"] == ts]
    assert "D-1 is binding" in text_of(reply)


def test_case_7_a_workflows_mention_is_acknowledged_and_ignored(team):
    event = {
        "type": "app_mention",
        "bot_id": "B1",
        "text": "<@UBOT> hi",
        "channel": ENG,
        "ts": "1.2",
    }
    team.slack.deliver("events_api", {"type": "event_callback", "team_id": "T1", "event": event})
    team.settle()
    assert [each for each in team.slack.calls if each.method.startswith("chat.")] == []


def test_with_the_agent_view_a_direct_message_is_a_thread_with_a_status(tmp_path):
    with Sandbox(scopes=[*SCOPES, "assistant:write"]) as slack:
        populate(slack)
        team = Team(slack, tmp_path)
        team.start()
        try:
            ts = team.say(ANA, slack.dm(ANA), "hello")
        finally:
            team.stop()
        assert [each["thread_ts"] for each in team.posts(slack.dm(ANA))] == [ts]
        statuses = [each.params["status"] for each in slack.calls if "setStatus" in each.method]
        assert statuses == ["processing", "active"]


def test_home_is_each_viewers_own(team):
    assert "No decisions yet" in team.home(ANA)
    team.ratified(POSTGRES)
    team.ratified(AURORA)
    team.require(ENG, approvers=[BEN])
    team.propose("Decision: invoices are sent as PDF")
    assert "No decision needs your approval" in team.home(CAI)
    home = team.home(BEN)
    for part in ("Binding: *1*", "Invoices are sent as PDF", "Use Aurora", "D-1* was superseded"):
        assert part in home
    team.click(BEN, team.slack.home(BEN), "Approve")
    assert "Binding: *2*" in text_of(team.slack.home(BEN))
    assert "Binding" in team.card_text(3)


def test_home_searches_and_pages(team):
    import_many(team, 20, "settled")
    team.ratified(POSTGRES)
    assert "Page 1 of 3" in team.home(ANA)
    team.click(ANA, team.slack.home(ANA), "Next")
    assert "Page 2 of 3" in text_of(team.slack.home(ANA))
    assert "Postgres" not in text_of(team.slack.home(ANA))
    team.slack.enter(ANA, team.slack.home(ANA), "home_search", "datastore")
    team.settle()
    assert "1 found\nUse Postgres" in text_of(team.slack.home(ANA))
    team.click(ANA, team.slack.home(ANA), "Clear search")
    assert "What binds" in text_of(team.slack.home(ANA))


def test_an_untouched_proposal_leaves_the_waiting_lists_after_30_days(team):
    team.propose(POSTGRES)
    team.ahead = timedelta(days=29)
    assert "Postgres" in team.home(BEN)
    team.ahead = timedelta(days=31)
    assert "Postgres" not in team.home(BEN) + team.command(BEN, "list")
    assert "Postgres" in team.command(BEN, "list proposed")
