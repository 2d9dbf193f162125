"""What the ledger stores about a pull request. Text is None once it has been erased."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from hashlib import sha256
from typing import Any, Final, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field

from slipmark.errors import InputError
from slipmark.ledger import limits

State = Literal["passed", "refused", "overridden"]
Trigger = Literal["upload", "push", "approval", "decision", "rules", "merge", "queue"]
RequestStatus = Literal["pending", "approved", "denied", "lapsed"]
Ending = Literal["lapsed", "expired", "revoked"]
LapseCause = Literal["files", "rule", "unneeded", "withdrawn", "closed", "unanswered", "restored"]

DELETED = "0" * 64  # the gate's hash for a file that is gone
VERIFY = "slipmark verify"
CONFLICT: Final = "decision_conflict"

_PULL = re.compile(
    r"(?:(?:https?://)?[^/\s#]+/)?([^/\s#]+/[^/\s#]+)(?:#|/pull/)([1-9][0-9]{0,8})(?:[/?#]\S*)?"
)
_WRAPPING = " \t\n`*_<>\"'“”‘’.,"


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
        """Read a name or any of its pages' addresses, also as Slack quotes or links it."""
        found = _PULL.fullmatch(text.partition("|")[0].strip(_WRAPPING))
        if not found:
            raise InputError("Name the pull request as OWNER/NAME#N, like acme/api#12.")
        return cls(str(limits.repo(found[1])).lower(), int(found[2]))


class File(BaseModel):
    model_config = ConfigDict(frozen=True)

    path: str
    sha256: str


class ConflictSite(BaseModel):
    """A line that adds something which a decision rules out."""

    model_config = ConfigDict(frozen=True)

    path: str
    line: int
    decision: int

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def message(self) -> str:
        return f"{self.place} adds something that D-{self.decision} rules out."


class Failure(BaseModel):
    """`bound_to` is the hash of what failed: the file, or the commit where it is no one file.

    `record` is the hash of the attestation at fault, if one is. A failure that only follows from
    another has that one's status in `caused_by`. The base branch has it too if it is `inherited`.
    Only a conflict has a `line`.
    """

    model_config = ConfigDict(frozen=True)

    status: str
    path: str | None = None
    line: int | None = Field(default=None, exclude_if=lambda line: line is None)
    bound_to: str
    record: str | None = None
    rule: str | None = None
    role: str | None = None
    decision: int | None = None
    caused_by: str | None = None
    inherited: bool = False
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
        line = [self.line] if self.line else []
        return short_hash([*self.cause, self.bound_to, self.record, *line])

    @property
    def place(self) -> str | None:
        return f"{self.path}:{self.line}" if self.line else self.path


class Cause(NamedTuple):
    """Failures that differ only in their file, with their consequences. `first` is a sample."""

    first: Failure
    failures: list[Failure]

    @classmethod
    def among(cls, failures: Iterable[Failure]) -> list[Self]:
        """Return the causes, with the branch's own before those that it inherited."""
        causes: dict[tuple[object, ...], Self] = {}
        roots: dict[tuple[str | None, str | None], Self] = {}
        for each in sorted(failures, key=lambda each: (each.inherited, bool(each.caused_by))):
            alike = (each.status, each.rule, each.role, each.decision, each.inherited)
            cause = roots.get((each.caused_by, each.path)) or causes.setdefault(
                alike, cls(each, [])
            )
            cause.failures.append(each)
            roots.setdefault((each.status, each.path), cause)
        return list(causes.values())

    @property
    def paths(self) -> list[str]:
        """Its files, each with its line if it has one."""
        return list(dict.fromkeys(each.place for each in self.failures if each.place))

    @property
    def remedies(self) -> list[str]:
        return list(dict.fromkeys(each.remedy for each in self.failures if each.remedy))

    def remedy(self, longest: int) -> str:
        """Return one line of whole commands. If not all fit, it ends in the one that lists them."""
        commands = self.remedies
        if not all(map(is_command, commands)):
            return " ".join([each for each in commands if not is_command(each)])
        line = " && ".join(commands)
        while commands and len(line) > longest:
            commands.pop()
            line = " && ".join([*commands, VERIFY])
        return line


class Review(BaseModel):
    """A verdict that a run saw. Under `claimed`, `by` and `kind` are only the record's word.

    Under `slack`, `by` is a Slack id and `request` the request that they approved, which has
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
    """Files on which a rule requires a person's verdict. No `approvers` means the overriders."""

    rule: str
    role: str | None = None
    approvers: list[str] = []
    quorum: int = 1
    files: list[File]


class Findings(BaseModel):
    """What the gate found. It is `governed` if its policy has `decisions.require`.

    `warnings` are the conflicts that do not refuse. `bans` is a hash of those that it was checked
    against, if any; it is kept out of the log, since it is derived from decisions' text.
    """

    failures: list[Failure] = []
    warnings: list[ConflictSite] = []
    bans: str | None = None
    reviews: list[Review] = []
    decisions: list[int] = []
    governed: bool = False
    needs: list[RequiredReview] = []
    notes: list[str] = []


class PullCheck(Findings):
    """What the server found for one commit. `claimed` is what the uploader said of it.

    `ledger_size` is how long the log was when the check began. `branch` is the base's name, where
    GitHub reported it. On a merge queue's commit, `overrides` are those that counted for it.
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
    overrides: list[int] = []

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
    def named_decisions(self) -> set[int]:
        """The decisions that its failures and warnings name."""
        failing = {each.decision for each in self.failures if each.decision}
        return failing | {each.decision for each in self.warnings}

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
    """`name` is what its author was called then; `covers` lists the keys of `run`'s failures."""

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

    def is_in_force(self, now: datetime) -> bool:
        return self.ended is None and (self.expires_at is None or now < self.expires_at)


class Answer(NamedTuple):
    """One person's approval or denial, given on the card of `request`."""

    seq: int
    request: int
    by: str
    how: str
    at: datetime


class Denial(BaseModel):
    """A denial as an auditor sees it. It `lapsed` with its request, or its author `lifted` it."""

    model_config = ConfigDict(extra="forbid")

    entry: int
    request: int
    by: str
    name: str | None
    at: datetime
    rule: str | None
    files: list[File]
    status: Literal["stands", "lifted", "lapsed"]


class Request(BaseModel):
    """A request for people's verdict on exact files: a rule's, or an agent's.

    `approvals` and `denials` are those that count, or that did when it lapsed. `related_denials`
    were of other requests with some of the same bytes. `last_event` is an entry.
    """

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
    quorum: int
    approvals: list[Answer]
    denials: list[Answer]
    related_denials: list[Answer]
    last_event: int | None
    lapse_cause: LapseCause | None
    withdrawn_by: str | None

    @property
    def deciding_answer(self) -> Answer | None:
        """The first denial, or else the approval that completed the quorum."""
        return next(iter([*self.denials, *self.approvals[self.quorum - 1 :]]), None)

    @property
    def pull(self) -> PullRef | None:
        return PullRef(self.repo, self.number) if self.repo and self.number else None


class Pull(BaseModel):
    """`overrides` are those in force; `channel` is where its thread is or would be.

    `merged` is the state in which it was merged, if it was. It then keeps the run and the
    overrides that it had.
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

    @property
    def denials(self) -> list[int]:
        """The entries of the denials that its cards show."""
        shown = (each for r in self.requests for each in (*r.denials, *r.related_denials))
        return sorted({each.seq for each in shown})

    @property
    def fingerprint(self) -> str:
        """Names all that the override form shows: the failures and the denials."""
        run = self.run.fingerprint
        return short_hash([run, *self.denials]) if self.denials else run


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


def is_command(remedy: str) -> bool:
    return remedy.startswith(("slipmark ", "git "))


def shown_hash(digest: str, length: int = 12) -> str:
    """Return the start of a file's hash for a reader, or the word for a file that is gone."""
    return "deleted" if digest == DELETED else digest[:length]


def short_hash(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()[:32]
