"""Tells a subcommand of `/slipmark` from a topic."""

import re

_ON_A_DECISION = r"|(?:D-?|#)?\d+(?:\s.*)?"
# A sign-in code has no vowels. A mistyped one is still known by its dash.
_CODE = r"[`*\s]*(?:[^\W_aeiouy]{3,5}[\s‐-―-]*[^\W_aeiouy]{3,5}|\w{4}-\w{4}|code)[`*.\s]*"
_ARGUMENTS = {
    "decide": r"(?!(?:whether|which)\b).*",
    "history": _ON_A_DECISION,
    "replace": r"|(?:D-?|#)\d+(?:[\s,].*)?|\d+(?:\s+(?:with\s+|by\s+)?(?:D-?|#)?\d+)?",
    "retire": _ON_A_DECISION,
    "scope": _ON_A_DECISION,
    "status": r"|\S*(?:#|/pull/)\d+\S*|<\S*/pull/\d+\S*\|[^<>]*>",
    "connect": f"|{_CODE}",
    "verify": "",
}


def parse(text: str) -> tuple[str | None, str]:
    """A subcommand's name can also begin a topic, as in "status page"; its arguments tell."""
    name, arguments = [*re.split(r"\s+|:\s*", text, maxsplit=1), ""][:2]
    name = name.lower()
    shape = _ARGUMENTS.get(name)
    if shape is not None and re.fullmatch(shape, arguments, re.IGNORECASE | re.DOTALL):
        return name, arguments
    return None, text
