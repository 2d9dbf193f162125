"""A statement read as a change: whether it says it is one, and how it differs from another."""

import re
from difflib import SequenceMatcher
from functools import cached_property

from slipmark.engines.language.choices import Claim, clashes, may_clash, read_claim
from slipmark.engines.language.reading import CALENDAR, GENERIC, MAX_CHARACTERS, Wording
from slipmark.engines.language.words import words

_CHANGE = re.compile(
    r"\b(?:instead|rather than|in favou?r of|no (?:more|longer)|any ?more|after all"
    r"|(?<!for )now|going forward|from (?:here|next|today|tomorrow|\w+ on)|t(?:akes?|aking) over"
    r"|(?:go(?:es|ing)?|comes?|is) (?:up|down) to|(?:down|back) (?:to|on)|becomes?|is the new"
    r"|(?:switch|mov|migrat|replac|dropp?|rais|ris|lower|extend|swapp?|cutt?|stopp?|scrapp?|kill"
    r"|ditch|retir|revert|reduc|increas|shorten|shrink|tighten|doubl|bump|consolidat|sunsett?"
    r"|rewrit|rebuild|abandon|deprecat)(?:e|es|s|ed|ing)?"
    r"|(?:chang|leav|end|port)ing|(?<=\w )changes? to)\b",
    re.I,
)
_DENIED = re.compile(
    rf"(?:\b(?:not|never)|n['’]t)(?: be| going to)? (?!any ?more){_CHANGE.pattern}", re.I
)
_HINT = re.compile(
    r"\b(?:all|(?:every|any)(?:thing|where)|only|new|own|from|back|again|goes|next|we['’]re)\b",
    re.I,
)
_GIVEN_UP = re.compile(
    r"\b(?:instead of|rather than|no (?:more|longer)"
    r"|(?:mov|switch|migrat)\w*(?: \S+){0,4}? (?:from|off)"
    r"|(?:dropp?|replac|ditch|stopp?|scrapp?|retir|leav|kill)(?:e|es|s|ing)?|over from)"
    r" ((?:(?!(?:to|with|for|and|in|on)\b)[\w.-]+ ?){1,4})",
    re.I,
)
_SECOND_CLAUSE = re.compile(r"[,;:.] \w+\W+\w|\b(?:because|since|so that)\b")
_VALUE = re.compile(
    r"\d+|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|half|once|twice"
    r"|(?:second|minute|hour|da[iy]|night|week|month|quarter|year|annual)(?:s|ly)?"
    r"|dollars?|euros?|pounds?|cents?|[kmg]b|[ap]m)\b",
    re.I,
)
_TOKEN = re.compile(r"\w+(?:[-.']\w+)*")
_MAX_TOKENS = 40
_UNRELATED_PATTERNS = 0.4  # any two short sentences have about this much in common


class Change:
    def __init__(self, text: str, wording: Wording) -> None:
        self._text = text = text[:MAX_CHARACTERS]
        self.wording = wording
        self._affirmed = _DENIED.sub(" ", text)
        self.announced = bool(_CHANGE.search(self._affirmed))  # "we're moving to", "no longer"
        self.hinted = bool(_HINT.search(text))  # "for everything", "from March"
        self.explained = bool(_SECOND_CLAUSE.search(text))  # people give reasons for a change
        self.products = wording.products
        self.names = frozenset(filter(str.isalpha, wording.names)) - CALENDAR | self.products

    @cached_property
    def claim(self) -> Claim:
        return read_claim(self._text)

    def is_displaced_by(self, new: Claim) -> bool:
        """Return whether a claim plainly takes this statement's place."""
        return may_clash(new, self._text, self.wording.terms) and clashes(new, self.claim)

    @cached_property
    def given_up(self) -> frozenset[str]:
        """The words for what it ends: "dropping Terraform", "no longer need two reviewers"."""
        return frozenset(words(" ".join(_GIVEN_UP.findall(self._affirmed)))) - GENERIC

    @cached_property
    def subject(self) -> frozenset[str]:
        """The words that are left without names, amounts, days and words of change."""
        rest = words(_VALUE.sub(" ", _CHANGE.sub(" ", self._text)))
        return frozenset(filter(str.isalpha, rest)) - self.names - GENERIC - CALENDAR

    @cached_property
    def pattern(self) -> list[str]:
        """The first clause's words, with one mark for any name and another for any amount."""
        clause = re.split(r"[,;] ", self._text, maxsplit=1)[0]
        marked = list(map(self._mark, _TOKEN.findall(clause)[:_MAX_TOKENS]))
        return [token for at, token in enumerate(marked) if not at or token != marked[at - 1]]

    def _mark(self, token: str) -> str:
        spelt = frozenset(words(token))
        if _VALUE.search(token) or spelt & CALENDAR:
            return "#"
        return "@" if spelt and spelt <= self.names else token.lower()

    def subject_beyond(self, other: "Change") -> frozenset[str]:
        """Return the first clause's subject words that the other statement lacks."""
        own = self.subject.intersection(words(" ".join(self.pattern)))
        # "App" is short for "application".
        return frozenset(
            word
            for word in own
            if not any(
                word.startswith(term) or term.startswith(word)
                for term in other.wording.terms
                if term == word or min(len(term), len(word)) > 2
            )
        )


def same_pattern(one: Change, other: Change) -> float:
    """Return, from 0 to 1, how nearly two statements are the same sentence with other fillings."""
    ratio = SequenceMatcher(None, one.pattern, other.pattern, autojunk=False).ratio()
    return max(ratio - _UNRELATED_PATTERNS, 0) / (1 - _UNRELATED_PATTERNS)


def qualified_otherwise(one: Change, other: Change) -> bool:
    """Return whether they speak of two sorts of one thing, such as audit logs and access logs."""
    ours, theirs = one.subject_beyond(other), other.subject_beyond(one)
    heads = {head for word, head in one.wording.compounds if word in ours}
    return any(word in theirs and head in heads for word, head in other.wording.compounds)
