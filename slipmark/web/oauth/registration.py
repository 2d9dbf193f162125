"""What a client may register: its name, and where browsers are sent back to it."""

from urllib.parse import urlsplit

from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import OAuthClientInformationFull
from pydantic import AnyUrl

from slipmark.ledger import tokens
from slipmark.ledger.oauth.clients import Client
from slipmark.workflows.addresses import is_loopback

# A token's name is the client's name and its redirect host, and must fit in `limits.NAME`.
LONGEST_NAME = 80
LONGEST_HOST = 100
LONGEST_URI = 500
LONGEST_SCOPE = 500
MOST_URIS = 10

_GRANT_TYPES = ["authorization_code", "refresh_token"]
# A browser handles these itself, or sends them on unencrypted.
_NOT_AN_APP = {"about", "blob", "data", "file", "ftp", "javascript", "vbscript", "ws", "wss"}


class _RegisteredClient(OAuthClientInformationFull):
    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        # RFC 8252, 7.3: a program on the person's computer listens on whichever port is free.
        if (
            redirect_uri
            and is_loopback(str(redirect_uri))
            and _without_port(redirect_uri) in map(_without_port, self.redirect_uris or ())
        ):
            return redirect_uri
        return super().validate_redirect_uri(redirect_uri)

    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        # Clients add this to ask for a refresh token, which every sign-in gets.
        named = [each for each in (requested_scope or "").split() if each != "offline_access"]
        return super().validate_scope(" ".join(named))


def accept(asked: OAuthClientInformationFull) -> Client:
    """Return the client to store, and change `asked`, which the SDK sends back, to match it."""
    uris = asked.redirect_uris or []
    if len(uris) > MOST_URIS:
        raise RegistrationError("invalid_redirect_uri", f"Give at most {MOST_URIS} redirect URIs.")
    for uri in uris:
        if problem := _problem_with(uri):
            raise RegistrationError("invalid_redirect_uri", f"A redirect URI {problem}.")
    # Invisible characters could disguise the name on a screen.
    visible = (each for each in asked.client_name or "" if each.isprintable() or each.isspace())
    name, scope = " ".join("".join(visible).split()), asked.scope or ""
    for what, text, limit in (("client_name", name, LONGEST_NAME), ("scope", scope, LONGEST_SCOPE)):
        if len(text) > limit:
            raise RegistrationError(
                "invalid_client_metadata", f"Shorten {what} to {limit} characters or fewer."
            )
    # Some clients name scopes of their own at every server. Those are accepted, and never granted.
    if set(scope.split()).isdisjoint(tokens.PERSONAL_SCOPES):
        scope = " ".join([*tokens.PERSONAL_SCOPES, *scope.split()])
    asked.client_name, asked.scope, asked.grant_types = name or None, scope, _GRANT_TYPES
    return Client(
        id=asked.client_id,
        name=asked.client_name,
        redirect_uris=list(map(str, uris)),
        auth_method=str(asked.token_endpoint_auth_method),
        secret_sha256=asked.client_secret and tokens.digest(asked.client_secret),
        scope=scope,
    )


def for_sdk(client: Client, secret: str | None) -> OAuthClientInformationFull:
    return _RegisteredClient(
        client_id=client.id,
        client_secret=secret,
        redirect_uris=list(map(AnyUrl, client.redirect_uris)),
        token_endpoint_auth_method=client.auth_method,
        grant_types=_GRANT_TYPES,
        scope=client.scope,
    )


def _problem_with(uri: AnyUrl) -> str | None:
    if len(str(uri)) > LONGEST_URI or len(f"{uri.scheme}://{uri.host}") > LONGEST_HOST:
        return f"must have at most {LONGEST_URI} characters, and {LONGEST_HOST} before its path"
    if uri.fragment is not None or uri.username or uri.password:
        return "must not have a fragment, a user name or a password"
    if uri.scheme in _NOT_AN_APP or (uri.scheme == "http" and not is_loopback(str(uri))):
        return "must use https, http on localhost, or an app's own scheme"
    return None


def _without_port(uri: AnyUrl) -> tuple[str | None, ...]:
    parts = urlsplit(str(uri))
    return uri.scheme, uri.host, uri.username, uri.password, parts.path, parts.query, uri.fragment
