"""Finding the server, registering with it, and the limits on anonymous callers."""

import re

import pytest
from starlette.testclient import TestClient

from slipmark.ledger.oauth import clients, sign_ins
from slipmark.web.oauth import routes
from tests.web.oauth.flow import CALLBACK, URL, Client, caller, query_of, register


@pytest.mark.parametrize("url", [URL, f"{URL}/behind/a/proxy"])
@pytest.mark.parametrize("path", ["/mcp", "/mcp/brief"])
def test_a_401_leads_to_both_metadata_documents(ledger, url, path):
    http = caller(ledger, url, at=URL)
    challenge = http.post(path).headers["WWW-Authenticate"]
    resource = http.get(re.search(r'resource_metadata="(.*?)"', challenge)[1]).json()
    assert (resource["resource"], resource["authorization_servers"]) == (url + path, [url])
    server = http.get("/.well-known/oauth-authorization-server" + url.removeprefix(URL)).json()
    assert (server["issuer"], server["code_challenge_methods_supported"]) == (url, ["S256"])
    assert server["registration_endpoint"] == f"{url}/register"
    assert server["revocation_endpoint"] == f"{url}/revoke"


@pytest.mark.parametrize(
    ("url", "cause"),
    [("http://127.0.0.1:8765", "no public URL"), ("http://slipmark.test", "no https address")],
)
def test_without_a_public_https_address_every_step_says_so(ledger, url, cause):
    http = caller(ledger, url, at=URL)
    refused = http.post("/mcp")
    assert "resource_metadata" not in refused.headers["WWW-Authenticate"]
    discovery = http.get("/.well-known/oauth-protected-resource/mcp")
    for response in (refused, discovery, register(http), http.get("/authorize")):
        assert response.is_client_error
        assert cause in response.text
        assert "SLIPMARK_PUBLIC_URL" in response.text


def test_without_slack_the_page_says_so(ledger):
    response = Client(ledger, caller(ledger, find_person=None)).authorize()
    assert (response.status_code, "running without Slack" in response.text) == (503, True)


def test_an_unknown_host_name_is_refused_but_another_origin_is_not(http):
    path = "/.well-known/oauth-authorization-server"
    assert http.get(path, headers={"Host": "rebound.test"}).status_code == 421
    allowed = http.get(path, headers={"Origin": "https://client.test"})
    assert (allowed.status_code, allowed.headers["Access-Control-Allow-Origin"]) == (200, "*")


def test_unsafe_or_oversized_registrations_are_refused(http):
    for uris in [
        ["http://client.test/callback"],
        ["javascript:alert(1)"],
        ["data:text/html,x"],
        ["https://claude.ai@client.test/"],
        ["https://client.test/#fragment"],
        ["https://client.test/" + "a" * 500],
        ["https://" + "a." * 50 + "test/"],
        [CALLBACK] * 11,
    ]:
        assert register(http, redirect_uris=uris).json()["error"] == "invalid_redirect_uri", uris
    assert "80 characters" in register(http, client_name="n" * 81).json()["error_description"]
    assert register(http, contacts=["c" * routes.BODY_BYTES]).status_code == 413
    assert http.post("/register", content=b"\xff{").status_code == 400
    assert http.post("/token", files={"client_id": b"x"}).status_code == 400
    assert http.post("/token", content=b"\xff=\xfe").status_code == 401


def test_a_clients_name_stays_text_on_the_page(ledger, http):
    client = Client(ledger, http, client_name="<script>x</script>\u202e\n\u200b {{7*7}}")
    client.begin()
    assert "&lt;script&gt;x&lt;/script&gt; {{7*7}}<" in http.get(client.page).text


def test_a_browser_is_sent_only_to_a_registered_address(ledger, http, client):
    assert client.authorize(redirect_uri="https://other.test/callback").status_code == 400
    assert client.authorize(redirect_uri="https://client.test:8443/callback").status_code == 400
    local = Client(ledger, http, redirect_uris=["http://localhost:5000/callback"])
    assert local.authorize(redirect_uri="http://localhost:6000/other").status_code == 400
    local.redirect_uri = "http://localhost:6000/callback"
    assert local.token(local.sign_in())


def test_a_bad_request_goes_back_to_the_client_with_its_cause(client):
    for change, error in [
        ({"resource": "https://other.test/mcp"}, "invalid_target"),
        ({"resource": f"{URL}/mcp/other"}, "invalid_target"),
        ({"resource": "not a URL"}, "invalid_target"),
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "short"}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"state": "s" * 2_001}, "invalid_request"),
        ({"scope": "upload"}, "invalid_scope"),
    ]:
        response = client.authorize(**change)
        assert query_of(response)["error"] == error, change
        assert "Set-Cookie" not in response.headers
    for resource in (None, URL, f"{URL}/mcp/brief/", "HTTPS://Slipmark.test:443/mcp"):
        assert client.begin(resource=resource)


def test_one_address_is_limited_for_a_minute_and_others_are_not(ledger, http, monkeypatch):
    monkeypatch.setattr(routes, "PER_MINUTE", 2)

    def at(address):
        return TestClient(http.app, URL, follow_redirects=False, client=(address, 1))

    client = Client(ledger, at("2001:db8::1"))
    assert [register(at(f"2001:db8::{n}")).status_code for n in (2, 3)] == [201, 429]
    assert [client.authorize().status_code for _ in range(3)] == [302, 302, 429]
    assert 0 < int(register(client.http).headers["Retry-After"]) <= 60
    assert register(at("2001:db8:1::1")).status_code == 201
    ledger.clock.skip(seconds=61)
    assert client.sign_in()


def test_full_tables_drop_what_nobody_uses_and_keep_admitting(ledger, http, client, monkeypatch):
    monkeypatch.setattr(clients, "MOST_UNUSED", 2)
    monkeypatch.setattr(sign_ins, "MOST_WAITING", 2)
    issued, under_way = client.sign_in(), Client(ledger, http)
    code = under_way.confirmed()
    unused = [Client(ledger, http) for _ in range(3)]
    assert [each.authorize().status_code for each in unused] == [400, 302, 302]
    pages = [client.authorize().headers["Location"] for _ in range(3)]
    assert [http.get(each).status_code for each in pages] == [404, 200, 200]
    assert client.refresh(issued).is_success
    assert under_way.exchange(code).is_success
