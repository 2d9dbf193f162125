"""GitHub Actions' OIDC tokens: which workflow run, of which repository, is calling."""

import re
import threading
import time
from dataclasses import dataclass

import httpx2
import jwt

from slipmark.engines.gate.model.policy import GITHUB_ISSUER
from slipmark.errors import UnavailableError
from slipmark.web.wire import OIDC_AUDIENCE
from slipmark.workflows.service.ledger_api import UnauthorizedError

KEYS_SECONDS = 3600
RETRY_SECONDS = 10  # a stranger's made-up key id must not cost us a fetch each time
LEEWAY_SECONDS = 30

_PULL_REF = re.compile(r"refs/pull/([1-9][0-9]{0,8})/(?:merge|head)")
_CLAIMS = ("exp", "iss", "aud", "repository", "sha", "ref")


@dataclass(frozen=True)
class Workflow:
    repo: str
    commit: str
    number: int | None
    run: str


class OidcVerifier:
    def __init__(self, issuer: str | None = None) -> None:
        self._issuer = issuer or GITHUB_ISSUER
        self._lock = threading.Lock()
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched_at = self._last_attempt_at = float("-inf")

    def verify(self, token: str) -> Workflow:
        try:
            # Looked at first, so that another issuer's token makes us call nobody.
            if jwt.decode(token, options={"verify_signature": False}).get("iss") != self._issuer:
                raise jwt.InvalidIssuerError("it is from another issuer")
            claims = jwt.decode(
                token,
                self._key(jwt.get_unverified_header(token).get("kid")),
                algorithms=["RS256"],
                audience=OIDC_AUDIENCE,
                issuer=self._issuer,
                leeway=LEEWAY_SECONDS,
                options={"require": list(_CLAIMS)},
            )
        except jwt.PyJWTError as error:
            raise UnauthorizedError(
                f"The OIDC token is not valid ({error}). Ask GitHub for one with the audience "
                f"{OIDC_AUDIENCE}, in a job that has `id-token: write`."
            ) from None
        pull = _PULL_REF.fullmatch(str(claims["ref"]))
        run = re.sub(r"[^0-9.]", "", f"{claims.get('run_id')}.{claims.get('run_attempt')}")
        repo, commit = str(claims["repository"]).lower(), str(claims["sha"])
        return Workflow(repo, commit, int(pull[1]) if pull else None, run)

    def _key(self, key_id: str | None) -> jwt.PyJWK:
        with self._lock:
            now = time.monotonic()
            wanted = key_id not in self._keys or now - self._fetched_at > KEYS_SECONDS
            if wanted and now - self._last_attempt_at > RETRY_SECONDS:
                self._last_attempt_at = now
                self._keys, self._fetched_at = self._fetch(), now
            if now - self._fetched_at > KEYS_SECONDS:
                raise self._unreachable()
            if key_id not in self._keys:
                raise jwt.InvalidKeyError("its issuer has no such key")
            return self._keys[key_id]

    def _fetch(self) -> dict[str | None, jwt.PyJWK]:
        try:
            with httpx2.Client(timeout=10) as http:
                found = http.get(f"{self._issuer}/.well-known/openid-configuration")
                listed = http.get(found.raise_for_status().json()["jwks_uri"]).raise_for_status()
            return {key.key_id: key for key in jwt.PyJWKSet.from_dict(listed.json()).keys}
        except (httpx2.HTTPError, jwt.PyJWTError, ValueError, KeyError, TypeError):
            raise self._unreachable() from None

    def _unreachable(self) -> UnavailableError:
        return UnavailableError(
            f"The server cannot get the keys of {self._issuer}, so it cannot check the token; "
            "try again.",
            retry_after=RETRY_SECONDS,
        )
