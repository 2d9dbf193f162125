"""What the server asks of the place where a repository is hosted."""

from dataclasses import dataclass
from typing import Protocol

from slipmark.ledger.pulls.model import PullRef
from slipmark.workflows.pulls.mirror import Remote
from slipmark.workflows.pulls.repos import Repo


@dataclass(frozen=True)
class Description:
    """What git alone cannot tell about a pull request. `base` is a branch's name.

    `private` makes a run's link unguessable, whatever the repository's table says.
    """

    base: str | None = None
    title: str | None = None
    author: str | None = None
    head: str | None = None
    private: bool = False


class Forge(Protocol):
    def remote(self, name: str, repo: Repo) -> Remote: ...

    def describe(self, pull: PullRef, repo: Repo) -> Description:
        """The number is 0 for a commit of the default branch."""


class PlainGit:
    """With no API, the base is the default branch and the author is not known."""

    def remote(self, name: str, repo: Repo) -> Remote:
        return Remote(repo.url or f"https://github.com/{name}.git")

    def describe(self, pull: PullRef, repo: Repo) -> Description:
        return Description()
