"""A reply that takes back what its thread had decided, and says what goes instead."""

import re
from collections.abc import Iterator, Sequence

from slipmark.engines.language.detection.cues import HEDGE, cue
from slipmark.engines.language.detection.parts import Detection
from slipmark.engines.language.detection.passages import Passage
from slipmark.engines.language.detection.rewording import (
    Choice,
    is_an_option,
    reworded,
    terse_choice,
)
from slipmark.engines.language.detection.ruled_out import RuledOut
from slipmark.engines.language.detection.statements import tidy
from slipmark.engines.language.detection.tags import mark

SCORE = 0.9
_MOST_SENTENCES = 4
_MOST_CLAUSES = 6

_RETRACTION = cue(
    r"\W*(?:(?:ok(?:ay)?|oh|hm+|ugh|oops|sorry|no|nope|wait|hold on|hang on|update|edit|decision)"
    r"\W+){0,3}(?:actually\W+)?"
    r"(?:(?:scrap|scratch|forget|strike|ignore|cancel|disregard|belay|undo|revers(?:e|ing))"
    r" (?:about )?(?:that|this|it|the above|what I said|my last(?: message)?"
    r"|(?-i:[A-Z])[\w.+-]*(?=[,.;]| [-–—]))(?: decision| one)?"
    r"|never ?mind(?: that)?|nvm|on (?:second thoughts?|reflection)|change of (?:plans?|heart)"
    r"|(?:I|we)(?:'ve| have)? changed (?:my|our) minds?|(?:I|we) take (?:that|it) back|correction"
    r"|new plan|(?P<weak>actually|wait|no|sorry|oops))(?:\s*[,.:;!–—-]+\s*|\s+|$)"
)
_CHANGE = cue(r"\binstead\b|\bafter all\b|\b(?:make|bump|raise|lower|change) (?:it|that)\b")
_CLAUSE_END = re.compile(r"[,;:] (?:so )?| [-–—] | so ")
_UNDECIDED = ("OPINION", "PROPOSE", "IF", "IWILL", "YOU", "SOCIAL", "THEY", "OPEN", "NOT")


def has_change_of_mind(said: Sequence[Passage]) -> bool:
    """Return whether a message has any words of a reversal. It is the cheap first test."""
    opening = said[:_MOST_SENTENCES]
    return any(_RETRACTION.match(each.text) or _CHANGE.search(each.text) for each in opening)


def retraction_end(text: str) -> int:
    """Return the length of a plain "scrap that, " at the start of a text, or 0."""
    found = _RETRACTION.match(text)
    return found.end() if found and not found["weak"] else 0


def amended(text: str, said: Sequence[Passage], standing: str) -> Detection | None:
    """Return the standing statement as a terse reply changes it, if the reply does."""
    for at, passage in enumerate(said[:_MOST_SENTENCES]):
        if passage.is_question or HEDGE.search(passage.text):
            continue
        for clause, choice in _choices(passage.text, retracted=bool(retraction_end(text))):
            found = reworded(standing, choice)
            if not (choice.firm and found) and not is_an_option(choice):
                continue
            statement = found.statement if found else f"{tidy(clause)} (in place of “{standing}”)"
            why = choice.tail and re.sub(r"^(?:because|since|as) ", "", choice.tail).rstrip(".!")
            between = [each.text for each in said[1:at]] if retraction_end(text) else []
            why = why or " ".join(between).rstrip(".!")
            why = None if not why or mark(why).has("IWILL", "THANKS", "NAME") else why
            remarks = [each.text for each in said[at + 1 :]] + [f"Reason: {why}"] * bool(why)
            return Detection(
                tidy(statement) or statement,
                text[said[0].start : passage.end],
                SCORE,
                reverses=True,
                remarks=tuple(remarks),
                ruled_out=(RuledOut(found.dropped),) if found and found.dropped else (),
            )
    return None


def _choices(sentence: str, *, retracted: bool) -> Iterator[tuple[str, Choice]]:
    """Yield each clause that chooses something, with the choice."""
    opening = _RETRACTION.match(sentence)
    first = opening.end() if opening else 0
    starts = [first, *(each.end() for each in _CLAUSE_END.finditer(sentence, first))]
    for start in starts[:_MOST_CLAUSES]:
        choice = terse_choice(sentence[start:])
        if not choice or not (choice.firm or (retracted and start == first)):
            continue
        clause = sentence[start:].removesuffix(choice.tail or "")
        undecided = mark(clause.replace(" not ", " ")).has(*_UNDECIDED)
        # Without "scrap that", "we should use NATS instead" is only a suggestion.
        undecided = undecided or (not retracted and mark(clause).has("SHOULD"))
        if not undecided and not mark(sentence[first:start]).has("IF"):
            yield clause.replace(" instead", "") if not choice.old else clause, choice
