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
    for pattern in map(_compiled, globs):
        if pattern.required_text in path and pattern.matches(path):
            return True
    return False


@lru_cache(maxsize=4_096)
def _compiled(glob: str) -> Pattern:
    return Pattern([_WILDCARDS.get(token, token) for token in _TOKEN.findall(glob)])
