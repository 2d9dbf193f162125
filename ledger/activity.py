"""What agents and tools did to files. Each is its caller's claim, and binds nobody."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from ledger import limits
from ledger.access import Actor
from ledger.store import Ledger

Kind = Literal["attestation", "document", "drift"]
Word = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z_]{0,39}$")]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]

MOST_SUBJECTS = 200


class Subject(BaseModel):
    """`before` is the file's hash before a change."""

    model_config = ConfigDict(extra="forbid")

    path: str = Field(max_length=4_096)
    sha256: Sha256
    before: Sha256 | None = None


class Activity(BaseModel):
    """`digest` is the hash of the whole record, which may have more subjects than fit here.

    `details` hold whatever someone wrote or is called, and can be erased.
    """

    model_config = ConfigDict(extra="forbid")

    kind: Kind
    outcome: Word
    subjects: list[Subject] = Field(default=[], max_length=MOST_SUBJECTS)
    digest: Sha256 | None = None
    decisions: list[Annotated[int, Field(ge=1, lt=10**15)]] = Field(default=[], max_length=100)
    repo: str | None = None
    details: dict[Word, str] = Field(default={}, max_length=10)


class Entered(BaseModel):
    seq: int


def enter(ledger: Ledger, actor: Actor, activity: Activity) -> Entered:
    for subject in activity.subjects:
        limits.verbatim("path", subject.path, len(subject.path))
    fields = {
        name: limits.verbatim(name, text, limits.REASON) for name, text in activity.details.items()
    }
    facts = activity.model_dump(exclude={"details"}, exclude_none=True)
    with ledger.writing() as tx:
        facts |= {"by": actor.id, "repo": limits.repo(activity.repo)}
        return Entered(seq=tx.record("activity.entered", facts, fields).seq)
