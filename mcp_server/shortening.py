"""Cuts a brief answer's texts and lists, the least useful first, until it fits in a size."""

from collections.abc import Callable
from itertools import accumulate, takewhile
from typing import NamedTuple

from slipmark.mcp_server.tool import Json, compact, without_empty

SHORTENED = "Call again with full=true for what was cut."


class Limits(NamedTuple):
    """The most bytes that each kind of text takes on the wire, and the most `items` in a list.

    An `aside` is a replaced decision's statement, or why an option was ruled out.
    """

    statement: int
    reason: int
    aside: int
    name: int
    link: int
    items: int


_NONE = Limits(*[10**9] * len(Limits._fields))
# The last one makes any plain binding answer fit.
_STEPS = (
    Limits(statement=4_000, reason=500, aside=200, name=200, link=2_000, items=20),
    Limits(statement=1_000, reason=300, aside=120, name=200, link=400, items=20),
    Limits(statement=600, reason=200, aside=80, name=120, link=400, items=20),
    Limits(statement=600, reason=150, aside=50, name=80, link=400, items=20),
    Limits(statement=400, reason=120, aside=0, name=60, link=400, items=20),
    Limits(statement=300, reason=100, aside=0, name=50, link=300, items=10),
    Limits(statement=240, reason=80, aside=0, name=40, link=200, items=6),
    Limits(statement=180, reason=60, aside=0, name=40, link=200, items=3),
    Limits(statement=120, reason=40, aside=0, name=30, link=0, items=1),
)


def fit(build: Callable[[Limits], Json], most_bytes: int, *, full: bool) -> Json:
    """Return the longest version of an answer that fits. It says if anything was cut."""
    answer: Json = without_empty(build(_NONE))
    whole = answer
    for limits in () if full else _STEPS:
        if wire_bytes(compact(answer)) <= most_bytes:
            break
        if (shorter := without_empty(build(limits))) != whole:
            answer = shorter | {"shortened": SHORTENED}
    return answer


def cut(text: str | None, most_bytes: int) -> str | None:
    """Return the start of a text, with an ellipsis if there is more. None if nothing fits."""
    if not text or _value_bytes(text) <= most_bytes:
        return text
    sizes = accumulate(map(_value_bytes, text), initial=_value_bytes("…"))
    kept = text[: max(0, len([*takewhile(most_bytes.__ge__, sizes)]) - 1)]
    # Part of a word or a number can mean something else.
    words = kept.rpartition(" ")[0]
    return f"{words if 2 * len(words) > len(kept) else kept}…" if kept else None


def whole_or_none(text: str | None, most_bytes: int) -> str | None:
    """Return a text that is of no use in part, such as a link, if it fits."""
    return text if text and _value_bytes(text) <= most_bytes else None


def wire_bytes(text: str) -> int:
    """Return the size of a text content inside a JSON-RPC message."""
    return len(compact(text).encode(errors="replace")) - 2


def _value_bytes(text: str) -> int:
    # It is escaped twice: as a value in the answer, and with the answer as text.
    return wire_bytes(compact(text)[1:-1])
