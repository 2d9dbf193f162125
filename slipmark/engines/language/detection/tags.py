"""A sentence with its subject matter taken out.

"We'll drop Redis from now on" and "Ab sofort streichen wir Jira" share the marks HENCE and
CHANGE, so what is learnt from one team's words, or one language, carries over to another.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.resources import files

from slipmark.engines.language.words import fold, stem

LANGUAGES = ("en", "de", "es", "tr", "zh", "ja")
_LONGEST_PHRASE = 10
_LONGEST_READ = 600

_UNSPACED = "\u3041-\u30fa\u30fc\u3400-\u9fff"
_KANA = re.compile("[\u3041-\u30fa]")
_HAN = re.compile("[\u3400-\u9fff]")
_TURKISH = re.compile("[ıİğĞşŞ]")
# Inside a sentence a capital A names an option, as B does, and is no article.
_OPTION_A = re.compile(r"(?<=[a-z] )A\b")
_TOKEN = re.compile(
    rf"https?://\S+|`[^`]{{1,200}}`|:[a-z_+][\w+-]{{0,40}}:|@[\w.-]+|(?<![\w.])[+-][01](?:\.\d+)?\b"
    rf"|[{_UNSPACED}]|[^\W_{_UNSPACED}]+(?:['.][^\W_{_UNSPACED}]+)*|[?!:,;(\"=]|\s-+\s|[—–、]"
    r"|[\u2600-\u27bf\U0001f300-\U0001faff]"
)
_YES = re.compile(r"\+1|\+0\.\d+|👍|✅|:(?:\+1|thumbsup|white_check_mark|shipit):")
_SHAPES = (
    (_YES, "VOTE"),
    (re.compile(r"[+-]0.*"), "ABSTAIN"),
    (re.compile(r"-1|👎"), "OBJECT"),
    (re.compile(r"[,;、—–]|\s-+\s"), ","),
    (re.compile(r"https?:.*"), "LINK"),
    (re.compile(r"`.*"), "CODE"),
    (re.compile(r"@.+"), "NAME"),
    (re.compile(r":.+|[^\w?!:(\"=]"), "EMOJI"),
    (re.compile(r".*\d.*"), "#"),
)
SUBJECT_MATTER = frozenset({"_", "_ing", "_ed", "_s", "_code", "_work", "#", "CODE", "LINK"})
# An English verb is listed once, and known by its stem in these forms.
_FORMS = {("CHANGE", "ing"): "CHANGING", ("CHANGE", "ed"): "CHANGED", ("CHORE", "ing"): "CHORE"}
# A slip of the finger in one of these would lose the decision.
_WORTH_CORRECTING = ("DECIDED", "GO", "GOWITH", "HENCE", "AGREE")
_SHORTEST_CORRECTED = 6


@dataclass(frozen=True)
class TaggedSentence:
    language: str
    words: tuple[str, ...]
    # Marks in capitals, small words as they are, and subject matter as its shape.
    outline: tuple[str, ...]

    @cached_property
    def marks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part for part in self.outline if part.isupper()))

    @cached_property
    def substance(self) -> int:
        """How many things it names."""
        return sum(part in SUBJECT_MATTER or part in ("DATE", "SPAN") for part in self.outline)

    def has(self, *marks: str) -> bool:
        return not self._parts.isdisjoint(marks)

    @cached_property
    def _parts(self) -> frozenset[str]:
        return frozenset(self.outline)


@dataclass(frozen=True)
class _Lexicon:
    phrases: dict[tuple[str, ...], str]
    beginnings: frozenset[tuple[str, ...]]
    endings: dict[str, str]
    forms: dict[tuple[str, str], str]
    spellings: dict[str, str]

    def phrase_at(self, words: Sequence[str], start: int) -> tuple[str | None, int]:
        """The mark and the length of the longest phrase that starts here."""
        found: tuple[str | None, int] = None, 1
        for end in range(start + 1, min(len(words), start + _LONGEST_PHRASE) + 1):
            phrase = tuple(words[start:end])
            if phrase not in self.beginnings:
                break
            if phrase in self.phrases:
                found = self.phrases[phrase], end - start
        return found

    def ending_of(self, word: str) -> str | None:
        if self.forms:
            ending = "ing" if word.endswith("ing") else word[-2:]
            return self.forms.get((stem(word), ending)) if ending in ("ing", "ed") else None
        tails = (word[at:] for at in range(max(2, len(word) - 10), len(word) - 2))
        return next((self.endings[tail] for tail in tails if tail in self.endings), None)


def mark(text: str) -> TaggedSentence:
    return _mark(text[:_LONGEST_READ])


# A sentence is read again as the context of the next message.
@lru_cache(maxsize=512)
def _mark(text: str) -> TaggedSentence:
    words = _words(_OPTION_A.sub("B", text))
    language = _language(text, words)
    spellings = _lexicon(language).spellings
    words = tuple(spellings.get(word, word) for word in words)
    outline: list[str] = []
    for part in _outline(words, language):
        # In a script without spaces, a run of unknown characters is one name.
        if not (outline and part == outline[-1] == "_" and language in ("zh", "ja")):
            outline.append(part)
    return TaggedSentence(language, words, tuple(outline))


def _words(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(fold(text)))


def _language(text: str, words: Sequence[str]) -> str:
    if _KANA.search(text):
        return "ja"
    if _HAN.search(text):
        return "zh"

    def known(language: str) -> int:
        lexicon = _lexicon(language)
        listed = sum(map(lexicon.beginnings.__contains__, zip(words)))
        if language == "tr":
            listed += sum(len(word) > 7 and bool(lexicon.ending_of(word)) for word in words)
            listed += 2 * bool(_TURKISH.search(text))
        return listed

    return max(LANGUAGES[:4], key=known)


def _outline(words: Sequence[str], language: str) -> Iterator[str]:
    lexicon, at = _lexicon(language), 0
    while at < len(words):
        name, length = lexicon.phrase_at(words, at)
        if name == "small":
            yield "".join(words[at : at + length])
        else:
            yield name or lexicon.ending_of(words[at]) or _shape(words[at], language)
        at += length


def _shape(word: str, language: str) -> str:
    if word.isalpha():
        endings = ("ing", "ed", "s") if language == "en" and len(word) > 4 else ()
        return "_" + next(filter(word.endswith, endings), "")
    shape = next((name for pattern, name in _SHAPES if pattern.fullmatch(word)), None)
    return shape or (word if len(word) == 1 else "_")


@cache
def _lexicon(language: str) -> _Lexicon:
    phrases, endings, spellings = {}, {}, {}
    listing = files(__package__).joinpath("lexicon", f"{language}.txt").read_text("utf-8")
    for line in listing.splitlines():
        name, _, listed = line.partition(": ")
        for phrase in () if line.startswith("#") else listed.split(", "):
            if name == "spelling":
                written, _, spellings[written] = phrase.partition("=")
            elif phrase.startswith("-"):
                endings[fold(phrase[1:])] = name
            else:
                phrases[_words(phrase)] = name
    beginnings = {phrase[:end] for phrase in phrases for end in range(1, len(phrase) + 1)}
    if language != "en":
        return _Lexicon(phrases, frozenset(beginnings), endings, {}, spellings)
    forms = {
        (stem(phrase[0]), ending): form
        for (plain, ending), form in _FORMS.items()
        for phrase, name in phrases.items()
        if name == plain and len(phrase) == 1
    }
    listed_words = {word for phrase in phrases for word in phrase}
    telling = {
        word for phrase in phrases if phrases[phrase] in _WORTH_CORRECTING for word in phrase
    }
    slips = {slip: word for word in sorted(telling) for slip in _slips(word)}
    spellings |= {slip: word for slip, word in slips.items() if slip not in listed_words}
    return _Lexicon(phrases, frozenset(beginnings), endings, forms, spellings)


def _slips(word: str) -> Iterator[str]:
    """The word with an inner letter left out, or swapped with the next."""
    for at in range(1, len(word) - 1) if len(word) >= _SHORTEST_CORRECTED else ():
        yield word[:at] + word[at + 1 :]
        yield word[:at] + word[at + 1] + word[at] + word[at + 2 :]
