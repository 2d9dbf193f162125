"""Matching a path against wildcards, in time that is linear in the path's length.

A regular expression backtracks: three `**` can take minutes on one long path. Here the positions
that a pattern can have reached are the bits of one integer, so each step is taken once.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache


class Wildcard(Enum):
    ONE = auto()  # one character other than a slash
    WITHIN_NAME = auto()  # any number of those
    FOLDERS = auto()  # nothing, or anything that ends in a slash
    ANYTHING = auto()


# Text matches itself. A compiled character class matches one character other than a slash.
Step = str | Wildcard | re.Pattern[str]


class Pattern:
    """`required_text` is in every path that matches, and rules most others out cheaply."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        text = "".join(each if isinstance(each, str) else "\0" for each in steps)
        self.required_text = max(text.split("\0"), key=len)

    def matches(self, path: str) -> bool:
        return bool(self.ends(path) >> len(path))

    def ends(self, path: str) -> int:
        """Return an integer whose bit N is set if the pattern matches the first N characters."""
        if self.required_text not in path:
            return 0
        slashes = _positions(path, "/")
        everywhere = (2 << len(path)) - 1
        in_names = (everywhere >> 1) ^ slashes
        reached = 1
        for step in self._steps:
            if isinstance(step, str):
                for character in step:
                    reached = (reached & _positions(path, character)) << 1
            elif step is Wildcard.ONE:
                reached = (reached & in_names) << 1
            elif step is Wildcard.WITHIN_NAME:
                # The carry runs from each reached position to the end of its name.
                reached |= ((reached & in_names) + in_names) ^ in_names
            elif step is Wildcard.FOLDERS:
                reached |= (-(reached & -reached) & slashes) << 1
            elif step is Wildcard.ANYTHING:
                reached = -(reached & -reached) & everywhere
            else:
                members = int("0" + "".join("01"[bool(step.match(c))] for c in path[::-1]), 2)
                reached = (reached & in_names & members) << 1
            if not reached:
                break
        return reached


def ends_at_folder(ends: int, path: str) -> bool:
    """Whether a result of `Pattern.ends` includes a whole folder above the path's last name."""
    return bool(ends and ends & _positions(path, "/"))


@lru_cache(maxsize=256)
def _positions(path: str, character: str) -> int:
    between = path[::-1].split(character)
    return int("0" + "1".join(["0" * len(each) for each in between]), 2)
