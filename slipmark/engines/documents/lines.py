"""The lines of a text, with their endings. Only LF ends one: a form feed or U+2028 does not."""

import io
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import overload

_BLOCK = 16_384


def split_lines(plain: str) -> list[str]:
    return io.StringIO(plain, newline="\n").readlines()


class Lines(Sequence[str]):
    """Splits only the blocks that are asked for, so a small patch never splits a large text."""

    def __init__(self, plain: str) -> None:
        self._plain = plain
        self._block_starts, self._block_firsts = [0], [0]
        self._line_starts: dict[int, list[int]] = {}
        while self._block_starts[-1] < len(plain):
            start = self._block_starts[-1]
            end = plain.find("\n", start + _BLOCK) + 1 or len(plain)
            self._block_starts.append(end)
            self._block_firsts.append(
                self._block_firsts[-1] + plain.count("\n", start, end - 1) + 1
            )

    def __len__(self) -> int:
        return self._block_firsts[-1]

    def __iter__(self) -> Iterator[str]:
        return iter(split_lines(self._plain))

    @overload
    def __getitem__(self, index: int) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> list[str]: ...

    def __getitem__(self, index: int | slice) -> str | list[str]:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return self._plain[self.start_of(chosen) : self.start_of(chosen + 1)]
        text = self._plain[self.start_of(chosen.start) : self.start_of(chosen.stop)]
        return split_lines(text)[:: chosen.step]

    def start_of(self, index: int) -> int:
        """The line after the last starts at the end of the text."""
        if index >= len(self):
            return len(self._plain)
        block = bisect_right(self._block_firsts, index) - 1
        return self._starts_in(block)[index - self._block_firsts[block]]

    def index_at(self, offset: int) -> int:
        """How many lines have ended before the offset."""
        block = bisect_right(self._block_starts, offset, hi=max(len(self._block_starts) - 1, 1)) - 1
        return self._block_firsts[block] + self._plain.count(
            "\n", self._block_starts[block], offset
        )

    def _starts_in(self, block: int) -> list[int]:
        if block not in self._line_starts:
            start, end = self._block_starts[block : block + 2]
            lengths = map(len, split_lines(self._plain[start:end]))
            self._line_starts[block] = list(accumulate(lengths, initial=start))
        return self._line_starts[block]
