"""Reads the ruled-out options of a JSONL or CSV row, which may be objects or bare names."""

import json
import re
from contextlib import suppress

from slipmark.errors import InputError
from slipmark.ledger.decisions.parts import RuledOut

_WITH_WHY = re.compile(r"(.+?)(?: \((.{12,}|.* .*)\)|(?:: | [–—-] )(.+))", re.DOTALL)
_SHAPE = 'Write ruled_out like ["Kafka"] or [{"name": "Kafka", "why": "too much to operate"}].'


def ruled_out(value: object) -> list[RuledOut]:
    """Parse a list, the same list as JSON text, or text such as "Kafka (too heavy); NATS"."""
    if isinstance(value, str) and re.match(r'\s*(?:\[\s*["{\]]|\{)', value):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise InputError(_SHAPE) from None
    if isinstance(value, str):
        # A comma separates names only where it cannot be part of a reason.
        by_commas = not re.search(r"[;\n]|: | [–—-] ", value)
        parts = re.split(rf"[;\n{',' * by_commas}](?![^()]{{0,500}}\))", value)
        return [_from_text(name) for each in parts if (name := each.strip().lstrip("-*• "))]
    listed = value if isinstance(value, list) else [value]
    return [_from_item(each) for each in listed if each not in (None, "")]


def _from_text(text: str) -> RuledOut:
    found = _WITH_WHY.fullmatch(text[:2_000])
    return RuledOut(name=found[1], why=found[2] or found[3]) if found else RuledOut(name=text)


def _from_item(item: object) -> RuledOut:
    if isinstance(item, str):
        return RuledOut(name=item)
    if isinstance(item, dict | tuple):
        with suppress(ValueError):
            values = {str(key).lower(): value for key, value in dict(item).items()}
            why = values.get("why") or values.get("reason")
            return RuledOut.model_validate(values | {"why": why})
    raise InputError(_SHAPE)
