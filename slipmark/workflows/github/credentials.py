"""Who the server is to GitHub: a token's owner, or an App."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from slipmark.errors import NotFoundError
from slipmark.workflows.github.api import Api, Bearer
from slipmark.workflows.github.shapes import (
    Installation,
    InstallationToken,
    InstalledOn,
    Repository,
)

RENEW_BEFORE = timedelta(minutes=10)  # longer than a fetch may take
INSTALLATION_SECONDS = 600
CLOCK_DRIFT = 60


class Token:
    def __init__(self, api: Api, secret: str) -> None:
        self._api = api
        self._bearer = Bearer("token", secret)

    def bearer(self, name: str) -> Bearer:
        return self._bearer

    def forget(self, name: str) -> bool:
        return False

    def repositories(self, owner: str) -> list[Repository]:
        try:
            return self._listed(f"/orgs/{owner}/repos")
        except NotFoundError:
            # A person's private repositories are only listed as the caller's own.
            return self._listed("/user/repos")

    def _listed(self, path: str) -> list[Repository]:
        pages = self._api.pages(lambda: self._bearer, path, list[Repository])
        return [each for page in pages for each in page]


@dataclass(frozen=True)
class _Found:
    installation: Installation
    at: float


class App:
    """A `name` is `owner/name`, or `owner/*`. NotFoundError says that it is not installed there."""

    def __init__(self, api: Api, app_id: str, key: RSAPrivateKey) -> None:
        self._api = api
        self._id = app_id
        self._key = key
        self._installations: dict[str, _Found] = {}
        self._tokens: dict[int, InstallationToken] = {}

    def as_itself(self) -> Bearer:
        # GitHub takes ten minutes at most, and none that is dated ahead of its clock.
        issued = int(time.time()) - CLOCK_DRIFT
        claims = {"iss": self._id, "iat": issued, "exp": issued + 600}
        return Bearer("app", jwt.encode(claims, self._key, "RS256"))

    def bearer(self, name: str) -> Bearer:
        number = self.installation(name).id
        token = self._tokens.get(number)
        if token is None or token.expires_at - datetime.now(UTC) < RENEW_BEFORE:
            path = f"/app/installations/{number}/access_tokens"
            token = self._api.post(self.as_itself, path, {}, InstallationToken)
            self._tokens[number] = token
        return Bearer(f"installation {number}", token.token)

    def forget(self, name: str) -> bool:
        """After a refusal, as when the App was installed anew. True if anything was remembered."""
        found = self._installations.pop(name, None)
        if found:
            self._tokens.pop(found.installation.id, None)
        return found is not None

    def installation(self, name: str) -> Installation:
        found = self._installations.get(name)
        if found is None or time.monotonic() - found.at > INSTALLATION_SECONDS:
            found = self._installations[name] = _Found(self._find(name), time.monotonic())
        return found.installation

    def repositories(self, owner: str) -> list[Repository]:
        path = "/installation/repositories"
        pages = self._api.pages(lambda: self.bearer(f"{owner}/*"), path, InstalledOn)
        return [each for page in pages for each in page.repositories]

    def _find(self, name: str) -> Installation:
        owner, _, short = name.partition("/")
        if short != "*":
            return self._api.get(self.as_itself, f"/repos/{name}/installation", Installation)
        try:
            return self._api.get(self.as_itself, f"/orgs/{owner}/installation", Installation)
        except NotFoundError:
            return self._api.get(self.as_itself, f"/users/{owner}/installation", Installation)
