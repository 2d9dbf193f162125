"""A text, prepared once for being compared with many others."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import filterfalse, pairwise
from operator import itemgetter
from typing import Literal

import numpy as np

from slipmark.engines.language.embedding import Embedder, Vectors, unit
from slipmark.engines.language.kinds import Mention, mentions
from slipmark.engines.language.words import (
    has_foreign_grammar,
    is_unspaced,
    stem,
    terms,
    word_set,
    words,
)

Form = Literal["keyword", "question", "action"]

ROOT_LETTERS = 4
MAX_CHARACTERS = 4000
NO_WORDS: frozenset[str] = frozenset()
_MAX_WORDS = 96

# Words of asking, planning and deciding: they occur whatever the subject.
GENERIC = frozenset(
    words(
        """add adopt agreed allow back build change choice choose create current currently decide
        decision final first get give go going happen instead keep let like live long make many
        move need new often pick plan policy proposal propose provider put rule run set soon start
        stay suggest switch take thing think today tool update vendor want way
        approach platform process requirement software solution stack strategy system
        write kullanılacak kullanıyoruz karar usamos usar nutzen verwenden"""
    )
)
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+|\b\w[^\WA-Z]*[A-Z]\w*|\b[^\W\d]*\d\w*")
_PLAIN = re.compile(r"\b[a-z]+\b")
_DIGIT = re.compile(r"\d")
_PIECE = re.compile(r"\w+|[,.;:]")
_ASKS_AMOUNT = re.compile(r"\bhow (?:long|many|much|often|big|large|fast|quickly|soon|freq)", re.I)
_WORD = re.compile(r"\w+")
_AMOUNTS = word_set(
    """one two three four five six seven eight nine ten twelve once twice every hourly daily nightly
    weekly monthly quarterly yearly hour hours day days week weeks month months year years"""
)
_PROPER = re.compile(r" (?<=[\w,] )[A-Z][a-z]+\b")
_CODE = re.compile(r"\b[A-Za-z]+\d{3,}\b")
_AFTER_A_LETTER = re.compile(r"\d(?<=[A-Za-z]\d)")  # quick to search for, unlike a code
CALENDAR = frozenset(
    words(
        """Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February March April
        June July August September October November December"""
    )
)
_LABEL = re.compile(
    r"\b([a-z]++)(?: #?|[-#])(\d+)\b(?![.,:]\d|%| ?(?:sec|min|hour|day|week|month|year|[kmg]b))",
    re.I,
)
_ASKING = re.compile(
    r"(?:what|which|who|when|where|why|how|is|are|do|does|did|can|should|must|has|have)\b", re.I
)
_INTENDING = re.compile(r"(?:i|we|about to|going to)\b|\w+ (?:a|an|the)\b", re.I)


class Wording:
    """What can be read without a model. What a first comparison does not need is lazy."""

    def __init__(self, text: str) -> None:
        self._text = text = text[:MAX_CHARACTERS].strip()
        self.terms = frozenset(terms(text))
        self.spaced_terms = " ".join(self.terms)
        self.mentions = tuple(mentions(text))
        # `named_kinds` are those that it names an option of, and `products` the options' words.
        self.kinds, self.named_kinds, self.products = _summarise(self.mentions)
        self.foreign = _is_foreign(text)
        self._has_digit = bool(_DIGIT.search(text))
        # Such as service 12, or POL-358.
        self.labels = _labels(text) if self._has_digit else ()
        self.particulars = self._particulars()

    def _particulars(self) -> frozenset[str]:
        """Return the names that are no known product: a project, a place, a code, a label."""
        found = _PROPER.findall(self._text)
        if self._has_digit and _AFTER_A_LETTER.search(self._text):
            found += _CODE.findall(self._text)
        unknown = frozenset(words(" ".join(found))) - CALENDAR if found else NO_WORDS
        for each in self.mentions if unknown else ():
            unknown -= each.words
        return unknown.union(map(itemgetter(1), self.labels)) if self.labels else unknown

    @cached_property
    def words(self) -> tuple[str, ...]:
        """Distinct, in order."""
        return tuple(dict.fromkeys(words(self._text)))[:_MAX_WORDS]

    @cached_property
    def weights(self) -> tuple[float, ...]:
        """How much each word says, before a ledger is consulted."""
        return tuple(map(_weight, self.words))

    @cached_property
    def compounds(self) -> frozenset[tuple[str, str]]:
        """Neighbouring words with nothing between them: audit logs."""
        pieces = map(stem, _PIECE.findall(self._text.lower()))
        return frozenset(pairwise(words(self._text))).intersection(pairwise(pieces))

    @cached_property
    def names(self) -> frozenset[str]:
        """Products, places and numbers."""
        spelt = words(" ".join(_NAME.findall(self._text)))
        return frozenset(spelt if self._text.isascii() else filterfalse(is_unspaced, spelt))

    @cached_property
    def form(self) -> Form:
        text = self._text
        if text.endswith(("?", "？")) or _ASKING.match(text):
            return "question"
        return "action" if _INTENDING.match(text) or len(text.split()) > 4 else "keyword"

    @cached_property
    def asks_amount(self) -> bool:
        return bool(_ASKS_AMOUNT.search(self._text))

    @cached_property
    def gives_amount(self) -> bool:
        return self._has_digit or not _AMOUNTS.isdisjoint(_WORD.findall(self._text.lower()))

    @cached_property
    def vague(self) -> bool:
        return GENERIC.issuperset(self.words)


@dataclass(frozen=True)
class Meaning:
    """Unit vectors of a text, and of each of its `Wording.words` in context."""

    vector: Vectors
    word_vectors: Vectors


def read_meaning(text: str, wording: Wording, embedder: Embedder) -> Meaning:
    encoding = embedder.encode(text)
    spans: list[tuple[str, list[int]]] = []
    for at, piece in enumerate(encoding.pieces[1:-1], start=1):
        if spans and piece.startswith("##"):
            spans[-1] = (spans[-1][0] + piece[2:], [*spans[-1][1], at])
        else:
            spans.append((piece, [at]))
    rows = {word: span for spelling, span in reversed(spans) for word in words(spelling)}
    # A word that the model split otherwise, or did not reach, can only match by its spelling.
    # So can a number: to the model, 77 is very like 7.
    vectors = np.zeros((len(wording.words), len(encoding.vector)), dtype=np.float32)
    for row, word in enumerate(wording.words):
        if word in rows and not word.isdigit():
            vectors[row] = unit(encoding.piece_vectors[rows[word]].sum(axis=0))
    return Meaning(encoding.vector, vectors)


def is_legible(text: str, knows: Callable[[str], bool]) -> bool:
    """False if the model knows few of the words, as with a language written without accents."""
    known = list(map(knows, _PLAIN.findall(text[:MAX_CHARACTERS])))
    return known.count(False) < max(2, len(known) * 2 / 3)


def _labels(text: str) -> tuple[tuple[str, str], ...]:
    found = [(label, number) for noun, number in _LABEL.findall(text) for label in words(noun)]
    return tuple(each for each in found if each[0] not in GENERIC)


@lru_cache(maxsize=4096)
def _summarise(found: tuple[Mention, ...]) -> tuple[frozenset[str], ...]:
    named = [each for each in found if each.named]
    return (
        frozenset(kind for each in found for kind in each.kinds),
        frozenset(kind for each in named for kind in each.kinds),
        frozenset(word for each in named for word in each.words),
    )


@lru_cache(maxsize=16384)
def _weight(word: str) -> float:
    if word in GENERIC:
        return 0.25
    return 0.6 if is_unspaced(word) else 1.0  # bigrams overlap


def _is_foreign(text: str) -> bool:
    """Whether the English model would hear the language of the text more than its subject."""
    if has_foreign_grammar(text):
        return True
    if text.isascii():
        return False
    spelt = re.findall(r"[^\W\d_]+", text)
    # An English sentence may name São Paulo or Zoë.
    accented = sum(
        len(word) if is_unspaced(word) else 0.5 if word[0].isupper() and word[0].isascii() else 1
        for word in spelt
        if not word.isascii()
    )
    return accented * 6 > len(spelt)
