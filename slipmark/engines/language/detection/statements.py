"""Wording a decision so that it can be read without its thread."""

import re
from itertools import islice, pairwise

from slipmark.engines.language.detection import cues
from slipmark.engines.language.detection.passages import Passage
from slipmark.engines.language.detection.tags import mark
from slipmark.engines.language.detection.thread import Thread

MAX_STATEMENT = 1000
_LONGEST_SUBJECT = 200
_MOST_OPENING_CLAUSES = 20
_TERSE = 6  # words
_EDGES = " \t*_,:：，、—–-"
_CLAUSE = re.compile(r".+?(?:[,;:]\s+|\s[-–—]+\s|\.{2,}\s*|[，、：；—]|$)")
# Slack sends struck-out words between tildes, and an emoji as its name.
_UNMEANT = re.compile(
    r"(?<!\S)~[^~\s](?:[^~]{0,200}[^~\s])?~(?!\w)|(?<!\S)(?::[a-z0-9_+-]{1,40}: ?){1,9}[.!]?$"
)
_ASIDES = frozenset({"IWILL", "THANKS", "NAME", "YOU"})
_VERBS = ("CHANGE", "CHANGING", "CHANGED")
_ACTS = (*_VERBS, "CHANGES", "GOWITH", "RULE", "HENCE", "NOT", "IF")


def own_statement(passage: Passage) -> str | None:
    """What the sentence itself says was decided, or None if it only accepts something."""
    if passage.listed:
        return tidy(passage.text)
    worded = cues.labelled(passage.text) or cues.stated(passage.text)
    if worded is not None:
        return tidy(cues.bare(worded)) if _names_something(worded) else None
    accepts, rest = _after_acceptance(passage.text)
    if not _names_something(rest) or (accepts and _is_aside(rest)):
        return None
    if winner := cues.WINNER.fullmatch(rest):
        return tidy(f"Go with {winner['what'] or winner['taken'] or winner['named']}")
    rest = cues.bare(rest)
    return tidy(cues.stated(rest) or rest)


def statement(passage: Passage, thread: Thread) -> str | None:
    """None if neither the sentence nor its thread says what was decided."""
    own = own_statement(passage)
    if own is None:
        return _accepted(passage, thread)
    if passage.listed or thread.matter is None or thread.kind == "announcement":
        return own
    accepts = _after_acceptance(passage.text)[0]
    if accepts and cues.PROVISO.match(own):
        accepted = _accepted(passage, thread)
        return tidy(f"{accepted}, {own[0].lower()}{own[1:]}") if accepted else own
    if meant := _meant(own, accepts, thread.matter, thread):
        subject = " ".join(meant.text.split())
        return _shortened(f"{own} (on “{_shortened(subject, _LONGEST_SUBJECT)}”)", MAX_STATEMENT)
    return own


def _meant(own: str, accepts: bool, matter: Passage, thread: Thread) -> Passage | None:
    """What a statement such as "Go with B" cannot be understood without."""
    if option := cues.OPTION.search(own):
        named = f"option {option[1].lower()}"
        return next((each for each in thread.heard if named in each.text.lower()), matter)
    marked = mark(own)
    longest = _TERSE * (2 if marked.language in ("zh", "ja") else 1)
    asked = thread.kind in ("choice", "question")
    replies = asked or accepts or thread.kind == "proposal"
    terse = marked.substance < (3 if asked else 2) and len(marked.words) <= longest
    return matter if (replies and terse) or cues.POINTER.search(own) else None


def tidy(text: str) -> str | None:
    """The text as a statement, or None if it names nothing."""
    text = " ".join(_UNMEANT.sub("", text.rstrip()).split()).strip(_EDGES).rstrip(".!。！ ")
    if cues.EMPTY.match(text) or not any(map(str.isalpha, text)):
        return None
    text = cues.SUBJECT.sub("", text)
    if re.match(r"[a-zà-ÿğış][a-zà-ÿğış'’]*(?:[ ,]|$)", text):  # but not iOS, k8s or src/a.py
        text = text[0].upper() + text[1:]
    return _shortened(text, MAX_STATEMENT)


def _accepted(passage: Passage, thread: Thread) -> str | None:
    # "A or B?" followed by "let's do that" does not say which.
    if thread.matter is None or thread.kind in ("choice", "announcement"):
        return None
    if thread.opposed and not passage.marked.has("CLOSE", "DECIDED"):
        return None
    proposed = tidy(cues.proposed(thread.matter.text))
    refused = proposed and cues.REFUSAL.search(passage.text)
    return tidy(f"Decided against: {proposed}") if refused else proposed


def _after_acceptance(text: str) -> tuple[bool, str]:
    """Whether the text opens by accepting something, and what follows its opening words."""
    accepts = False
    for clause in islice(_CLAUSE.finditer(text), _MOST_OPENING_CLAUSES):
        marked = mark(clause[0])
        if marked.substance or marked.has(*_ACTS) or _is_aside(clause[0], {"IWILL"}):
            lead = cues.ACCEPTANCE.match(text, clause.start())
            return accepts or bool(lead), text[lead.end() if lead else clause.start() :]
        accepts = accepts or marked.has("GO", "AGREE", "DECIDED", "CLOSE")
    return accepts, ""


def _names_something(text: str) -> bool:
    marked = mark(text)
    if marked.substance or marked.has("SOCIAL", "AGENDA", "STATUS", "CHORE"):
        return True
    # "Freeze hiring" and "the rename" name things with words that are usually verbs.
    return any(
        second in _VERBS and (first in _VERBS or first in ("the", "ALL"))
        for first, second in pairwise(marked.outline)
    )


def _is_aside(text: str, openers: frozenset[str] | set[str] = _ASIDES) -> bool:
    return not openers.isdisjoint(mark(text).outline[:1]) or bool(cues.REASON.match(text))


def _shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1].rstrip() + "…"
