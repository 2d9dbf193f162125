"""Turning operations into edits. Every anchor is sought in the document as it was before any."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from slipmark.engines.documents import anchors
from slipmark.engines.documents.structure import Structure
from slipmark.engines.documents.text import Edit, Text, quoted
from slipmark.errors import InputError, RefusedError
from slipmark.util.text import some

MOST_OPERATIONS = 200
MOST_CHARACTERS = 4_000_000

_FAULTS_SHOWN = 3
_UNWRITABLE = re.compile(r"[\0\ud800-\udfff]")
_OPENS_LINE = re.compile(r"[\w#*+>|`-]")
_PLACEHOLDER = re.compile(
    r"(?im)^[ \t]*(?:\.\.\.|…|<!--|\[|\()[ .…]*"
    r"(?:(?:the )?(?:rest|remainder|remaining|other|existing|previous)\b[\w ]{0,40}"
    r"(?:unchanged|the same|omitted|as before)|unchanged|existing (?:content|text))"
    r"[ .…]*(?:\.\.\.|…|-->|\]|\))[ \t]*$"
)


class Operation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    op: Literal["replace", "insert_after", "delete_section"]
    anchor: str = Field(
        min_length=1,
        description="Text that occurs exactly once, copied without line numbers. For "
        'delete_section, a heading: "Costs", "## Costs" or "Plan > Costs".',
    )
    text: str | None = Field(
        default=None,
        description="Written literally, so begin with a line break to insert a new line. "
        "Leave out for delete_section.",
    )

    @model_validator(mode="before")
    @classmethod
    def _known(cls, given: object) -> object:
        if isinstance(given, dict) and given.keys() - cls.model_fields.keys():
            raise ValueError("An operation takes only op, anchor and text")
        return given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.op == "delete_section" and self.text:
            raise ValueError("delete_section takes no `text`; use replace to write some")
        if self.op != "delete_section" and self.text is None:
            raise ValueError(f'{self.op} needs `text`; to remove the anchor, replace it with ""')
        if _UNWRITABLE.search(self.anchor + (self.text or "")):
            raise ValueError("Send text without NUL characters or halves of a surrogate pair")
        return self


@dataclass(frozen=True)
class _Claim:
    """An operation has its whole anchor or section to itself, though it may edit less."""

    name: str
    start: int
    end: int
    edit: Edit


def plan(structure: Structure, operations: Sequence[Operation]) -> list[Edit]:
    """The edits in the document's order, or a refusal that names the operations at fault."""
    if not 1 <= len(operations) <= MOST_OPERATIONS:
        raise InputError(f"A patch has 1 to {MOST_OPERATIONS} operations; send that many.")
    if sum(len(each.anchor) + len(each.text or "") for each in operations) > MOST_CHARACTERS:
        raise InputError(f"A patch has at most {MOST_CHARACTERS:,} characters; send a smaller one.")
    claims, faults = [], []
    for number, operation in enumerate(operations, 1):
        name = f"operation {number} ({operation.op})"
        try:
            claims.append(_claim(structure, name, operation))
        except RefusedError as error:
            faults.append(f"In {name}: {error}")
        if len(faults) == _FAULTS_SHOWN:
            break
    claims.sort(key=lambda claim: claim.start)
    if faults := faults or _overlaps(structure, claims)[:_FAULTS_SHOWN]:
        raise RefusedError("\n".join(faults))
    return [claim.edit for claim in claims if claim.edit.size]


def joined_lines(text: Text, operations: Sequence[Operation]) -> list[str]:
    """Notes on insertions that were probably meant to start a line. They apply as written."""
    return [
        f"The text after {quoted(each.anchor)} was joined to that line. If it should be a line of "
        "its own, revert, and begin it with a line break."
        for each in operations
        if each.op == "insert_after"
        and _OPENS_LINE.match(each.text or "")
        and f"\n{each.anchor}\n" in f"\n{text.plain}\n"
        and not each.anchor.endswith("\n")
    ]


def summary(operations: Sequence[Operation]) -> str:
    return some([f"{each.op} {quoted(each.anchor)}" for each in operations], 3)


def _claim(structure: Structure, name: str, operation: Operation) -> _Claim:
    anchor = operation.anchor.replace("\r\n", "\n")
    if operation.op == "delete_section":
        return _deletion(structure, name, anchor)
    start = anchors.find(structure.text, anchor)
    end, text = start + len(anchor), (operation.text or "").replace("\r\n", "\n")
    _check_pasted_numbers(structure, start, text)
    if operation.op == "insert_after":
        return _Claim(name, start, end, Edit(end, end, text))
    edit = Edit.between(anchor, text, start)
    stand_in = _PLACEHOLDER.search(text)
    if stand_in and edit.removed > len(edit.text) and stand_in[0] not in anchor:
        raise RefusedError(
            f"{quoted(stand_in[0])} would be written in place of the text that it stands for. "
            "Anchor only what you change."
        )
    return _Claim(name, start, end, edit)


def _deletion(structure: Structure, name: str, heading: str) -> _Claim:
    text, section = structure.text, anchors.find_section(structure, heading)
    last = section.end_line
    # Without a blank line, the paragraph above would become part of an underlined heading below.
    if (
        section.line > 1
        and text.lines[section.line - 2].strip()
        and not text.lines[last - 1].strip()
        and any(each.line == last + 1 and each.underlined for each in structure.sections)
    ):
        last -= 1
    start, end = text.start_of(section.line), text.start_of(last + 1)
    return _Claim(name, start, end, Edit(start, end, ""))


def _check_pasted_numbers(structure: Structure, start: int, text: str) -> None:
    numbered, line = anchors.NUMBERED.search(text), structure.text.line_at(start)
    if (
        numbered
        and numbered[1] in (str(line), str(line + 1))
        and not anchors.NUMBERED.search(structure.text.plain)
    ):
        raise RefusedError("The text has the line numbers that read_section adds; leave them out.")


def _overlaps(structure: Structure, claims: list[_Claim]) -> list[str]:
    return [
        f"{one.name.capitalize()} and {other.name} overlap on line "
        f"{structure.text.line_at(other.start)}; make them one operation."
        for at, one in enumerate(claims)
        for other in claims[at + 1 :]
        if other.start < one.end
    ]
