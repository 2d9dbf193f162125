"""Cuts a brief answer's texts and lists, the least useful first, until it fits in a size."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from slipmark.mcp_server.tool import Json, compact, without_empty

SHORTENED = "Use full=true for the rest."

_LEAST_USEFUL = 30  # bytes of a text that is cut


class Limits(NamedTuple):
    """The most bytes that each kind of text takes on the wire, and the most `items` in a list.

    An `aside` is why an option was ruled out, or the statement of a decision that does not bind.
    """

    statement: int
    reason: int
    aside: int
    name: int
    link: int
    items: int

    def for_asides(self) -> "Limits":
        return self._replace(statement=self.aside, reason=self.aside)


_NONE = Limits(*[10**9] * len(Limits._fields))
# The last one makes any plain binding answer fit.
_LEVELS = (
    Limits(statement=4_000, reason=2_000, aside=500, name=200, link=2_000, items=20),
    Limits(statement=1_000, reason=400, aside=160, name=200, link=400, items=20),
    Limits(statement=600, reason=160, aside=60, name=120, link=400, items=20),
    Limits(statement=400, reason=120, aside=0, name=60, link=400, items=20),
    Limits(statement=240, reason=80, aside=0, name=40, link=300, items=6),
    Limits(statement=120, reason=40, aside=0, name=30, link=0, items=1),
)
_STEPS = [
    Limits(*(high - (high - low) * step // 16 for high, low in zip(upper, lower, strict=True)))
    for upper, lower in pairwise(_LEVELS)
    for step in range(1, 17)
]


def fit(build: Callable[[Limits], Json], most_bytes: int, *, full: bool) -> Json:
    """Return the longest version of an answer that fits. It says if anything was cut."""

    def fits(answer: Json) -> bool:
        return wire_bytes(compact(answer)) <= most_bytes

    def within(limits: Limits) -> Json:
        shorter: Json = without_empty(build(limits))
        return whole if shorter == whole else shorter | {"shortened": SHORTENED}

    whole: Json = without_empty(build(_NONE))
    if full or fits(whole):
        return whole
    first = bisect_left(_STEPS, True, hi=len(_STEPS) - 1, key=lambda each: fits(within(each)))
    return within(_STEPS[first])


def cut(text: str | None, most_bytes: int) -> str | None:
    """Return a text, or its start with an ellipsis, or None if too little of it would be left."""
    if not text or _value_bytes(text) <= most_bytes:
        return text
    if most_bytes < _LEAST_USEFUL:
        return None
    sizes = accumulate(map(_value_bytes, text), initial=_value_bytes("…"))
    kept = text[: len([*takewhile(most_bytes.__ge__, sizes)]) - 1]
    # Part of a word or a number can mean something else.
    words = kept.rpartition(" ")[0]
    return f"{words if 2 * len(words) > len(kept) else kept}…"


def whole_or_none(text: str | None, most_bytes: int) -> str | None:
    """Return a text that is of no use in part, such as a link, if it fits."""
    return text if text and _value_bytes(text) <= most_bytes else None


def wire_bytes(text: str) -> int:
    """Return the size of a text content inside a JSON-RPC message."""
    return len(compact(text).encode(errors="replace")) - 2


def _value_bytes(text: str) -> int:
    # It is escaped twice: as a value in the answer, and with the answer as text.
    return wire_bytes(compact(text)[1:-1])
