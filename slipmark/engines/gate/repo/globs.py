"""The policy's globs: `**/`, `**`, `*` and `?` over a whole path, and nothing else special."""

import re
from collections.abc import Iterable
from functools import lru_cache

from slipmark.util.wildcards import Pattern, Wildcard

_TOKEN = re.compile(r"\*\*/|\*\*|[*?]|[^*?]+")
_WILDCARDS = {
    "**/": Wildcard.FOLDERS,
    "**": Wildcard.ANYTHING,
    "*": Wildcard.WITHIN_NAME,
    "?": Wildcard.ONE,
}


def matches(path: str, globs: Iterable[str]) -> bool:
    return any(_compiled(glob).matches(path) for glob in globs)


@lru_cache(maxsize=4_096)
def _compiled(glob: str) -> Pattern:
    return Pattern([_WILDCARDS.get(token, token) for token in _TOKEN.findall(glob)])
