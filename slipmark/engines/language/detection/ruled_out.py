"""The options that a sentence rejects, bans or replaces."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from slipmark.engines.language.detection.cues import cue
from slipmark.engines.language.detection.dates import MONTH, WEEKDAY
from slipmark.engines.language.kinds import mentions

_MOST_WORDS = 5  # in a name
_LONGEST_NAME, _LONGEST_WHY = 120, 300
_MOST = 10

_WE = r"(?:(?:we|I)(?:'ve| have|'re| are|'ll| will)? )?"
# A sentence that does nothing but reject. Its options may be any few words.
_REJECTING = cue(
    rf"\W*(?:(?:and|but) )?(?:{_WE}(?:also )?(?:reject(?:ed|ing)|rul(?:ed|ing) out"
    r"|turned down|passed on)"
    r"(?: (?:options?|alternatives?)(?=\W*:))?[*_]*:?[*_]*"
    r"|(?:alternatives?|other options?)(?: considered| rejected)?[*_]*:[*_]*"
    rf"|(?P<named>{_WE}(?:decided against|not (?:going with|using)|won't (?:use|go with))|not)"
    rf"|(?P<weighed>{_WE}(?:also )?(?:considered|looked at|evaluated|tried))) "
)
_REJECTED = cue(
    r"\W*(?P<names>[^,:;]{1,80}?) (?:(?:is|are|was|were|has been|got) "
    r"(?:rejected|ruled out|banned|not allowed|forbidden|off the table|not an option|out"
    r"(?= ?[^\w\s]"
    r"| because| too\b|$))|lost\b|(?P<fault>(?:is|are|was|were|would be) (?:way |just |far )?"
    r"(?:too|overkill)\b))"
)
# Within a statement, where only a product's name counts.
_DISPLACING = cue(
    r"\b(?:instead of|rather than|in place of|(?<=[,(] )not|(?<=\()not"
    r"|(?:switch|mov|migrat|chang)\w* (?:[\w-]+ ){0,4}?(?:away )?(?:from|off(?: of)?)"
    r"|(?:go\w* with|cho\w+|pick\w*|prefer\w*) (?:[\w-]+ ){1,4}?over"
    r"|replac(?:e|es|ing)|(?<!not )(?<!n't )(?:drop(?:ping)?|ditch(?:ing)?|ban(?:ning)?)"
    r"|reject(?:ed|ing)|rul(?:ed?|ing) out|decided against:?"
    r"|(?:stop|no longer|not|never|don't|won't)(?: be)? (?:use|using|go(?:ing)? with)|no more) "
    r"(?:using )?"
)
_NAME_ENDS = cue(
    r" ?[(:;!?]|\.(?:\s|$)|,| [-–—] |—| (?:and|or|but|because|since|as|for|to|with|in|on|at|from"
    r"|due|which|so|until|by|after|before|when|if|is|are|was|were|too|anymore|any|this|next|now"
    r"|today|entirely|completely|altogether|going|starting|here|we|it)\b|$"
)
_WHY = cue(
    r" ?\((?P<bracketed>[^()]{1,300})\)"
    r"|(?: (?:for|in) [\w -]{1,40}?)?(?:,? (?:because|since|as|due to|for being|but)(?: of)? "
    r"|: | [-–—] |—|, (?=it\b|it's|too\b|they\b|which\b|we\b))(?P<reason>[^;]{1,300})"
)
_NEXT = cue(r"(?:[,;] (?:and |or )?| and | or | nor )")
_ARTICLE = cue(r"(?:the|a|an|our) ")
_NOT_A_PRODUCT = cue(
    rf"(?:{WEEKDAY}s?|\w+days|{MONTH}|q[1-4]|d-\d+|i|it|that|this|we|they|there|yet|now|none)\b"
    r"|[\d$€£@#“\"]"
)


@dataclass(frozen=True)
class RuledOut:
    name: str
    why: str | None = None


def rejections(sentence: str) -> list[RuledOut]:
    """Return what a sentence rejects, if rejecting is all that it does."""
    if opening := _REJECTING.match(sentence):
        named = bool(opening["named"] or opening["weighed"])
        found = list(_listed(sentence[opening.end() :], only_products=named))
        # "We looked at Kafka" rejects nothing until it says what was wrong.
        return [each for each in found if each.why or not opening["weighed"]]
    if verdict := _REJECTED.match(sentence):
        if verdict["fault"]:
            why = _clean(sentence[verdict.start("fault") :].partition(" ")[2].removeprefix("be "))
        else:
            why = _why(_WHY.match(sentence, verdict.end()))
        names = _listed(verdict["names"], only_products=True, leading=True)
        return [RuledOut(each.name, why) for each in names]
    return []


def displaced(statement: str) -> list[RuledOut]:
    """Return the products that a statement drops, or chooses something else over."""
    found: list[RuledOut] = []
    for opening in _DISPLACING.finditer(statement):
        found += _listed(statement[opening.end() :], only_products=True)
    return found


def is_product(name: str, *, leading: bool = False) -> bool:
    """Return whether words name a product. A capital shows nothing if they are `leading`."""
    if not name or _NOT_A_PRODUCT.match(name):
        return False
    if name.startswith("`") or any(each.named for each in mentions(name)):
        return True
    first = name.split()[0]
    return not (first[leading:].islower() or first[leading:] == "") and first[0].isalpha()


def _listed(text: str, *, only_products: bool, leading: bool = False) -> Iterator[RuledOut]:
    """Read "Kafka (too much to run), NATS and Pulsar, because…" from the start of a text."""
    waiting: list[str] = []
    for position in range(_MOST):
        text = text[article.end() :] if (article := _ARTICLE.match(text)) else text
        end = next(_NAME_ENDS.finditer(text)).start()
        name = text[:end].strip(" *_")
        if only_products:
            name = _product(name, leading=leading and not position)
        too_long = len(name) > _LONGEST_NAME or len(name.split()) > _MOST_WORDS
        if not name.strip("`") or too_long or _NOT_A_PRODUCT.match(name):
            break
        # "Drop Redis and Valkey takes over" names one product that goes.
        if position and only_products and name != text[:end].strip(" *_"):
            break
        waiting.append(name.strip("`"))
        if why := _WHY.match(text, end):
            end = why.end()
            shared = None if why["bracketed"] else _why(why)
            yield from (RuledOut(each, shared) for each in waiting[:-1])
            yield RuledOut(waiting[-1], _why(why))
            waiting = []
        following = _NEXT.match(text, end)
        if not following:
            break
        text = text[following.end() :]
    yield from map(RuledOut, waiting)


def _product(name: str, *, leading: bool) -> str:
    """Return the product that a phrase names, as "IE11" for "IE11 support"."""
    words = name.split()
    while words and words[-1] in ("support", "altogether", "usage"):
        words.pop()
    if not is_product(" ".join(words[:1]), leading=leading) and not (
        len(words) == 2 and leading and not words[1].islower()
    ):
        return ""
    # "Drop Redis snapshots" keeps Redis.
    return "" if any(word.islower() and word.isalpha() for word in words[1:]) else " ".join(words)


def _why(found: re.Match[str] | None) -> str | None:
    return _clean(found["bracketed"] or found["reason"]) if found else None


def _clean(text: str) -> str | None:
    return text.strip(" .!*_").removeprefix("which is ")[:_LONGEST_WHY] or None
