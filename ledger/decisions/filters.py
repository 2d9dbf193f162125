"""The filter that App Home, `/slipmark list` and `slipmark decisions` share."""

from difflib import get_close_matches
from typing import Annotated, Final, Literal

from pydantic import BaseModel, ConfigDict, Field

from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.decisions.periods import Period
from slipmark.ledger.decisions.status import BINDING, STATUSES, Status

WAITING: Final = "waiting"
MOST_NAMES = 20

# A proposal is waiting if it is open and someone touched it lately.
ListedStatus = Status | Literal["waiting"]

ENDED: tuple[Status, ...] = ("superseded", "retired", "rejected")
REVERSED: tuple[Status, ...] = ("superseded", "retired")

STATUS_WORDS: dict[str, tuple[ListedStatus, ...]] = {
    **{each: (each,) for each in STATUSES},
    **dict.fromkeys(("binding", "ratified", "approved", "accepted", "active"), (BINDING,)),
    **dict.fromkeys((WAITING, "pending", "open", "unratified", "undecided"), (WAITING,)),
    **dict.fromkeys(("reversed", "overturned", "ended"), REVERSED),
    "disputed": ("contested",),
    "replaced": ("superseded",),
    "expired": ("retired",),
    "dismissed": ("rejected",),
    "all": STATUSES,
}
STATUS_EXAMPLES = (
    "binding (or settled), waiting, proposed, contested, reversed, superseded, retired, rejected"
)

_Names = Annotated[
    tuple[Annotated[str, Field(min_length=1, max_length=limits.NAME)], ...],
    Field(max_length=MOST_NAMES),
]


class DecisionFilter(BaseModel):
    """Which decisions to list. One must match every part that is given, and any value of a part.

    `channels` are ids or names. `owners` are Slack ids or names; a decision without an owner
    belongs to its author. `period` covers the time that a decision was ratified, or proposed if it
    never was. If every status asked for is an ended one, it covers the time that it ended.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    channels: _Names = ()
    statuses: Annotated[tuple[ListedStatus, ...], Field(max_length=MOST_NAMES)] = ()
    owners: _Names = ()
    period: Period | None = None

    @property
    def is_by_status_alone(self) -> bool:
        return not (self.channels or self.owners or self.period)

    @property
    def is_about_endings(self) -> bool:
        return bool(self.statuses) and all(each in ENDED for each in self.statuses)

    def with_statuses(self, *statuses: ListedStatus) -> "DecisionFilter":
        return self.model_copy(update={"statuses": statuses})


EVERY_DECISION = DecisionFilter()


def parse_statuses(*words: str) -> tuple[ListedStatus, ...]:
    """Return the statuses that these words stand for, each once."""
    found: list[ListedStatus] = []
    for word in (limits.line("status", each, limits.NAME).lower() for each in words):
        if word not in STATUS_WORDS:
            meant = f' Did you mean "{close}"?' if (close := status_like(word)) else ""
            raise InputError(f'"{word}" is not a status.{meant} Use {STATUS_EXAMPLES} or all.')
        found += STATUS_WORDS[word]
    return tuple(dict.fromkeys(found))


def status_like(word: str) -> str | None:
    """Return the status that a word may be a misspelling of."""
    return next(iter(get_close_matches(word, STATUS_WORDS, n=1, cutoff=0.8)), None)
