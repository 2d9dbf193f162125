"""The type of every kind of entry: its name, its permanent facts and its erasable fields.

A writer must state every key, so that mypy names each writer when a key is added. None and empty
lists are not stored, so read whatever can be one, and every field, with `get`.

These are only types: at run time an entry is still the log's tuple of plain dictionaries.
"""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any, Never, TypeVar, cast, get_args

from slipmark.ledger.kinds.base import EntryOf
from slipmark.ledger.kinds.decisions import CardShown, DecisionEntry
from slipmark.ledger.kinds.general import GeneralEntry
from slipmark.ledger.kinds.pulls import PullEntry
from slipmark.ledger.log.entries import BrokenLogError, Entry, entry_at

if TYPE_CHECKING:
    from typing_extensions import TypeIs

AnyEntry = DecisionEntry | CardShown | PullEntry | GeneralEntry

_E = TypeVar("_E", bound=EntryOf[Any, Any, Any])


def _name(kind: Any) -> str:
    return str(get_args(get_args(kind)[0])[0])


def names(union: Any) -> frozenset[str]:
    """Return the stored names of the kinds in a union."""
    return frozenset(map(_name, get_args(union)))


NAMES = names(AnyEntry)


def typed(entry: Entry) -> AnyEntry:
    """Return the same entry, as a union that a test of `kind` narrows."""
    return cast("AnyEntry", entry)


def read(db: Connection, seq: int, *expected: type[_E]) -> _E:
    """Return the entry that a table or a job points to, which must be of an expected kind."""
    entry = entry_at(db, seq)
    if entry.kind not in map(_name, expected):
        raise BrokenLogError(seq, "is not of the kind expected; run `slipmark ledger verify`")
    return cast("_E", entry)


def is_about_decision(entry: AnyEntry) -> "TypeIs[DecisionEntry]":
    return entry.kind.startswith("decision.")


def others_changed(entry: DecisionEntry) -> Sequence[int]:
    """Return the other decisions that an entry ends or brings back."""
    match entry.kind:
        case "decision.ratified" | "decision.imported" | "decision.answered":
            return entry.facts.get("supersedes", ())
        case "decision.status_synced":
            return entry.facts.get("supersedes", ())
        case "decision.approval_withdrawn" | "decision.answer_undone":
            return entry.facts.get("restores", ())
        case "decision.proposed" | "decision.revised" | "decision.message_changed":
            pass
        case "decision.approved" | "decision.contested" | "decision.rejected":
            pass
        case "decision.retirement_asked" | "decision.retired" | "decision.reopened":
            pass
        case "decision.keep_asked" | "decision.kept":
            pass
        case "decision.scope_asked" | "decision.scoped" | "decision.text_synced":
            pass
        case _:
            ignore_newer_kind(entry)
    return ()


def ignore_newer_kind(entry: Never) -> None:
    """Like `assert_never` for mypy, but at run time it passes over a newer release's kinds."""
