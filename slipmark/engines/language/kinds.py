"""The kinds of thing that a text mentions: Yarn and pnpm are both a package manager."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import compress, count, product
from typing import NamedTuple

from slipmark.engines.language.words import TERMS_VERSION, stem, terms, word_set, words

_LISTED = files(__package__).joinpath("kinds.txt").read_text(encoding="utf-8")
# Stored indexes are rebuilt when this changes.
INDEX_VERSION = f"{TERMS_VERSION}:{hashlib.sha256(_LISTED.encode()).hexdigest()[:8]}"

_TOKEN = re.compile(r"[A-Za-z0-9À-ɏ]+[+#]*")
_LONGEST = 4  # tokens in a name or a phrase
# Any word has a capital at the start of a text. Before one of these it is not a name.
_AFTER_A_WORD = word_set(
    "a an the our all to with back up out on in ahead can must should may are get have own"
)


class Mention(NamedTuple):
    kinds: frozenset[str]  # each is spelt as a term that no word can be
    words: frozenset[str]
    named: bool  # one option of its kind, such as Yarn, and not a phrase for the kind


@dataclass(frozen=True)
class _Lexicon:
    names: dict[tuple[str, ...], set[str]]  # in lower case, unless also an ordinary word
    phrases: dict[tuple[str, ...], set[str]]  # stemmed, unless a participle
    openings: frozenset[tuple[str, ...]]  # the first token of each, and the first two, stemmed


def search_terms(text: str) -> list[str]:
    """A text's terms and its kinds, so that a search for Yarn comes upon pnpm."""
    return terms(text) + sorted({kind for each in mentions(text) for kind in each.kinds})


def describe(kind: str) -> str:
    """Return a kind's first two phrases, such as "queue, message broker"."""
    phrases = _lines()[int(kind.removeprefix("§"))].partition(":")[0]
    return ",".join(phrases.split(",")[:2])


def mentions(text: str) -> list[Mention]:
    tokens = _TOKEN.findall(text)
    spans: list[re.Match[str]] = []
    found = []
    end = 0
    for at in compress(count(), map(_may_open, tokens)):
        if at < end:
            continue
        may_be_name = bool(at) or len(tokens) == 1 or tokens[1] not in _AFTER_A_WORD
        goes_on = tuple(map(_stemmed, tokens[at : at + 2])) in _lexicon().openings
        run = tokens[at : at + (_LONGEST if goes_on else 1)]
        length, mention = _longest(may_be_name, *run)
        if mention and length > 1:
            spans = spans or list(_TOKEN.finditer(text))
            said = text[spans[at].start() : spans[at + length - 1].end()]
            mention = mention._replace(words=frozenset(words(said)))
        if mention:
            end = at + length
            found.append(mention)
    return found


@lru_cache(maxsize=16384)
def _may_open(token: str) -> bool:
    return (_stemmed(token),) in _lexicon().openings


@lru_cache(maxsize=16384)
def _stemmed(token: str) -> str:
    return stem(token.lower())


@lru_cache(maxsize=4096)
def _longest(may_be_name: bool, *spelt: str) -> tuple[int, Mention | None]:
    """Return the length of the longest name or phrase that these tokens start with, and its kinds.

    The mention has the first token's words only: those of several depend on what joins them.
    """
    lexicon = _lexicon()
    lowered = tuple(map(str.lower, spelt))
    stems = tuple(map(stem, lowered))
    for length in range(len(spelt), 0, -1):
        run, lower = spelt[:length], lowered[:length]
        named = lexicon.names.get(lower) or (lexicon.names.get(run) if may_be_name else None)
        if kinds := named or lexicon.phrases.get(lower) or lexicon.phrases.get(stems[:length]):
            return length, Mention(frozenset(kinds), frozenset(words(spelt[0])), bool(named))
    return 1, None


@cache
def _lines() -> list[str]:
    return [line for line in _LISTED.splitlines() if line and not line.startswith("#")]


@cache
def _lexicon() -> _Lexicon:
    names: dict[tuple[str, ...], set[str]] = {}
    phrases: dict[tuple[str, ...], set[str]] = {}
    for number, line in enumerate(_lines()):
        kind = f"§{number}"
        said, _, listed = line.partition(":")
        for phrase in said.split(","):
            run = tuple(_TOKEN.findall(phrase))
            # Paging is not about pages, nor accounting about accounts.
            exact = len(run) == 1 and run[0].endswith(("ing", "ed"))
            phrases.setdefault(run if exact else tuple(map(stem, run)), set()).add(kind)
        for name in filter(None, listed.split(",")):
            spelling = _TOKEN.findall(name if name.endswith("!") else name.lower())
            names.setdefault(tuple(spelling), set()).add(kind)
    openings = {
        opening
        for run in (*names, *phrases)
        for length in (1, 2)
        for opening in product(*({token, stem(token.lower())} for token in run[:length]))
    }
    return _Lexicon(names, phrases, frozenset(openings))
