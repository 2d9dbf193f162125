"""Wording a decision so that it can be read without its thread."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise

from slipmark.engines.language.detection import cues
from slipmark.engines.language.detection.parts import Detection
from slipmark.engines.language.detection.passages import Passage
from slipmark.engines.language.detection.rewording import answered, reworded, terse_choice
from slipmark.engines.language.detection.ruled_out import RuledOut
from slipmark.engines.language.detection.tags import mark
from slipmark.engines.language.detection.thread import (
    Thread,
    asks_the_team,
    is_open_question,
    kind_of,
)
from slipmark.engines.language.words import words

MAX_STATEMENT = 1000
_LONGEST_SUBJECT = 200
_MOST_OPENING_CLAUSES = 20
_MOST_EARLIER = 6  # sentences
_TERSE = 6  # words
_EDGES = " \t*_,:：，、—–-"
_CLAUSE = re.compile(r".+?(?:[,;:]\s+|\s[-–—]+\s|\.{2,}\s*|[，、：；—]|$)")
# Slack sends an emoji as its name.
_EMOJI_AT_END = re.compile(r"(?<!\S)(?<![Uu]se )(?<!with )(?::[a-z0-9_+-]{1,40}: ?){1,9}[.!]?$")
_CONJUNCTION = re.compile(r"^(?:to|that) ")
_ASIDES = frozenset({"IWILL", "THANKS", "NAME", "YOU"})
_VERBS = ("CHANGE", "CHANGING", "CHANGED")
_ACTS = (*_VERBS, "CHANGES", "GOWITH", "RULE", "HENCE", "NOT", "IF")


def own_statement(passage: Passage) -> str | None:
    """What the sentence itself says was decided, or None if it only accepts something."""
    if passage.listed:
        return tidy(_CONJUNCTION.sub("", cues.stated(passage.text) or passage.text))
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


def statement(passage: Passage, thread: Thread) -> Detection | None:
    """Return the sentence's decision, unscored; None if neither it nor its thread says what."""
    own = own_statement(passage)
    if own is None:
        return accepted(passage, thread)
    if passage.listed or thread.matter is None:
        return Detection(own, passage.text, 0)
    accepts = _after_acceptance(passage.text)[0]
    if accepts and cues.PROVISO.match(own) and (found := accepted(passage, thread)):
        whole = _shortened(f"{found.statement}, {own[0].lower()}{own[1:]}", MAX_STATEMENT)
        return replace(found, statement=whole)
    if found := _completed(own, passage, [thread.matter, *thread.earlier]):
        return found
    if thread.kind != "announcement" and (meant := _meant(own, accepts, thread.matter, thread)):
        own = _on(own, meant)
    return Detection(own, passage.text, 0)


def accepted(passage: Passage, thread: Thread) -> Detection | None:
    """Return the thread's proposal as the decision that a sentence accepts."""
    # "A or B?" followed by "let's do that" does not say which.
    if thread.matter is None or thread.kind in ("choice", "announcement"):
        return None
    if thread.opposed and not passage.marked.has("CLOSE", "DECIDED"):
        return None
    if is_open_question(thread.matter):
        answer = thread.distance and own_statement(thread.latest[-1])
        return Detection(_on(answer, thread.matter), passage.text, 0) if answer else None
    proposed = tidy(cues.proposed(thread.matter.text))
    if cues.REFUSAL.search(passage.text):
        refused = proposed and tidy(f"Decided against: {proposed}")
        return Detection(refused, passage.text, 0) if refused else None
    offer = cues.proposed(thread.matter.text).rstrip(".")
    found = _completed(offer, passage, thread.earlier, offered=thread.matter)
    if found or proposed is None:
        return found
    asked = (each for each in thread.earlier[:_MOST_EARLIER] if _seeks_an_option(each))
    if terse_choice(proposed) and (question := next(asked, None)):
        proposed = _on(proposed, question)
    return Detection(proposed, passage.text, 0)


def _completed(
    own: str, passage: Passage, earlier: Sequence[Passage], offered: Passage | None = None
) -> Detection | None:
    """Give a terse choice the subject of the proposal that it displaces, or of the question."""
    choice = terse_choice(own)
    if choice is None:
        return None
    # A statement starts with a capital, which the name may not have had.
    if choice.new not in passage.text + (offered.text if offered else ""):
        choice = replace(choice, new=choice.new[0].lower() + choice.new[1:])
    lead = offered.text.rpartition(", ")[0] if offered else ""
    doubt = lead if cues.DOUBT.search(lead) else None
    for each in earlier[:_MOST_EARLIER]:
        kind = kind_of(each)
        if answer := answered(each.text, choice):
            return Detection(_shortened(answer, MAX_STATEMENT), passage.text, 0)
        if kind not in ("proposal", "announcement"):
            # What leads up to a counter-proposal is the objection, however it is worded.
            objects = cues.DOUBT.search(each.text) or (offered and each.end < offered.start)
            doubt = doubt or (each.text.rstrip(".!") if objects else None)
            continue
        first = own_statement(each) if kind == "announcement" else tidy(cues.proposed(each.text))
        if first is None or terse_choice(first):
            continue
        found = reworded(first, choice)
        if found is None or not (found.alike or doubt or offered or "instead" in passage.text):
            return None
        dropped = (
            (RuledOut(found.dropped, doubt and _shortened(doubt, _LONGEST_SUBJECT)),)
            if found.dropped
            else ()
        )
        whole = _shortened(found.statement, MAX_STATEMENT)
        return Detection(whole, passage.text, 0, reverses=True, ruled_out=dropped)
    return None


def _meant(own: str, accepts: bool, matter: Passage, thread: Thread) -> Passage | None:
    """What a statement such as "Go with B" cannot be understood without."""
    if option := cues.OPTION.search(own):
        named = f"option {option[1].lower()}"
        return next((each for each in thread.heard if named in each.text.lower()), matter)
    if cues.POINTER.search(own):
        return matter
    marked = mark(own)
    longest = _TERSE * (2 if marked.language in ("zh", "ja") else 1)
    asked = thread.kind in ("choice", "question")
    terse = marked.substance < (3 if asked else 2) and len(marked.words) <= longest
    if not terse or not (asked or accepts or thread.kind == "proposal"):
        return None
    # A channel has several conversations at once, so the latest question may be another's.
    if set(words(own)) & set(words(matter.text)):
        return matter
    if marked.language == "en" and marked.substance > 1 and not terse_choice(own):
        return None
    return matter if not asked or asks_the_team(matter) else None


def _seeks_an_option(passage: Passage) -> bool:
    seeks = passage.is_question or not {"need", "looking"}.isdisjoint(passage.marked.words)
    return seeks and len(passage.marked.words) > 3 and not passage.marked.has("SOCIAL")


def _on(own: str, subject: Passage) -> str:
    return _shortened(f"{own} (on “{_shortened(subject.text, _LONGEST_SUBJECT)}”)", MAX_STATEMENT)


def tidy(text: str) -> str | None:
    """The text as a statement, or None if it names nothing."""
    text = " ".join(_EMOJI_AT_END.sub("", text.rstrip()).split()).strip(_EDGES).rstrip(".!。！ ")
    if cues.EMPTY.match(text) or not any(map(str.isalpha, text)):
        return None
    text = cues.SUBJECT.sub("", text)
    if re.match(r"[a-zà-ÿğış][a-zà-ÿğış'’]*(?:[ ,]|$)", text):  # but not iOS, k8s or src/a.py
        text = text[0].upper() + text[1:]
    return _shortened(text, MAX_STATEMENT)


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
        (second in _VERBS and first in (*_VERBS, "the", "ALL"))
        or (second == "EMOJI" and first in ("CHANGE", "GOWITH"))
        for first, second in pairwise(marked.outline)
    )


def _is_aside(text: str, openers: frozenset[str] | set[str] = _ASIDES) -> bool:
    return not openers.isdisjoint(mark(text).outline[:1]) or bool(cues.REASON.match(text))


def _shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1].rstrip() + "…"
