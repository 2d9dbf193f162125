"""From the sign-in page to tokens: exchange, refresh, revocation, and what is stored."""

import random

import pytest

from slipmark.errors import InputError, RefusedError
from slipmark.ledger import tokens
from slipmark.ledger.admin import erasure
from slipmark.ledger.admin.backup import back_up
from slipmark.ledger.admin.restore import RestoreRequest, restore
from slipmark.ledger.audit.rebuild import rebuild
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.oauth import sign_ins
from slipmark.ledger.store import Ledger
from tests.web.oauth.flow import ANA, URL, Client, caller, member

BEN = member("UBEN")


def error(response):
    assert response.is_client_error
    return response.json()["error"]


def stored(ledger):
    return b"".join(each.read_bytes() for each in ledger.home.iterdir() if each.is_file())


@pytest.mark.parametrize("method", ["none", "client_secret_post", "client_secret_basic"])
def test_a_sign_in_gives_a_personal_token_and_stores_no_secret(ledger, http, method):
    client = Client(ledger, http, token_endpoint_auth_method=method)
    code = client.confirmed()
    assert client.returned() == {"code": code, "state": "a&b c"}
    first = client.exchange(code).json()
    second = client.refresh(first).json()
    token = client.token(second)
    assert (token["owner"], token["name"]) == ("UANA", "Example (client.test)")
    assert token["scopes"] == second["scope"].split() == ["read", "propose", "attest"]
    secrets = [code, *http.cookies.values(), client.info.get("client_secret", code)]
    for each in (first, second):
        secrets += [*each["access_token"].split("."), *each["refresh_token"].split(".")]
    assert [each for each in secrets if each.encode() in stored(ledger)] == []
    if method != "none":
        client.info["client_secret"] = tokens.digest(client.info["client_secret"])
        assert error(client.refresh(second)) == "invalid_client"


def test_only_the_personal_scopes_that_were_asked_for_are_granted(ledger, http, client):
    assert client.token(client.sign_in(scope="read offline_access"))["scopes"] == ["read"]
    greedy = Client(ledger, http, scope="upload openid")
    assert greedy.sign_in(scope="upload read")["scope"] == "read"
    assert error(client.refresh(client.sign_in(scope="read"), scope="propose")) == "invalid_scope"


def test_only_the_browser_that_began_a_sign_in_sees_it_or_finishes_it(ledger, http, client):
    cookie = client.authorize().headers["Set-Cookie"]
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))
    code, other = client.begin(), caller(ledger)
    assert "frame-ancestors 'none'" in http.get(client.page).headers["Content-Security-Policy"]
    assert code not in other.get(client.page).text
    sign_ins.answer(ledger, ANA, sign_ins.claim(ledger, ANA, code).id, confirm=True)
    for headers in ({}, {"Cookie": cookie.partition(";")[0]}):
        assert other.get(client.page, headers=headers).status_code == 403
    assert client.exchange(client.returned()["code"]).is_success
    assert "You are signed in" in http.get(client.page).text


def test_an_authorization_code_is_useless_until_confirmed(ledger, http, client):
    code = client.begin()
    early = sign_ins.authorization_code(*http.cookies.values())
    claimed = sign_ins.claim(ledger, ANA, code)
    assert error(client.exchange(early)) == "invalid_grant"
    with pytest.raises(RefusedError):
        sign_ins.answer(ledger, BEN, claimed.id, confirm=True)
    sign_ins.answer(ledger, ANA, claimed.id, confirm=False)
    assert client.returned()["error"] == "access_denied"
    with pytest.raises(RefusedError, match="already declined"):
        sign_ins.answer(ledger, ANA, claimed.id, confirm=True)
    assert error(client.exchange(early)) == "invalid_grant"


def test_an_authorization_code_works_once_for_its_own_client(ledger, http, client):
    code = client.confirmed()
    assert error(client.exchange(code, code_verifier="w" * 43)) == "invalid_grant"
    assert error(client.exchange(code, redirect_uri="https://other.test/")) == "invalid_request"
    assert error(client.exchange(code, resource="https://other.test/mcp")) == "invalid_target"
    assert error(Client(ledger, http).exchange(code)) == "invalid_grant"
    issued = client.exchange(code, resource=f"{URL}/mcp").json()
    assert client.token(issued)
    assert error(client.exchange(code)) == "invalid_grant"
    assert client.token(issued) is None


def test_codes_and_access_tokens_expire(ledger, http, client):
    issued, code, shown = client.sign_in(), client.confirmed(), client.begin()
    ledger.clock.skip(minutes=sign_ins.FINISH_MINUTES)
    assert error(client.exchange(code)) == "invalid_grant"
    assert http.get(client.page).status_code == 200
    ledger.clock.skip(minutes=sign_ins.CODE_MINUTES - sign_ins.FINISH_MINUTES)
    assert "has expired" in http.get(client.page).text
    with pytest.raises(RefusedError, match="not valid"):
        sign_ins.claim(ledger, ANA, shown)
    assert client.token(issued)
    ledger.clock.skip(minutes=50)
    assert client.token(issued) is None
    assert client.token(client.refresh(issued).json())


def test_a_refresh_replaces_both_tokens_and_a_late_reuse_ends_the_sign_in(ledger, http, client):
    first = client.sign_in()
    assert error(Client(ledger, http).refresh(first)) == "invalid_grant"
    assert error(client.refresh(first, resource="https://other.test/mcp")) == "invalid_target"
    assert error(client.refresh({"refresh_token": first["access_token"]})) == "invalid_grant"
    second = client.refresh(first).json()
    key = tokens.key_of(second["access_token"])
    for other in (first["access_token"], second["refresh_token"], key, key.rstrip(".")):
        assert client.token({"access_token": other}) is None
    assert error(client.refresh(first)) == "invalid_grant"
    assert client.token(second)
    ledger.clock.skip(minutes=2)
    assert error(client.refresh(first)) == "invalid_grant"
    assert (client.token(second), error(client.refresh(second))) == (None, "invalid_grant")


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_a_client_revokes_its_own_sign_in_and_nothing_else(ledger, http, client, kind):
    issued, other = client.sign_in(), client.sign_in()
    pasted = tokens.create_personal(ledger, ANA)
    assert Client(ledger, http).post("/revoke", token=issued[kind]).status_code == 200
    assert client.post("/revoke", token=pasted).status_code == 200
    assert client.token(issued)
    assert client.post("/revoke", token=issued[kind]).status_code == 200
    assert (client.token(issued), error(client.refresh(issued))) == (None, "invalid_grant")
    assert client.token(other)
    assert client.token({"access_token": pasted})


def test_an_operator_must_say_which_of_two_sign_ins_to_revoke(ledger, client):
    first, second = client.sign_in(), client.sign_in(BEN)
    with pytest.raises(InputError, match="give an id"):
        tokens.revoke(ledger, "Example (client.test)")
    tokens.revoke(ledger, str(client.token(first)["id"]))
    assert (client.token(first), client.token(second)["owner"]) == (None, "UBEN")


def test_a_person_at_the_limit_is_refused_and_loses_nothing(client, monkeypatch):
    monkeypatch.setattr(tokens, "MOST_SIGN_INS", 2)
    first, codes = client.sign_in(), [client.confirmed(), client.confirmed()]
    assert [client.exchange(each).status_code for each in codes] == [200, 400]
    with pytest.raises(RefusedError, match="Revoke one"):
        client.confirmed()
    assert client.token(first)


def test_a_sign_in_under_way_dies_with_the_account(ledger, client):
    code = client.confirmed()
    tokens.revoke_owned(ledger, ANA.id)
    assert error(client.exchange(code)) == "invalid_grant"


def test_sign_ins_survive_a_rebuild_and_a_restore(ledger, client, tmp_path):
    issued, code = client.sign_in(), client.confirmed()
    assert rebuild(ledger) == []
    back_up(ledger, tmp_path / "backup.db")
    restore(tmp_path / "new", RestoreRequest(tmp_path / "backup.db", pytest.fail))
    with Ledger(tmp_path / "new") as restored:
        client.http = caller(restored)
        assert client.token(issued)
        assert client.token(client.refresh(issued).json())
        assert client.token(client.exchange(code).json())
        assert verify(restored).ok


def test_a_row_added_outside_the_log_gives_no_access(ledger, client):
    forged = "slm_made.up"
    client.sign_in()
    with ledger.database.writing() as db:
        db.execute("UPDATE oauth_grants SET access_sha256 = ?", (tokens.digest(forged),))
    assert tokens.authenticate(ledger, forged) is None


def test_erasing_a_person_removes_what_their_clients_said(ledger, http):
    live = Client(ledger, http, client_name="Quokka laptop")
    ended = Client(ledger, http, client_name="Numbat", redirect_uris=["https://wombat.test/"])
    bens = Client(ledger, http, client_name="Kept")
    issued, kept = live.sign_in(), bens.sign_in(BEN)
    ended.post("/revoke", token=ended.sign_in()["access_token"])
    erasure.erase(ledger, erasure.of_person(ledger, ANA.id), "They asked")
    assert [each for each in (b"Quokka", b"Numbat", b"wombat") if each in stored(ledger)] == []
    assert live.token(live.refresh(issued).json())["name"] is None
    assert bens.token(kept)["name"] == "Kept (client.test)"
    assert verify(ledger).ok


def test_in_any_order_only_the_newest_tokens_of_live_sign_ins_work(ledger, client):
    chance, live, dead = random.Random(18), [], []
    for _ in range(40):
        step = chance.choice(["sign in", "refresh", "refresh", "revoke", "connect"])
        person = chance.choice([ANA, BEN])
        if step == "connect":
            tokens.create_personal(ledger, person)
        elif step == "sign in" or not live:
            live.append(client.sign_in(person))
        else:
            dead.append(live.pop(chance.randrange(len(live))))
            if step == "refresh":
                live.append(client.refresh(dead[-1]).json())
            else:
                client.post("/revoke", token=dead[-1]["refresh_token"])
        assert all(tokens.authenticate(ledger, each["access_token"]) for each in live)
        assert not any(tokens.authenticate(ledger, each["access_token"]) for each in dead)
    assert verify(ledger).ok
