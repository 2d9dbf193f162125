"""The repositories that the server answers for, as `slipmark.toml` describes them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from slipmark.errors import RefusedError
from slipmark.ledger.rules import UserId

MemberId = Annotated[str, StringConstraints(pattern=r"^[UWS][A-Z0-9_]+$")]  # a person or a group
Pattern = Annotated[str, StringConstraints(min_length=1, max_length=200)]

MOST_APPROVALS = 10


def _is_one(quorum: int) -> bool:
    return quorum == 1


class RepoRule(BaseModel):
    """Changed files under `paths` need a passing verdict: from `role`, a person, or signed.

    A `quorum` above 1 requires that many people's approvals in Slack.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Pattern | None = None
    paths: list[Pattern] = Field(min_length=1, max_length=100)
    role: Pattern | None = None
    human: bool = False
    signed: bool = False
    approvers: list[MemberId] = []
    # Left out of the recorded rules at its default, as it was before it existed.
    quorum: int = Field(default=1, ge=1, le=MOST_APPROVALS, strict=True, exclude_if=_is_one)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        named = set(self.approvers)
        if 0 < len(named) < self.quorum and not any(each.startswith("S") for each in named):
            raise ValueError(
                f"`quorum` is {self.quorum}, but `approvers` names only {len(named)}; "
                "lower it, or name more people"
            )
        return self

    @property
    def label(self) -> str:
        return self.name or ", ".join(self.paths)[:200]

    @property
    def wants_person(self) -> bool:
        return self.human or bool(self.approvers) or self.quorum > 1


class Repo(BaseModel):
    """In `url`, a `*` stands for the repository's name. `channel` is an id or a name."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    url: str | None = None
    private: bool = True
    channel: str | None = None
    scope: Literal["all", "changed"] | None = None
    overriders: list[MemberId] = []
    rules: list[RepoRule] = Field(default=[], max_length=100)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.url is not None and (not self.url or self.url.startswith("-")):
            raise ValueError("`url` must be a git URL or a path")
        if len({rule.label for rule in self.rules}) < len(self.rules):
            raise ValueError("two rules have the same name or paths; give each a `name` of its own")
        return self


class Repos(BaseModel):
    """Keys are in lower case: `owner/name` or `owner/*`, and GitHub names in `people`."""

    model_config = ConfigDict(frozen=True)

    configured: dict[str, Repo] = {}
    people: dict[str, UserId] = {}

    def find(self, name: str) -> Repo | None:
        """A repository's own table adds its rules to its owner's, and replaces the other keys."""
        owner, _, short = name.lower().partition("/")
        shared, own = self.configured.get(f"{owner}/*"), self.configured.get(name.lower())
        if not short.strip(".") or not (shared or own):
            return None
        keys: dict[str, Any] = dict(shared or Repo())
        if shared and shared.url:
            keys["url"] = shared.url.replace("*", short)
        if own:
            keys |= {key: getattr(own, key) for key in own.model_fields_set}
            inherited = shared.rules if shared else []
            keys["rules"] = list({rule.label: rule for rule in inherited + own.rules}.values())
        return Repo(**keys)

    def require(self, name: str) -> Repo:
        repo = self.find(name)
        if repo is None:
            raise RefusedError(
                f"This server does not check {name}. Its operator can add a table "
                f'[repos."{name}"] to slipmark.toml.'
            )
        return repo

    def logins_of(self, user: str) -> frozenset[str]:
        return frozenset(login for login, linked in self.people.items() if linked == user)

    def groups(self) -> list[str]:
        """The Slack user groups that are named as overriders or approvers."""
        named = {each for repo in self.configured.values() for each in repo.overriders}
        for repo in self.configured.values():
            named.update(each for rule in repo.rules for each in rule.approvers)
        return sorted(each for each in named if each.startswith("S"))

    def in_force(self) -> dict[str, Any]:
        """The rules and approvers, without addresses, which may contain a password."""
        return {name: repo.model_dump(exclude={"url"}) for name, repo in self.configured.items()}
