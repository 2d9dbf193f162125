"""A reply that takes back what its thread had decided, and says what goes instead."""

import re
from collections.abc import Iterator, Sequence

from slipmark.engines.language.detection.cues import HEDGE, cue
from slipmark.engines.language.detection.parts import Detection
from slipmark.engines.language.detection.passages import Passage, own_words
from slipmark.engines.language.detection.rewording import (
    Choice,
    is_an_option,
    new_amount,
    reworded,
    terse_choice,
)
from slipmark.engines.language.detection.ruled_out import RuledOut
from slipmark.engines.language.detection.statements import tidy
from slipmark.engines.language.detection.tags import mark
from slipmark.engines.language.words import words

SCORE = 0.9
_MOST_SENTENCES = 4
_MOST_CLAUSES = 6
_LONGEST_READ = 600

_PAUSE = r"\s*[,.:;!–—-]+\s*"
_RETRACTION = cue(
    r"(?:^\W*|[,.;:!–—-] )(?:(?:ok(?:ay)?|oh|hm+|ugh|oops|sorry|no|wait|so|actually|let's)\W+){0,3}"
    r"(?:(?:scrap|scratch|forget|strike|ignore|cancel|disregard|belay|undo|revers(?:e|ing))"
    r" (?:about )?(?:that|this|it|the above|what I said|my last(?: message)?"
    r"|(?-i:[A-Z])[\w.+-]*(?=[,.;]| [-–—]))(?: decision| one| then)?"
    rf"(?={_PAUSE}| (?:we|let's|make|use|go|and)\b|$)"
    r"|disregard(?=[,.:])|never ?mind(?: that)?|nvm|on (?:second thoughts?|reflection)|no,? wait"
    r"|wait,? no|change of (?:plans?|heart)|(?:(?:I|we)(?:'ve| have)? )?changed (?:my|our) minds?"
    rf"|(?:I|we) take (?:that|it) back|(?:correction|new plan)(?=[,.:]))(?:{_PAUSE}|\s+(?:and )?|$)"
)
# These change a decision too, but only when a plain choice follows.
_SECOND_THOUGHT = cue(rf"\W*(?:(?:actually|wait|no|sorry|oops|hm+|decision)(?:{_PAUSE}|\s+))+")
_CHANGE = cue(r"\binstead\b|\bafter all\b|\b(?:make|bump|raise|lower|change) (?:it|that)\b")
_CLAUSE_END = re.compile(r"[,;:] (?:so )?| [-–—] | so ")
_UNDECIDED = ("OPINION", "PROPOSE", "IF", "IWILL", "YOU", "SOCIAL", "THEY", "OPEN", "HEDGE")


def has_change_of_mind(text: str) -> bool:
    """Return whether a message has any words of a reversal. It is the cheap first test."""
    opening = text[:_LONGEST_READ]
    return bool(retraction_end(text) or _SECOND_THOUGHT.match(opening) or _CHANGE.search(opening))


def retraction_end(text: str) -> int:
    """Return where a plain "scrap that, " ends in a message, or 0 if it has none."""
    found = _RETRACTION.search(own_words(text[:_LONGEST_READ]))
    return found.end() if found else 0


def amended(
    text: str, said: Sequence[Passage], standing: str, *, threaded: bool
) -> Detection | None:
    """Return the standing statement as a terse reply changes it, if the reply does.

    Unless it is `threaded` under that statement, the reply may be about something else.
    """
    retracted = retraction_end(text)
    for at, passage in enumerate(said[:_MOST_SENTENCES]):
        if passage.end <= retracted or passage.is_question or HEDGE.search(passage.text):
            continue
        for clause, choice in _choices(passage.text, standing, retracted=bool(retracted)):
            found = reworded(standing, choice)
            # Any words can take the old choice's place, but only when that is plainly meant.
            meant = choice.firm and (retracted or "instead" in passage.text)
            if not is_an_option(choice) and not (found and meant):
                continue
            if not (retracted or (found and (found.alike or threaded))):
                continue
            statement = found.statement if found else f"{tidy(clause)} (in place of “{standing}”)"
            why = _reason(choice.tail or " ".join(each.text for each in said[1:at]))
            return Detection(
                tidy(statement) or statement,
                text[said[0].start : passage.end],
                SCORE,
                reverses=True,
                remarks=(
                    *(each.text for each in said[at + 1 :]),
                    *([f"Why: {why}"] if why else []),
                ),
                ruled_out=(RuledOut(found.dropped),) if found and found.dropped else (),
            )
    return None


def is_on_the_subject(statement: str, standing: str) -> bool:
    """Return whether what follows "scrap that" says something else about the same thing."""
    marked = mark(statement)
    shared = len(set(words(statement)) & set(words(standing)))
    resolved = marked.has("LETS", "WEWILL", "WONT", "CHANGE", "CHANGES", "RULE")
    return shared + resolved > 1 and not marked.has(*_UNDECIDED, "STATUS", "I", "PAST")


def _choices(sentence: str, standing: str, *, retracted: bool) -> Iterator[tuple[str, Choice]]:
    """Yield each clause that chooses something, with the choice."""
    opening = _SECOND_THOUGHT.match(sentence)
    first = retraction_end(sentence) or (opening.end() if opening else 0)
    starts = [first, *(each.end() for each in _CLAUSE_END.finditer(sentence, first))]
    for start in starts[:_MOST_CLAUSES]:
        choice = terse_choice(sentence[start:]) or new_amount(sentence[start:], standing)
        if not choice or not (choice.firm or (retracted and start == first)):
            continue
        clause = sentence[start:].removesuffix(choice.tail or "")
        marked = mark(clause)
        # Without "scrap that", "we should use NATS instead" is only a suggestion.
        undecided = marked.has(*_UNDECIDED) or (not retracted and marked.has("SHOULD"))
        if not undecided and not mark(sentence[first:start]).has("IF"):
            yield clause if choice.old else clause.replace(" instead", ""), choice


def _reason(text: str) -> str | None:
    why = re.sub(r"^(?:because|since|as) ", "", text).rstrip(".!")
    return None if mark(why).has("IWILL", "THANKS", "NAME") else why or None
