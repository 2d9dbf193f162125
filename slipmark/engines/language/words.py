"""Text as search terms. The index, the query and the matcher all go through `terms`."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

# Raise this whenever `terms` changes its answer for any text: stored indexes are then rebuilt.
TERMS_VERSION = 2


def word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_ENGLISH_STOP_WORDS = word_set(
    """a about after again all already also am an and another any anyone anything are as at be
    because been before being between both but by can cannot could did do does doing during each
    either else every for from had has have having he her here him his how i if in into is it its
    just may me might more most much must my no nor not now of off ok okay on once only onto or
    other our ours out over own per please shall she should so some something still such than
    that the their them then there these they this those through to too under until up upon us
    use used uses using
    very via was we were what when where whether which while who whoever whom whose why will with
    within without would yet you your"""
)
# Turkish, Spanish, German, French and Portuguese, folded. None of them is a useful English word.
_FOREIGN_STOP_WORDS = word_set(
    """icin ile ve veya bir bu mi mu ne neden nedir nerede nasil hangi olarak olacak artik
    el la los las del de en una que cual como donde cuando para por con es se y
    der die das dem den ein eine einen und oder ist sind wir wird werden fur von zu zum zur auf
    im bei nicht welche welcher welches wie wo wann
    le les des du une pour nous sont avec dans nao uma um sao"""
)
_STOP_WORDS = _ENGLISH_STOP_WORDS | _FOREIGN_STOP_WORDS

_PLAIN_LETTERS = {"ı": "i", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "’": "'"}
_KANA_VOICING = "\u3099\u309a"

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_HIRAGANA = "\u3041-\u3096"
_KATAKANA = "\u30a1-\u30fa\u30fc"
_HANGUL_AND_THAI = "\uac00-\ud7a3\u0e01-\u0e30\u0e32\u0e40-\u0e46"
_UNSPACED = _HAN + _HIRAGANA + _KATAKANA + _HANGUL_AND_THAI
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_WORD = rf"[^\W_{_UNSPACED}]+"
_TOKEN = re.compile(
    rf"(?P<unspaced>[{_HAN}]+|[{_KATAKANA}]+|[{_HANGUL_AND_THAI}]+)|(?P<hiragana>[{_HIRAGANA}]+)"
    rf"|{_WORD}(?:[-_./:']{_WORD})*"
)
_PLAIN_CHUNK = re.compile(r"([A-Za-z0-9]+(?:-[A-Za-z0-9]+)*)[.,:;?!]?")
_JOINER = re.compile("[-_./:]")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)\D(?=\d)")
_ANY_WORD = re.compile(r"\w+")
_VOWEL = re.compile("[aeiouy]")
_CJK_STOP_WORDS = re.compile(
    "我们|我們|决定|決定|使用|採用|采用|选型|用什么|用哪个|用哪种|什么|什麼|哪个|哪种|哪里|怎么|如何|是否"
    "|多少|可以|应该|需要|已经|现在|[的了吗嗎呢吧是何]"
)
_SYMBOL_NAMES = {"c++": "cpp", "c#": "csharp", "f#": "fsharp", ".net": "dotnet"}
_SYMBOL_NAME = re.compile(r"(?<![a-z0-9])(?:c\+\+|[cf]#|\.net\b)")
_NEGATED_VERB = re.compile(r"\b[a-z]{2,6}n't\b|\blet's\b")
_AFTER_APOSTROPHE = re.compile(r"(?:(?<=\w\w)|(?<=\bi))'\w+")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)"
    # German writes "am 30. November".
    r"(?!(?<=\d\.) (?:Januar|Februar|März|April|Mai|Ju[nl]i|August|Oktober|\w{3,4}ember)\b)\s"
    r"|(?<=[。！？])"
)
_AMOUNT = re.compile(r"(\d+)([a-z]{2,})")
_TURKISH_LETTER = re.compile("[ıİğĞşŞ]")
_TURKISH_ENDING = re.compile(
    r"(?<=...)(?:l[ae]r)?(?:[iu]m[iu]z|s?[iu])?(?:n?[dt][ae]n?|n?[iu]n|[ny][aeiu]|y?l[ae])?$"
)


def terms(text: str) -> list[str]:
    """The terms of a text, in order and with repeats; empty if it has only stop words.

    A term is made of ASCII lower-case letters, digits and non-ASCII letters, and nothing else.
    """
    found = words(text)
    if not text.isascii() and _TURKISH_LETTER.search(text):
        # A short query gives no sign of its language, so the root is added beside the word.
        roots = (stem(_TURKISH_ENDING.sub("", word[:40], count=1)) for word in found)
        return found + [root for root, word in zip(roots, found, strict=True) if root != word]
    return found


def words(text: str) -> list[str]:
    """`terms` without the extra spellings that only help a search to find the text."""
    if text.isascii():
        return list(chain.from_iterable(map(_ascii_words, text.split())))
    return _words(text)


@lru_cache(maxsize=16384)
def _ascii_words(chunk: str) -> list[str]:
    if plain := _PLAIN_CHUNK.fullmatch(chunk):
        return list(_spaced_terms(plain[1].lower()))
    return _words(chunk)


def _words(text: str) -> list[str]:
    folded = _SYMBOL_NAME.sub(lambda name: f" {_SYMBOL_NAMES[name[0]]} ", fold(text))
    folded = _AFTER_APOSTROPHE.sub("", _NEGATED_VERB.sub(" ", folded))
    found: list[str] = []
    grammar: list[str] = []
    for token in _TOKEN.finditer(folded):
        if token["unspaced"]:
            for run in _CJK_STOP_WORDS.split(token[0]):
                found += _bigrams(run)
        elif token["hiragana"]:
            grammar += _bigrams(token[0])
        else:
            found += _spaced_terms(token[0].replace("'", ""))
    # Beside other scripts, hiragana is particles and verb endings.
    return found or grammar


def sentences(text: str) -> list[str]:
    """Each one a verbatim part of the text."""
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def fold(text: str) -> str:
    """Lower case without accents, so that İ, I, ı and i are one letter."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    composed = unicodedata.normalize("NFC", "".join(map(_fold_character, decomposed)))
    return composed.replace("\u3099", "").replace("\u309a", "")


def is_unspaced(word: str) -> bool:
    """Whether a word is in a script that is indexed as bigrams."""
    return not word.isascii() and bool(_UNSPACED_LETTER.match(word))


def has_foreign_grammar(text: str) -> bool:
    """Whether the small words of a text are more another language's than English."""
    found = _ANY_WORD.findall(fold(text))
    if _FOREIGN_STOP_WORDS.isdisjoint(found):
        return False
    foreign = sum(map(_FOREIGN_STOP_WORDS.__contains__, found))
    return foreign > sum(map(_ENGLISH_STOP_WORDS.__contains__, found))


@lru_cache(maxsize=8192)
def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if character == "\u200b" or category in ("No", "Nl", "Cn"):
        return " "
    if category == "Cf" or (category[0] == "M" and character not in _KANA_VOICING):
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(character))
    return _PLAIN_LETTERS.get(character, character)


def _bigrams(run: str) -> list[str]:
    return [run] if len(run) == 1 else [run[at : at + 2] for at in range(len(run) - 1)]


def _spaced_terms(token: str) -> Iterator[str]:
    parts = _JOINER.split(token)
    for part in parts:
        if amount := _AMOUNT.fullmatch(part):
            yield from amount.groups()
        elif part not in _STOP_WORDS:
            yield stem(part)
    # The whole as well: POL-358 outranks POL-1 beside 358, and "on-call" finds "oncall".
    if len(parts) > 1:
        yield stem(_JOINER.sub("", _BETWEEN_DIGITS.sub("x", token)))


@lru_cache(maxsize=16384)
def stem(word: str) -> str:
    if len(word) < 4 or not (word.isascii() and word.isalpha()):
        return word
    if word.endswith("s") and not word.endswith(("ss", "us", "sis")):
        word = word[:-1]
    for ending, shortest in (("ing", 3), ("ed", 3), ("ment", 5)):
        root = word.removesuffix(ending)
        if root != word and len(root) >= shortest and _VOWEL.search(root):
            if not word.endswith("eed"):
                doubled = len(root) > 3 and root[-1] == root[-2] and root[-1] not in "lsfz"
                word = root[:-1] if doubled else root
            break
    if word.endswith(("ation", "ption")) and len(word) > 7:
        word = word[:-3]
    if len(word) > 3:
        word = word[:-1] + "i" if word.endswith("y") else word.removesuffix("e")
    return word
