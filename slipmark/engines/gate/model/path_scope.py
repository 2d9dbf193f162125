"""Whether a decision's paths reach a file or folder, which need not exist yet."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from slipmark.engines.gate.model.decisions import Governing, governed

EVERYWHERE = "./"

_WILDCARD = re.compile(r"\[[!^][^]]*\]|\[([^]])[^]]*\]|\*+|\?")


class PathScope(NamedTuple):
    """`possible` are folders that a pattern like `*.sql` reaches only if they get such a file."""

    certain: list[str]
    possible: list[str]


def reach(paths: Sequence[str], decision: Governing, repo: str | None) -> PathScope:
    """A folder ends with a slash, unless a pattern shows it to be one."""
    trials = [
        (path, sample, certain)
        for path in paths
        for sample, certain in _samples(path, decision.paths)
    ]
    hit = set(governed([sample for _, sample, _ in trials], decision, repo))
    certain = dict.fromkeys(path for path, sample, sure in trials if sure and sample in hit)
    possible = dict.fromkeys(p for p, sample, _ in trials if sample in hit and p not in certain)
    return PathScope(list(certain), list(possible))


def _samples(path: str, patterns: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Files that could be at this path. The gate's own matching then judges them."""
    if not path.endswith("/"):
        yield path, True
        if not any(each.lstrip("/").startswith(path + "/") for each in patterns):
            return
    folder = [] if path == EVERYWHERE else path.rstrip("/").split("/")
    yield "/".join([*folder, "_"]), True
    for pattern in patterns:
        anchored = "/" in pattern.rstrip("/")
        parts = pattern.lstrip("/").split("/")
        # The folder uses up as many parts as it has, but never a `**`.
        used = min(len(folder), [*parts, "**"].index("**")) if anchored else 0
        rest = [_WILDCARD.sub(lambda found: found[1] or "_", each) or "_" for each in parts[used:]]
        if rest:
            named = anchored and not _WILDCARD.fullmatch(parts[0])
            yield "/".join([*folder, *rest]), named or not folder
