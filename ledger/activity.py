"""What agents and tools did to files. Each is its caller's claim, and binds nobody."""

from sqlite3 import Connection
from typing import Annotated, Literal, cast

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from slipmark.ledger import kinds, limits
from slipmark.ledger.access import Actor
from slipmark.ledger.kinds.general import ActivityEntered, ActivityFacts, SubjectFact
from slipmark.ledger.pulls.notifications import ALERT, DriftAlert
from slipmark.ledger.store import Ledger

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

    `failing` has a hash for each failing lock of a drift run, whose `digest` names its pack.
    `details` contain whatever someone wrote or is called, and can be erased.
    """

    model_config = ConfigDict(extra="forbid")

    kind: Kind
    outcome: Word
    subjects: list[Subject] = Field(default=[], max_length=MOST_SUBJECTS)
    digest: Sha256 | None = None
    decisions: list[Annotated[int, Field(ge=1, lt=10**15)]] = Field(default=[], max_length=100)
    failing: list[Sha256] = Field(default=[], max_length=1_000)
    repo: str | None = None
    details: dict[Word, str] = Field(default={}, max_length=10)


class ActivityResult(BaseModel):
    seq: int


def enter(ledger: Ledger, actor: Actor, activity: Activity) -> ActivityResult:
    for subject in activity.subjects:
        limits.verbatim("path", subject.path, len(subject.path))
    fields = {
        name: limits.verbatim(name, text, limits.REASON) for name, text in activity.details.items()
    }
    subjects = [each.model_dump(exclude_none=True) for each in activity.subjects]
    facts: ActivityFacts = {
        "by": actor.id,
        "kind": activity.kind,
        "outcome": activity.outcome,
        "subjects": cast("list[SubjectFact]", subjects),
        "digest": activity.digest,
        "decisions": activity.decisions,
        "failing": activity.failing,
        "repo": limits.repo(activity.repo),
    }
    with ledger.writing() as tx:
        has_changed = False
        if activity.kind == "drift":
            known = _failing_before(tx.db, activity.digest, facts["repo"])
            has_changed = (
                not known.issuperset(activity.failing) if activity.failing else bool(known)
            )
            if activity.failing:
                facts["outcome"] = "new_drift" if has_changed else "drifted"
        seq = tx.record("activity.entered", facts, fields).seq
        if has_changed:
            alert: DriftAlert = {"what": "drift", "repo": facts["repo"], "seq": seq}
            ALERT.put(tx.db, f"alert:drift:{seq}", ALERT.name, alert)
        return ActivityResult(seq=seq)


def _failing_before(db: Connection, pack: str | None, repo: str | None) -> set[str]:
    """What is new is decided here, because a CI job has no memory of the last run."""
    row = db.execute(
        """SELECT seq FROM activity CROSS JOIN entries USING (seq)
        WHERE kind = 'drift' AND lower(repo) IS lower(?)
            AND json_extract(body, '$.facts.digest') = ?
        ORDER BY activity.seq DESC LIMIT 1""",
        (repo, pack),
    ).fetchone()
    if row is None:
        return set()
    return set(kinds.read(db, row["seq"], ActivityEntered).facts.get("failing", []))
