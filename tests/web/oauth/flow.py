"""An OAuth client and its browser, one request at a time, against the real application."""

import re
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, urlsplit

from starlette.testclient import TestClient

from slipmark.ledger.access import Actor
from slipmark.ledger.oauth import sign_ins
from slipmark.mcp_server.server import http_transport
from slipmark.web.app import create_app
from slipmark.web.auth import Authenticator, api_of
from slipmark.web.wire import BODY_BYTES
from tests.web.hosting import bearer

URL = "https://slipmark.test"
CALLBACK = "https://client.test/callback"
VERIFIER = "v" * 43
CHALLENGE = urlsafe_b64encode(sha256(VERIFIER.encode()).digest()).decode().rstrip("=")
ANA = Actor("UANA", "member")


def member(user):
    return Actor(user, "member")


def caller(ledger, url=URL, *, at=None, find_person=member):
    """Return an HTTP client that reaches the server, whose address is `url`, at `at`."""
    authenticator = Authenticator(ledger, ["slipmark.test"], find_person, url)
    app = create_app(ledger, authenticator, http_transport(api_of, "1", BODY_BYTES), None)
    return TestClient(app, at or url, follow_redirects=False)


def register(http, **metadata):
    given = {"client_name": "Example", "redirect_uris": [CALLBACK]} | metadata
    return http.post("/register", json=given)


def query_of(response):
    return dict(parse_qsl(urlsplit(response.headers["Location"]).query))


class Client:
    def __init__(self, ledger, http, **metadata):
        self.ledger, self.http = ledger, http
        self.info = register(http, **metadata).raise_for_status().json()
        self.redirect_uri = self.info["redirect_uris"][0]

    def authorize(self, **changes):
        asked = {
            "client_id": self.info["client_id"],
            "response_type": "code",
            "redirect_uri": self.redirect_uri,
            "code_challenge": CHALLENGE,
            "code_challenge_method": "S256",
            "state": "a&b c",
            "resource": f"{URL}/mcp",
        }
        sent = {name: value for name, value in (asked | changes).items() if value is not None}
        return self.http.get("/authorize", params=sent)

    def begin(self, **changes):
        """Open the sign-in page, and return the code that it shows."""
        self.page = self.authorize(**changes).headers["Location"]
        return re.search(r"/slipmark connect ([A-Z-]{9})<", self.http.get(self.page).text)[1]

    def returned(self):
        """Return what the browser brings back to the client."""
        return query_of(self.http.get(self.page))

    def confirmed(self, person=ANA, **changes):
        """Return the authorization code of a sign-in that `person` has confirmed."""
        claimed = sign_ins.claim(self.ledger, person, self.begin(**changes))
        sign_ins.answer(self.ledger, person, claimed.id, confirm=True)
        return self.returned()["code"]

    def post(self, path, **form):
        own = {name: self.info.get(name, "") for name in ("client_id", "client_secret")}
        if self.info["token_endpoint_auth_method"] == "client_secret_basic":
            return self.http.post(path, data=form, auth=tuple(own.values()))
        return self.http.post(path, data=own | form)

    def exchange(self, code, **changes):
        form = {"code": code, "code_verifier": VERIFIER, "redirect_uri": self.redirect_uri}
        return self.post("/token", grant_type="authorization_code", **form | changes)

    def sign_in(self, person=ANA, **changes):
        return self.exchange(self.confirmed(person, **changes)).raise_for_status().json()

    def refresh(self, issued, **changes):
        form = {"grant_type": "refresh_token", "refresh_token": issued["refresh_token"]}
        return self.post("/token", **form | changes)

    def token(self, issued):
        """Return what the server says of an access token, or None if it refuses it."""
        response = self.http.get("/api/token", headers=bearer(issued["access_token"]))
        assert response.status_code in (200, 401)
        return response.json() if response.is_success else None
