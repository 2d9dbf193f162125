"""What the MCP SDK's OAuth routes ask of us: storing clients, sign-ins and tokens."""

import hmac
import re
import secrets
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl, ValidationError
from starlette.concurrency import run_in_threadpool

from slipmark.errors import RefusedError
from slipmark.ledger import tokens
from slipmark.ledger.oauth import clients, grants, sign_ins
from slipmark.ledger.store import Ledger
from slipmark.web.oauth import page, registration
from slipmark.workflows.addresses import MCP_PATHS

LONGEST_STATE = 2_000

_S256_CHALLENGE = re.compile(r"[\w-]{43}", re.ASCII)


@dataclass(frozen=True)
class Call:
    """The parts of a request that the SDK does not pass to its provider.

    `browser_secret` becomes the browser's cookie, if the request begins a sign-in.
    """

    client_secret: str = field(repr=False)
    resources: list[str]
    browser_secret: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)


CALL: ContextVar[Call] = ContextVar("oauth_call")


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    def __init__(self, ledger: Ledger, server_url: str) -> None:
        self._ledger = ledger
        self._url = server_url
        self._resources = {_canonical(server_url + path) for path in ("", *MCP_PATHS)}

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        await run_in_threadpool(clients.register, self._ledger, registration.accept(client_info))

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        client = await run_in_threadpool(clients.find, self._ledger, client_id)
        if client is None:
            return None
        # The SDK compares plain secrets and we keep only a hash, so we do the comparing.
        secret, sent = None, CALL.get().client_secret
        if client.secret_sha256:
            matches = hmac.compare_digest(tokens.digest(sent), client.secret_sha256)
            secret = sent if matches else secrets.token_hex(32)
        return registration.for_sdk(client, secret)

    async def authorize(
        self, client: OAuthClientInformationFull, params: AuthorizationParams
    ) -> str:
        if problem := self._wrong_resource():
            raise AuthorizeError("invalid_target", problem)
        if not _S256_CHALLENGE.fullmatch(params.code_challenge):
            raise AuthorizeError("invalid_request", "code_challenge must be an S256 challenge.")
        if len(params.state or "") > LONGEST_STATE:
            raise AuthorizeError("invalid_request", f"state is over {LONGEST_STATE} characters.")
        asked = params.scopes or (client.scope or "").split()
        request = sign_ins.AuthorizationRequest(
            client=client.client_id,
            redirect_uri=str(params.redirect_uri),
            redirect_uri_given=params.redirect_uri_provided_explicitly,
            state=params.state,
            code_challenge=params.code_challenge,
            scopes=[each for each in tokens.PERSONAL_SCOPES if each in asked]
            or tokens.PERSONAL_SCOPES,
        )
        browser_secret = CALL.get().browser_secret
        await run_in_threadpool(sign_ins.begin, self._ledger, request, browser_secret)
        return page.url(self._url, browser_secret)

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        def load() -> sign_ins.SignIn | None:
            with self._ledger.reading() as db:
                return sign_ins.find_confirmed(db, authorization_code)

        found = await run_in_threadpool(load)
        if found is None:
            return None
        return AuthorizationCode(
            code=authorization_code,
            scopes=list(found.scopes),
            expires_at=found.expires_at.timestamp(),
            client_id=found.client,
            code_challenge=found.code_challenge,
            redirect_uri=AnyUrl(found.redirect_uri),
            redirect_uri_provided_explicitly=found.redirect_uri_given,
        )

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        return await self._exchange(grants.redeem, authorization_code.code)

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> RefreshToken | None:
        found = await self.load_access_token(refresh_token)
        return RefreshToken.model_validate(found.model_dump()) if found else None

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        # A sign-in keeps the scopes that were confirmed, and the reply says so (RFC 6749, 3.3).
        return await self._exchange(grants.refresh, refresh_token.token)

    async def load_access_token(self, token: str) -> AccessToken | None:
        """Return a token for revocation, even an expired one. `Authenticator` checks requests."""
        grant = await run_in_threadpool(grants.find, self._ledger, token)
        if grant is None:
            return None
        return AccessToken(token=token, client_id=grant.client, scopes=list(grant.token.scopes))

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        await run_in_threadpool(grants.revoke, self._ledger, token.token)

    async def _exchange(
        self, exchange: Callable[[Ledger, str], grants.Secrets], secret: str
    ) -> OAuthToken:
        if problem := self._wrong_resource():
            raise TokenError("invalid_target", problem)
        try:
            new = await run_in_threadpool(exchange, self._ledger, secret)
        except RefusedError as error:
            raise TokenError("invalid_grant", str(error)) from None
        return OAuthToken(
            access_token=new.access,
            refresh_token=new.refresh,
            expires_in=int(grants.ACCESS_LIFE.total_seconds()),
            scope=" ".join(new.scopes),
        )

    def _wrong_resource(self) -> str | None:
        try:
            if all(_canonical(each) in self._resources for each in CALL.get().resources):
                return None
        except ValidationError:
            pass
        return f"resource must be {' or '.join(self._url + path for path in MCP_PATHS)}."


def _canonical(url: str) -> str:
    return str(AnyUrl(url)).rstrip("/")
