"""Measured figures, their targets, and the table that sets them beside the old release's."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median, quantiles

# Timings vary by about this much between runs.
NOISE = 1.2


@dataclass(frozen=True)
class Figure:
    """One measurement. `most` and `least` are its target, and more is better only with `least`.

    The target limits the ratio to `baseline` if there is one, or to the old release's value with
    `of_old`. A figure with a `row` goes at the top of the table, in that order.
    """

    name: str
    value: float
    unit: str = ""
    baseline: tuple[str, float] | None = None
    most: float | None = None
    least: float | None = None
    of_old: bool = False
    row: float = math.inf

    def __str__(self) -> str:
        amount = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        ratio = f" ({self.value / self.baseline[1]:.2f}×)" if self.baseline else ""
        return f"{amount} {self.unit}".strip() + ratio

    def target(self) -> str:
        of = "× old" if self.of_old else f"× {self.baseline[0]}" if self.baseline else ""
        if self.most is None and self.least is None:
            return f"({of})" if of else ""
        limit = f"≤ {self.most:,g}" if self.least is None else f"≥ {self.least:,g}"
        return limit + (of or f" {self.unit}".rstrip())

    def meets_target(self, old: "Figure | None") -> bool | None:
        """Return None if there is no target, or no old figure for it to refer to."""
        base = self.baseline[1] if self.baseline else 1
        if self.of_old:
            if old is None or not old.value:
                return None
            base = old.value
        if self.least is not None:
            return self.value >= self.least * base
        return None if self.most is None else self.value <= self.most * base

    def is_worse_than(self, old: "Figure") -> bool:
        if self.least is not None:
            return self.value * NOISE < old.value
        return self.value > old.value * NOISE


def waiting_times(
    name: str, seconds: Sequence[float], most_ms: float | None = None
) -> list[Figure]:
    """Return the median and the 99th percentile. The target is for the percentile."""
    percentile = quantiles(seconds, n=100, method="inclusive")[-1]
    return [
        Figure(f"{name}, median", 1000 * median(seconds), "ms"),
        Figure(f"{name}, 99th percentile", 1000 * percentile, "ms", most=most_ms),
    ]


def table(old: Mapping[str, Figure], new: Mapping[str, Figure]) -> Iterator[str]:
    """Yield the lines of a Markdown table, with a row for each name in either release."""
    rows = [("Work", "Old", "New", "New ÷ old", "Target", "Met")]
    for name, figure in sorted({**new, **old, **new}.items(), key=lambda item: item[1].row):
        before, now = old.get(name), new.get(name)
        ratio = f"{now.value / before.value:.2f}" if now and before and before.value > 0 else ""
        if now and before and ratio and now.is_worse_than(before):
            ratio = f"worse: {ratio}"
        met = {True: "yes", False: "NO", None: ""}[now.meets_target(before)] if now else "failed"
        rows.append((name, str(before or ""), str(now or ""), ratio, figure.target(), met))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for cells in (rows[0], ["-" * width for width in widths], *rows[1:]):
        yield f"| {' | '.join(map(str.ljust, cells, widths))} |"
