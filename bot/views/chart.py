"""App Home's chart of decisions made and reversed."""

import math
from collections.abc import Sequence

from slipmark.bot.client.slack import Json
from slipmark.bot.views.blocks import context, markup
from slipmark.ledger.decisions.browsing import Trend

MONTHS = 6

_TYPE = "data_visualization"
_LONGEST_BAR = 16


def chart(months: Sequence[Trend]) -> Json:
    if not any(each.made or each.reversed for each in months):
        return context(f"No decisions were made or reversed in the last {MONTHS} months.")
    labels = [f"{each.period.start:%b}" for each in months]
    values = {"Made": [m.made for m in months], "Reversed": [m.reversed for m in months]}
    series = [
        {"name": name, "data": [{"label": x, "value": y} for x, y in zip(labels, ys, strict=True)]}
        for name, ys in values.items()
    ]
    return {
        "type": _TYPE,
        "title": f"Decisions made and reversed, last {MONTHS} months",
        "chart": {"type": "bar", "series": series, "axis_config": {"categories": labels}},
    }


def as_text(view: Json) -> Json:
    """Return the view with its chart drawn in characters."""
    return view | {"blocks": [_bars(b) if b["type"] == _TYPE else b for b in view["blocks"]]}


def _bars(block: Json) -> Json:
    made, ended = (each["data"] for each in block["chart"]["series"])
    most = max(point["value"] for point in (*made, *ended))

    def bar(mark: str, value: int) -> str:
        return mark * math.ceil(value * _LONGEST_BAR / int(most))

    lines = [
        f"{a['label']} {bar('█', a['value'])}{bar('░', b['value'])} "
        f"{a['value']:,} made, {b['value']:,} reversed"
        for a, b in zip(made, ended, strict=True)
    ]
    return markup(f"*{block['title']}*\n```" + "\n".join(lines) + "```")
