"""What the definitions of all kinds share."""

from typing import Generic, Literal, TypedDict, TypeVar

Kind = TypeVar("Kind", bound=str)
Facts = TypeVar("Facts")
Fields = TypeVar("Fields")

Text = str | None  # any field may be left out, or erased later
How = Literal["button", "reaction"]


class EntryOf(Generic[Kind, Facts, Fields]):
    """A `log.entries.Entry` as the type checker sees one kind of it. Never instantiated."""

    seq: int
    at: str
    kind: Kind
    facts: Facts
    fields: Fields


class NoFields(TypedDict):
    pass


class NameField(TypedDict):
    name: Text


class ReasonField(TypedDict):
    reason: Text


class ReasonAndName(ReasonField, NameField):
    pass
