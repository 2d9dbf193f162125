"""Edits that can be undone exactly, drawn from any Markdown document, and how a round is scored."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice

from rapidfuzz.distance import LCSseq

from slipmark.engines.documents.changes import Difference
from slipmark.engines.documents.lines import split_lines
from slipmark.engines.documents.structure import Structure
from slipmark.engines.documents.text import Text
from slipmark.errors import InputError

CATASTROPHE = 0.10

_PARAGRAPH = re.compile(r"(?<=\n\n)[A-Z][^\n|]*(?:\n[^\n|]+)*(?=\n\n|\n\Z)")
_SENTENCE = "This part is reviewed every quarter."


@dataclass(frozen=True)
class Task:
    """A faultless editor puts `new` in place of `old`, and then `old` back."""

    heading: str
    edit: str
    undo: str
    old: str
    new: str


@dataclass(frozen=True)
class Score:
    """`damage` and `drift` count lines. Doing nothing harms nothing, hence `edited`."""

    edited: bool
    damage: int
    drift: int
    catastrophes: int


def tasks(document: str, rounds: int) -> list[Task]:
    """The same for a document every time. None changes enough to count as a catastrophe."""
    structure, targets = Structure(Text(document)), []
    for section in structure.sections:
        own = _own_lines(structure, section.title)
        for paragraph in _PARAGRAPH.findall(structure.text.between(own.start + 1, own.stop)):
            small = paragraph.count("\n") + 1 <= len(structure.text.lines) * CATASTROPHE / 2
            if small and document.count(paragraph) == 1 and len(paragraph.split()) > 7:
                targets.append((section.title, paragraph))
    if not targets:
        raise InputError("A document needs headings, and short paragraphs under them.")
    random.Random(0).shuffle(targets)
    made = ([*_edits(*target)] for target in islice(cycle(targets), rounds))
    return [edits[number % len(edits)] for number, edits in enumerate(made)]


def similarity(one: str, other: str) -> float:
    """Twice the longest common subsequence of lines, over the lines of both."""
    old, new = split_lines(one), split_lines(other)
    return 2 * LCSseq.similarity(old, new) / (len(old) + len(new)) if old or new else 1.0


def score(task: Task, before: str, edited: str, undone: str) -> Score:
    inside = _own_lines(Structure(Text(before)), task.heading)
    first, second = (_changed(before, after) for after in (edited, undone))
    return Score(
        edited=any(line in inside for line, _ in first),
        damage=sum(line not in inside for line, _ in first | second),
        drift=sum(line in inside for line, _ in second),
        catastrophes=sum(
            1 - similarity(*step) > CATASTROPHE for step in ((before, edited), (edited, undone))
        ),
    )


def _edits(heading: str, old: str) -> Iterator[Task]:
    where = f'In the section "{heading}", in the paragraph on "{" ".join(old.split()[:6])}",'
    word = max(re.findall(r"\w+", old), key=len)
    for edit, undo, new in (
        (f'add "{_SENTENCE}" at the end.', f'remove "{_SENTENCE}"', f"{old} {_SENTENCE}"),
        (
            f'change the first "{word}" to "PENDING".',
            f'change "PENDING" back to "{word}".',
            old.replace(word, "PENDING", 1),
        ),
        (
            "make every line a block quotation.",
            "make the block quotation plain text again.",
            re.sub(r"(?m)^", "> ", old),
        ),
        ("put the text in capitals.", "put the text back in its ordinary case.", old.upper()),
    ):
        yield Task(heading, f"{where} {edit}", f"{where} {undo}", old, new)


def _own_lines(structure: Structure, heading: str) -> range:
    """Indexes of a section's lines, without its subsections; none if it is lost or ambiguous."""
    found = structure.called(heading)
    if len(found) != 1:
        return range(0)
    later = (each.line - 1 for each in structure.sections if each.line > found[0].line)
    return range(found[0].line - 1, next(later, found[0].end_line))


def _changed(before: str, after: str) -> set[tuple[int, int]]:
    """Each line that went, and each extra one that came, by the index of the line it follows."""
    changed = set()
    for hunk in Difference(split_lines(before), split_lines(after)).hunks:
        changed |= {(line, 0) for line in hunk.old}
        changed |= {(hunk.old.stop - 1, n + 1) for n in range(len(hunk.new) - len(hunk.old))}
    return changed
