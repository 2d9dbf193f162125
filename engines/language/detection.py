"""Finding plainly announced decisions in chat, by rule. A person confirms each one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from engines.language import cues
from engines.language.words import sentences

MAX_STATEMENT = 1000
_ANNOUNCED, _STATED, _ACCEPTED = 0.95, 0.85, 0.75

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_QUOTED_TO_THE_END = re.compile(r"^>>>.*", re.DOTALL | re.MULTILINE)
_BULLET = re.compile(r"(?:[-*•◦–]|\d{1,2}[.)])\s+")
_EDGES = " \t*_,:：，、—–"


@dataclass(frozen=True)
class Message:
    user: str
    text: str


@dataclass(frozen=True)
class Detection:
    statement: str
    quote: str  # verbatim, from the message
    score: float


def detect(message: Message, context: Sequence[Message] = ()) -> list[Detection]:
    """The decisions that a message announces. `context` is what came before, oldest first."""
    found: dict[str, Detection] = {}
    for detection in _announcements(_own_lines(message.text)):
        found.setdefault(detection.statement.casefold(), detection)
    return list(found.values()) or _accepted(message, context)


def is_assent(text: str) -> bool:
    """Whether a message is a typed approval and nothing else."""
    return len(text) <= 200 and bool(cues.ASSENT.match(text.strip())) and not _is_doubtful(text)


def _is_doubtful(text: str) -> bool:
    return bool(cues.RESERVATION.search(text) or cues.HEDGE.search(text))


def _announcements(lines: Sequence[str]) -> Iterator[Detection]:
    heading = listing = False
    for line in lines:
        bullet = _BULLET.match(line)
        body = line[bullet.end() :] if bullet else line
        if cues.HEADING.fullmatch(body):
            heading, listing = True, False
        elif heading or (listing and bullet):
            heading, listing = False, bool(bullet)
            if _is_firm(body) and (statement := _statement(body)):
                yield Detection(statement, body, _ANNOUNCED)
        else:
            listing = False
            yield from filter(None, map(_announced, sentences(body)))


def _own_lines(text: str) -> list[str]:
    """The lines that are the author's own words: neither code nor a quotation."""
    prose = _QUOTED_TO_THE_END.sub("", _CODE_BLOCK.sub("\n", text))
    lines = (line.strip() for line in prose.splitlines())
    return [line for line in lines if line and not line.startswith(">")]


def _is_firm(sentence: str) -> bool:
    return not (cues.QUESTION.search(sentence) or cues.HEDGE.search(sentence))


def _announced(sentence: str) -> Detection | None:
    start = cues.OPENING.match(sentence)
    rest = sentence[start.end() :] if start else sentence
    for patterns, score in ((cues.LABELLED, _ANNOUNCED), (cues.STATED, _STATED)):
        for pattern, wording in patterns:
            if not (cue := pattern.match(rest)):
                continue
            # Under a label, "if" is part of the rule: "Decision: if CI is red, nobody merges".
            if not _is_firm(sentence) or (score < _ANNOUNCED and cues.CONDITION.search(rest)):
                return None
            if _statement(cue["what"]) and (statement := _statement(cue.expand(wording))):
                return Detection(statement, sentence, score)
    return None


def _accepted(message: Message, context: Sequence[Message]) -> list[Detection]:
    """A closing word, with the statement of the latest proposal before it."""
    own = _own_sentences(message)
    closing = next((said for said in own if cues.CLOSING.fullmatch(said)), None)
    if closing is None:
        return []
    thread = [said for earlier in context for said in _own_sentences(earlier)]
    for said in reversed(thread + own[: own.index(closing)]):
        if _announced(said) or cues.OBJECTION.match(said) or cues.CLOSING.fullmatch(said):
            break
        proposal = cues.PROPOSAL.match(said)
        if proposal and (statement := _statement(proposal["what"].rstrip("?"))):
            # "A or B?" followed by "let's do that" does not say which.
            undecided = said.endswith("?") and " or " in said
            return [] if undecided else [Detection(statement, closing, _ACCEPTED)]
    return []


def _own_sentences(message: Message) -> list[str]:
    return [said for line in _own_lines(message.text) for said in sentences(line)]


def _statement(text: str) -> str | None:
    """The text as a statement that stands alone, or None if it names nothing."""
    text = " ".join(text.split()).strip(_EDGES).rstrip(".!。！ ")
    if cues.EMPTY.match(text) or not any(map(str.isalpha, text)):
        return None
    text = cues.SUBJECT.sub("", text)
    if re.match(r"[a-z][a-z'’]*(?:[ ,]|$)", text):  # but not iOS, k8s or src/a.py
        text = text[0].upper() + text[1:]
    return text if len(text) <= MAX_STATEMENT else text[: MAX_STATEMENT - 1].rstrip() + "…"
