"""Gitignore-style patterns, as in a decision's paths and the rules for documents."""

import re
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from slipmark.util.wildcards import Pattern, Step, Wildcard, ends_at_folder

_TOKEN = re.compile(r"\\.?|\[[!^]?+\]?+[^\]]*+\]|\*+|.", re.DOTALL)


class _Line(NamedTuple):
    pattern: Pattern
    negated: bool
    only_folders: bool


def matches_gitignore(path: str, lines: Iterable[str]) -> bool:
    """Whether the lines select a file. One that is not a valid pattern selects nothing.

    The last line that names the file decides, or else the last that names a folder above it.
    """
    path = path.removeprefix("/").removeprefix("./")
    by_file = by_folder = None
    for line in filter(None, map(_parsed, lines)):
        ends = line.pattern.ends(path)
        if not line.only_folders and ends >> len(path):
            by_file = not line.negated
        elif ends_at_folder(ends, path):
            by_folder = not line.negated
    return bool(by_folder if by_file is None else by_file)


@lru_cache(maxsize=4_096)
def _parsed(line: str) -> _Line | None:
    line = line if line.endswith("\\ ") else line.rstrip()
    text = line.removeprefix("!")
    if line.startswith("#") or not text.strip("/"):
        return None
    only_folders, text = text.endswith("/"), text.removesuffix("/")
    names = text.removeprefix("/").split("/") if "/" in text else ["**", text]
    while only_folders and names[-1] == "**" and len(names) > 1:
        names.pop()
    steps: list[Step] = []
    try:
        for name in names[:-1]:
            steps += [Wildcard.FOLDERS] if name == "**" else [*_steps(name), "/"]
        steps += [Wildcard.ANYTHING] if names[-1] == "**" else _steps(names[-1])
    except (ValueError, re.error):
        return None
    return _Line(Pattern(steps), line.startswith("!"), only_folders)


def _steps(name: str) -> Iterator[Step]:
    if name == "*":
        yield Wildcard.ONE
    for token in _TOKEN.findall(name):
        if token in ("\\", "["):
            raise ValueError(f"nothing follows {token}")
        if token[0] == "[":
            yield _character_class(token)
        elif token[0] == "*":
            yield Wildcard.WITHIN_NAME
        else:
            yield Wildcard.ONE if token == "?" else token[-1]


def _character_class(token: str) -> re.Pattern[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # Python reserves `[[` and `--`.
        return re.compile(re.sub(r"^\[!", "[^", token).replace("\\", "\\\\"))
