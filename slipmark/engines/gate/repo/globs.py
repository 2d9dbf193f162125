"""The policy's globs: `**/`, `**`, `*` and `?` over a whole path, and nothing else special."""

import re
from collections.abc import Iterable
from functools import lru_cache

_TOKEN = re.compile(r"\*\*/|\*\*|.", re.DOTALL)
_WILD = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
# With more stars than this, a regular expression could backtrack for minutes on one long path.
_STARS_FOR_REGEX = 2


def matches(path: str, globs: Iterable[str]) -> bool:
    for glob in globs:
        tokens, pattern = _compiled(glob)
        if pattern.fullmatch(path) if pattern else _walk(tokens, path):
            return True
    return False


@lru_cache(maxsize=4_096)
def _compiled(glob: str) -> tuple[list[str], re.Pattern[str] | None]:
    tokens = _TOKEN.findall(glob)
    if sum(token[0] == "*" for token in tokens) > _STARS_FOR_REGEX:
        return tokens, None
    return tokens, re.compile("".join(_WILD.get(t) or re.escape(t) for t in tokens), re.DOTALL)


def _walk(tokens: list[str], path: str) -> bool:
    """Follows every position that the glob so far can end at, so nothing is tried twice."""
    end = len(path)
    reached = {0}
    for token in tokens:
        first = min(reached)
        if token == "**":
            reached = set(range(first, end + 1))
        elif token == "**/":
            reached |= {at + 1 for at in range(first, end) if path[at] == "/"}
        elif token == "*":
            for at in range(first, end):
                if at in reached and path[at] != "/":
                    reached.add(at + 1)
        elif token == "?":
            reached = {at + 1 for at in reached if at < end and path[at] != "/"}
        else:
            reached = {at + 1 for at in reached if path.startswith(token, at)}
        if not reached:
            return False
    return end in reached
