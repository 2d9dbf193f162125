"""What users' text must be before it enters the record."""

import re
from collections.abc import Iterable

from slipmark.errors import InputError

STATEMENT = 1_000
REASON = 2_000
QUOTE = 40_000  # a whole Slack message
TOPIC = 4_000
NAME = 200
PERMALINK = 2_000
PATHS = 50
PATH = 200
ALL_PATHS = 2_000  # a card must show every path that it asks people to ratify
REPLACES = 10
DETAILS = 200_000  # a whole architecture record
OPTIONS = 20  # a card must show every name that a decision rules out
OPTION = 120
OPTION_WHY = 500
YEARS = range(1900, 3000)
REPOSITORY_TEXT = 1_000

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_REPO = re.compile(r"[\w.-]{1,100}/[\w.-]{1,100}", re.ASCII)


def verbatim(what: str, text: str, limit: int) -> str:
    if len(text) > limit:
        raise InputError(
            f"The {what} has {len(text):,} characters; shorten it to {limit:,} or fewer."
        )
    if _SURROGATE.search(text):
        raise InputError(f"The {what} is not valid Unicode; send it as UTF-8.")
    return text


def line(what: str, text: str, limit: int) -> str:
    """Non-empty text on one line, without characters that could disguise it on a screen."""
    cleaned = verbatim(what, " ".join(_CONTROL.sub(" ", text).split()), limit)
    if not cleaned:
        raise InputError(f"The {what} is empty; write it in a sentence.")
    return cleaned


def storable(text: str) -> str:
    """A repository's words cannot be refused, so they are made valid, one line and bounded."""
    kept = text[:REPOSITORY_TEXT]
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in kept)
    return shown + ("…" if kept != text else "")


def paths(patterns: Iterable[str]) -> list[str]:
    """Gitignore-style patterns, in order, without blanks or repeats."""
    kept = list(dict.fromkeys(line("path", each, PATH) for each in patterns if each.strip()))
    if len(kept) > PATHS or sum(map(len, kept)) > ALL_PATHS:
        raise InputError(
            f"The paths are too many or too long; use wider patterns: {PATHS} at most, "
            f"with {ALL_PATHS:,} characters in all."
        )
    for pattern in kept:
        if ".." in pattern.split("/") or "\\" in pattern:
            raise InputError(
                f"The path {pattern} cannot match a file: write it from the repository's root "
                "with forward slashes, like db/**."
            )
    return kept


def repo(name: str | None) -> str | None:
    if name and not _REPO.fullmatch(name):
        raise InputError("Write the repository as OWNER/NAME, like acme/api.")
    return name or None
