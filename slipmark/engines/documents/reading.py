"""Showing a document to an agent in pieces that fit its context."""

from slipmark.engines.documents import anchors
from slipmark.engines.documents.replies import Excerpt, Heading
from slipmark.engines.documents.structure import Structure
from slipmark.errors import InputError
from slipmark.util.text import clipped

MOST_LINES = 200
MOST_CHARACTERS = 60_000
MOST_HEADINGS = 500


def outline(structure: Structure) -> list[Heading]:
    """Of a very long outline, the highest levels."""
    kept = sorted(structure.sections, key=lambda section: section.level)[:MOST_HEADINGS]
    return [
        Heading(title=clipped(s.title, 200), level=s.level, line=s.line, end_line=s.end_line)
        for s in sorted(kept, key=lambda section: section.line)
    ]


def span(
    structure: Structure, heading: str | None, start: int | None, end: int | None
) -> tuple[int, int]:
    """Given both, the line numbers choose a part of the section."""
    first, last, within = 1, len(structure.text.lines), "document"
    if heading:
        section = anchors.find_section(structure, heading.replace("\r\n", "\n"))
        first, last, within = section.line, section.end_line, "section"
    if start is not None and not first <= start <= max(last, 1):
        raise InputError(f"The {within} has lines {first} to {last}; give a start_line among them.")
    first = start or first
    if end is not None and end < first:
        raise InputError(f"end_line is before line {first}; give one at or after it.")
    return first, min(end or last, last)


def excerpt(structure: Structure, first: int, last: int, *, path: str, sha256: str) -> Excerpt:
    shown: list[str] = []
    budget, advice = MOST_CHARACTERS, []
    for number in range(first, min(last, first + MOST_LINES - 1) + 1):
        line = structure.text.lines[number - 1].removesuffix("\n")
        if len(line) > budget and shown:
            break
        if len(line) > budget:
            advice.append(f"Line {number} is cut short: it has {len(line):,} characters.")
        shown.append(f"{number}\t{clipped(line, budget + 1)}")
        budget -= len(line)
    following = first + len(shown)
    if following <= last:
        advice.append(f"For the rest, call again with start_line={following}, end_line={last}.")
    return Excerpt(
        path=path,
        sha256=sha256,
        start_line=first,
        end_line=following - 1,
        total_lines=len(structure.text.lines),
        text="\n".join(shown),
        next_start_line=following if following <= last else None,
        advice=" ".join(advice) or None,
    )
