"""The steps in a decision's history, and what each one changes.

One entry can be a step for several decisions: a ratification also supersedes. Code selects steps
by member or by `Aspect`, and never by their words.
"""

from enum import Flag, StrEnum, auto
from typing import assert_never


class Step(StrEnum):
    """The values are stored in `history.event` and shown to people. A released one is fixed."""

    PROPOSED = "proposed"
    IMPORTED = "imported"
    EDITED = "edited"
    APPROVED = "approved"
    RATIFIED = "ratified"
    APPROVAL_WITHDRAWN = "approval withdrawn"
    CONTESTED = "contested"
    RIVAL_PROPOSED = "rival proposed"
    RIVAL_GONE = "rival gone"
    REJECTED = "rejected"
    REOPENED = "dismissal undone"
    MAYBE_REVERSED = "may be reversed"
    ANSWERED = "answer given"
    REPLACED_ANOTHER = "replaced another"
    KEPT_BOTH = "kept both"
    ANSWER_UNDONE = "answer undone"
    SUPERSEDED = "superseded"
    RESTORED = "restored"
    RETIREMENT_ASKED = "retirement asked"
    RETIRED = "retired"
    SCOPE_ASKED = "new scope asked"
    SCOPED = "scoped"
    KEEP_ASKED = "asked to keep"
    KEPT = "kept"
    SOURCE_EDITED = "source edited"
    SOURCE_DELETED = "source deleted"
    TEXT_SYNCED = "text synced"
    LINKS_SYNCED = "replacements synced"
    SETTLED_BY_IMPORT = "synced as settled"
    REOPENED_BY_IMPORT = "synced as reopened"
    ENDED_BY_IMPORT = "synced as ended"


class Aspect(Flag):
    """What a step can change."""

    NOTHING = 0
    WORDING = auto()  # its entry states the statement and the revision
    SCOPE = auto()  # its entry states the paths and the repository
    BINDING = auto()  # whether or where it binds, so that pull requests are checked again
    DATES = auto()  # its entry moves the expiry or the review
    END = auto()  # it ends the decision
    SOURCE = auto()  # only the message that the decision came from


def changed_by(step: Step) -> Aspect:
    match step:
        case Step.PROPOSED | Step.EDITED:
            return Aspect.WORDING | Aspect.SCOPE
        case Step.IMPORTED | Step.TEXT_SYNCED:
            return Aspect.WORDING | Aspect.SCOPE | Aspect.BINDING
        case Step.LINKS_SYNCED | Step.SETTLED_BY_IMPORT | Step.REOPENED_BY_IMPORT:
            return Aspect.BINDING
        case Step.RATIFIED | Step.APPROVAL_WITHDRAWN | Step.RESTORED:
            return Aspect.BINDING
        case Step.MAYBE_REVERSED | Step.REPLACED_ANOTHER | Step.KEPT_BOTH | Step.ANSWER_UNDONE:
            return Aspect.BINDING
        case Step.SCOPED:
            return Aspect.SCOPE | Aspect.BINDING
        case Step.SUPERSEDED | Step.RETIRED | Step.ENDED_BY_IMPORT:
            return Aspect.BINDING | Aspect.END
        case Step.KEPT:
            return Aspect.DATES
        case Step.KEEP_ASKED:
            return Aspect.NOTHING
        case Step.REJECTED:
            return Aspect.END
        case Step.SOURCE_EDITED | Step.SOURCE_DELETED:
            return Aspect.SOURCE
        case Step.APPROVED | Step.CONTESTED | Step.RIVAL_PROPOSED | Step.RIVAL_GONE:
            return Aspect.NOTHING
        case Step.RETIREMENT_ASKED | Step.SCOPE_ASKED | Step.REOPENED | Step.ANSWERED:
            return Aspect.NOTHING
        case _:
            assert_never(step)


def is_step(*steps: Step, table: str = "h") -> str:
    """Return SQL that is true of the rows of `history` that are one of these steps."""
    listed = ", ".join(f"'{step}'" for step in steps)
    return f"{table}.event IN ({listed})"


def changes(aspect: Aspect, table: str = "h") -> str:
    """Return SQL that is true of the rows of `history` that can change this aspect."""
    return is_step(*(step for step in Step if aspect & changed_by(step)), table=table)


def latest(value: str, condition: str = "1") -> str:
    """Return SQL for a value from the last step `h` of decision `d` that meets a condition."""
    return f"""(SELECT {value} FROM history h WHERE h.decision = d.id AND {condition}
                ORDER BY h.seq DESC LIMIT 1)"""
