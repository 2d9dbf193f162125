"""What a scan reports."""

import re
from bisect import bisect_right
from typing import NamedTuple


class Finding(NamedTuple):
    """`line` counts from 1; a finding about the whole file is on line 1."""

    line: int
    reason: str


class Lines:
    """Turns a position in a text into its line number."""

    def __init__(self, text: str, first: int = 1) -> None:
        self._starts = [found.end() for found in re.finditer("\n", text)]
        self._first = first

    def at(self, position: int) -> int:
        return self._first + bisect_right(self._starts, position)
