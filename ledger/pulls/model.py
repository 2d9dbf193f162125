"""What the record holds about a pull request. Text is None once it has been erased."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from hashlib import sha256
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from slipmark.errors import InputError
from slipmark.ledger import limits

State = Literal["passed", "refused", "overridden"]
Trigger = Literal["upload", "push", "approval", "decision", "rules", "merge"]
RequestStatus = Literal["pending", "approved", "denied", "lapsed"]
Ending = Literal["lapsed", "expired", "revoked"]

_PULL = re.compile(r"(?:https?://[^/\s]+/)?([^/\s#]+/[^/\s#]+)(?:#|/pull/)([1-9][0-9]{0,8})/?")


class PullRef(NamedTuple):
    """`repo` is in lower case, as GitHub ignores case."""

    repo: str
    number: int

    def __str__(self) -> str:
        return f"{self.repo}#{self.number}"

    @classmethod
    def of(cls, payload: Mapping[str, Any]) -> Self:
        """The one that a job is about."""
        return cls(payload["repo"], payload["number"])

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _PULL.fullmatch(text.strip())
        if not found:
            raise InputError("Name the pull request as OWNER/NAME#N, like acme/api#12.")
        return cls(str(limits.repo(found[1])).lower(), int(found[2]))


class File(BaseModel):
    model_config = ConfigDict(frozen=True)

    path: str
    sha256: str


class Failure(BaseModel):
    """`bound_to` is the hash of what failed: the file, or the commit where it is no one file.

    `record` is the hash of the attestation at fault, if one is.
    """

    model_config = ConfigDict(frozen=True)

    status: str
    path: str | None = None
    bound_to: str
    record: str | None = None
    rule: str | None = None
    role: str | None = None
    decision: int | None = None
    message: str | None = None
    remedy: str | None = None

    @property
    def heading(self) -> str:
        return self.status.replace("_", " ").capitalize()

    @property
    def cause(self) -> tuple[object, ...]:
        """The same for a repeat of this failure on newer bytes."""
        return (self.status, self.path, self.rule, self.role, self.decision)

    @property
    def key(self) -> str:
        return short_hash([*self.cause, self.bound_to, self.record])


class Cause(NamedTuple):
    """Failures that differ only in their file. `first` speaks for them all."""

    first: Failure
    paths: list[str]
    remedies: list[str]

    @classmethod
    def among(cls, failures: Iterable[Failure]) -> list[Self]:
        causes: dict[tuple[object, ...], Self] = {}
        for each in failures:
            alike = (each.status, each.rule, each.role, each.decision)
            cause = causes.setdefault(alike, cls(each, [], []))
            if each.path and each.path not in cause.paths:
                cause.paths.append(each.path)
            if each.remedy and each.remedy not in cause.remedies:
                cause.remedies.append(each.remedy)
        return list(causes.values())

    def remedy(self, longest: int) -> str:
        """One line to run. Where not every command fits, it ends in the one that lists them."""
        if not all(each.startswith("slipmark ") for each in self.remedies):
            return " ".join(self.remedies)
        commands = self.remedies
        while len(commands) > 1 and len(" && ".join(commands)) > longest:
            commands = [*commands[:-2], "slipmark verify"]
        return " && ".join(commands)


class Review(BaseModel):
    """A verdict that a run saw. Under `claimed`, `by` and `kind` are only the record's word.

    Under `slack`, `by` is a Slack id and `request` the request that they approved, which holds
    the hashes. Otherwise `hashes` has the one that was reviewed of each path.
    """

    by: str
    verdict: str
    kind: str
    proof: Literal["claimed", "signed", "slack"]
    signer: str | None = None
    request: int | None = None
    holds: bool = True
    paths: list[str]
    hashes: dict[str, str] = {}
    decisions: list[int] = []


class RequiredReview(BaseModel):
    """Files on which a rule wants a person's verdict. No `approvers` means the overriders."""

    rule: str
    role: str | None = None
    approvers: list[str] = []
    files: list[File]


class Findings(BaseModel):
    """What the gate found. It is `governed` if its policy has `decisions.require`."""

    failures: list[Failure] = []
    reviews: list[Review] = []
    decisions: list[int] = []
    governed: bool = False
    needs: list[RequiredReview] = []
    notes: list[str] = []


class PullCheck(Findings):
    """What the server found for one commit. `claimed` is what the uploader said of it.

    `ledger_size` is how long the log was when the check began. `branch` is the base's name, where
    GitHub told it.
    """

    repo: str
    number: int | None
    commit: str
    base: str | None
    branch: str | None = None
    trigger: Trigger
    ledger_size: int
    claimed: Literal["passed", "refused"] | None = None
    title: str | None = None
    author: str | None = None

    @property
    def passed(self) -> bool:
        return not self.failures


class Run(PullCheck):
    """`at_head` runs set their pull request's state. `secret` is in a private run's link."""

    id: int
    seq: int
    at: datetime
    by: str
    at_head: bool
    secret: str | None

    @property
    def disagrees(self) -> bool:
        return self.claimed not in (None, "passed" if self.passed else "refused")

    @property
    def fingerprint(self) -> str:
        """Names exactly these failures on exactly these bytes."""
        return short_hash(sorted(failure.key for failure in self.failures))

    def uncovered_by(self, overrides: Iterable["Override"]) -> list[Failure]:
        covered = {key for override in overrides for key in override.covers}
        return [each for each in self.failures if each.key not in covered]

    @property
    def page(self) -> str:
        return f"/r/{self.repo}/runs/{self.id}" + (f"/{self.secret}" if self.secret else "")


class Override(BaseModel):
    """`name` is what its author was called then; `covers` holds the keys of `run`'s failures."""

    id: int
    seq: int
    repo: str
    number: int
    run: int
    by: str
    name: str | None
    reason: str | None
    at: datetime
    expires_at: datetime | None
    covers: list[str]
    ended: Ending | None
    ended_at: datetime | None
    ended_seq: int | None

    @property
    def pull(self) -> PullRef:
        return PullRef(self.repo, self.number)

    def holds(self, now: datetime) -> bool:
        return self.ended is None and (self.expires_at is None or now < self.expires_at)


class Request(BaseModel):
    """A request for a person's verdict on exact files: a rule's, or an agent's."""

    id: int
    ref: str
    seq: int
    status: RequestStatus
    summary: str | None
    files: list[File]
    repo: str | None
    number: int | None
    rule: str | None
    role: str | None
    approvers: list[str]
    asked_by: str
    asker: str | None
    owner: str | None
    at: datetime
    decided_by: str | None
    how: str | None
    decided_at: datetime | None

    @property
    def pull(self) -> PullRef | None:
        return PullRef(self.repo, self.number) if self.repo and self.number else None


class Pull(BaseModel):
    """`overrides` are those that hold; `channel` is where its thread is or would be.

    `merged` is the state in which it was merged, if it was.
    """

    repo: str
    number: int
    state: State
    open: bool
    merged: State | Literal["unchecked"] | None
    run: Run
    overrides: list[Override]
    requests: list[Request]
    channel: str | None
    thread_ts: str | None

    @property
    def ref(self) -> PullRef:
        return PullRef(self.repo, self.number)


class Landing(BaseModel):
    """A merge, or without `number` a direct push, and the state that it landed in."""

    seq: int
    at: datetime
    repo: str
    number: int | None
    commit: str
    state: State | Literal["unchecked"]
    run: int | None
    overrides: list[int]
    by: str | None
    title: str | None


def short_hash(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()[:32]
