"""Warnings about globs that match no file, since a rule with such a glob guards nothing."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, takewhile

from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.decisions import Governing
from slipmark.engines.gate.model.policy import Rule
from slipmark.engines.gate.repo.git import GitError
from slipmark.engines.gate.repo.globs import matches
from slipmark.util.gitignore import matches_gitignore
from slipmark.util.text import clipped, some

_MOST_FILES = 100_000
_MOST_ALTERNATIVES = 32
_MOST_GUESSED = 20
_CHOICE = re.compile(r"\{([^{}]*)\}|[@+]?\(([^()]*\|[^()]*)\)")


def rule_warnings(checkout: Checkout, rules: Sequence[Rule], changed: Iterable[str]) -> list[str]:
    """`changed` adds the files that the branch deleted, which a rule still guards."""
    if not rules or (listed := _files(checkout)) is None:
        return []
    files = _Files([*listed, *changed], matches, below="/**")
    return [
        f"The glob {_quoted(glob)}{f' of the rule {rule.name}' if rule.name else ' of a rule'} "
        f"matches no file, so it guards nothing{_suggestion(files.meant(glob))}."
        for rule in rules
        for glob in rule.paths
        if not files.any_match(glob)
    ]


def decision_warnings(
    checkout: Checkout, governing: Sequence[Governing], changed: Iterable[str]
) -> list[str]:
    """A decision's paths are gitignore patterns, from the repository's top level."""
    if not governing:
        return []
    top = (
        Checkout(checkout.repository.top, checkout.environment) if checkout.repository else checkout
    )
    if (listed := _files(top)) is None:
        return []
    files = _Files([*listed, *map(checkout.from_top, changed)], matches_gitignore, below="")
    warnings, others = [], []
    for decision in governing:
        for glob in decision.paths:
            if glob.startswith("!") or files.any_match(glob):
                continue
            named = f"{_quoted(glob)} of {decision.citation.ref}"
            if meant := files.meant(glob):
                warnings.append(f"The path {named} matches no file{_suggestion(meant)}.")
            else:
                others.append(named)
    # A decision that names no repository is often about another one, so these share a line.
    if others:
        warnings.append(f"Each of these decisions' paths matches no file here: {some(others)}.")
    return warnings


class _Files:
    """`below` is what a folder's name needs after it to match the files inside."""

    def __init__(
        self, paths: Sequence[str], match: Callable[[str, Sequence[str]], bool], below: str
    ) -> None:
        self._paths = paths
        self._match = match
        self._below = below
        self._joined = "\n".join(paths)
        self._guessed = 0

    def any_match(self, glob: str) -> bool:
        # One search through all the names rules out most globs that match nothing.
        texts = re.split(r"[*?]", re.split(r"[\[\\]", glob.rstrip())[0])
        if any(text.strip("/") not in self._joined for text in texts):
            return False
        return any(self._match(path, (glob,)) for path in self._paths)

    def meant(self, glob: str) -> list[str]:
        """Return the globs that were probably meant, if at least one of them matches a file."""
        self._guessed += 1
        if self._guessed > _MOST_GUESSED:
            return []
        parts = list(filter(None, islice(_alternatives(glob), _MOST_ALTERNATIVES)))
        found = [next(filter(self.any_match, self._variants(part)), None) for part in parts]
        if not any(found):
            return []
        return list(dict.fromkeys(hit or part for hit, part in zip(found, parts, strict=True)))

    def _variants(self, glob: str) -> Iterator[str]:
        for each in self._spellings(glob):
            yield from (each, each + self._below, f"**/{each}", f"**/{each}{self._below}")
            yield each.replace("/*", "/**/*") if "**" not in each else each

    def _spellings(self, glob: str) -> Iterator[str]:
        from difflib import get_close_matches

        yield glob
        names = glob.split("/")
        fixed = list(takewhile(lambda name: not re.search(r"[*?]", name), names))
        known: list[str] = []
        for name in fixed:
            here = self._children.get("/".join(known), {})
            close = get_close_matches(_folded(name), here, n=1, cutoff=0.75)
            if not close:
                return
            known.append(here[close[0]])
        yield "/".join([*known, *names[len(known) :]])

    @cached_property
    def _children(self) -> dict[str, dict[str, str]]:
        """The names in each folder, by their spelling without case or Unicode form."""
        found: dict[str, dict[str, str]] = {}
        for path in self._paths:
            while path:
                path, _, name = path.rpartition("/")
                seen = path in found
                found.setdefault(path, {})[_folded(name)] = name
                if seen:
                    break
        return found


def _alternatives(glob: str) -> Iterator[str]:
    """Yield the plain globs in one that has braces, is a list, or has stray characters."""
    waiting = [glob]
    while waiting:
        text = waiting.pop()
        if choice := _CHOICE.search(text):
            options = re.split(r"[,|]", choice[1] or choice[2] or "")
            waiting += [
                text[: choice.start()] + each.strip() + text[choice.end() :]
                for each in reversed(options)
            ]
            continue
        # A space separates two globs only after a wildcard: a name can have spaces.
        for part in re.split(r"[,;|\n]|(?<=\*) ", text):
            plain = part.strip().strip("\"'`").replace("\\", "/").removeprefix("./").strip("/")
            yield re.sub(r"\.\*$", "**", plain) if plain.endswith("/.*") else plain


def _files(checkout: Checkout) -> list[str] | None:
    """Return None where the files cannot all be listed."""
    if checkout.repository:
        try:
            return checkout.listed_files()
        except GitError:
            return None
    walked = (
        os.path.relpath(f"{folder}/{name}", checkout.root).replace(os.sep, "/")
        for folder, _, names in os.walk(checkout.root)
        for name in names
    )
    found = list(islice(walked, _MOST_FILES))
    return found if len(found) < _MOST_FILES else None


def _suggestion(meant: Sequence[str]) -> str:
    if not meant:
        return ""
    apart = ", as separate entries" if len(meant) > 1 else ""
    return f"; you probably meant {' and '.join(map(_quoted, meant))}{apart}"


def _quoted(glob: str) -> str:
    return json.dumps(clipped(glob, 200), ensure_ascii=False)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
