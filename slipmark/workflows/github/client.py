"""What the server asks of GitHub. It is also the Forge that runs are checked through."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from slipmark.errors import NotFoundError, UnavailableError
from slipmark.ledger.pulls.model import PullRef
from slipmark.workflows.github.api import Api, BadCredentialError, same_origin
from slipmark.workflows.github.credentials import App, Token
from slipmark.workflows.github.shapes import Identified, PullRequest, Reference, Repository
from slipmark.workflows.pulls.forge import Description
from slipmark.workflows.pulls.mirror import Remote
from slipmark.workflows.pulls.repos import Repo

T = TypeVar("T")


class GitHub:
    """A `name` is a repository's, in lower case, and a `path` is below that repository."""

    def __init__(self, api: Api, credential: App | Token) -> None:
        self.api = api
        self.credential = credential

    def close(self) -> None:
        self.api.close()

    def remote(self, name: str, repo: Repo) -> Remote:
        url = self._url(name, repo)
        if not self.hosts(name, repo):
            return Remote(url)
        try:
            secret = self.credential.bearer(name).secret
        except NotFoundError:
            raise self.unknown(name) from None
        basic = b64encode(f"x-access-token:{secret}".encode()).decode()
        return Remote(url, f"Authorization: Basic {basic}")

    def describe(self, pull: PullRef, repo: Repo) -> Description:
        repository = self.repository(pull.repo, repo)
        if repository is None or not pull.number:
            return Description(private=bool(repository and repository.private))
        found = self.pull(pull)
        return Description(
            base=found.base.ref,
            title=found.title,
            author=found.user.login if found.user else None,
            head=found.head.sha,
            private=repository.private,
        )

    def hosts(self, name: str, repo: Repo) -> bool:
        """Whether git fetches it from this GitHub, and so may be given the credential."""
        return same_origin(self._url(name, repo), self.api.site)

    def repository(self, name: str, repo: Repo) -> Repository | None:
        """None for one that is kept elsewhere, and is unknown here or a stranger's namesake."""
        hosted = self.hosts(name, repo)
        try:
            found = self.get(name, "", Repository)
        except NotFoundError:
            if hosted:
                raise self.unknown(name) from None
            return None
        ours = hosted or isinstance(self.credential, App) or found.permissions.get("push")
        return found if ours else None

    def repositories(self, owner: str) -> list[str]:
        name = f"{owner}/*"
        try:
            listed = self._renewing(name, lambda: self.credential.repositories(owner))
        except NotFoundError:
            raise self.unknown(name) from None
        names = (each.full_name.lower() for each in listed if not each.archived)
        return [each for each in names if each.startswith(f"{owner}/")]

    def pull(self, ref: PullRef) -> PullRequest:
        try:
            return self.get(ref.repo, f"/pulls/{ref.number}", PullRequest)
        except NotFoundError:
            raise NotFoundError(
                f"{ref.repo} has no pull request {ref.number}; check the number."
            ) from None

    def open_pulls(self, name: str) -> list[PullRequest]:
        return list(self.each(name, "/pulls?state=open", PullRequest))

    def tip(self, name: str, branch: str) -> str:
        return self.get(name, f"/git/ref/heads/{quote(branch)}", Reference).object.sha

    def get(self, name: str, path: str, shape: type[T]) -> T:
        authorise = partial(self.credential.bearer, name)
        return self._renewing(name, lambda: self.api.get(authorise, f"/repos/{name}{path}", shape))

    def each(self, name: str, path: str, shape: type[T]) -> Iterator[T]:
        authorise = partial(self.credential.bearer, name)
        for page in self.api.pages(authorise, f"/repos/{name}{path}", list[shape]):  # type: ignore[valid-type]
            yield from page

    def write(self, name: str, path: str, body: Mapping[str, Any]) -> None:
        self.api.wait_to_write()
        authorise = partial(self.credential.bearer, name)
        try:
            self.api.post(authorise, f"/repos/{name}{path}", body, Identified)
        except NotFoundError as error:
            # It is how GitHub refuses a token that may only read.
            raise UnavailableError(f"{error}; let the credential write to {name}") from None

    def unknown(self, name: str) -> UnavailableError:
        remedy = "install the App on" if isinstance(self.credential, App) else "let the token read"
        return UnavailableError(f"GitHub does not show {name}; check the name, and {remedy} it")

    def _url(self, name: str, repo: Repo) -> str:
        return repo.url or f"{self.api.site}/{name}.git"

    def _renewing(self, name: str, call: Callable[[], T]) -> T:
        try:
            return call()
        except BadCredentialError:
            if not self.credential.forget(name):
                raise
            return call()
