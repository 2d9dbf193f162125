"""Reads many decision numbers from SQLite at once. A row for each would take ten times as long."""

from sqlite3 import Cursor

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
# Whether each decision is in a set, by its number. The last is false, so `take` may clip.
Members = NDArray[np.bool_]


def read_numbers(joined: Cursor) -> Numbers:
    """Return the result of a query for one `group_concat`."""
    return np.fromstring(joined.fetchone()[0] or "", np.int64, sep=",")


def read_members(joined: Cursor) -> Members:
    numbers = read_numbers(joined)
    members = np.zeros(numbers.max(initial=0) + 2, np.bool_)
    members[numbers] = True
    return members
