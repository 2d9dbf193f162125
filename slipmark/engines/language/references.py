"""What a statement says about the decisions that it names by number."""

import re
from typing import Literal

Stance = Literal["replaces", "keeps", "mentions"]

_NUMBER = r"(?<![\w-])D-([0-9]{1,15})(?![\w-])"
_LIST = re.compile(rf"{_NUMBER}(?:(?:,|,? and|,? or| &) {_NUMBER})*", re.I)
_ENDING = (
    r"(?:replac|supersed|superced|overrid|overrul|overturn|revers|revert|revok|cancell?|scrapp?"
    r"|dropp?|retir|undo|forget|obsolet)(?:e|es|s|ed|den|ne|ing|ement for|al of)?"
)
_ARTICLE = r":? (?:(?:the |our )?(?:old |earlier )?decision |\()?$"
_ENDS_IT = re.compile(rf"\b(?:{_ENDING}|instead of|rather than|in place of){_ARTICLE}", re.I)
_IS_ENDED = re.compile(
    rf"\)? (?:(?:is|are) (?:now |hereby )?(?:{_ENDING}|dead|void)|no longer \w+)\b", re.I
)
_AGREES = re.compile(
    r"\b(?:(?:line|keeping|consistent|accordance|along) with|per|as in|see|under|following|follows"
    rf"|extend(?:s|ing)|keep(?:s|ing)?|(?:addition|according|exception) to|on top of){_ARTICLE}",
    re.I,
)
_STANDS = re.compile(r"\)? (?:still|stands?|stays?|remains?|(?:is|are) (?:not|unchanged))\b", re.I)
_DENIED = re.compile(r"(?:\b(?:not|never|nothing|without|nor)|n['’]t)(?: \w+){0,2} $", re.I)
_PARTLY = re.compile(r"\b(?:partly|partially|may|might|could|if|whether)(?: \w+){0,2} $", re.I)
_NOTE = (
    r"(?:(?:this|it|that|which)(?: decision| one)? )?"
    # Not "scrap D-33", which may be the decision itself, with its reason to follow.
    rf"(?:{_ENDING}(?<=s)|replacing|instead of|in place of):? (?>{_LIST.pattern})"
)
_PAUSE = r"(?:[,;:.]| [-–—])"
_LEADING_NOTE = re.compile(rf"^\(?{_NOTE}(?:\)|{_PAUSE}) (?:so )?(?!and\b|but\b|which\b)", re.I)
_TRAILING_NOTE = re.compile(rf"(?: \({_NOTE}\)|{_PAUSE} (?:and )?{_NOTE})\.?$", re.I)
_FEWEST_WORDS = 2
_REACH = 60  # characters before a number


def stances(text: str) -> dict[int, Stance]:
    """Return, by number, whether the text replaces a decision, keeps it or only mentions it."""
    text = " ".join(text.split())
    found: dict[int, Stance] = {}
    for listed in _LIST.finditer(text):
        before = text[max(listed.start() - _REACH, 0) : listed.start()]
        stance = _stance(before, text[listed.end() :])
        for number in map(int, re.findall(_NUMBER, listed[0], re.I)):
            if found.get(number, "mentions") == "mentions":
                found[number] = stance
    return found


def is_replacement_note(statement: str) -> bool:
    """Return whether a statement is only "this replaces D-33"."""
    return bool(re.fullmatch(_NOTE, statement, re.I))


def without_replacement_note(statement: str) -> str:
    """Return a statement without a "this replaces D-33" at either end, if it says more."""
    rest = _TRAILING_NOTE.sub("", _LEADING_NOTE.sub("", statement))
    if rest == statement or len(rest.split()) < _FEWEST_WORDS:
        return statement
    first = rest.split()[0]
    return rest[0].upper() + rest[1:] if first.isalpha() and first.islower() else rest


def _stance(before: str, after: str) -> Stance:
    if ending := _ENDS_IT.search(before):
        lead = before[: ending.start()]
        if _DENIED.search(lead):
            return "keeps"
        # "Replaces D-4's second half" leaves the rest of it standing.
        return "mentions" if _PARTLY.search(lead) or after[:1] in ("'", "’") else "replaces"
    if _IS_ENDED.match(after):
        return "replaces"
    return "keeps" if _AGREES.search(before) or _STANDS.match(after) else "mentions"
