"""Finding the one place that an anchor names, or saying how to name it better."""

import re
from collections.abc import Iterator
from itertools import islice

from rapidfuzz import fuzz, process

from slipmark.engines.documents.structure import Section, Structure
from slipmark.engines.documents.text import Text, quoted
from slipmark.errors import RefusedError
from slipmark.util.text import clipped

PLACES_LISTED = 1_000
NUMBERED = re.compile(r"(?m)^ *(\d+)\t")  # as read_section writes a line

_PLACES_QUOTED = 10
_NEAREST = 3
_PROBE = 256
_STRETCH = 2_048
_PASSAGE = 600
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")


def find(text: Text, anchor: str) -> int:
    """The offset of the anchor's only occurrence."""
    places = list(islice(_occurrences(text.plain, anchor), PLACES_LISTED + 1))
    if not places:
        raise RefusedError(_missing(text, anchor))
    if len(places) > 1:
        raise RefusedError(_ambiguous(text, anchor, places))
    return places[0]


def find_section(structure: Structure, name: str) -> Section:
    called = structure.called(name)
    found = [each for each in called if each.is_called(name.strip(), exactly=True)] or called
    found = found or _opening_with(structure, name.lstrip("\n"))
    if len(found) == 1:
        return found[0]
    if found:
        lines = ", ".join(str(section.line) for section in found[:PLACES_LISTED])
        parent = found[0].parent.title if found[0].parent else "Parent"
        raise RefusedError(
            f"The heading {quoted(name)} is ambiguous: it is on lines {lines}. Name its parent, "
            f"like {quoted(f'{parent} > {found[0].title}')}, or quote it with the lines after it."
        )
    titles = [clipped(section.title, _PROBE) for section in structure.sections]
    close = process.extract(name[:_PROBE].strip("# "), titles, processor=str.lower, limit=_NEAREST)
    nearest = [f"  line {structure.sections[at].line}: {title}" for title, _, at in close]
    advice = "The nearest headings:" if nearest else "The document has no headings."
    raise RefusedError("\n".join([f"The heading {quoted(name)} was not found. {advice}", *nearest]))


def _opening_with(structure: Structure, passage: str) -> list[Section]:
    text = structure.text
    return [
        section
        for section in structure.sections
        if "\n" in passage and text.plain.startswith(passage, text.start_of(section.line))
    ]


def _occurrences(plain: str, anchor: str) -> Iterator[int]:
    """Overlapping ones too: "aa" is in "aaa" twice."""
    at = plain.find(anchor)
    while at >= 0:
        yield at
        at = plain.find(anchor, at + 1)


def _ambiguous(text: Text, anchor: str, places: list[int]) -> str:
    times = f"over {PLACES_LISTED:,}" if len(places) > PLACES_LISTED else len(places)
    lines = ", ".join(str(text.line_at(at)) for at in places[:PLACES_LISTED])
    opening = (
        f"The anchor {quoted(anchor)} is ambiguous: it occurs {times} times, on lines {lines}. "
        "Quote more of the text around the one you mean."
    )
    return "\n".join([opening, *(_passage(text, at, at + 1) for at in places[:_PLACES_QUOTED])])


def _missing(text: Text, anchor: str) -> str:
    bare = NUMBERED.sub("", anchor)
    nearest = list(_nearest(text.plain, bare))
    if bare != anchor and bare in text.plain:
        advice = "Leave out the line numbers that read_section adds."
    elif "\\n" in anchor and anchor.replace("\\n", "\n") in text.plain:
        advice = "It has a backslash and an n where the document has a line break."
    elif any(_blurred(anchor) in _blurred(text.plain[a : b + _PROBE]) for a, b in nearest):
        advice = "It differs only in spacing, letter case, quotes or dashes; copy it exactly."
    else:
        advice = "Copy it exactly from the document, which may have changed since you read it."
    opening = f"The anchor {quoted(anchor)} was not found. {advice}"
    rows = (row for start, end in nearest for row in _passage(text, start, end).split("\n"))
    passages = dict.fromkeys(rows)  # passages may share a line
    return "\n".join([opening + (" The nearest passages:" if nearest else ""), *passages])


def _nearest(plain: str, anchor: str) -> Iterator[tuple[int, int]]:
    """Searches stretches of one size, so time grows with the text and not with its lines."""
    probe = anchor[:_PROBE]
    if not probe:
        return
    stretches = {
        at: plain[at : at + _STRETCH + 2 * len(probe)] for at in range(0, len(plain), _STRETCH)
    }
    # Padding stops a short stretch from scoring as a perfect match inside the probe.
    padded = {at: stretch.ljust(len(probe), "\0") for at, stretch in stretches.items()}
    best = process.extract(probe, padded, scorer=fuzz.partial_ratio, limit=2 * _NEAREST)
    spans = [(at, at + len(stretches[at])) for _, _, at in best]
    for _ in range(_NEAREST):
        scored = [_align(probe, plain, start, end) for start, end in spans if start < end]
        score, start, end = max(scored, key=lambda each: each[0], default=(0, 0, 0))
        if not score:
            return
        yield start, min(max(end, start + len(anchor)), len(plain))
        spans = [part for a, b in spans for part in ((a, min(b, start)), (max(a, end), b))]


def _align(probe: str, plain: str, start: int, end: int) -> tuple[float, int, int]:
    found = fuzz.partial_ratio_alignment(probe, plain[start:end].ljust(len(probe) + 1, "\0"))
    assert found is not None
    return found.score, start + found.dest_start, min(start + found.dest_end, end)


def _passage(text: Text, start: int, end: int) -> str:
    """Whole lines, unless they are very long."""
    span = text.plain[start:end]
    start += len(span) - len(span.lstrip("\n")) if span.strip("\n") else 0
    first, last = text.line_at(start), text.line_at(max(start, end - 1))
    begin = max(text.start_of(first), start - _PASSAGE // 3)
    words = clipped(text.plain[begin : text.start_of(last + 1)].rstrip("\n"), _PASSAGE)
    return "\n".join(
        f"  line {number}: {line}" for number, line in enumerate(words.split("\n"), first)
    )


def _blurred(words: str) -> str:
    return "".join(words.translate(_TYPOGRAPHY).casefold().split())
