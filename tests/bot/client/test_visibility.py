"""A channel that may have turned private is hidden within the stated bound, and answers say so."""

from threading import Event

import httpx2
import pytest

from slipmark.ledger import tokens
from slipmark.ledger.access import UNCONFIRMED
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.workflows.service.ledger_api import SearchRequest
from slipmark.workflows.service.local_ledger import LocalLedger
from tests.bot.team import ANA, BEN, CAI, ENG, OPS, SECRET, import_public
from tests.cli.running import serving

MERGER = "Decision: we acquire Initech in March"


def as_a_token(team, topic="acquire Initech"):
    return is_binding(team.ledger, team.bot.directory.public(), topic)


def sync(team):
    team.bot.directory.visibility.list_joined(Event())
    team.bot.directory.visibility.sync_others(Event())


def test_a_joined_channel_is_hidden_once_slack_has_not_confirmed_it_for_40_seconds(team, clock):
    team.ratified(MERGER, OPS)
    team.slack.fail("users.conversations", "http_500", times=100)
    team.slack.fail("conversations.info", "http_500", times=100)
    clock.skip(41)
    answer = as_a_token(team)
    assert (answer.verdict, answer.visibility_confirmed) == ("none", False)
    assert UNCONFIRMED in answer.advice
    api = LocalLedger(team.ledger, team.bot.directory.public())
    for request in (SearchRequest(query="Initech"), SearchRequest(public_only=True)):
        page = api.search(request)
        assert (page.decisions, page.visibility_confirmed) == ([], False)
    for shown in (*(team.command(CAI, text) for text in ("acquire", "list")), team.home(CAI)):
        assert "Initech" not in shown
        assert UNCONFIRMED in shown


def test_it_is_back_as_soon_as_slack_confirms_it_and_a_vote_there_is_not_lost(team, clock):
    team.propose(MERGER, OPS)
    clock.skip(41)
    team.react(BEN, 1)
    answer = as_a_token(team)
    assert (answer.verdict, answer.visibility_confirmed) == ("binding", True)


def test_of_450_imported_channels_those_made_private_are_hidden_within_the_tiers(team, clock):
    ids = [f"C{number:03}" for number in range(450)]
    for each in ids:
        team.slack.add_channel(each, each.lower(), members=[ANA], bot=False)
    import_public(team.ledger, ids)
    clock.skip(3)
    sync(team)
    for each in ids[::30]:
        team.slack.set_private(each, True, announce=False)
    clock.skip(121)
    sync(team)
    viewer = team.bot.directory.public()
    with team.ledger.reading() as db:
        assert [each for each in ids if not viewer.sees_channel(db, each)] == ids[::30]
    assert (viewer.unconfirmed, team.rate_limited()) == (set(), [])

    clock.skip(601)
    assert team.bot.directory.public().unconfirmed == set(ids) - set(ids[::30])


def test_members_are_told_when_the_bot_is_removed_and_no_old_list_is_used(team):
    team.ratified(MERGER, SECRET)
    assert "Initech" in team.command(ANA, "acquire")
    team.slack.leave(team.slack.bot_user, SECRET)
    team.settle()
    shown = team.command(ANA, "acquire")
    assert "Initech" not in shown
    assert UNCONFIRMED in shown
    assert as_a_token(team).visibility_confirmed
    team.slack.join(team.slack.bot_user, SECRET)
    team.settle()
    assert "Initech" in team.command(ANA, "acquire")


@pytest.mark.parametrize(("slack_answers", "seconds"), [(True, 41), (False, 601)])
def test_someone_removed_without_an_event_loses_access(team, clock, slack_answers, seconds):
    team.ratified(MERGER, SECRET)
    team.slack.channel(SECRET).members.remove(ANA)
    for method in () if slack_answers else ("users.conversations", "conversations.members"):
        team.slack.fail(method, "http_500", times=100)
    clock.skip(seconds)
    shown = team.command(ANA, "acquire")
    assert "Initech" not in shown
    assert slack_answers or UNCONFIRMED in shown


@pytest.mark.parametrize("noticed_first", [False, True])
def test_a_deleted_public_channels_decisions_stay_binding(team, clock, noticed_first):
    team.ratified(MERGER, OPS)
    if noticed_first:
        team.slack.unsubscribed.add("channel_deleted")
    team.slack.delete_channel(OPS)
    if noticed_first:
        event = {"type": "channel_deleted", "channel": OPS, "event_ts": team.slack.tick()}
        sync(team)
        team.slack.deliver("events_api", {"type": "event_callback", "event": event})
    team.settle()
    clock.skip(700)
    team.restart()
    sync(team)
    answer = as_a_token(team)
    assert (answer.verdict, answer.visibility_confirmed) == ("binding", True)


def test_without_the_event_a_deletion_hides_decisions_and_answers_say_so(team, clock):
    team.ratified(MERGER, OPS)
    clock.skip(3)
    team.slack.unsubscribed.add("channel_deleted")
    team.slack.delete_channel(OPS)
    sync(team)
    answer = as_a_token(team)
    assert answer.verdict == "none"
    assert UNCONFIRMED in answer.advice

    # Had it been private in between, a later deletion would publish nothing.
    channels.record_deleted(team.ledger, OPS, float(team.slack.tick()) + 60)
    assert "Initech" not in team.command(CAI, "acquire")


def test_a_channel_keeps_its_decisions_cards_and_approvers_when_its_id_changes(team):
    team.slack.add_channel("GOLD", "old", members=[ANA, BEN], private=True)
    team.require("GOLD", approvers=(BEN,))
    team.ratified(MERGER, "GOLD")
    team.propose("Decision: invoices are sent as PDF", "GOLD")
    team.slack.change_channel_id("GOLD", "CNEW")
    team.settle()
    team.restart()
    assert "Initech" in team.command(ANA, "acquire")
    team.propose("Decision: logs are kept 30 days", "CNEW")
    for decision in (2, 3):
        for user, status in ((ANA, "proposed"), (BEN, "settled")):
            team.slack.react(user, "CNEW", team.place(decision)[1])
            team.settle()
            assert team.status(decision) == status
    assert len(team.posts("CNEW")) == 3


def test_over_http_a_server_that_cannot_confirm_a_channel_says_so(slack, tmp_path):
    with Ledger(tmp_path / "home", create=True) as ledger:
        import_public(ledger, [ENG])
        headers = {"Authorization": f"Bearer {tokens.create(ledger, 'agent')}"}
    for method in ("users.conversations", "conversations.info"):
        slack.fail(method, "http_500", times=100)
    settings = {"SLACK_BOT_TOKEN": slack.bot_token, "SLACK_APP_TOKEN": slack.app_token}
    with (
        serving(tmp_path / "home", SLACK_API_URL=slack.api_url, **settings) as served,
        httpx2.Client(base_url=served.url, headers=headers, trust_env=False, timeout=60) as http,
    ):
        asked = http.post("/api/binding", json={"topic": "D-1"}).json()
        planned = http.post("/api/preflight", json={"action": "D-1"}).json()
        assert (asked["verdict"], asked["visibility_confirmed"]) == ("none", False)
        assert UNCONFIRMED in planned["notes"]
        assert (
            http.post("/api/citations", json={"governing": True, "decisions": []}).status_code
            == 503
        )

        assert http.get("/healthz").status_code == 200
        slack.revoke_token()
        slack.wait_for(lambda: http.get("/healthz").status_code == 503, timeout=30)
