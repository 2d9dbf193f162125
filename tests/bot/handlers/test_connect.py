"""Confirming a sign-in in Slack, and a person's tokens in App Home."""

import json
from datetime import timedelta

import pytest

from slipmark.bot.views import tokens as views
from slipmark.ledger import tokens
from slipmark.ledger.oauth import sign_ins
from slipmark.seed.slack import text_of
from tests.bot.team import ANA, BEN, GUEST, MIXED
from tests.web.hosting import bearer
from tests.web.oauth.flow import Client, caller, member


@pytest.fixture
def client(team):
    return Client(team.ledger, caller(team.ledger, find_person=team.bot.directory.token_owner))


def press(team, user, label):
    team.click(user, team.slack.ephemerals(user)[-1], label)
    return team.whispered(user)


def test_a_person_confirms_the_clients_name_and_host(team, client):
    code = client.begin()
    for typed in (code, code.lower(), code.replace("-", ""), f"`{code}`", code.replace("-", " ")):
        asked = team.command(ANA, f"connect {typed}")
        for part in ("Example", "client.test", code, "If someone else sent you the code"):
            assert part in asked, typed
    assert "not valid" in team.command(BEN, f"connect {code}")
    assert client.http.get(client.page).status_code == 200
    assert "Confirmed" in press(team, ANA, "Confirm")
    issued = client.exchange(client.returned()["code"]).json()
    assert "not valid" in team.command(ANA, f"connect {code}")
    assert "https://slipmark.test/mcp/brief" in team.command(ANA, "connect")
    assert client.token(issued)["owner"] == ANA
    team.slack.deactivate(ANA)
    team.settle()
    assert (client.token(issued), client.refresh(issued).status_code) == (None, 400)


def test_a_declined_or_expired_sign_in_gives_nothing(team, client):
    team.command(ANA, f"connect {client.begin()}")
    assert "Declined" in press(team, ANA, "Decline")
    assert client.returned()["error"] == "access_denied"
    assert "Only full members" in team.command(GUEST, f"connect {client.begin()}", channel=MIXED)
    team.command(ANA, f"connect {client.begin()}")
    team.ahead = timedelta(minutes=sign_ins.CODE_MINUTES)
    assert "expired" in press(team, ANA, "Confirm")
    assert "Your tokens" not in team.home(ANA)


def test_wrong_codes_stop_only_that_person_and_only_for_a_while(team, client):
    for wrong in ("BCDF-GHJK", "bcdfghj", "ABCD-1234", "CODE", "`BCDFG-HJK`"):
        assert "not valid" in team.command(ANA, f"connect {wrong}")
    assert "Try again in 10 minutes" in team.command(ANA, f"connect {client.begin()}")
    assert "Example" in team.command(BEN, f"connect {client.begin()}")
    assert "No binding decision" in team.command(ANA, "connect postgres")
    team.ahead = timedelta(minutes=sign_ins.CODE_MINUTES)
    assert "Example" in team.command(ANA, f"connect {client.begin()}")


def test_a_clients_name_is_plain_text_and_an_apps_scheme_is_shown(team, client):
    name = "<!channel> *Official* <https://x.test|claude.ai>"
    posing = Client(team.ledger, client.http, client_name=name, redirect_uris=["app://claude.ai/x"])
    assert "app://claude.ai" in team.command(ANA, f"connect {posing.begin()}")
    asked = team.slack.ephemerals(ANA)[-1]
    press(team, ANA, "Confirm")
    headers = bearer(posing.exchange(posing.returned()["code"]).json()["access_token"])
    posing.http.post("/api/proposals", json={"statement": "Use Kafka for events"}, headers=headers)
    team.settle()
    assert f"by an agent (personal-{ANA})" in team.command(BEN, "history D-1")
    team.home(ANA)
    for surface in (asked, team.slack.home(ANA)):
        naming = [each for each in surface["blocks"] if "Official" in json.dumps(each)]
        texts = [each.get("text") or each["fields"][0] for each in naming]
        assert [(each["type"], "Official" in each["text"]) for each in texts] == [
            ("plain_text", True)
        ]
        assert "<!channel>" not in json.dumps(surface)


def test_people_list_and_revoke_only_their_own_tokens(team, client):
    bens, oldest = client.sign_in(member(BEN)), client.sign_in()
    others = [client.sign_in() for _ in range(views.IN_HOME)]
    pasted = {"access_token": tokens.create_personal(team.ledger, member(ANA))}
    assert team.home(BEN).count("Example (client.test)") == 1
    assert "Token from" in team.home(ANA)
    team.click(BEN, team.slack.home(ANA), "Revoke")
    assert client.token(pasted)
    team.click(ANA, team.slack.home(ANA), "Revoke")
    assert client.token(pasted) is None
    team.command(ANA, "connect")
    team.home(ANA)
    team.click(ANA, team.slack.home(ANA), views.SHOW_ALL)
    assert text_of(team.slack.home(ANA)).count("Example") == len(others) + 1
    team.click(ANA, team.slack.home(ANA), "Revoke", value=str(client.token(oldest)["id"]))
    assert text_of(team.slack.home(ANA)).count("Example") == len(others)
    assert client.token(oldest) is None
    assert all(client.token(each) for each in (bens, *others))
    team.click(ANA, team.slack.home(ANA), "Back to decisions")
    assert "No decisions yet" in text_of(team.slack.home(ANA))


@pytest.mark.parametrize(
    ("url", "says", "offers_sign_in"),
    [
        ("https://slipmark.test", "no token to paste", True),
        ("http://127.0.0.1:8765", "no public address", True),
        ("http://slipmark.test", "Sign-in is off", False),
    ],
)
def test_the_instructions_say_what_the_servers_address_allows(url, says, offers_sign_in):
    shown = text_of(views.instructions("slm_secret", url).payload())
    assert says in shown
    assert ("no token to paste" in shown) == offers_sign_in
    assert ("SLIPMARK_PUBLIC_URL" in shown) == url.startswith("http:")
