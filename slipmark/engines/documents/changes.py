"""How two texts differ, line by line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from rapidfuzz.distance import Levenshtein

from slipmark.engines.documents.text import Edit, Text

_CONTEXT = 2
_SHORT_LINES = 60
_SHORT_WIDTH = 240
# Aligning costs lines × differences; past this many, everything counts as one change.
_MOST_DIFFERENCES = 20_000


@dataclass(frozen=True)
class Hunk:
    """Indexes of the lines that went, and of those that came in their place."""

    old: range
    new: range


@dataclass(frozen=True)
class Difference:
    """`regions`, where they are known, are the only places where the texts can differ."""

    old: Sequence[str]
    new: Sequence[str]
    regions: Sequence[Hunk] = ()

    @classmethod
    def of(cls, before: Text, after: Text, edits: Sequence[Edit] = ()) -> "Difference":
        old, new, regions, shift = before.lines, after.lines, list[Hunk](), 0
        for edit in edits:
            start, new_start = old.index_at(edit.start), new.index_at(edit.start + shift)
            shift += len(edit.text) - edit.removed
            end, new_end = old.index_at(edit.end) + 1, new.index_at(edit.end + shift) + 1
            if regions and regions[-1].old.stop >= start:
                joined = regions.pop()
                start, new_start = joined.old.start, joined.new.start
            regions.append(Hunk(range(start, end), range(new_start, new_end)))
        # A new CR can join an old LF, or a new first character be a BOM, and shift the rest.
        return cls(old, new, regions if len(before.plain) + shift == len(after.plain) else ())

    @cached_property
    def hunks(self) -> list[Hunk]:
        regions = self.regions or [Hunk(range(len(self.old)), range(len(self.new)))]
        return [hunk for region in regions for hunk in self._aligned(region)]

    @property
    def size(self) -> int:
        """In characters."""
        return sum(self._edit(hunk).size for hunk in self.hunks)

    @property
    def ranges(self) -> list[tuple[int, int]]:
        """First and last lines in the new text; for a removal, the line that took its place."""
        last = max(len(self.new), 1)
        firsts = (min(hunk.new.start + 1, last) for hunk in self.hunks)
        return [(n, max(n, hunk.new.stop)) for n, hunk in zip(firsts, self.hunks, strict=True)]

    def unified(self) -> Iterator[str]:
        for group in self._groups():
            before = min(_CONTEXT, group[0].old.start)
            after = min(_CONTEXT, len(self.old) - group[-1].old.stop)
            old = range(group[0].old.start - before, group[-1].old.stop + after)
            new = range(group[0].new.start - before, group[-1].new.stop + after)
            yield f"@@ -{old.start + bool(old)},{len(old)} +{new.start + bool(new)},{len(new)} @@"
            done = old.start
            for hunk in group:
                yield from _marked(" ", self.old[done : hunk.old.start])
                yield from _marked("-", self.old[hunk.old.start : hunk.old.stop])
                yield from _marked("+", self.new[hunk.new.start : hunk.new.stop])
                done = hunk.old.stop
            yield from _marked(" ", self.old[done : old.stop])

    def short(self) -> str:
        lines = self.unified()
        shown = list(islice(lines, _SHORT_LINES))
        kept = [_narrowed(line, shown) for line in shown]
        more = sum(1 for _ in lines)
        return "\n".join([*kept, f"… and {more:,} more lines"] if more else kept)

    def _aligned(self, region: Hunk) -> list[Hunk]:
        at, new_at = region.old.start, region.new.start
        old, new = self.old[at : region.old.stop], self.new[new_at : region.new.stop]
        distance = Levenshtein.distance(old, new, score_cutoff=_MOST_DIFFERENCES, score_hint=64)
        if distance > _MOST_DIFFERENCES:
            return [Hunk(range(at, at + len(old)), range(new_at, new_at + len(new)))]
        hunks: list[Hunk] = []
        for step in Levenshtein.opcodes(old, new, score_hint=distance):
            if step.tag == "equal":
                continue
            start, new_start = at + step.src_start, new_at + step.dest_start
            if hunks and hunks[-1].old.stop == start:
                joined = hunks.pop()
                start, new_start = joined.old.start, joined.new.start
            hunks.append(
                Hunk(range(start, at + step.src_end), range(new_start, new_at + step.dest_end))
            )
        return hunks

    def _edit(self, hunk: Hunk) -> Edit:
        old = "".join(self.old[hunk.old.start : hunk.old.stop])
        return Edit.between(old, "".join(self.new[hunk.new.start : hunk.new.stop]))

    def _groups(self) -> list[list[Hunk]]:
        groups: list[list[Hunk]] = []
        for hunk in self.hunks:
            if not groups or hunk.old.start - groups[-1][-1].old.stop > 2 * _CONTEXT:
                groups.append([])
            groups[-1].append(hunk)
        return groups


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line.removesuffix("\n")
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"


def _narrowed(line: str, diff: list[str]) -> str:
    """A long line is shown from near where it parts from its closest counterpart."""
    if len(line) <= _SHORT_WIDTH:
        return line
    opposite = {"-": "+", "+": "-"}.get(line[0])
    same = (Edit.between(line[1:], other[1:]).start for other in diff if other[0] == opposite)
    start = max(1, max(same, default=0) - _SHORT_WIDTH // 3)
    end = start + _SHORT_WIDTH
    return line[0] + "…" * (start > 1) + line[start:end] + "…" * (end < len(line))
